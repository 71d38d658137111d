"""The shortest path between two subspaces, which GFK and GFS share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul
from shiftax.problem import Problem
from shiftax.shallow.linalg import spectral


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


def between_domains(problem: Problem, dim: int) -> Geodesic:
    """The geodesic between the domains' leading principal subspaces, cut to the lower rank."""
    dim = min(dim, *problem.source_x.shape, len(problem.target_x))
    source = spectral.decompose_scatter(problem.source_x, problem.source_weights)
    target = spectral.decompose_scatter(problem.target_x, problem.target_weights)
    in_source, in_target = source.values[:dim] > 0, target.values[:dim] > 0
    # A target of one row has no subspace, and leaves the source's as it is.
    source_axes = source.leading_axes(dim) * (in_target | ~in_target[0])
    return between(source_axes, target.leading_axes(dim) * in_source)
