"""Compiling, XLA and scikit-learn's trees all let go of Python's lock, so fits can overlap."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

_Result = TypeVar("_Result")
# More than two cores need: a thread often waits for a program that another is compiling.
THREADS = 4


def run(jobs: Collection[Callable[[], _Result]], threads: int = THREADS) -> Iterator[_Result]:
    """The jobs' results, in order."""
    if len(jobs) == 1:
        yield from (job() for job in jobs)
        return
    # JAX holds these for each thread, so the caller's are handed on.
    device, is_double = jax.config.jax_default_device, jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def do(job: Callable[[], _Result]) -> _Result:
        with jax.default_device(device), jax.enable_x64(is_double):
            return job()

    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(do, jobs)
