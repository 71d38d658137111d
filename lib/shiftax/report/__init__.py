"""The report of a fit, and the tables and plots of an experiment."""
