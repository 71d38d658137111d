"""Weighted batches of rows, in which a row of weight 0 counts for nothing, whatever it holds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_float, matmul
from shiftax.losses.arguments import checked, checked_if_given


class Batch(NamedTuple):
    """Rows [n, d] and their weights [n]. None, for equal weights, spares the masking."""

    rows: jax.Array
    weights: jax.Array | None

    @property
    def live(self) -> jax.Array:
        """Which rows are not padding."""
        return jnp.ones(len(self.rows), bool) if self.weights is None else self.weights != 0

    @property
    def shares(self) -> jax.Array:
        """The weights scaled to sum to 1, or all 0 when every row is padding."""
        if self.weights is None:
            return jnp.full(len(self.rows), 1 / len(self.rows), self.rows.dtype)
        return normalized(self.weights.astype(self.rows.dtype))

    @property
    def mean(self) -> jax.Array:
        return matmul(self.shares, self.rows)

    @property
    def centre(self) -> jax.Array:
        """The mean, moved onto a row's coordinate wherever the two all but agree.

        A constant feature then centres to exact zeros, not to rounding noise that an automatic
        bandwidth would magnify.
        """
        rows = without_padding(as_float(self.rows), self.weights)
        # XLA takes seconds to fold a search through a long constant mask.
        row = rows[0 if self.weights is None else jnp.argmax(self.live)]
        mean = Batch(rows, self.weights).mean
        return jnp.where(jnp.abs(mean - row) <= 1e-3 * jnp.abs(mean), row, mean)

    def measured_from(self, origin: jax.Array) -> "Batch":
        """Moves the origin, and puts the padding on it."""
        rows = as_float(self.rows) - jax.lax.stop_gradient(as_float(origin))
        return Batch(without_padding(rows, self.weights), self.weights)


def checked_batches(
    x: ArrayLike,
    y: ArrayLike,
    x_weights: ArrayLike | None,
    y_weights: ArrayLike | None,
    names: tuple[str, str, str, str] = ("x", "y", "x_weights", "y_weights"),
) -> tuple[Batch, Batch]:
    x = checked(names[0], x, "rows", "features")
    y = checked(names[1], y, "rows", x.shape[1])
    return (
        Batch(x, checked_if_given(names[2], x_weights, len(x))),
        Batch(y, checked_if_given(names[3], y_weights, len(y))),
    )


def on_common_origin(x: Batch, y: Batch) -> tuple[Batch, Batch]:
    """Both batches in one float type, centred on x, since distances cancel badly far out."""
    origin = x.centre.astype(jnp.result_type(as_float(x.rows), as_float(y.rows)))
    return x.measured_from(origin), y.measured_from(origin)


def without_padding(values: jax.Array, weights: jax.Array | None) -> jax.Array:
    """Zeroes the rows of weight 0. Multiplying would not do: 0 × NaN is NaN."""
    if weights is None:
        return values
    return jnp.where(jnp.expand_dims(weights != 0, range(1, values.ndim)), values, 0)


def squared_norms(rows: jax.Array) -> jax.Array:
    return jnp.einsum("ij,ij->i", rows, rows, precision="highest")


def denoised_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """Squared distances [n, m] between rows around the origin, and exactly 0 for equal rows.

    A root or a narrow kernel would magnify their rounding, which grows as the root of the width.
    """
    norms = squared_norms(x)[:, None] + squared_norms(y)
    distances = norms - 2 * matmul(x, y.T)
    noise = (4 + x.shape[1] ** 0.5 / 2) * jnp.finfo(x.dtype).eps
    return jnp.where(distances <= noise * norms, 0, distances)


def ratio(numerator: jax.Array, denominator: jax.Array) -> jax.Array:
    """The quotient, or 0 with gradient 0 where the denominator is 0."""
    empty = denominator == 0
    return jnp.where(empty, 0, numerator / jnp.where(empty, 1, denominator))


def normalized(weights: jax.Array) -> jax.Array:
    """Scales each column to sum to 1. A column of zeros stays as it is."""
    return ratio(weights, jnp.sum(weights, axis=0))


def weighted_mean(values: jax.Array, weights: jax.Array | None) -> jax.Array:
    if weights is None:
        return jnp.mean(values)
    return jnp.sum(values * normalized(weights.astype(values.dtype)))
