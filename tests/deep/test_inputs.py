import jax
import numpy as np
import pytest

from marks import slow_to_compile
from shiftax import deep, models
from shiftax.deep import Training, inputs
from shiftax.errors import ShiftaxError
from tiny_training import TARGET_X, fit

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


COLOURED = np.random.default_rng(0).random((6, 5, 3)).astype("f4")
PLAIN = {"tint": 0.0, "inversion": 0.0, "max_log_gain": 0.0, "max_offset": 0.0}


def photometric(image=COLOURED, **settings):
    return augment(image, augmentation="photometric", **PLAIN | settings)


def test_a_warp_fills_with_the_colour_of_the_border():
    flat = np.broadcast_to(np.float32([0.2, 0.5, 0.9]), (9, 9, 3))
    np.testing.assert_allclose(augment(flat, augmentation="scale_shift") - flat, 0, atol=1e-6)


@pytest.mark.parametrize("image", [COLOURED, COLOURED[..., 0]])
def test_inversion_turns_whole_images_at_its_rate(image):
    images = photometric(image, inversion=0.3)
    is_inverted = [np.allclose(one, 1 - image, atol=1e-6) for one in images]
    assert all(np.allclose(one, image) for one in images[~np.array(is_inverted)])
    assert np.mean(is_inverted) == pytest.approx(0.3, abs=0.1)


def test_gain_and_offset_are_drawn_for_each_channel_within_their_limits():
    log_gains = np.log(photometric(max_log_gain=0.4) / COLOURED)
    for draws, limit in (log_gains, 0.4), (photometric(max_offset=0.1) - COLOURED, 0.1):
        np.testing.assert_allclose(np.ptp(draws, axis=(1, 2)), 0, atol=1e-4)
        np.testing.assert_allclose([-draws.min(), draws.max()], limit, rtol=0.05)
        assert abs(np.corrcoef(draws[:, 0, 0].T)[0, 1]) < 0.25


def test_a_tint_is_the_distance_from_one_colour():
    image = COLOURED.copy()
    image[0, 0] = 0
    tinted = photometric(image, tint=1.0)
    np.testing.assert_allclose(tinted, np.abs(tinted[:, :1, :1] - image), atol=1e-6)
    assert tinted[:, 0, 0].std(axis=0).min() > 0.2


def test_augmentations_compose_in_order_with_keys_of_their_own_and_standardising_comes_last():
    def noise(key, x):
        return x + jax.random.uniform(key, x.shape)

    def double(key, x):
        return 2 * x

    once = augment(IMAGE, augmentation=noise) - IMAGE / 255
    np.testing.assert_allclose(
        augment(IMAGE, augmentation=[noise, double]), 2 * (IMAGE / 255 + once), atol=1e-6
    )
    second = augment(IMAGE, augmentation=(noise, noise)) - IMAGE / 255 - once
    assert abs(np.corrcoef(once.ravel(), second.ravel())[0, 1]) < 0.1
    both = ("scale_shift", "photometric", double)
    raw = np.float64(augment(COLOURED, augmentation=both))
    centred = raw - raw.mean(axis=(1, 2), keepdims=True)
    expected = centred / np.sqrt(centred.var(axis=(1, 2, 3), keepdims=True) + 0.02**2)
    standard = augment(COLOURED, augmentation=both, standardize=True)
    np.testing.assert_allclose(standard, expected, atol=1e-3)
    assert not inputs.for_prediction(np.ones((1, 4, 4)), None, True).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"augmentation": lambda key, x: x[:, :2]}, "must keep the shape"),
        ({"augmentation": lambda key, x: None}, "must keep the shape"),
        ({"augmentation": ("photometric", "flip")}, "cannot be 'flip'"),
        ({"augmentation": "photometric"}, "needs images"),
        ({"standardize": True}, "needs images"),
    ],
)
def test_an_augmentation_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ShiftaxError, match=message):
        augment(np.zeros(5), **settings)


def test_the_strong_view_moves_each_image_and_cuts_out_a_square():
    noise = np.random.default_rng(0).random((50, 20, 20, 1)).astype("f4")
    views = np.asarray(jax.jit(inputs.strong_view)(jax.random.key(0), noise))
    assert np.abs(np.corrcoef(views.ravel(), noise.ravel())[0, 1]) < 0.3
    square = np.broadcast_to(np.pad(np.ones((10, 10), "f4"), 5)[..., None], noise.shape)
    views = np.asarray(inputs.strong_view(jax.random.key(0), square))
    assert np.corrcoef(views.ravel(), square.ravel())[0, 1] > 0.5
    middles = views[:, 8:12, 8:12].reshape(50, -1)
    assert 0.1 < np.mean(middles.min(axis=1) < 0.8 * views.max(axis=(1, 2, 3))) < 0.6


@slow_to_compile
@pytest.mark.parametrize("augment_teacher", [True, False])
def test_the_teacher_sees_the_augmentation_only_if_asked_to(augment_teacher):
    objective = deep.OBJECTIVES["rrevgrad_cat"](teacher="pi", discriminator_width=2)
    settings = {"augmentation": lambda key, x: 0 * x, "augment_teacher": augment_teacher}
    shares = []

    class Watching(deep.Monitor):
        def after_step(self, step, setup, state, terms):
            shares.append(float(terms["confident_share"]))

    training, network = Training(steps=1, **settings), models.DenseHead(3, width=8, dropout=0)
    given = {"objective": objective, "training": training, "network": network}
    fit(target_x=1e4 * TARGET_X, monitor=Watching(), **given)
    assert shares == [0 if augment_teacher else 1]
