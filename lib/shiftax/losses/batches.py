"""Weighted rows, which every loss works on, and the checks of the losses' arguments.

A row of weight 0 is padding: it affects no value and no gradient, even if it holds NaN. The checks
read only shapes and static settings, so they fail at trace time and name the argument.
"""

from numbers import Integral
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError
from shiftax.kernels import as_float, matmul


class WeightedRows(NamedTuple):
    """Rows [n, d] and their weights [n]. None means equal weights, and skips the masking."""

    rows: jax.Array
    weights: jax.Array | None

    @property
    def mask(self) -> jax.Array:
        """True for each row that is not padding, [n]."""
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
        row = rows[0 if self.weights is None else jnp.argmax(self.mask)]
        mean = WeightedRows(rows, self.weights).mean
        return jnp.where(jnp.abs(mean - row) <= 1e-3 * jnp.abs(mean), row, mean)

    def centred_on(self, origin: jax.Array) -> "WeightedRows":
        """Subtracts `origin` [d], which gets no gradient, and sets the padding to 0."""
        rows = as_float(self.rows) - jax.lax.stop_gradient(as_float(origin))
        return WeightedRows(without_padding(rows, self.weights), self.weights)


def checked_rows(
    name: str, rows: ArrayLike, weights: ArrayLike | None, *shape: int | str
) -> WeightedRows:
    """Checks the rows [n, *shape] of a loss that takes one batch, and its `weights` [n]."""
    array = checked(name, rows, "rows", *shape)
    return WeightedRows(array, checked_if_given("weights", weights, len(array)))


def checked_batches(
    x: ArrayLike,
    y: ArrayLike,
    x_weights: ArrayLike | None,
    y_weights: ArrayLike | None,
    names: tuple[str, str, str, str] = ("x", "y", "x_weights", "y_weights"),
) -> tuple[WeightedRows, WeightedRows]:
    """Checks two batches, [n, d] and [m, d], and their weights. Errors use `names`."""
    x = checked(names[0], x, "rows", "features")
    y = checked(names[1], y, "rows", x.shape[1])
    return (
        WeightedRows(x, checked_if_given(names[2], x_weights, len(x))),
        WeightedRows(y, checked_if_given(names[3], y_weights, len(y))),
    )


def on_common_origin(x: WeightedRows, y: WeightedRows) -> tuple[WeightedRows, WeightedRows]:
    """Casts both batches to one float type and subtracts x's centre from both.

    The expansion ‖x‖² + ‖y‖² − 2·x·y loses precision far from the origin.
    """
    origin = x.centre.astype(jnp.result_type(as_float(x.rows), as_float(y.rows)))
    return x.centred_on(origin), y.centred_on(origin)


def without_padding(values: jax.Array, weights: jax.Array | None) -> jax.Array:
    """Zeroes the rows of weight 0. Multiplying would not do: 0 × NaN is NaN."""
    if weights is None:
        return values
    return jnp.where(jnp.expand_dims(weights != 0, range(1, values.ndim)), values, 0)


def squared_norms(rows: jax.Array) -> jax.Array:
    return jnp.einsum("ij,ij->i", rows, rows, precision="highest")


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


def weighted_covariance(rows: jax.Array, shares: jax.Array) -> jax.Array:
    """The unbiased covariance [d, d] of rows [n, d], with weights [n] that sum to 1."""
    deviations = rows - matmul(shares, rows)
    return ratio(matmul(deviations.T * shares, deviations), 1 - jnp.sum(shares**2))


def checked(name: str, value: ArrayLike, *shape: int | str) -> jax.Array:
    """Converts to a real array, and checks its shape. A string in `shape` allows any size but 0."""
    array = value if isinstance(value, jax.Array) else jnp.asarray(value)
    fits = array.ndim == len(shape) and all(
        size > 0 if isinstance(wanted, str) else size == wanted
        for size, wanted in zip(array.shape, shape, strict=True)
    )
    if not fits:
        wanted_shape = f"have shape [{', '.join(map(str, shape))}]" if shape else "be a scalar"
        not_empty = " and not be empty" if array.size == 0 else ""
        raise ShiftaxError(
            f"`{name}` must {wanted_shape}{not_empty}, but has shape {list(array.shape)}."
        )
    if jnp.iscomplexobj(array):
        raise ShiftaxError(f"`{name}` must be real, but is {array.dtype}.")
    return _replicated(array)


def checked_if_given(name: str, value: ArrayLike | None, *shape: int | str) -> jax.Array | None:
    return None if value is None else checked(name, value, *shape)


def check_count(name: str, value: int) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise ShiftaxError(
            f"`{name}` must be a positive Python integer (static under jit), but is {value!r}."
        )


def _replicated(array: jax.Array) -> jax.Array:
    """Gathers an array split over explicit mesh axes, which cannot type a rows × rows matrix."""
    sharding = jax.typeof(array).sharding
    if not any(sharding.spec):
        return array
    if not isinstance(array, jax.core.Tracer):
        sharding = array.sharding
    return jax.sharding.reshard(array, sharding.update(spec=jax.P()))


def check_two_rows(
    x: WeightedRows,
    y: WeightedRows,
    purpose: str,
    remedy: str = "Use a larger batch, or the biased estimator.",
) -> None:
    for name, batch in (("x", x), ("y", y)):
        if len(batch.rows) < 2:
            raise ShiftaxError(
                f"`{name}` has batch size 1, but {purpose} needs at least 2 rows. {remedy}"
            )


def has_enough_rows(shares: jax.Array, unbiased: bool) -> jax.Array:
    """Whether each column of `shares` [n, groups] covers one row, or two if `unbiased`.

    A second row with only a trace of the weight does not count: the estimate would be all noise.
    """
    self_pairs = jnp.sum(shares**2, axis=0)
    return (self_pairs != 0) & ~(unbiased & (self_pairs > 0.999))
