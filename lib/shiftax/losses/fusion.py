"""A fence against compiler rewrites that slow the pair sums down."""

import jax
import jax.numpy as jnp


def fenced(values: jax.Array) -> jax.Array:
    """The identity, in a form that XLA's CPU backend does not rewrite across.

    Unfenced, it turns exp(t)² back into exp(2t), and moves elementwise arithmetic into the next
    product or sum, where every scalar becomes a whole array. `optimization_barrier` is removed
    too early to stop the latter.
    """
    return jnp.where(jnp.isnan(values), jnp.nan, values)
