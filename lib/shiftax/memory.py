"""Refuses, before any work, data that the machine's memory cannot hold."""

import math
from typing import Any

import psutil

from shiftax.errors import ShiftaxError

# The rows in float64 as read and as scaled, a temporary of that size, and JAX's float32 copies.
_BYTES_PER_CELL = 40


def check_room(*tables: Any) -> None:
    """A sparse matrix counts in full, since every method makes it dense."""
    cells = sum(math.prod(getattr(table, "shape", ())) for table in tables)
    needed, free = cells * _BYTES_PER_CELL, psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS") and (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, limit - psutil.Process().memory_info().vms)
    if needed > free:
        raise ShiftaxError(
            f"These {cells:,} cells need about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free. Use fewer rows or features; for a sparse matrix, "
            "scikit-learn's TruncatedSVD gives a few hundred dense ones."
        )
