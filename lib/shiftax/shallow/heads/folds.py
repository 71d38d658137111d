"""Folds for cross-validation: on the host, and under `jit`."""

import jax
import jax.numpy as jnp
import numpy as np


def held_out(x: jax.Array, y: jax.Array, weights: jax.Array, count: int) -> jax.Array:
    """Which rows each fold holds out, [count, n]. Rows are dealt in the order of their labels.

    The folds do not depend on the rows' order, and copies of a row stay together.
    """
    fingerprints = jnp.sum(x * jnp.cos(jnp.arange(x.shape[1])), axis=1)
    order = jnp.lexsort((fingerprints, y, weights == 0))
    is_new = (jnp.diff(y[order]) != 0) | (jnp.diff(fingerprints[order]) != 0)
    turns = jnp.zeros_like(order).at[order[1:]].set(jnp.cumsum(is_new, dtype=order.dtype))
    return turns % count == jnp.arange(count)[:, None]


def stratified_folds(
    labels: np.ndarray, count: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Rows, or whole groups, are dealt in the order of their labels.

    Unlike scikit-learn's, this also takes regression labels and classes of a single row.
    """
    if groups is None:
        return np.argsort(np.argsort(labels, kind="stable")) % count
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    medians = labels[np.lexsort((labels, places))][np.cumsum(sizes) - (sizes + 1) // 2]
    return stratified_folds(medians, count)[places]
