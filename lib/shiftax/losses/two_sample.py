"""A permutation test of whether two samples come from one distribution."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.kernels import matmul
from shiftax.losses.batches import WeightedRows, check_count, checked_batches, on_common_origin
from shiftax.losses.mmd_kernels import (
    KERNELS,
    KernelMixture,
    checked_bandwidth,
    denoised_distances,
    kernel_scale,
)

BLOCK_ROWS = 256


class TwoSampleResult(NamedTuple):
    """The biased squared MMD, and the chance of one as large if there were no shift."""

    statistic: jax.Array
    p_value: jax.Array


def two_sample_test(
    key: jax.Array,
    x: ArrayLike,
    y: ArrayLike,
    *,
    permutations: int = 999,
    bandwidth: ArrayLike | str | None = None,
    kernel: str = "gaussian",
) -> TwoSampleResult:
    """Tests whether x and y, each of independent rows, come from one distribution.

    A permutation test: it splits the pooled rows at random into groups of n and m, `permutations`
    times. The p-value is (1 + the splits whose MMD² reaches the observed one) / (1 + permutations),
    so with no shift it is at most α with probability at most α. From Gretton et al., "A Kernel
    Two-Sample Test", JMLR 2012. Memory grows as (n + m)·permutations. NaN in the data gives a NaN
    p-value.

    >>> x = jax.random.normal(jax.random.key(0), (60, 2))
    >>> result = two_sample_test(jax.random.key(1), x[:30], x[30:] + 3, permutations=99)
    >>> print(f"{result.p_value:.2f}")
    0.01

    Args:
        key: A random key.
        x: Features, [n, d].
        y: Features, [m, d].
        permutations: How many splits to draw; static.
        bandwidth: As in `mmd`.
        kernel: As in `mmd`.
    """
    batches = checked_batches(x, y, None, None)
    check_count("permutations", permutations)
    check_choice("`kernel`", kernel, KERNELS)
    return _test(key, *batches, *checked_bandwidth(bandwidth), kernel, permutations)


@partial(jax.jit, static_argnames=("rule", "kernel", "permutations"))
def _test(
    key: jax.Array,
    x: WeightedRows,
    y: WeightedRows,
    rule: str,
    bandwidth: jax.Array | None,
    kernel: str,
    permutations: int,
) -> TwoSampleResult:
    x, y = on_common_origin(x, y)
    n, m = len(x.rows), len(y.rows)
    rows = jnp.concatenate([x.rows, y.rows])
    rows -= jnp.mean(rows, axis=0)
    mixture = KernelMixture(kernel, kernel_scale(x, y, rule, bandwidth), jnp.ones(1, rows.dtype))
    in_x = jnp.column_stack([jnp.arange(n + m) < n, _random_splits(key, n, m, permutations)])
    signs = jnp.where(in_x, 1 / n, -1 / m).astype(rows.dtype)

    def row_terms(row_and_signs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        row, row_signs = row_and_signs
        values = mixture(denoised_distances(row[None], rows)[0])
        # Each split's signs sum to 0, so removing a constant changes nothing but the rounding.
        values -= jnp.mean(values)
        return row_signs * matmul(values, signs), jnp.mean(jnp.abs(values))

    terms, magnitudes = jax.lax.map(row_terms, (rows, signs), batch_size=BLOCK_ROWS)
    statistics = jnp.sum(terms, axis=0)
    observed = statistics[0]
    # Splits that tie with the observed one must count, whichever way they were rounded.
    rounding = 16 * jnp.finfo(rows.dtype).eps * jnp.mean(magnitudes)
    p_value = jnp.mean(statistics >= observed - rounding, dtype=rows.dtype)
    p_value = jnp.where(jnp.isnan(observed), jnp.nan, p_value)
    return TwoSampleResult(jnp.maximum(observed, 0), p_value)


def _random_splits(key: jax.Array, n: int, m: int, count: int) -> jax.Array:
    """Draws masks [n + m, count] of n rows each, by selection sampling, which needs no sort."""

    def assign_row(
        wanted: jax.Array, row: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        row_key, rows_left = row
        taken = jax.random.randint(row_key, (count,), 0, rows_left) < wanted
        return wanted - taken, taken

    rows = (jax.random.split(key, n + m), jnp.arange(n + m, 0, -1))
    return jax.lax.scan(assign_row, jnp.full(count, n), rows)[1]
