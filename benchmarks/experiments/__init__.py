"""The published experiments, their records, and the tables that the docs draw from them."""
