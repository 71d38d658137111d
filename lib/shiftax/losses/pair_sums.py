"""Weighted sums of a kernel over all pairs of rows, in memory linear in the rows.

The pairs are visited a tile at a time, and the gradient is gathered in the same pass, so no
rows × rows matrix is ever kept for a backward pass.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from shiftax.kernels import matmul
from shiftax.losses.mmd_kernels import KernelMixture, denoised_distances, fusion_barrier

# On a CPU a tile must fit the cache. An accelerator wants few, large products: 64 MB each here.
TILE_ROWS = 512
ACCELERATOR_TILE_ROWS = 4096


class _Pairs(NamedTuple):
    """All pairs of a row i of x and a row j of y, each with the weight Σ_c a[i, c]·b[j, c].

    If y is None, they are the pairs of distinct rows of x.
    """

    mixture: KernelMixture
    x: jax.Array
    a: jax.Array
    y: jax.Array | None
    b: jax.Array


class _Sum(NamedTuple):
    value: jax.Array
    x_gradient: jax.Array
    y_gradient: jax.Array | None


def sum_within(mixture: KernelMixture, x: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    """Σ (a·bᵀ)ᵢⱼ·k(xᵢ, xⱼ) over i ≠ j, for a symmetric a·bᵀ and rows around the origin."""
    return _pair_sum(_Pairs(mixture, x, a, None, b))


def sum_between(
    mixture: KernelMixture, x: jax.Array, a: jax.Array, y: jax.Array, b: jax.Array
) -> jax.Array:
    """Σ (a·bᵀ)ᵢⱼ·k(xᵢ, yⱼ), for rows of x around the origin."""
    return _pair_sum(_Pairs(mixture, x, a, y, b))


@jax.custom_jvp
def _pair_sum(pairs: _Pairs) -> jax.Array:
    return _value(pairs)


@partial(_pair_sum.defjvp, symbolic_zeros=True)
def _pair_sum_jvp(primals: tuple[_Pairs], tangents: tuple[_Pairs]) -> tuple[jax.Array, jax.Array]:
    """A JVP rather than a VJP, so that forward mode and higher derivatives work too."""
    (pairs,), (changes,) = primals, tangents
    value, x_gradient, y_gradient = _sum_tiles(pairs)
    terms: list[tuple] = [(x_gradient, changes.x), (y_gradient, changes.y)]
    setting_changes = jax.tree.leaves((changes.mixture, changes.a, changes.b))
    if any(map(_is_perturbed, setting_changes)):
        # Few callers differentiate a bandwidth or a weight, so only they pay for a second pass.
        gradients = jax.grad(_value)(pairs)
        setting_gradients = jax.tree.leaves((gradients.mixture, gradients.a, gradients.b))
        terms += zip(setting_gradients, setting_changes, strict=True)
    products = (jnp.sum(gradient * change) for gradient, change in terms if _is_perturbed(change))
    return value, sum(products, jnp.zeros_like(value))


def _is_perturbed(tangent: object) -> bool:
    return tangent is not None and not isinstance(tangent, SymbolicZero)


def _value(pairs: _Pairs) -> jax.Array:
    """The sum alone: the compiler drops the unread gradients."""
    return _sum_tiles(pairs).value


def _sum_tiles(pairs: _Pairs) -> _Sum:
    if max(len(pairs.a), len(pairs.b)) <= TILE_ROWS:
        return _sum_tile(pairs, on_diagonal=pairs.y is None)
    return jax.lax.platform_dependent(
        pairs,
        cpu=partial(_sum_tiles_of, TILE_ROWS),
        default=partial(_sum_tiles_of, ACCELERATOR_TILE_ROWS),
    )


def _sum_tiles_of(size: int, pairs: _Pairs) -> _Sum:
    within = pairs.y is None
    x, a, b = (_split(rows, size) for rows in (pairs.x, pairs.a, pairs.b))
    y = x if pairs.y is None else _split(pairs.y, size)

    # Rematerialised, so that derivatives taken through the loop keep no tile either.
    @partial(jax.checkpoint, prevent_cse=False)
    def tile_at(i: jax.Array, j: jax.Array) -> _Sum:
        # Within a batch, a tile above the diagonal stands for its mirror image as well.
        copies = jnp.where(within & (i != j), 2, 1)
        tile = _Pairs(pairs.mixture, x[i], copies * a[i], y[j], b[j])
        return _sum_tile(tile, on_diagonal=within and i == j)

    def add_tile(gradients: tuple, index: tuple) -> tuple[tuple, jax.Array]:
        (x_gradient, y_gradient), (i, j) = gradients, index
        tile = tile_at(i, j)
        sums = x_gradient.at[i].add(tile.x_gradient), y_gradient.at[j].add(tile.y_gradient)
        return sums, tile.value

    visited = np.ones((len(x), len(y)), bool)
    indices = np.nonzero(np.triu(visited) if within else visited)
    zeros = jnp.zeros_like(x), jnp.zeros_like(y)
    (x_gradient, y_gradient), values = jax.lax.scan(add_tile, zeros, indices)
    x_gradient, y_gradient = _joined(x_gradient, len(pairs.a)), _joined(y_gradient, len(pairs.b))
    if within:
        return _Sum(jnp.sum(values), x_gradient + y_gradient, None)
    return _Sum(jnp.sum(values), x_gradient, y_gradient)


def _split(rows: jax.Array, size: int) -> jax.Array:
    """Equal tiles along a new first axis, the last one filled up with zeros."""
    tiles = -(-len(rows) // size)
    return jnp.pad(rows, ((0, -len(rows) % tiles), (0, 0))).reshape(tiles, -1, rows.shape[1])


def _joined(tiles: jax.Array, rows: int) -> jax.Array:
    return tiles.reshape(-1, tiles.shape[-1])[:rows]


def _sum_tile(pairs: _Pairs, *, on_diagonal: bool | jax.Array) -> _Sum:
    mixture, x, a, _, b = pairs
    y = x if pairs.y is None else pairs.y
    distances = denoised_distances(x, y)
    values, slopes = jax.jvp(mixture, (distances,), (jnp.ones_like(distances),))
    self_pairs = on_diagonal & jnp.eye(len(x), len(y), dtype=bool)
    weights = jnp.where(self_pairs, 0, matmul(a, b.T))
    value = jnp.sum(fusion_barrier(weights * values))
    if pairs.y is None:
        return _Sum(value, _gradient(4 * weights * slopes, x, x), None)
    coefficients = 2 * weights * slopes
    return _Sum(value, _gradient(coefficients, x, y), _gradient(coefficients.T, y, x))


def _gradient(coefficients: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """Σⱼ coefficientsᵢⱼ·(xᵢ − yⱼ) for each i."""
    coefficients = fusion_barrier(coefficients)
    return fusion_barrier(jnp.sum(coefficients, axis=1))[:, None] * x - fusion_barrier(
        matmul(coefficients, y)
    )
