import jax
import numpy as np
import pytest

from shiftax.deep import Training, inputs
from shiftax.errors import ShiftaxError

IMAGE = np.arange(30, dtype=np.uint8).reshape(5, 6, 1)


def augment(image, **settings):
    copies = np.repeat(image[None], 200, axis=0)
    return np.asarray(jax.jit(inputs.for_training)(jax.random.key(0), copies, Training(**settings)))


def test_no_scale_and_no_shift_only_bring_bytes_into_the_unit_range():
    images = augment(IMAGE, augmentation="scale_shift", max_log_scale=0.0, max_shift=0.0)
    np.testing.assert_allclose(images[0], IMAGE / 255, rtol=1e-6)


def test_shifts_and_scales_fill_their_range_on_each_axis_independently():
    square = np.pad(np.ones((10, 10), np.float32), 9)
    shifted = augment(square, augmentation="scale_shift", max_log_scale=0.0)
    offsets = np.array([shifted.sum(axis) @ np.arange(28) / 100 - 13.5 for axis in (1, 2)])
    scaled = augment(square, augmentation="scale_shift", max_shift=0.0)
    log_scales = np.log([scaled[:, 14].sum(1) / 10, scaled[:, :, 14].sum(1) / 10])
    for draws, limit in (offsets, 2), (log_scales, 0.3):
        np.testing.assert_allclose([draws.min(1), -draws.max(1)], -limit, rtol=0.1)
        assert abs(np.corrcoef(draws)[0, 1]) < 0.25


def test_a_slant_leans_an_upright_stroke_about_the_centre():
    stroke = np.pad(np.ones((11, 1), np.float32), ((0, 0), (5, 5)))
    settings = {"max_log_scale": 0.0, "max_shift": 0.0, "max_slant": 0.4}
    offsets = augment(stroke, augmentation="scale_shift", **settings) @ np.arange(-5, 6)
    slants = offsets[:, -1] / 5
    np.testing.assert_allclose(offsets, np.outer(slants, np.arange(-5, 6)), atol=1e-5)
    np.testing.assert_allclose([slants.min(), slants.max()], [-0.4, 0.4], rtol=0.1)


def test_every_crop_and_flip_occurs_and_nothing_else():
    crops = np.rint(255 * augment(IMAGE, augmentation="crop_flip", crop_size=4)).astype(np.uint8)
    windows = [IMAGE[top : top + 4, left : left + 4] for top in range(2) for left in range(3)]
    expected = {window[:, ::direction].tobytes() for window in windows for direction in (1, -1)}
    assert {crop.tobytes() for crop in crops} == expected


def test_prediction_takes_the_centre():
    np.testing.assert_allclose(
        inputs.for_prediction(IMAGE[None], 3)[0], IMAGE[1:4, 1:4] / 255, 1e-6
    )
    with pytest.raises(ShiftaxError, match="5 × 6"):
        inputs.for_prediction(IMAGE[None], 6)


def test_signal_augmentation_rolls_scales_and_jitters_each_window():
    x, key = np.random.default_rng(0).normal(3, 1, (6, 200, 2)).astype("f4"), jax.random.key(0)

    def augmented(**settings):
        quiet = {"max_roll": 0.0, "max_log_scale": 0.0, "jitter": 0.0} | settings
        return np.asarray(inputs.for_training(key, x, Training(augmentation="signal", **quiet)))

    rolls = [
        next(by for by in range(-20, 21) if np.allclose(np.roll(old, by, axis=0), new, atol=1e-5))
        for old, new in zip(x, augmented(max_roll=0.1), strict=True)
    ]
    assert len(set(rolls)) > 2
    scaled = augmented(max_log_scale=0.3)
    np.testing.assert_allclose(scaled.mean(axis=1), x.mean(axis=1), atol=1e-5)
    assert 0.1 < np.abs(np.log(scaled.std(axis=1) / x.std(axis=1))).max() <= 0.3
    assert np.std(augmented(jitter=0.2) - x) == pytest.approx(0.2, rel=0.1)
