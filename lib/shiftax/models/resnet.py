"""ResNet (He et al. 2016) in the v1.5 form, which strides in the 3 × 3 convolution."""

import functools
import re
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from shiftax.models import convolutions, imagenet

Part = Literal["whole", "lower_stages", "last_stage"]


def _winograd(x: jax.Array, kernel: jax.Array, *arguments: Any, **keywords: Any) -> jax.Array:
    """`conv_general_dilated`, which on CPU is replaced by Winograd's algorithm."""
    return jax.lax.platform_dependent(
        x,
        kernel,
        cpu=convolutions.convolve_tiles,
        default=lambda *both: jax.lax.conv_general_dilated(*both, *arguments, **keywords),
    )


class _NormalizedConvolution(nn.Module):
    channels: int
    size: int
    stride: int
    dtype: DTypeLike
    tiled: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.size == 1:
            # On CPU, XLA runs this much faster as a matrix product than as a convolution.
            x = x[:, :: self.stride, :: self.stride]
            x = nn.Dense(self.channels, use_bias=False, dtype=self.dtype, name="convolution")(x)
        else:
            tiles = self.tiled and self.stride == 1
            x = nn.Conv(
                self.channels,
                (self.size, self.size),
                self.stride,
                padding=self.size // 2,
                use_bias=False,
                dtype=self.dtype,
                conv_general_dilated=_winograd if tiles else None,
                name="convolution",
            )(x)
        return nn.BatchNorm(use_running_average=True, dtype=self.dtype, name="normalization")(x)


class _Block(nn.Module):
    width: int
    stride: int
    bottleneck: bool
    dtype: DTypeLike
    tiled: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        layers = [(self.width, 3, self.stride), (self.width, 3, 1)]
        if self.bottleneck:
            layers = [(self.width, 1, 1), (self.width, 3, self.stride), (4 * self.width, 1, 1)]
        y = x
        for index, layer in enumerate(layers):
            y = nn.relu(y) if index else y
            y = _NormalizedConvolution(*layer, self.dtype, self.tiled, name=f"layer_{index}")(y)
        if x.shape != y.shape:
            x = _NormalizedConvolution(y.shape[3], 1, self.stride, self.dtype, name="shortcut")(x)
        return nn.relu(x + y)


class ResNet(nn.Module):
    """Maps images [n, height, width, 3] in [0, 1] to pooled features, float32 [n, channels].

    Batch norm always reads the `batch_stats` collection and never updates it, so an image's
    features do not depend on the rest of its batch or on its domain.

    Attributes:
        depths: blocks in each of the four stages. The default is ResNet-50.
        width: channels of the stem.
        dtype: precision of the activations. Parameters stay in float32.
        part: "lower_stages" stops before the last stage, and gives the maps [n, height / 16,
            width / 16, channels / 2] that "last_stage" takes in place of images.
        bottleneck: whether a block has three convolutions, which end in 32·width channels, or the
            two of ResNet-18, which end in 8·width.
    """

    depths: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    dtype: DTypeLike = jnp.float32
    part: Part = "whole"
    bottleneck: bool = True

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
        # Winograd convolution is faster when a CPU trains on small maps, but needs float32.
        tiled = self.part == "last_stage" and jnp.dtype(self.dtype) == jnp.float32
        for block in range(self.depths[stage]):
            stride = 2 if stage > 0 and block == 0 else 1
            name = f"stage{stage}_block{block}"
            x = _Block(
                self.width * 2**stage, stride, self.bottleneck, self.dtype, tiled, name=name
            )(x)
        return x


def checkpoint_name(layer: str) -> str:
    """Gives the name that `transformers` has for a layer, such as `stem.convolution`."""
    layer = re.sub(r"stage(\d+)_block(\d+)", r"encoder.stages.\1.layers.\2", layer)
    return layer.replace("stem", "embedder.embedder").replace("layer_", "layer.")
