"""Checks that read only shapes and settings, so they fail at trace time and name the argument."""

from numbers import Integral

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError


def checked(name: str, value: ArrayLike, *shape: int | str) -> jax.Array:
    """The value as an array of this shape, in which a word stands for any size but zero."""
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
