"""The input scaling that every backbone was pretrained with."""

import jax
import jax.numpy as jnp

_CHANNEL_MEAN = (0.485, 0.456, 0.406)
_CHANNEL_DEVIATION = (0.229, 0.224, 0.225)


def standardize(images: jax.Array) -> jax.Array:
    """Scales RGB pixels in [0, 1], channels last, by ImageNet's mean and deviation."""
    return (images - jnp.array(_CHANNEL_MEAN)) / jnp.array(_CHANNEL_DEVIATION)
