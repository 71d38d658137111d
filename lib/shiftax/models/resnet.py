"""ResNet (He et al. 2016) in the v1.5 form, which strides in the 3 × 3 convolution."""

import functools
import re
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from shiftax.models import imagenet

Part = Literal["whole", "lower_stages", "last_stage"]


class _NormalizedConvolution(nn.Module):
    channels: int
    size: int
    stride: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.size == 1:
            # On CPU, XLA runs this much faster as a matrix product than as a convolution.
            x = x[:, :: self.stride, :: self.stride]
            x = nn.Dense(self.channels, use_bias=False, dtype=self.dtype, name="convolution")(x)
        else:
            x = nn.Conv(
                self.channels,
                (self.size, self.size),
                self.stride,
                padding=self.size // 2,
                use_bias=False,
                dtype=self.dtype,
                name="convolution",
            )(x)
        return nn.BatchNorm(use_running_average=True, dtype=self.dtype, name="normalization")(x)


class _Bottleneck(nn.Module):
    width: int
    stride: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        channels = 4 * self.width
        y = nn.relu(_NormalizedConvolution(self.width, 1, 1, self.dtype, name="layer_0")(x))
        y = nn.relu(
            _NormalizedConvolution(self.width, 3, self.stride, self.dtype, name="layer_1")(y)
        )
        y = _NormalizedConvolution(channels, 1, 1, self.dtype, name="layer_2")(y)
        if x.shape != y.shape:
            x = _NormalizedConvolution(channels, 1, self.stride, self.dtype, name="shortcut")(x)
        return nn.relu(x + y)


class ResNet(nn.Module):
    """Maps images [n, height, width, 3] in [0, 1] to pooled features, float32 [n, 32·width].

    Batch norm always reads the `batch_stats` collection and never updates it, so an image's
    features do not depend on the rest of its batch or on its domain.

    Attributes:
        depths: bottleneck blocks in each of the four stages. The default is ResNet-50.
        width: channels of the stem.
        dtype: precision of the activations. Parameters stay in float32.
        part: "lower_stages" stops before the last stage, and gives the maps [n, height / 16,
            width / 16, 16·width] that "last_stage" takes in place of images.
    """

    depths: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    dtype: DTypeLike = jnp.float32
    part: Part = "whole"

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> jax.Array:
        del training  # There is no dropout, and the statistics are frozen.
        x, (*lower, last) = images, range(len(self.depths))
        if self.part != "last_stage":
            x = imagenet.standardize(x)
            x = nn.relu(_NormalizedConvolution(self.width, 7, 2, self.dtype, name="stem")(x))
            x = nn.max_pool(x, (3, 3), (2, 2), padding=((1, 1), (1, 1)))
            x = functools.reduce(self._stage, lower, x)
        if self.part == "lower_stages":
            return x
        return self._stage(x, last).mean(axis=(1, 2), dtype=jnp.float32)

    @nn.nowrap
    def _stage(self, x: jax.Array, stage: int) -> jax.Array:
        for block in range(self.depths[stage]):
            stride = 2 if stage > 0 and block == 0 else 1
            name = f"stage{stage}_block{block}"
            x = _Bottleneck(self.width * 2**stage, stride, self.dtype, name=name)(x)
        return x


def checkpoint_name(layer: str) -> str:
    """Gives the name that `transformers` has for a layer, such as `stem.convolution`."""
    layer = re.sub(r"stage(\d+)_block(\d+)", r"encoder.stages.\1.layers.\2", layer)
    return layer.replace("stem", "embedder.embedder").replace("layer_", "layer.")
