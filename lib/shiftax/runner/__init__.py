"""A config in, a table of results out."""
