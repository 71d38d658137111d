"""Folds for cross-validation inside a compiled program, where scikit-learn's cannot be traced."""

import jax
import jax.numpy as jnp


def held_out(x: jax.Array, y: jax.Array, weights: jax.Array, count: int) -> jax.Array:
    """Which rows each fold holds out, [count, n]. Rows are dealt in the order of their labels.

    The folds do not depend on the rows' order, and copies of a row stay together.
    """
    fingerprints = jnp.sum(x * jnp.cos(jnp.arange(x.shape[1])), axis=1)
    order = jnp.lexsort((fingerprints, y, weights == 0))
    is_new = (jnp.diff(y[order]) != 0) | (jnp.diff(fingerprints[order]) != 0)
    turns = jnp.zeros_like(order).at[order[1:]].set(jnp.cumsum(is_new, dtype=order.dtype))
    return turns % count == jnp.arange(count)[:, None]
