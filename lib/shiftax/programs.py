"""Keeps a long-lived process from dying of its own compiled programs."""

from pathlib import Path

import jax

# JAX keeps a program for every shape it has seen, each in dozens of memory mappings. Linux allows
# a process 65,530 by default, and past that the compiler aborts it.
MAX_MAPPINGS = 40_000
_MAPPINGS = Path("/proc/self/maps")


def mappings() -> int:
    """The number of the process's memory mappings on Linux, and otherwise 0."""
    return _MAPPINGS.read_bytes().count(b"\n") if _MAPPINGS.exists() else 0


def make_room() -> None:
    """For whatever may be called on new shapes without end. Programs compile again on demand."""
    if mappings() > MAX_MAPPINGS:
        jax.clear_caches()
