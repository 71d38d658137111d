"""The small convolutional network of the digit experiments (Deng, Luo and Zhu 2019)."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates

from shiftax.errors import ShiftaxError
from shiftax.models import convolutions

_MIN_SIDE = 16
_NORM_MOMENTUM = 0.9
_NORM_EPSILON = 1e-5
# The standard deviations that `_AlignMoments` gives the ink, as parts of the height and the width.
_SPREAD = (0.21, 0.16)


class _AlignMoments(nn.Module):
    """Batch norm for geometry, on bright shapes on black, [height, width, channels, n].

    One affine warp for the whole batch centres its mean image, sets it upright, and gives it a
    fixed spread on each axis. Prediction uses the running mean image.
    """

    @nn.compact
    def __call__(self, x: jax.Array, *, training: bool) -> jax.Array:
        running = self.variable("batch_stats", "mean", jnp.zeros, x.shape[:2], jnp.float32)
        ink = running.value
        if training:
            ink = jax.lax.stop_gradient(jnp.abs(x)).mean(axis=(2, 3))
            running.value += (1 - _NORM_MOMENTUM) * (ink - running.value)
        ink = (ink + _NORM_EPSILON) / jnp.sum(ink + _NORM_EPSILON)

        (height, width), (ys, xs) = ink.shape, jnp.indices(ink.shape, jnp.float32)
        mean_y, mean_x = jnp.sum(ink * ys), jnp.sum(ink * xs)
        variance_y = jnp.sum(ink * (ys - mean_y) ** 2)
        variance_x = jnp.sum(ink * (xs - mean_x) ** 2)
        slant = jnp.sum(ink * (ys - mean_y) * (xs - mean_x)) / variance_y
        down = (ys - (height - 1) / 2) * jnp.sqrt(variance_y) / (_SPREAD[0] * height)
        across = (xs - (width - 1) / 2) * jnp.sqrt(variance_x) / (_SPREAD[1] * width)
        read_from = [mean_y + down, mean_x + across + slant * down]
        warp = jax.vmap(lambda plane: map_coordinates(plane, read_from, order=1), 2, 2)
        return warp(jax.lax.collapse(x, 2)).reshape(x.shape)


class _Block(nn.Module):
    """Convolution, batch norm, ReLU and max pooling, on [height, width, channels, n]."""

    channels: int
    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, x: jax.Array, *, training: bool) -> jax.Array:
        shape = (5, 5, x.shape[2], self.channels)
        kernel = self.param("kernel", self.kernel_init, shape)
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros_like, bias)
        running_variance = self.variable("batch_stats", "variance", jnp.ones_like, bias)

        # With the scale's sign moved into the kernel, batch norm and ReLU are monotonic, so they
        # commute with max pooling. Pooling first leaves them a quarter of the values.
        sign = jnp.where(scale < 0, -1, 1)
        x = convolutions.convolve(x, kernel * sign)
        mean, variance = sign * running_mean.value, running_variance.value
        if training:
            mean = x.mean(axis=(0, 1)).mean(axis=1)
            variance = jnp.maximum((x * x).mean(axis=(0, 1)).mean(axis=1) - mean**2, 0)
            running_mean.value += (1 - _NORM_MOMENTUM) * (sign * mean - running_mean.value)
            running_variance.value += (1 - _NORM_MOMENTUM) * (variance - running_variance.value)
        gain = sign * scale * jax.lax.rsqrt(variance + _NORM_EPSILON)
        offset = bias - gain * mean
        return nn.relu(gain[:, None] * convolutions.max_pool(x) + offset[:, None])


class _AbsoluteBlock(nn.Module):
    """As `_Block`, but it pools the convolution's absolute value, so x and −x give the same."""

    channels: int
    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, x: jax.Array, *, training: bool) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (5, 5, x.shape[2], self.channels))
        x = convolutions.max_pool(jnp.abs(convolutions.convolve(x, kernel)))
        return nn.relu(nn.BatchNorm(not training, 2, _NORM_MOMENTUM, name="norm")(x))


class DigitNetwork(nn.Module):
    """Two 5 × 5 convolutions, each with batch norm, ReLU and pooling, and two dense layers.

    The layers are conv1 (20 channels), conv2 (50), fc3 (500 units) and fc4 (the logits); the last
    two are also the named activations. Images are [n, height, width] or have channels last.

    Attributes:
        num_classes: outputs of fc4.
        kernel_init: initialises every layer's kernel; by default LeCun's rule.
        dropout: the rate of dropout before fc3.
        align_moments: whether to first warp each domain as a whole to a common position, size and
            slant. It is for bright shapes on black, and for `share_statistics=False`.
        ignore_polarity: whether conv1 takes absolute values. With `Training.standardize`, dark on
            light then looks exactly like light on dark.
        normalize_hidden: whether fc3 has batch norm too.
    """

    num_classes: int
    kernel_init: nn.initializers.Initializer | None = dataclasses.field(default=None, kw_only=True)
    dropout: float = dataclasses.field(default=0.0, kw_only=True)
    align_moments: bool = dataclasses.field(default=False, kw_only=True)
    ignore_polarity: bool = dataclasses.field(default=False, kw_only=True)
    normalize_hidden: bool = dataclasses.field(default=False, kw_only=True)

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        sides = images.shape[1:3]
        if images.ndim not in (3, 4) or min(sides) < _MIN_SIDE:
            raise ShiftaxError(
                f"DigitNetwork cannot take rows of shape {images.shape[1:]}. "
                f"Pass images of at least {_MIN_SIDE} × {_MIN_SIDE}."
            )
        for_blocks = self.kernel_init or nn.initializers.lecun_uniform()
        for_dense = self.kernel_init or nn.initializers.lecun_normal()
        x = jax.lax.collapse(images, 3).transpose(1, 2, 3, 0)
        if self.align_moments:
            x = _AlignMoments(name="moments")(x, training=training)
        first_block = _AbsoluteBlock if self.ignore_polarity else _Block
        x = first_block(20, for_blocks, name="conv1")(x, training=training)
        x = _Block(50, for_blocks, name="conv2")(x, training=training)
        x = nn.Dropout(self.dropout, deterministic=not training)(jax.lax.collapse(x, 0, 3).T)
        x = nn.Dense(500, kernel_init=for_dense, name="fc3")(x)
        if self.normalize_hidden:
            x = nn.BatchNorm(not training, momentum=_NORM_MOMENTUM, name="norm3")(x)
        hidden = nn.relu(x)
        logits = nn.Dense(self.num_classes, kernel_init=for_dense, name="fc4")(hidden)
        return {"fc3": hidden, "fc4": logits, "logits": logits}
