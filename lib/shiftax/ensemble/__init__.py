"""Ensembles of methods. An ensemble is itself a `Method`, and `auto` is one of them."""

from shiftax.ensemble.members import Member
from shiftax.ensemble.method import combine

__all__ = ["Member", "combine"]
