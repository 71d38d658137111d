"""From stored rows to a network's input, on the device: scaling, augmentation and cropping."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from shiftax.deep.training import Training
from shiftax.errors import ShiftaxError
from shiftax.settings import as_tuple

# It keeps the noise of an almost blank image from being enlarged without limit.
_LEAST_DEVIATION = 0.02
# The side of the square that `strong_view` cuts out, as a part of the image's.
_CUT_OUT = 0.35


def for_training(key: jax.Array, x: jax.Array, training: Training) -> jax.Array:
    """Scales a batch, and augments each of its rows independently."""
    for position, augmentation in enumerate(as_tuple(training.augmentation)):
        own_key = jax.random.fold_in(key, position) if position else key
        if callable(augmentation):
            x = _with_function(own_key, scaled(x), augmentation)
        elif augmentation == "signal":
            x = _perturb_windows(own_key, scaled(x), training)
        elif augmentation != "none":
            _check_images(x, f"augmentation={augmentation!r}")
            x = _FOR_IMAGES[augmentation](own_key, x, training)
    return for_prediction(x, None, training.standardize)


def for_prediction(x: jax.Array, crop_size: int | None, standardize: bool = False) -> jax.Array:
    """Scales a batch, and crops and standardises its images if the network was trained so."""
    if crop_size is not None:
        top, left = (room // 2 for room in _room_to_crop(x, crop_size))
        x = x[:, top : top + crop_size, left : left + crop_size]
    if not standardize:
        return scaled(x)
    _check_images(x, "standardize=True")
    centred = scaled(x) - scaled(x).mean(axis=(1, 2), keepdims=True)
    variance = jnp.mean(centred**2, axis=range(1, x.ndim), keepdims=True)
    return centred * jax.lax.rsqrt(variance + _LEAST_DEVIATION**2)


def strong_view(key: jax.Array, images: jax.Array) -> jax.Array:
    """A large affine warp, a change of gain and offset, and a square cut out of each image."""
    warping, colouring, cutting = jax.random.split(key, 3)
    count, height, width = images.shape[:3]
    strength = Training(
        max_log_scale=0.25, max_shift=min(height, width) / 10, max_slant=0.4, tint=0, inversion=0
    )
    x = _photometric(colouring, _scale_and_shift(warping, images, strength), strength)
    centres = jax.random.uniform(cutting, (2, count, 1), jnp.float32)
    in_rows = jnp.abs(jnp.arange(height) / height - centres[0]) < _CUT_OUT / 2
    in_columns = jnp.abs(jnp.arange(width) / width - centres[1]) < _CUT_OUT / 2
    is_cut = (in_rows[:, :, None] & in_columns[:, None])[..., None]
    return jnp.where(is_cut, x.mean(axis=(1, 2), keepdims=True), x)


def scaled(x: jax.Array) -> jax.Array:
    """Bytes as floats from 0 to 1, and anything else as it is, in float32."""
    if x.dtype == jnp.uint8:
        return x.astype(jnp.float32) / 255
    return x.astype(jnp.float32)


def _check_images(x: jax.Array, setting: str) -> None:
    if x.ndim not in (3, 4):
        raise ShiftaxError(
            f"{setting} needs images, but a row has shape {x.shape[1:]}. Pass "
            "[n, height, width, channels] and a network for them, or leave it out."
        )


def _with_function(key: jax.Array, x: jax.Array, function: Callable) -> jax.Array:
    augmented = function(key, x)
    if (shape := getattr(augmented, "shape", None)) != x.shape:
        raise ShiftaxError(
            f"The augmentation turned a batch of shape {x.shape} into {shape}. It must keep the "
            "shape, since prediction does not call it."
        )
    return augmented


def _room_to_crop(images: jax.Array, size: int) -> tuple[int, int]:
    height, width = images.shape[1:3]
    if size > min(height, width):
        raise ShiftaxError(
            f"crop_size is {size}, but the images are {height} × {width}. Lower it, or resize them."
        )
    return height - size, width - size


def _crop_and_flip(key: jax.Array, images: jax.Array, training: Training) -> jax.Array:
    size = training.crop_size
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
    """Bilinear resampling, one axis at a time, with the corners' median colour outside."""
    corners = scaled(images[:, [0, 0, -1, -1], [0, -1, 0, -1]])
    fill = jnp.median(corners, axis=1)[:, None, None]
    images = scaled(images) - fill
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
    return jnp.moveaxis(pixels, 1, 3).reshape(images.shape) + fill


def _photometric(key: jax.Array, images: jax.Array, training: Training) -> jax.Array:
    """A tint, an inversion, and a gain and an offset on each channel. Nothing is clipped."""
    x = jax.lax.collapse(scaled(images), 3)
    draws = jax.random.uniform(key, (5, len(x), 1, 1, x.shape[3]), jnp.float32)
    tinting, inverting, colour, gain, offset = draws
    x = jnp.where(tinting[..., :1] < training.tint, jnp.abs(colour - x), x)
    x = jnp.where(inverting[..., :1] < training.inversion, 1 - x, x)
    x = x * jnp.exp(training.max_log_gain * (2 * gain - 1))
    return (x + training.max_offset * (2 * offset - 1)).reshape(images.shape)


_FOR_IMAGES = {
    "scale_shift": _scale_and_shift,
    "crop_flip": _crop_and_flip,
    "photometric": _photometric,
}
