"""Windows of a signal as features: random dilated kernels, band powers and the coarse waveform.

Each feature reads one channel. The features form three views, which share each channel's mean, log
variance and root mean square:

- The kernels are about 384 random dilated kernels of nine taps, after MiniROCKET (Dempster, Schmidt
  and Webb 2021). Each gives the share of its outputs above a threshold, and their log power. They
  suit shapes, wherever those occur in the window.
- The spectrum is the log power in up to 64 bands of each channel, under a Hann taper. It suits
  vibration and rhythm.
- The waveform is the means of up to 64 equal parts of the window. It suits windows that are aligned
  in time.

``auto`` fits its members to each view and weights the views, and a named method gets all the
features together. Blank samples are interpolated, and a channel that is blank throughout a window
gets the source's mean features. A saved model holds the kernels' seed and thresholds and each
channel's averages, and no window.

Time is counted in samples and frequency in cycles per sample, so nothing assumes a sampling rate.
"""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from shiftax.data.reading.tabular.windows import Windows, joined
from shiftax.kernels import matmul
from shiftax.runtime import jit_cache, threads

VIEWS = ("spectrum", "kernels", "waveform")

# The kernels follow MiniROCKET (Dempster, Schmidt and Webb 2021), with Gaussian weights.
_TAPS, _DILATIONS = 9, 8
# The numbers of kernels, bands and segments, of all channels together.
_KERNELS, _BANDS, _SEGMENTS = 384, 192, 64
_MOST_BANDS = 64
_WINDOWS_FOR_THRESHOLDS = 64
_SAMPLES_IN_A_BATCH = 2**16
# Added to powers before the logarithm, relative to the channel's usual variance.
_FLOOR = 1e-8
# In centred or z-scored windows, the mean and the variance differ only by rounding, which scaling
# would blow up. So a mean under this many deviations is 0, and a log variance has this step.
_LEAST_MEAN, _LOG_VARIANCE_STEP = 3e-3, 0.01


