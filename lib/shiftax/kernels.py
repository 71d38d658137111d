"""Distances, kernels and bandwidth rules."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def as_float(x: ArrayLike) -> jax.Array:
    """Casts integers and half precision to float32; float64 stays as it is."""
    x = jnp.asarray(x)
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """A full-precision product: GPUs and TPUs round to 16 bits unless asked not to."""
    return jnp.matmul(a, b, precision="highest")


def squared_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """Squared Euclidean distances [n, m] between the rows of x [n, d] and y [m, d]."""
    # The expansion cancels badly far from the origin, so move the origin to the data.
    centre = jax.lax.stop_gradient(jnp.mean(y, axis=0))
    x, y = x - centre, y - centre
    expanded = jnp.sum(x**2, axis=1)[:, None] + jnp.sum(y**2, axis=1) - 2 * matmul(x, y.T)
    return jnp.maximum(expanded, 0)
