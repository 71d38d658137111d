"""Reads users' tables, signals and images."""
