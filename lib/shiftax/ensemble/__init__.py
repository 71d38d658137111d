"""Ensembles of methods. An ensemble is itself a `Method`, and `auto` is one of them."""

from shiftax.ensemble import auto  # noqa: F401 (it adds itself to the table of methods)
from shiftax.ensemble.members import Member
from shiftax.ensemble.method import combine

__all__ = ["Member", "combine"]
