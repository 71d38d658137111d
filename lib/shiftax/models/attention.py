"""Multi-head attention, for the transformers."""

import jax
import jax.numpy as jnp


def attend(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    head_size: int,
    mask: jax.Array | None = None,
) -> jax.Array:
    """Takes and gives tokens [n, length, width]. `mask` [n, length] marks the keys that count."""

    def heads(x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:2], -1, head_size).swapaxes(1, 2)

    scores = (heads(query * head_size**-0.5) @ heads(key).swapaxes(2, 3)).astype(jnp.float32)
    if mask is not None:
        scores = jnp.where(mask[:, None, None], scores, -1e30)
    mixed = jax.nn.softmax(scores).astype(value.dtype) @ heads(value)
    return mixed.swapaxes(1, 2).reshape(query.shape)