@dataclasses.dataclass(frozen=True)
class Signals:
    """Fitted to the source. Each feature reads one channel, so a shift can be traced to it.

    Attributes:
      seed: It gives the kernels' weights.
      dilations: [D].
      thresholds: For each kernel, a quantile of its outputs, [D, channels, K].
      scales: The channels' usual standard deviations within a window, [channels].
      bands: The edges of the frequency bands, from 0 to 1/2, [B + 1].
      segments: How many equal parts of a window give the waveform.
      fill: A source sample's mean features, for a blank channel, [channels, features].
    """

    seed: int
    dilations: np.ndarray
    thresholds: np.ndarray
    scales: np.ndarray
    bands: np.ndarray
    segments: int
    fill: np.ndarray | None = None

    @staticmethod
    def fit(windows: Windows, seed: int = 0) -> "Signals":
        channels, length = windows.channels, int(np.median(windows.lengths))
        dilations = np.geomspace(1, max((length - 1) / (_TAPS - 1), 1), _DILATIONS).astype(int)
        count = int(np.clip(min(length // 4, _BANDS // channels), 2, _MOST_BANDS))
        # Bands widen with the frequency, since slow signals have all their power in the lowest.
        steps = np.linspace(0, 1, count + 1)
        even = min(2 * count / length, 1)
        bands = (even * steps + (1 - even) * steps**2) / 2
        segments = int(np.clip(_SEGMENTS // channels, 2, max(length, 2)))

        random = np.random.default_rng(seed)
        drawn = windows[random.permutation(len(windows))[:_WINDOWS_FOR_THRESHOLDS]]
        sample, lengths, _ = _centred(drawn, min(drawn.lengths.max(), 4 * length))
        scales = np.sqrt(np.square(sample).sum(axis=(0, 2)) / max(lengths.sum(), 1))
        for channel in np.flatnonzero(scales == 0):  # It may vary in only a few windows.
            values, starts = windows.samples[:, channel], windows.starts[windows.lengths > 0]
            highs, lows = np.fmax.reduceat(values, starts), np.fmin.reduceat(values, starts)
            scales[channel] = np.nan_to_num(highs - lows).max() or 1
        shape = _DILATIONS, channels, max(_KERNELS // (_DILATIONS * channels), 1)
        # The kernels' outputs at random places of these windows.
        rows = random.integers(len(sample), size=4096)
        places = (random.random(len(rows)) * lengths[rows]).astype(int)
        margin = _TAPS // 2 * dilations[-1]
        padded = np.pad(sample / scales[:, None], ((0, 0), (0, 0), (margin, margin)))
        offsets = dilations[:, None, None] * (np.arange(_TAPS) - _TAPS // 2)
        taps = padded[rows[:, None], :, margin + places[:, None] + offsets]
        outputs = np.sort(np.einsum("dntc,dctk->dckn", taps, _weights(seed, shape)))
        # Each threshold is the mean of the outputs around a random quantile, and so is no window's.
        middles = (random.uniform(0.05, 0.95, (*shape, 1)) * len(rows)).astype(int)
        ranks = middles + np.arange(-40, 41)
        thresholds = np.take_along_axis(outputs, ranks, axis=3).mean(axis=3).astype(np.float32)
        signals = Signals(seed, dilations, thresholds, scales, bands, segments)
        features = np.ma.masked_invalid(signals.features(drawn))
        return dataclasses.replace(signals, fill=features.mean(axis=0).filled(0))

    @property
    def pieces(self) -> list[tuple[int, str]]:
        """For each feature, its channel and its kind."""
        counts = {
            "mean": 1,
            "variance": 1,
            "kernels": 2 * self.thresholds[:, 0].size,
            "spectrum": len(self.bands) - 1,
            "waveform": self.segments,
        }
        kinds = [kind for kind, count in counts.items() for _ in range(count)]
        return [(channel, kind) for channel in range(len(self.scales)) for kind in kinds]

    def __call__(self, windows: Windows) -> np.ndarray:
        """[rows, pieces]."""
        features = self.features(windows)
        rows, channels = np.nonzero(np.isnan(features[..., 0]))
        features[rows, channels] = np.asarray(self.fill)[channels]
        return features.reshape(len(windows), -1)

    def features(self, windows: Windows) -> np.ndarray:
        """[rows, channels, features], with NaN for a channel that is all blank in a window."""
        # How a window is padded depends on its own length alone, and so do its features.
        sizes = 2 ** np.ceil(np.log2(np.maximum(windows.lengths, 16))).astype(int)
        batches = []
        for time in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == time)
            count = int(np.clip(_SAMPLES_IN_A_BATCH // (time * windows.channels), 1, 256))
            batches += [(rows[at : at + count], time, count) for at in range(0, len(rows), count)]
        jobs = [functools.partial(self._of_batch, windows, *batch) for batch in batches]
        features = np.empty((len(windows), len(self.scales), len(self.pieces) // len(self.scales)))
        for (rows, *_), (means, others) in zip(batches, threads.run(jobs), strict=True):
            features[rows, :, 0], features[rows, :, 1:] = means, others
        features[np.isnan(features[..., 0])] = np.nan
        return features

    def _of_batch(
        self, windows: Windows, rows: np.ndarray, time: int, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        x, lengths, means = _centred(windows[rows], time)
        deviations = np.sqrt(np.einsum("nct,nct->nc", x, x) / np.maximum(lengths, 1)[:, None])
        means = np.where(np.abs(means) < _LEAST_MEAN * deviations, 0, means)
        x = (x / self.scales[:, None]).astype(np.float32)
        found = jit_cache.run(
            _features,
            jit_cache.padded(x, size),
            jit_cache.padded(lengths, size),
            _weights(self.seed, self.thresholds.shape),
            self.thresholds,
            self.bands.astype(np.float32),
            dilations=tuple(self.dilations.tolist()),
            segments=self.segments,
        )
        return means, found[: len(x)]


def standardised(domains: Sequence[Windows]) -> list[np.ndarray]:
    """Windows for a network: of one length, without blanks, and in z-scores of the first domain."""
    x, _, means = _centred(joined(domains), max(one.lengths.max() for one in domains))
    ends = np.cumsum([*map(len, domains)])
    x, centre = x.swapaxes(1, 2), np.ma.masked_invalid(means[: ends[0]]).mean(axis=0).filled(0)
    x = x + np.nan_to_num(means - centre)[:, None]
    first = x[: ends[0]]
    deviations = np.where(np.ptp(first, axis=(0, 1)) > 0, first.std(axis=(0, 1)), np.inf)
    return np.split((x / deviations).astype(np.float32), ends[:-1])


def _centred(windows: Windows, time: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The windows less their means and with zeros past their ends, as [n, channels, time].

    Also their lengths [n], and the means [n, channels]. Blank samples are interpolated.
    """
    x = np.ascontiguousarray(windows.interpolated().padded(time).swapaxes(1, 2))
    lengths = np.minimum(windows.lengths, time)
    firsts = x[..., :1]  # Taken off first, they leave a constant channel exactly 0.
    is_known = (np.arange(time) < lengths[:, None])[:, None] & ~np.isnan(firsts)
    x = np.where(is_known, x - firsts, 0)
    means = x.sum(axis=2, keepdims=True) / np.maximum(lengths, 1)[:, None, None]
    x -= means * is_known
    return x, lengths.astype(np.int32), (firsts + means)[..., 0]


@functools.lru_cache(4)
def _weights(seed: int, shape: tuple[int, ...]) -> np.ndarray:
    """[D, channels, taps, K]. NumPy never changes the stream of this older generator."""
    weights = np.random.RandomState(seed).normal(size=(*shape[:2], _TAPS, shape[2]))
    return (weights - weights.mean(axis=2, keepdims=True)).astype(np.float32)


def _features(
    x: jax.Array,
    lengths: jax.Array,
    weights: jax.Array,
    thresholds: jax.Array,
    bands: jax.Array,
    *,
    dilations: tuple[int, ...],
    segments: int,
) -> jax.Array:
    """For centred windows [n, channels, time], their features [n, channels, features]."""

    def of_window(given: tuple[jax.Array, jax.Array]) -> jax.Array:
        window, length = given[0], jnp.maximum(given[1], 1)
        variance = jnp.square(window).sum(axis=1, keepdims=True) / length
        parts = [
            jnp.round(jnp.log(variance + _FLOOR) / _LOG_VARIANCE_STEP) * _LOG_VARIANCE_STEP,
            _kernel_features(window, length, weights, thresholds, dilations),
            _band_powers(window, length, bands),
            _waveform(window, length, segments),
        ]
        return jnp.concatenate(parts, axis=1)

    return jax.lax.map(of_window, (x, lengths))


def _kernel_features(
    window: jax.Array,
    length: jax.Array,
    weights: jax.Array,
    thresholds: jax.Array,
    dilations: tuple[int, ...],
) -> jax.Array:
    """For each kernel, the share of its outputs above its threshold, and their log power."""
    channels, time = window.shape
    margin = _TAPS // 2 * max(dilations)
    padded = jnp.pad(window, ((0, 0), (margin, margin)))
    starts = margin + np.outer(dilations, np.arange(_TAPS) - _TAPS // 2)
    taps = jax.vmap(lambda at: jax.lax.dynamic_slice_in_dim(padded, at, time, 1))(starts.ravel())
    is_inside = jnp.arange(time) < length
    taps = (taps * is_inside).reshape(*starts.shape, channels, time).swapaxes(1, 2)
    # As a sum and not a matrix product, the outputs are counted without being stored.
    outputs = sum(taps[:, :, tap, None] * weights[:, :, tap, :, None] for tap in range(_TAPS))
    above = jnp.where(outputs > thresholds[..., None], 1.0, 0.0).sum(axis=3)
    # Past the window's end the outputs are 0.
    shares = (above - (time - length) * (thresholds < 0)) / length
    energies = jnp.sum(matmul(matmul(taps, taps.swapaxes(2, 3)), weights) * weights, axis=2)
    powers = jnp.log(jnp.maximum(energies, 0) / length + _FLOOR)
    return jnp.stack([shares, powers]).transpose(2, 0, 1, 3).reshape(channels, -1)


def _band_powers(window: jax.Array, length: jax.Array, bands: jax.Array) -> jax.Array:
    """The logarithm of the mean spectral density in each band, under a Hann taper."""
    time = jnp.arange(window.shape[1])
    taper = jnp.where(time < length, jnp.sin(jnp.pi * (time + 0.5) / length) ** 2, 0)
    spectrum = jnp.fft.rfft(window * taper)
    density = (spectrum.real**2 + spectrum.imag**2) / jnp.square(taper).sum()
    edges = (jnp.arange(density.shape[1] + 1) - 0.5) / len(time)
    return jnp.log(matmul(density, _averaging(edges, bands)) + _FLOOR)


def _waveform(window: jax.Array, length: jax.Array, segments: int) -> jax.Array:
    """The mean of each of some equal parts of the window."""
    edges = jnp.arange(window.shape[1] + 1.0), jnp.linspace(0, 1, segments + 1) * length
    return matmul(window, _averaging(*edges))


def _averaging(old: jax.Array, new: jax.Array) -> jax.Array:
    """The matrix that averages values on the bins with the `old` edges over the `new` bins."""
    overlaps = jnp.minimum(old[1:, None], new[1:]) - jnp.maximum(old[:-1, None], new[:-1])
    return jnp.maximum(overlaps, 0) / jnp.diff(new)
