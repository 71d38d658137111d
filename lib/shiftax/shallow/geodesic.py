"""The shortest path between two subspaces, which GFK and GFS share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul
from shiftax.shallow import spectral


class Geodesic(NamedTuple):
    """Φ(t) = start · cos tΘ + turn · sin tΘ, from the source's subspace to the target's."""

    start: jax.Array
    turn: jax.Array
    angles: jax.Array

    def at(self, t: float) -> jax.Array:
        return self.start * jnp.cos(t * self.angles) + self.turn * jnp.sin(t * self.angles)


def between(source_basis: jax.Array, target_basis: jax.Array) -> Geodesic:
    """The geodesic between the spans of two orthonormal bases [d, k]."""
    overlap = matmul(source_basis.T, target_basis)
    left, cosines, right = jnp.linalg.svd(overlap)
    away = matmul(target_basis - matmul(source_basis, overlap), right.T)
    sines = jnp.linalg.norm(away, axis=0)
    turns = sines > 100 * jnp.finfo(sines.dtype).eps
    return Geodesic(
        matmul(source_basis, left),
        away * jnp.where(turns, 1 / sines, 0),
        jnp.where(turns, jnp.arctan2(sines, cosines), 0),
    )


def between_domains(source_x: jax.Array, target_x: jax.Array, dim: int) -> Geodesic:
    """The geodesic between the two domains' leading principal subspaces."""
    dim = min(dim, *source_x.shape, len(target_x))
    return between(*(spectral.decompose_scatter(x).leading_axes(dim) for x in (source_x, target_x)))
