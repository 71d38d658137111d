"""Batches for data that does not stay on the device, read while earlier steps compute."""

import collections
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

from shiftax import threads
from shiftax.deep import placement
from shiftax.deep.state import Setup
from shiftax.deep.step import draw_rows

_MAX_RESIDENT_BYTES = 2**30
_BATCHES_AHEAD = 2

_draw_rows = jax.jit(draw_rows)


def is_lazy(x: Any) -> bool:
    """Whether `x` only gives rows when it is indexed, as images decoded from disk do."""
    return not isinstance(x, np.ndarray | jax.Array | None)


def should_stream(x: Any) -> bool:
    return is_lazy(x) or (isinstance(x, np.ndarray) and x.nbytes > _MAX_RESIDENT_BYTES)


def batches(
    setup: Setup, domains: Sequence[Any], first_step: int
) -> Generator[tuple[jax.Array | None, ...], None, None]:
    """Yields each domain's rows for every step from `first_step` on."""

    def read(rows: np.ndarray) -> tuple[jax.Array | None, ...]:
        return tuple(
            None if x is None else placement.read_rows(x, drawn, setup.batch_sharding)
            for x, drawn in zip(domains, rows, strict=True)
        )

    pending: collections.deque[Future] = collections.deque()
    # One reader, so that the user's array-like need not be thread-safe.
    reader = threads.Pool(1)
    try:
        for step in range(first_step, setup.training.steps):
            rows = placement.local_copy(_draw_rows(setup, np.int32(step)))
            pending.append(reader.submit(read, rows))
            if len(pending) > _BATCHES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        reader.shutdown(cancel_futures=True)
