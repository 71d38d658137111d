"""The memory of the machine or container: data that it cannot hold is refused before any work."""

import contextlib
import ctypes
import math
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from shiftax.errors import ShiftaxError

# The rows in float64 as read and as scaled, a temporary of that size, and JAX's float32 copies.
_BYTES_PER_CELL = 40
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of Linux's control groups: the controller, and the file with its limit.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def check_room(*tables: object) -> None:
    """A sparse matrix counts in full, since every method makes it dense."""
    cells = sum(math.prod(getattr(table, "shape", ())) for table in tables)
    needed = cells * _BYTES_PER_CELL
    free = min([psutil.virtual_memory().available, *_cgroup_room()])
    if hasattr(psutil, "RLIMIT_AS") and (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, limit - psutil.Process().memory_info().vms)
    if needed > free:
        raise ShiftaxError(
            f"These {cells:,} cells need about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free. Use fewer rows or features; for a sparse matrix, "
            "scikit-learn's TruncatedSVD gives a few hundred dense ones."
        )


def keep_freed_blocks() -> None:
    """Makes glibc reuse large blocks, for the rest of the process.

    XLA allocates a step's scratch memory anew each time. Past 32 MB glibc maps fresh pages for it,
    and their faults can take as long as the step's arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        for parameter in (-1, -2, -3):  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD
            ctypes.CDLL(None).mallopt(parameter, 2**27)


def _cgroup_room() -> Iterator[int]:
    """The bytes left in each control group that holds this process. Cached files count as free."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents) if controller in _LIMIT_FILES else ():
            folder = _CGROUPS / controller / folder.relative_to("/")
            with contextlib.suppress(OSError, ValueError):  # It is not mounted, or says "max".
                limit = int((folder / _LIMIT_FILES[controller]).read_text())
                statistics = (folder / "memory.stat").read_text()
                used = re.findall(r"(?m)^(?:anon|total_rss) (\d+)", statistics)
                yield limit - sum(map(int, used))
