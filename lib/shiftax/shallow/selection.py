"""Choosing the source rows whose kernel mean is near the target's.

The scores are a reconstruction of those of Dong, Deng and Liu; docs/methods.md derives them. A
selection is a boolean mask over the source. A budget is a count if it is an integer, and a share
of the source if it is a float. Budgets, thresholds and bandwidths are traced. Kernel values are
Gaussian, and computed in blocks, so memory is linear in the rows.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import gaussian, in_blocks, matmul

__all__ = ["affinity", "greedy", "top", "witness"]


def kernel_means(x: jax.Array, y: jax.Array, weights: jax.Array, bandwidth: ArrayLike) -> jax.Array:
    """For each row of x, the weighted mean of its kernel values to the rows of y."""
    shares = weights / jnp.maximum(jnp.sum(weights), 1)
    return in_blocks(lambda rows: matmul(gaussian(rows, y, bandwidth), shares.astype(y.dtype)), x)


@jax.jit
def affinity(source_x: jax.Array, target_x: jax.Array, *, bandwidth: ArrayLike) -> jax.Array:
    """Each source row's mean kernel value to the target, [n]."""
    return kernel_means(source_x, target_x, jnp.ones(len(target_x)), bandwidth)


@jax.jit
def witness(source_x: jax.Array, target_x: jax.Array, *, bandwidth: ArrayLike) -> jax.Array:
    """Each source row's affinity to the target less its affinity to the source, [n]."""
    to_target = affinity(source_x, target_x, bandwidth=bandwidth)
    return to_target - affinity(source_x, source_x, bandwidth=bandwidth)


def budget_rows(budget: ArrayLike, rows: int) -> jax.Array:
    budget = jnp.asarray(budget)
    is_count = jnp.issubdtype(budget.dtype, jnp.integer)
    return (budget if is_count else jnp.round(budget * rows)).astype(jnp.int32)


def ranks_in_class(scores: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row's rank in its class (0 for the highest score), and the size of that class."""
    order = jnp.lexsort((-scores, labels))
    first, last = (jnp.searchsorted(labels[order], labels, side) for side in ("left", "right"))
    return jnp.argsort(order) - first, last - first


@jax.jit
def top(scores: jax.Array, budget: ArrayLike, *, labels: jax.Array | None = None) -> jax.Array:
    """Keeps the highest scores. With `labels`, each class keeps its share of the budget.

    >>> top(jnp.array([0.3, 0.9, 0.1, 0.5]), 2).tolist()
    [False, True, False, True]
    """
    order = jnp.argsort(-scores)
    if labels is not None:
        ranks, sizes = ranks_in_class(scores, labels)
        # Sainte-Laguë's rule: the rounded shares add up to the budget exactly.
        order = jnp.lexsort((-scores, (ranks + 0.5) / sizes))
    return jnp.argsort(order) < budget_rows(budget, len(scores))


@jax.jit
def greedy(
    source_x: jax.Array,
    target_x: jax.Array,
    budget: ArrayLike,
    *,
    bandwidth: ArrayLike,
    labels: jax.Array | None = None,
) -> jax.Array:
    """Adds, one at a time, the row that leaves the lowest exact MMD. `labels` is as in `top`."""
    rows = len(source_x)
    to_target = affinity(source_x, target_x, bandwidth=bandwidth)
    labels = jnp.zeros(rows, jnp.int32) if labels is None else labels
    quotas = top(to_target, budget, labels=labels)

    def add(size: jax.Array, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        kept, to_kept, is_open = state
        # The terms of the MMD of size + 1 rows that depend on the new one, as k(x, x) = 1.
        row = jnp.argmin(jnp.where(is_open, to_kept / (size + 1) - to_target, jnp.inf))
        kept, classmates = kept.at[row].set(True), labels == labels[row]
        is_full = jnp.sum(kept & classmates) >= jnp.sum(quotas & classmates)
        to_row = gaussian(source_x, source_x[row][None], bandwidth)[:, 0]
        return kept, to_kept + to_row, is_open & ~kept & ~(classmates & is_full)

    has_quota = jnp.isin(labels, jnp.where(quotas, labels, -1), method="sort")
    start = (jnp.zeros(rows, bool), jnp.zeros_like(to_target), has_quota)
    return jax.lax.fori_loop(0, jnp.sum(quotas), add, start)[0]
