"""Where batches come from: weighted sampling of row numbers, and streaming of large data."""

import collections
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.typing import ArrayLike

from shiftax.problem import Rows
from shiftax.pytrees import pytree, static
from shiftax.runtime import threads

_MAX_TOTAL = 2**30  # Leaves room in int32 for the rounding of the counts.
_MAX_RESIDENT_BYTES = 2**30
_BATCHES_AHEAD = 2


# The source's rows and the target's. A domain that the objective does not read is None.
Domains = tuple[Rows | None, ...]


@pytree
class WeightedSampler:
    """Samples row numbers with replacement, in proportion to their weights.

    It inverts the cumulative sum of integer counts, where `jax.random.choice` sums floats. So a row
    of weight 0 is never drawn, and a row of weight 2 gives exactly the batches of two copies of it.

    Attributes:
        num_rows: n.
        total: a draw is a uniform integer below this.
        cumulative_counts: the running sum of the counts, [n], or None for equal weights.
    """

    num_rows: int = static()
    total: jax.Array
    cumulative_counts: jax.Array | None = None

    @staticmethod
    def of(num_rows: int, weights: ArrayLike | None) -> "WeightedSampler":
        if weights is None:
            return WeightedSampler(num_rows, jnp.asarray(num_rows, jnp.int32))
        return WeightedSampler(num_rows, *_integer_counts(jnp.asarray(weights, jnp.float32)))

    def every_row(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """All row numbers in order, and their shares. A draw stands in for a row of weight 0."""
        rows = jnp.arange(self.num_rows)
        if self.cumulative_counts is None:
            return rows, jnp.full(self.num_rows, 1 / self.num_rows, jnp.float32)
        counts = jnp.diff(self.cumulative_counts, prepend=0).astype(jnp.float32)
        rows = jnp.where(counts > 0, rows, draw(key, (self,), self.num_rows)[0])
        return rows, counts / counts.sum()

    def rows_at(self, draws: jax.Array) -> jax.Array:
        """Maps integers below `total` to row numbers."""
        if self.cumulative_counts is None:
            return draws
        return jnp.searchsorted(self.cumulative_counts, draws % self.cumulative_counts[-1], "right")


@jax.jit
def _integer_counts(weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Rounds weights [n] to counts, unless they are whole. Returns the total and running sum."""
    are_whole = (weights % 1 == 0).all() & (weights.sum() <= _MAX_TOTAL)
    counts = jnp.where(are_whole, weights, jnp.round(weights / weights.sum() * _MAX_TOTAL))
    cumulative = jnp.cumsum(counts.astype(jnp.int32), dtype=jnp.int32)
    # Another total would change every draw, so it must not depend on that rounding.
    return jnp.where(are_whole, cumulative[-1], _MAX_TOTAL), cumulative


def draw(key: jax.Array, samplers: tuple[WeightedSampler, ...], count: int) -> jax.Array:
    """Draws row numbers [len(samplers), count], all independently."""
    totals = jnp.stack([sampler.total for sampler in samplers])[:, None]
    draws = jax.random.randint(key, (len(samplers), count), 0, totals, jnp.int32)
    return jnp.stack([one.rows_at(drawn) for one, drawn in zip(samplers, draws, strict=True)])


def is_lazy(x: Rows | None) -> bool:
    """Whether `x` loads its rows only when it is indexed, as images decoded from disk do."""
    return not isinstance(x, np.ndarray | jax.Array | None)


def should_stream(x: Rows | None) -> bool:
    return is_lazy(x) or (isinstance(x, np.ndarray) and x.nbytes > _MAX_RESIDENT_BYTES)


def stream(
    domains: Domains, row_numbers: Iterable[np.ndarray], sharding: NamedSharding | None
) -> Generator[Domains, None, None]:
    """Yields a batch of each domain for each array of row numbers [2, batch_size].

    A background thread reads the next batches while the current step computes.
    """

    def read(rows: np.ndarray) -> Domains:
        return tuple(
            None if x is None else _read_rows(x, drawn, sharding)
            for x, drawn in zip(domains, rows, strict=True)
        )

    pending: collections.deque[Future[Domains]] = collections.deque()
    # One reader, so that the user's array-like need not be thread-safe.
    reader = threads.Pool(1)
    try:
        for rows in row_numbers:
            pending.append(reader.submit(read, rows))
            if len(pending) > _BATCHES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        reader.shutdown(cancel_futures=True)


def _read_rows(x: Rows, rows: np.ndarray, sharding: NamedSharding | None) -> jax.Array:
    """Puts `x[rows]` on the devices. A host reads only the rows of its own devices."""
    if sharding is None:
        return jax.device_put(x[rows])

    def read_shard(index: Any) -> np.ndarray:
        return x[rows[index[0]]]

    return jax.make_array_from_callback((len(rows), *x.shape[1:]), sharding, read_shard)
