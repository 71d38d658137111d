"""The image encoder of SigLIP (Zhai et al. 2023): a vision transformer with attention pooling."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from shiftax.errors import ShiftaxError
from shiftax.models.attention import attend
from shiftax.models.weights import renamed

_SIDE, _PATCH, _HEAD_SIZE = 224, 16, 64


class _Perceptron(nn.Module):
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = nn.gelu(nn.Dense(4 * x.shape[-1], dtype=self.dtype, name="fc1")(x))
        return nn.Dense(x.shape[-1], dtype=self.dtype, name="fc2")(hidden)


class _Block(nn.Module):
    dtype: DTypeLike

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        def dense(name: str, x: jax.Array) -> jax.Array:
            return nn.Dense(tokens.shape[-1], dtype=self.dtype, name=f"{name}_proj")(x)

        x = nn.LayerNorm(name="layer_norm1")(tokens)
        query, key, value = (dense(name, x) for name in "qkv")
        tokens += dense("out", attend(query, key, value, _HEAD_SIZE))
        return tokens + _Perceptron(self.dtype, name="mlp")(
            nn.LayerNorm(name="layer_norm2")(tokens)
        )


class _Pooling(nn.Module):
    """One learned query attends to all the tokens."""

    dtype: DTypeLike

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        count, _, width = tokens.shape
        probe = self.param("probe", nn.initializers.normal(0.02), (1, 1, width))
        project = nn.Dense(3 * width, dtype=self.dtype, name="in_proj")
        query = project(jnp.tile(probe, (count, 1, 1)))[..., :width]
        _, key, value = jnp.split(project(tokens), 3, axis=2)
        x = attend(query, key, value, _HEAD_SIZE)[:, 0]
        x = nn.Dense(width, dtype=self.dtype, name="out_proj")(x).astype(jnp.float32)
        return x + _Perceptron(self.dtype, name="mlp")(nn.LayerNorm(name="layernorm")(x))


class Siglip(nn.Module):
    """Maps images [n, 224, 224, 3] in [0, 1] to the pooled output, float32 [n, width].

    The attributes are those of `Dinov2`.
    """

    width: int = 768
    depth: int = 12
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> jax.Array:
        del training  # The published model has no dropout.
        if images.shape[1:3] != (_SIDE, _SIDE):
            raise ShiftaxError(
                f"SigLIP takes images of {_SIDE} × {_SIDE}, not {images.shape[1:3]}."
            )
        patch = (_PATCH, _PATCH)
        embed = nn.Conv(self.width, patch, patch, "VALID", dtype=self.dtype, name="patch_embedding")
        tokens = jax.lax.collapse(embed(2 * images - 1), 1, 3)
        places = jnp.arange(tokens.shape[1])
        tokens += nn.Embed(len(places), self.width, name="position_embedding")(places)
        for index in range(self.depth):
            tokens = _Block(self.dtype, name=f"block{index}")(tokens)
        return _Pooling(self.dtype, name="head")(nn.LayerNorm(name="post_layernorm")(tokens))


def checkpoint_name(layer: str) -> str:
    """Gives the name that `transformers` has for a layer, such as `block0.q_proj`."""
    return renamed(
        layer,
        (r"(\w+_embedding)", r"embeddings.\1"),
        (r"(block\d+)\.(\w+_proj)", r"\1.self_attn.\2"),
        (r"head\.(\w+_proj)", r"head.attention.\1"),
        (r"block(\d+)", r"encoder.layers.\1"),
    )
