"""The Rprop family."""
