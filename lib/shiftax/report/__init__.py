"""The reports on a fit and on new rows."""
