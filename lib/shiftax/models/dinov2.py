"""The DINOv2 vision transformer (Oquab et al. 2023), without register tokens."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from shiftax.models import imagenet
from shiftax.models.attention import attend
from shiftax.models.weights import renamed

_PATCH = 14
_HEAD_SIZE = 64
_PRETRAINED_GRID = 37  # patches along a side of the 518-pixel images of pretraining


def _bicubic_matrix(old: int, new: int) -> np.ndarray:
    """Resamples `old` points to `new` as PyTorch does: Keys' kernel with a = −0.75, edges repeated.

    `jax.image.resize` has a = −0.5, which gives other features than the published model's.
    """
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = np.abs(centres[:, None] - taps)
    weights = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    sources = np.eye(old)[np.clip(taps, 0, old - 1).astype(int)]
    return np.einsum("nt,nto->no", weights, sources).astype(np.float32)


class _Embeddings(nn.Module):
    width: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        patch, grid = (_PATCH, _PATCH), _PRETRAINED_GRID
        patches = nn.Conv(self.width, patch, patch, "VALID", dtype=self.dtype, name="projection")(
            images
        )
        count, rows, columns, _ = patches.shape
        initializer = nn.initializers.normal(0.02)
        class_token = self.param("cls_token", initializer, (1, 1, self.width))
        positions = self.param("position_embeddings", initializer, (1, 1 + grid**2, self.width))
        patches += jnp.einsum(
            "ri,cj,ijd->rcd",
            _bicubic_matrix(grid, rows),
            _bicubic_matrix(grid, columns),
            positions[0, 1:].reshape(grid, grid, self.width),
        )
        first = jnp.tile(class_token + positions[:, :1], (count, 1, 1))
        return jnp.concatenate([first, patches.reshape(count, -1, self.width)], axis=1)


class _Block(nn.Module):
    class_token_only: bool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        width = tokens.shape[2]

        def dense(name: str, x: jax.Array, size: int = width) -> jax.Array:
            return nn.Dense(size, dtype=self.dtype, name=name)(x)

        def layer_scale(name: str) -> jax.Array:
            return self.param(name, nn.initializers.ones, (width,))

        kept = slice(1 if self.class_token_only else None)
        x = nn.LayerNorm(name="norm1")(tokens)
        x = attend(dense("query", x[:, kept]), dense("key", x), dense("value", x), _HEAD_SIZE)
        tokens = tokens[:, kept] + layer_scale("layer_scale1") * dense("output", x)

        x = dense("fc1", nn.LayerNorm(name="norm2")(tokens), 4 * width)
        x = dense("fc2", 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)))
        return tokens + layer_scale("layer_scale2") * x


class Dinov2(nn.Module):
    """Maps images [n, height, width, 3] in [0, 1] to the final class token, float32 [n, width].

    Attributes:
        width: size of a token, a multiple of 64: 384, 768 and 1,024 in the published models.
        depth: number of blocks.
        dtype: precision of the matrix products. Parameters and the residual sum stay in float32.
    """

    width: int
    depth: int = 12
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> jax.Array:
        del training  # The published models have no dropout.
        tokens = _Embeddings(self.width, self.dtype, name="embeddings")(
            imagenet.standardize(images)
        )
        for index in range(self.depth):
            # Nothing reads what the last block makes of the patches, so it skips them.
            tokens = _Block(index == self.depth - 1, self.dtype, name=f"block{index}")(tokens)
        return nn.LayerNorm(name="layernorm")(tokens[:, 0])


def checkpoint_name(layer: str) -> str:
    """Gives the name that `transformers` has for a layer, such as `block0.query`."""
    return renamed(
        layer,
        (r"projection", r"patch_embeddings.projection"),
        (r"block(\d+)", r"encoder.layer.\1"),
        (r"(query|key|value)", r"attention.attention.\1"),
        (r"output", r"attention.output.dense"),
        (r"(fc\d)", r"mlp.\1"),
    )
