"""The solvers that several shallow methods share."""
