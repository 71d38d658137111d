"""Choosing the source rows whose kernel mean is near the target's.

The scores are a reconstruction of those of Dong, Deng and Liu; `shallow.score` derives them. A
selection is a boolean mask over the source. A budget is a count if it is an integer, and a share
of the source if it is a float. Budgets, thresholds and bandwidths are traced. Kernel values are
Gaussian, and computed in blocks, so memory is linear in the rows. Weights count rows, and are 1
by default.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_counts, as_float, gaussian, in_blocks, matmul, shares_of

__all__ = ["affinity", "greedy", "top", "witness"]


def _counts(weights: jax.Array | None, x: jax.Array) -> jax.Array:
    dtype = as_float(x).dtype
    return jnp.ones(len(x), dtype) if weights is None else as_counts(weights.astype(dtype))


@jax.jit
def affinity(
    source_x: jax.Array,
    target_x: jax.Array,
    *,
    bandwidth: ArrayLike,
    target_weights: jax.Array | None = None,
) -> jax.Array:
    """Each source row's mean kernel value to the target, [n]."""
    shares = shares_of(_counts(target_weights, target_x))
    return in_blocks(lambda rows: matmul(gaussian(rows, target_x, bandwidth), shares), source_x)


@jax.jit
def witness(source_x: jax.Array, target_x: jax.Array, *, bandwidth: ArrayLike) -> jax.Array:
    """Each source row's affinity to the target less its affinity to the source, [n]."""
    to_target = affinity(source_x, target_x, bandwidth=bandwidth)
    return to_target - affinity(source_x, source_x, bandwidth=bandwidth)


def ranks_in_class(
    scores: jax.Array, labels: jax.Array, counts: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """For each row, how many of its class score higher, and the size of that class."""
    order = jnp.lexsort((-scores, labels))
    before = jnp.cumulative_sum(counts[order], include_initial=True)
    first, last = (jnp.searchsorted(labels[order], labels, side) for side in ("left", "right"))
    return before[jnp.argsort(order)] - before[first], before[last] - before[first]


@jax.jit
def top(
    scores: jax.Array,
    budget: ArrayLike,
    *,
    labels: jax.Array | None = None,
    weights: jax.Array | None = None,
) -> jax.Array:
    """Keeps the highest scores. With `labels`, each class keeps its share of the budget.

    >>> top(jnp.array([0.3, 0.9, 0.1, 0.5]), 2).tolist()
    [False, True, False, True]
    """
    counts, budget, order = _counts(weights, scores), jnp.asarray(budget), jnp.argsort(-scores)
    if labels is not None:
        ahead, sizes = ranks_in_class(scores, labels, counts)
        # Sainte-Laguë's rule: the rounded shares add up to the budget exactly.
        order = jnp.lexsort((-scores, (ahead + counts / 2) / sizes))
    is_count = jnp.issubdtype(budget.dtype, jnp.integer)
    room = budget if is_count else jnp.round(budget * jnp.sum(counts))
    ahead = jnp.cumsum(counts[order])[jnp.argsort(order)] - counts
    return (ahead < room) & (counts > 0)


@jax.jit
def greedy(
    source_x: jax.Array,
    target_x: jax.Array,
    budget: ArrayLike,
    *,
    bandwidth: ArrayLike,
    labels: jax.Array | None = None,
    source_weights: jax.Array | None = None,
    target_weights: jax.Array | None = None,
) -> jax.Array:
    """Adds, one at a time, the row that leaves the lowest exact MMD. `labels` is as in `top`."""
    rows, counts = len(source_x), _counts(source_weights, source_x)
    to_target = affinity(source_x, target_x, bandwidth=bandwidth, target_weights=target_weights)
    labels = jnp.zeros(rows, jnp.int32) if labels is None else labels
    quotas = top(to_target, budget, labels=labels, weights=counts)

    def add(_: jax.Array, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        kept, to_kept, is_open = state
        # The terms of the MMD with one more row that depend on that row, as k(x, x) = 1.
        cost = to_kept / (jnp.sum(counts * kept) + 1) - to_target
        row = jnp.argmin(jnp.where(is_open, cost, jnp.inf))
        kept, classmates = kept.at[row].set(True), labels == labels[row]
        is_full = jnp.sum(kept & classmates) >= jnp.sum(quotas & classmates)
        to_row = counts[row] * gaussian(source_x, source_x[row][None], bandwidth)[:, 0]
        return kept, to_kept + to_row, is_open & ~kept & ~(classmates & is_full)

    has_quota = jnp.isin(labels, jnp.where(quotas, labels, -1), method="sort")
    start = (jnp.zeros(rows, bool), jnp.zeros_like(to_target), has_quota & (counts > 0))
    return jax.lax.fori_loop(0, jnp.sum(quotas), add, start)[0]
