"""Opening the states that earlier releases stored."""
