"""From stored rows to a network's input, on the device: scaling, augmentation and cropping."""

import jax
import jax.numpy as jnp

from shiftax.deep.training import Training
from shiftax.errors import ShiftaxError


def for_training(key: jax.Array, x: jax.Array, training: Training) -> jax.Array:
    """Scales a batch, and augments each of its rows independently."""
    if training.augmentation == "none":
        return scaled(x)
    if training.augmentation == "signal":
        return _perturb_windows(key, scaled(x), training)
    if x.ndim not in (3, 4):
        raise ShiftaxError(
            f"augmentation={training.augmentation!r} needs images, but a row has shape "
            f"{x.shape[1:]}. Pass [n, height, width, channels], or set it to 'none'."
        )
    if training.augmentation == "crop_flip":
        return scaled(_crop_and_flip(key, x, training.crop_size))
    return _scale_and_shift(key, scaled(x), training)


def for_prediction(x: jax.Array, crop_size: int | None) -> jax.Array:
    """Scales a batch, and takes the centre of its images if the network was trained on crops."""
    if crop_size is not None:
        top, left = (room // 2 for room in _room_to_crop(x, crop_size))
        x = x[:, top : top + crop_size, left : left + crop_size]
    return scaled(x)


def scaled(x: jax.Array) -> jax.Array:
    """Bytes as floats from 0 to 1, and anything else as it is, in float32."""
    if x.dtype == jnp.uint8:
        return x.astype(jnp.float32) / 255
    return x.astype(jnp.float32)


def _room_to_crop(images: jax.Array, size: int) -> tuple[int, int]:
    height, width = images.shape[1:3]
    if size > min(height, width):
        raise ShiftaxError(
            f"crop_size is {size}, but the images are {height} × {width}. Lower it, or resize them."
        )
    return height - size, width - size


def _crop_and_flip(key: jax.Array, images: jax.Array, size: int) -> jax.Array:
    limits = jnp.array([*_room_to_crop(images, size), 1]) + 1

    def crop(image: jax.Array, draw: jax.Array) -> jax.Array:
        top, left, flip = draw
        image = jax.lax.dynamic_slice_in_dim(image, top, size, axis=0)
        image = jax.lax.dynamic_slice_in_dim(image, left, size, axis=1)
        return jnp.where(flip, image[:, ::-1], image)

    return jax.vmap(crop)(images, jax.random.randint(key, (len(images), 3), 0, limits))


def _perturb_windows(key: jax.Array, windows: jax.Array, training: Training) -> jax.Array:
    """A roll in time, a gain on each channel's variation about its mean, and Gaussian noise."""
    if windows.ndim != 3:
        raise ShiftaxError(
            f"augmentation='signal' needs windows, but a row has shape {windows.shape[1:]}. "
            "Pass [n, time, channels], or set it to 'none'."
        )
    (count, time, channels), keys = windows.shape, jax.random.split(key, 3)
    rolls = training.max_roll * time * jax.random.uniform(keys[0], (count,), jnp.float32, -1, 1)
    rolled = jax.vmap(lambda x, by: jnp.roll(x, by, axis=0))(windows, rolls.round().astype(int))
    draws = jax.random.uniform(keys[1], (count, 1, channels), jnp.float32, -1, 1)
    noise = training.jitter * jax.random.normal(keys[2], windows.shape, jnp.float32)
    mean, deviation = windows.mean(axis=1, keepdims=True), windows.std(axis=1, keepdims=True)
    return mean + jnp.exp(training.max_log_scale * draws) * (rolled - mean) + deviation * noise


def _scale_and_shift(key: jax.Array, images: jax.Array, training: Training) -> jax.Array:
    """Bilinear resampling with zeros outside, one axis at a time."""
    count, height, width = images.shape[:3]
    draws = jax.random.uniform(key, (5, count, 1, 1), jnp.float32, -1, 1)
    shifts, scales = training.max_shift * draws[:2], jnp.exp(training.max_log_scale * draws[2:4])
    ys, xs = (jnp.arange(size, dtype=jnp.float32) - (size - 1) / 2 for size in (height, width))

    def nearness(offsets: jax.Array) -> jax.Array:
        return jnp.maximum(1 - jnp.abs(offsets), 0)

    read_y = (ys[:, None] - shifts[0]) * scales[0]
    rows = jnp.einsum("nih,nhwc->nciw", nearness(read_y - ys), jax.lax.collapse(images, 3))
    # A slant moves each row sideways by an amount of its own.
    read_x = (xs - shifts[1] + training.max_slant * draws[4] * ys[:, None]) * scales[1] - xs[0]
    left = jnp.floor(read_x)[:, None]
    pixels = sum(
        nearness(read_x[:, None] - column)
        * ((column >= 0) & (column < width))
        * jnp.take_along_axis(rows, column.astype(jnp.int32), axis=3, mode="clip")
        for column in (left, left + 1)
    )
    return jnp.moveaxis(pixels, 1, 3).reshape(images.shape)
