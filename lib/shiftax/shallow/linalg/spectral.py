"""Symmetric eigenproblems: the scatter of a data set, and a diagonal plus a low-rank matrix."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.kernels import matmul, mean_row

# The Rayleigh–Ritz space: exact coordinates beyond those wanted, and the shifts of the
# resolvents that stand in for all the others, as multiples of the first unwanted eigenvalue.
SPARE_COORDINATES = 40
SHIFTS = (1.0, 1.3, 3.0)
MAX_RESIDUAL = 1e-3
# An eigenvalue under this many eps of the largest is rounding.
ROUNDING = 10


class Scatter(NamedTuple):
    """XᵀHX = axes · diag(values) · axesᵀ, largest first, on min(n, d) axes that span X's rows."""

    values: jax.Array
    axes: jax.Array

    def leading_axes(self, dim: int) -> jax.Array:
        """The first `dim` principal directions; those past the rank are zero."""
        if dim < 1:
            raise ShiftaxError(f"dim must be at least 1, not {dim}.")
        return self.axes[:, :dim] * (self.values[:dim] > 0)


def _descending_eigh(matrix: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, vectors = jnp.linalg.eigh(-matrix, symmetrize_input=False)
    return -values, vectors


def decompose_scatter(x: jax.Array, weights: jax.Array) -> Scatter:
    """Decomposes the centred scatter of x [n, d]. Eigenvalues that are rounding become 0."""
    if x.shape[1] > len(x):
        span, coordinates = jnp.linalg.qr(x.T)
        values, axes = decompose_scatter(coordinates.T, weights)
        return Scatter(values, matmul(span, axes))
    centred = (x - mean_row(x, weights)) * jnp.sqrt(weights)[:, None]
    values, axes = _descending_eigh(matmul(centred.T, centred))
    is_real = values > ROUNDING * jnp.finfo(x.dtype).eps * values[0]
    return Scatter(jnp.where(is_real, values, 0), axes)


def _dense(diagonal: jax.Array, factors: jax.Array, signs: jax.Array, count: int) -> jax.Array:
    return _descending_eigh(jnp.diag(diagonal) + matmul(factors * signs, factors.T))[1][:, :count]


def _rayleigh_ritz(
    diagonal: jax.Array, factors: jax.Array, signs: jax.Array, count: int, head: int
) -> tuple[jax.Array, jax.Array]:
    """Approximate eigenvectors, and whether all their residuals are small.

    Past the head, an eigenvector for μ equals (μ − diagonal)⁻¹ · factors · (some vector), so a
    few such blocks span the tails of all the leading ones.
    """
    tail, tail_factors = diagonal[head:, None], factors[head:]
    rounding = jnp.finfo(diagonal.dtype).eps * diagonal[0] + jnp.finfo(diagonal.dtype).tiny
    edge = diagonal[head - SPARE_COORDINATES - 1]
    resolvents = [rounding / jnp.maximum(shift * edge - tail, rounding) for shift in SHIFTS]
    blocks = [tail_factors * (resolvent / jnp.max(resolvent)) for resolvent in resolvents]
    basis = jnp.linalg.qr(jnp.concatenate([tail_factors, *blocks], axis=1))[0]

    reduced = jnp.concatenate([factors[:head], matmul(basis.T, tail_factors)])
    values, vectors = _descending_eigh(
        jax.scipy.linalg.block_diag(jnp.diag(diagonal[:head]), matmul(basis.T, tail * basis))
        + matmul(reduced * signs, reduced.T)
    )
    values, vectors = values[:count], vectors[:, :count]
    tails = matmul(basis, vectors[head:])
    # The head's rows are solved exactly, so the whole residual lies in the tail.
    residuals = (tail - values) * tails + matmul(tail_factors * signs, matmul(reduced.T, vectors))
    accurate = jnp.linalg.norm(residuals, axis=0) <= MAX_RESIDUAL * values + 10 * rounding
    return jnp.concatenate([vectors[:head], tails]), jnp.all(accurate)


def leading_eigenvectors(
    diagonal: jax.Array, factors: jax.Array, signs: jax.Array, count: int
) -> jax.Array:
    """The top eigenvectors [d, count] of diag(diagonal) + factors · diag(signs) · factorsᵀ.

    `diagonal` [d] is non-negative and descending, and `factors` is [d, r].
    """
    rank = factors.shape[1]
    head = count + rank + SPARE_COORDINATES
    if head + (len(SHIFTS) + 1) * rank >= len(diagonal):
        return _dense(diagonal, factors, signs, count)
    # A `cond` under vmap runs both branches. This loop runs only if some member needs it, and
    # reads its carry, or XLA would hoist the dense solve out and always pay for it.
    return jax.lax.while_loop(
        lambda solved: ~solved[1],
        lambda solved: (_dense(diagonal + solved[1], factors, signs, count), jnp.array(True)),
        _rayleigh_ritz(diagonal, factors, signs, count, head),
    )[0]
