"""Sweeps over a method's settings, and scorers that need no target labels."""

from shiftax.tuning import scorers
from shiftax.tuning.sweeps import Outcome, grid, random_draws, sweep

__all__ = ["Outcome", "grid", "random_draws", "scorers", "sweep"]
