"""Reads users' tables and images, and writes their predictions."""
