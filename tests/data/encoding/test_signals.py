import numpy as np
import pytest
import scipy.signal

from shiftax.data.encoding import signals
from shiftax.data.encoding.signals import Signals
from shiftax.data.reading.tabular import windows

WINDOWS = np.random.default_rng(0).normal(size=(40, 64, 2)).cumsum(axis=1) + np.array([5, -3])


def read(x):
    return windows.checked("x", x)


@pytest.fixture(scope="module")
def fitted():
    return Signals.fit(read(WINDOWS))


def of_kind(fitted, x, channel, kind):
    return fitted(read(x))[:, [piece == (channel, kind) for piece in fitted.pieces]]


@pytest.mark.parametrize("length", [64, 41])
def test_kernel_features_follow_the_equations(fitted, length):
    x = WINDOWS[3, :length, 1]
    x, weights = (x - x.mean()) / fitted.scales[1], signals._weights(0, fitted.thresholds.shape)
    shares, powers = [], []
    for dilation, kernels, thresholds in zip(
        fitted.dilations, weights[:, 1], fitted.thresholds[:, 1], strict=True
    ):
        for kernel, threshold in zip(kernels.T, thresholds, strict=True):
            dilated = np.zeros(8 * dilation + 1)
            dilated[::dilation] = kernel
            outputs = np.correlate(np.pad(x, 4 * dilation), dilated, "valid")
            shares.append(np.mean(outputs > threshold))
            powers.append(np.log(np.mean(outputs**2)))
    found = of_kind(fitted, WINDOWS[3:4, :length], 1, "kernels")[0]
    np.testing.assert_allclose(found, [*shares, *powers], atol=1e-3)


def test_band_powers_add_up_to_the_periodogram(fitted):
    x = WINDOWS[0, :, 0] / fitted.scales[0]
    taper = np.sin(np.pi * (np.arange(64) + 0.5) / 64) ** 2
    density = scipy.signal.periodogram(x, window=taper, return_onesided=False)[1]
    bands = np.exp(of_kind(fitted, WINDOWS[:1], 0, "spectrum")[0])
    np.testing.assert_allclose(2 * bands @ np.diff(fitted.bands), density.mean(), rtol=1e-4)


@pytest.mark.parametrize("length", [50, 64, 300])
def test_a_tone_peaks_in_its_band_at_any_length(fitted, length):
    tone = np.sin(2 * np.pi * 0.2 * np.arange(length))[None, :, None].repeat(2, axis=2)
    peak = of_kind(fitted, tone, 0, "spectrum")[0].argmax()
    assert fitted.bands[peak] < 0.2 < fitted.bands[peak + 1]


def test_the_waveform_is_the_mean_of_each_part(fitted):
    x = WINDOWS[:2, :, 0]
    expected = (x - x.mean(axis=1, keepdims=True)).reshape(2, 32, 2).mean(axis=2) / fitted.scales[0]
    np.testing.assert_allclose(of_kind(fitted, WINDOWS[:2], 0, "waveform"), expected, atol=1e-5)


def test_a_window_has_the_same_features_in_any_batch(fitted):
    batch = np.full((3, 200, 2), np.nan)
    batch[0, :41], batch[1], batch[2, :64] = WINDOWS[0, :41], 1.0, WINDOWS[2]
    np.testing.assert_array_equal(fitted(read(batch))[0], fitted(read(WINDOWS[:1, :41]))[0])


def test_blank_samples_are_interpolated_and_a_blank_channel_is_filled(fitted):
    holed, mended = WINDOWS[:2].copy(), WINDOWS[:2].copy()
    holed[0, 10, 0], holed[1, :, 1] = np.nan, np.nan
    mended[0, 10, 0] = WINDOWS[0, [9, 11], 0].mean()
    found, expected = (fitted(read(x)).reshape(2, 2, -1) for x in (holed, mended))
    expected[1, 1] = fitted.fill[1]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_unit_changes_only_the_mean(fitted):
    is_mean = np.array([kind == "mean" for _, kind in fitted.pieces])
    small = Signals.fit(read(WINDOWS / 2**30))(read(WINDOWS / 2**30))
    np.testing.assert_allclose(small[:, ~is_mean], fitted(read(WINDOWS))[:, ~is_mean], atol=1e-5)


def test_windows_for_a_network_are_scaled_by_the_source():
    source, target = signals.standardised([read(WINDOWS), read(2 * WINDOWS[:5, :30])])
    assert (source.shape, target.shape) == ((40, 64, 2), (5, 64, 2))
    mean, deviation = WINDOWS.mean(axis=(0, 1)), WINDOWS.std(axis=(0, 1))
    np.testing.assert_allclose(target[:, :30], (2 * WINDOWS[:5, :30] - mean) / deviation, atol=1e-5)
    assert np.isfinite(target).all()
