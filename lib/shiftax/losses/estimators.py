"""The biased, unbiased and linear-time estimators of squared MMD."""

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul
from shiftax.losses.batches import WeightedRows, has_enough_rows, normalized, ratio, squared_norms
from shiftax.losses.mmd_kernels import KernelMixture
from shiftax.losses.pair_sums import sum_between, sum_within

ESTIMATORS = ("biased", "unbiased", "linear")


def quadratic_estimate(
    mixture: KernelMixture,
    x: jax.Array,
    a: jax.Array,
    y: jax.Array,
    b: jax.Array,
    *,
    unbiased: bool,
) -> jax.Array:
    """Estimates MMD² from all pairs of rows, and averages it over groups, such as classes.

    x [n, d] and y [m, d] come from `on_common_origin`. The columns of a [n, groups] and
    b [m, groups] weigh the rows in each group. A group with too few rows for the estimator is left
    out. With none left, the result is 0.
    """
    a, b = normalized(a), normalized(b)
    usable = has_enough_rows(a, unbiased) & has_enough_rows(b, unbiased)
    group_shares = normalized(usable.astype(x.dtype))
    if mixture.kernel == "linear":
        gaps = jnp.sum((matmul(a.T, x) - matmul(b.T, y)) ** 2, axis=1)
        if unbiased:
            gaps -= _variance_of_mean(x, a) + _variance_of_mean(y, b)
        return jnp.sum(mixture.weights) * jnp.sum(group_shares * gaps)

    def within(rows: jax.Array, shares: jax.Array) -> jax.Array:
        self_pairs = jnp.sum(shares**2, axis=0)
        if unbiased:
            return sum_within(mixture, rows, shares, shares * ratio(group_shares, 1 - self_pairs))
        diagonal = jnp.sum(mixture.weights) * jnp.sum(group_shares * self_pairs)
        return sum_within(mixture, rows, shares, shares * group_shares) + diagonal

    between = sum_between(mixture, x, a, y, b * group_shares)
    estimate = within(x, a) + within(_centred(y, b), b) - 2 * between
    if unbiased:
        return estimate
    # Rounding can leave a squared norm just below 0. Lift the value and keep the derivatives.
    return estimate - jax.lax.stop_gradient(jnp.minimum(estimate, 0))


def _centred(rows: jax.Array, shares: jax.Array) -> jax.Array:
    """Subtracts the mean, so that distances within a batch stay accurate far from the other."""
    return rows - jax.lax.stop_gradient(WeightedRows(rows, jnp.sum(shares, axis=1)).mean)


def _variance_of_mean(rows: jax.Array, shares: jax.Array) -> jax.Array:
    """For each column of shares, what sampling noise adds to the squared norm of the mean."""
    rows = _centred(rows, shares)
    second_moment = matmul(squared_norms(rows), shares)
    variance = second_moment - jnp.sum(matmul(shares.T, rows) ** 2, axis=1)
    self_pairs = jnp.sum(shares**2, axis=0)
    return variance * ratio(self_pairs, 1 - self_pairs)


def paired_rows(x: WeightedRows, y: WeightedRows) -> tuple[WeightedRows, WeightedRows]:
    """The first 2·⌊min(n, m)/2⌋ unpadded rows of each batch, for the linear estimator."""
    size = min(len(x.rows), len(y.rows)) // 2 * 2
    if x.weights is None and y.weights is None:
        return WeightedRows(x.rows[:size], None), WeightedRows(y.rows[:size], None)
    used = jnp.arange(size) < jnp.minimum(jnp.sum(x.mask), jnp.sum(y.mask)) // 2 * 2

    def leading(batch: WeightedRows) -> WeightedRows:
        index = jnp.flatnonzero(batch.mask, size=size)
        weights = jnp.ones(size) if batch.weights is None else batch.weights[index]
        return WeightedRows(batch.rows[index], jnp.where(used, weights, 0))

    return leading(x), leading(y)


def quadruple_statistics(
    mixture: KernelMixture, x: WeightedRows, y: WeightedRows
) -> tuple[jax.Array, jax.Array]:
    """Computes the linear estimator's terms, k(x,x′) + k(y,y′) − k(x,y′) − k(x′,y).

    Returns the terms [n/2, kernels] of consecutive pairs of rows, and their weights [n/2], which
    sum to 1.
    """

    def kernels(first: jax.Array, second: jax.Array) -> jax.Array:
        distances = jnp.sum((first[0::2] - second[1::2]) ** 2, axis=1)
        return jnp.stack(mixture.components(distances), axis=1)

    within = kernels(x.rows, x.rows) + kernels(y.rows, y.rows)
    between = kernels(x.rows, y.rows) + kernels(y.rows, x.rows)
    shares = normalized(x.shares[0::2] * x.shares[1::2]) * y.shares[0::2] * y.shares[1::2]
    return within - between, normalized(shares)
