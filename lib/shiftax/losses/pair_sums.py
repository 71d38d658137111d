"""Weighted sums of a kernel over all pairs of rows."""

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul, squared_distances
from shiftax.losses.mixture import Mixture


def sum_within(mixture: Mixture, x: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    pairs = matmul(a, b.T) * (1 - jnp.eye(len(x), dtype=x.dtype))
    return jnp.sum(pairs * mixture(squared_distances(x, x)))


def sum_between(
    mixture: Mixture, x: jax.Array, a: jax.Array, y: jax.Array, b: jax.Array
) -> jax.Array:
    return jnp.sum(matmul(a, b.T) * mixture(squared_distances(x, y)))
