"""The distance between two batches' covariances."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import matmul
from shiftax.losses.batches import Batch, checked_batches, ratio
from shiftax.losses.estimators import check_two_rows, has_enough_rows


def coral(
    x: ArrayLike,
    y: ArrayLike,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> jax.Array:
    """The squared Frobenius distance between two covariances, over 4d².

    From Sun and Saenko, "Deep CORAL", ECCV Workshops 2016. The covariances are the unbiased ones,
    and each is a d × d matrix. The means are not compared.

    >>> print(f"{coral([[0.0], [2.0]], [[5.0], [5.0], [5.0]]):.4f}")
    1.0000

    Args:
        x: Features, [n, d], with at least two rows.
        y: Features, [m, d], likewise.
        x_weights: Row weights, [n], as in `mmd`.
        y_weights: Row weights, [m].

    Returns:
        A scalar. It is 0, with gradient 0, when the weights leave a batch under two rows.
    """
    batches = checked_batches(x, y, x_weights, y_weights)
    check_two_rows(*batches, "a covariance", remedy="Use a larger batch.")
    return _coral(*batches)


@jax.jit
def _coral(x: Batch, y: Batch) -> jax.Array:
    x, y = x.measured_from(x.centre), y.measured_from(y.centre)
    usable = has_enough_rows(x.shares, unbiased=True) & has_enough_rows(y.shares, unbiased=True)
    return jnp.where(usable, jnp.mean((_covariance(x) - _covariance(y)) ** 2) / 4, 0)


def _covariance(batch: Batch) -> jax.Array:
    deviations = batch.rows - batch.mean
    return ratio(matmul(deviations.T * batch.shares, deviations), 1 - jnp.sum(batch.shares**2))
