"""Sweeps, label-free scorers, and the automatic choice of a method."""

from shiftax.tuning import scorers
from shiftax.tuning.sweeps import Outcome, grid, random_draws, sweep

__all__ = ["Outcome", "grid", "random_draws", "scorers", "sweep"]
