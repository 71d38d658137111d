"""Runs experiments: a config goes in, and a table of results comes out."""

from shiftax.benchmarks.configs import get_config

__all__ = ["get_config"]
