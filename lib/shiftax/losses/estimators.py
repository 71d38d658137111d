"""The biased, unbiased and linear-time estimators of squared MMD."""

import jax
import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.kernels import matmul
from shiftax.losses.batches import Batch, normalized, ratio, squared_norms
from shiftax.losses.mixture import Mixture
from shiftax.losses.pair_sums import sum_between, sum_within


def check_two_rows(
    x: Batch, y: Batch, purpose: str, remedy: str = "Use a larger batch, or the biased estimator."
) -> None:
    for name, batch in (("x", x), ("y", y)):
        if len(batch.rows) < 2:
            raise ShiftaxError(
                f"`{name}` has batch size 1, but {purpose} needs at least 2 rows. {remedy}"
            )


def quadratic_estimate(
    mixture: Mixture, x: jax.Array, a: jax.Array, y: jax.Array, b: jax.Array, *, unbiased: bool
) -> jax.Array:
    """The mean squared MMD of groups of rows, whose weights are the columns of a and b.

    The rows come from `on_common_origin`. Groups with too few rows for the estimator are left out.
    With none left, the result is 0.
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


def has_enough_rows(shares: jax.Array, unbiased: bool) -> jax.Array:
    """One row, or two if unbiased. A second row with a trace of the weight would be all noise."""
    self_pairs = jnp.sum(shares**2, axis=0)
    return (self_pairs != 0) & ~(unbiased & (self_pairs > 0.999))


def _centred(rows: jax.Array, shares: jax.Array) -> jax.Array:
    """Keeps the distances within a batch accurate, however far away the other batch is."""
    return rows - jax.lax.stop_gradient(Batch(rows, jnp.sum(shares, axis=1)).mean)


def _variance_of_mean(rows: jax.Array, shares: jax.Array) -> jax.Array:
    """For each column of shares, what sampling noise adds to the squared norm of the mean."""
    rows = _centred(rows, shares)
    second_moment = matmul(squared_norms(rows), shares)
    variance = second_moment - jnp.sum(matmul(shares.T, rows) ** 2, axis=1)
    self_pairs = jnp.sum(shares**2, axis=0)
    return variance * ratio(self_pairs, 1 - self_pairs)


def paired_rows(x: Batch, y: Batch) -> tuple[Batch, Batch]:
    """The first 2·⌊min(n, m)/2⌋ live rows of each batch: all that the linear estimator reads."""
    size = min(len(x.rows), len(y.rows)) // 2 * 2
    if x.weights is None and y.weights is None:
        return Batch(x.rows[:size], None), Batch(y.rows[:size], None)
    used = jnp.arange(size) < jnp.minimum(jnp.sum(x.live), jnp.sum(y.live)) // 2 * 2

    def leading(batch: Batch) -> Batch:
        index = jnp.flatnonzero(batch.live, size=size)
        weights = jnp.ones(size) if batch.weights is None else batch.weights[index]
        return Batch(batch.rows[index], jnp.where(used, weights, 0))

    return leading(x), leading(y)


def quadruple_statistics(mixture: Mixture, x: Batch, y: Batch) -> tuple[jax.Array, jax.Array]:
    """k(x,x′) + k(y,y′) − k(x,y′) − k(x′,y) as [quadruples, kernels], and each one's share."""

    def kernels(first: jax.Array, second: jax.Array) -> jax.Array:
        distances = jnp.sum((first[0::2] - second[1::2]) ** 2, axis=1)
        return jnp.stack(mixture.components(distances), axis=1)

    within = kernels(x.rows, x.rows) + kernels(y.rows, y.rows)
    between = kernels(x.rows, y.rows) + kernels(y.rows, x.rows)
    shares = normalized(x.shares[0::2] * x.shares[1::2]) * y.shares[0::2] * y.shares[1::2]
    return within - between, normalized(shares)
