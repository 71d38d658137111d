"""Distances, kernels and bandwidth rules."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

BLOCK_ROWS = 256


def as_float(x: ArrayLike) -> jax.Array:
    """Casts integers and half precision to float32; float64 stays as it is."""
    x = jnp.asarray(x)
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """A full-precision product: GPUs and TPUs round to 16 bits unless asked not to."""
    return jnp.matmul(a, b, precision="highest")


def cholesky(matrix: jax.Array) -> jax.Array:
    """The lower factor of a symmetric matrix, which is not first averaged with its transpose."""
    return jnp.linalg.cholesky(matrix, symmetrize_input=False)


def squared_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """Squared Euclidean distances [n, m] between the rows of x [n, d] and y [m, d]."""
    # The expansion cancels badly far from the origin, so move the origin to the data.
    centre = jax.lax.stop_gradient(jnp.mean(y, axis=0))
    x, y = x - centre, y - centre
    expanded = jnp.sum(x**2, axis=1)[:, None] + jnp.sum(y**2, axis=1) - 2 * matmul(x, y.T)
    return jnp.maximum(expanded, 0)


def gaussian(x: jax.Array, y: jax.Array, bandwidth: ArrayLike) -> jax.Array:
    """The kernel matrix [n, m] of exp(−d² / (2·bandwidth²))."""
    return jnp.exp(-squared_distances(x, y) / (2 * bandwidth**2))


def shares_of(weights: jax.Array) -> jax.Array:
    """The weights scaled to sum to 1 down each column. Zeros stay zeros."""
    return weights / jnp.maximum(jnp.sum(weights, axis=0), jnp.finfo(weights.dtype).tiny)


def mean_row(x: jax.Array, weights: jax.Array) -> jax.Array:
    return matmul(shares_of(weights), x)


def spread(x: jax.Array, weights: jax.Array) -> jax.Array:
    """The mean squared distance of the rows from their centre, or 1 if that is 0."""
    variance = mean_row(jnp.sum((x - mean_row(x, weights)) ** 2, axis=1), weights)
    return jnp.where(variance > 0, variance, 1)


def as_counts(weights: jax.Array) -> jax.Array:
    """For what counts rows: weights that average under 1 are scaled up until they do not."""
    return weights * jnp.maximum(jnp.sum(weights > 0) / jnp.maximum(jnp.sum(weights), 1e-30), 1)


def mean_bandwidth(x: jax.Array, weights: jax.Array) -> jax.Array:
    """The bandwidth at which 2·bandwidth² is the mean squared distance between distinct rows."""
    rows = jnp.sum(as_counts(weights))
    return jnp.sqrt(spread(x, weights) * rows / jnp.maximum(rows - 1, 1))


def median_squared_distance(x: jax.Array, weights: jax.Array, *, max_rows: int = 1000) -> jax.Array:
    """The median over pairs of rows, or 1 if that is 0. Large inputs are thinned evenly."""
    ends = jnp.cumsum(as_counts(weights))
    places = jnp.arange(max_rows) * jnp.ceil(ends[-1] / max_rows)
    rows = x[jnp.searchsorted(ends, jnp.minimum(places, ends[-1] - 0.5), "right")]
    earlier, later = np.triu_indices(max_rows, k=1)
    distances = squared_distances(rows, rows)[earlier, later]
    median = jnp.nanmedian(jnp.where(places[later] < ends[-1], distances, jnp.nan))
    return jnp.where(median > 0, median, 1)


def unit_rows(x: jax.Array) -> jax.Array:
    """Scales each row to unit length. Zero rows stay zero."""
    squared = jnp.sum(x**2, axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.where(squared > 0, squared, 1))


def in_blocks(function: Callable[[jax.Array], jax.Array], x: jax.Array) -> jax.Array:
    """Applies a row-wise function a block at a time, so that its temporaries stay small."""
    blocks = -(-len(x) // BLOCK_ROWS)
    if blocks <= 1:
        return function(x)
    size = -(-len(x) // blocks)
    padded = jnp.pad(x, ((0, blocks * size - len(x)), (0, 0)), mode="edge")
    result = jax.lax.map(function, padded.reshape(blocks, size, -1))
    return result.reshape(blocks * size, *result.shape[2:])[: len(x)]
