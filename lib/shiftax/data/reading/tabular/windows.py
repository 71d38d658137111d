"""Windows of a signal, [rows, time, channels], as a sheet with a column for each channel.

The channels are named ``channel 1``, ``channel 2`` and so on, and all domains must have as many. A
signal of one channel must keep its last axis, since two axes are a table. MATLAB drops a last axis
of length 1, so there such a signal is given as a cell vector.

Windows of unequal lengths are given as a list, a pandas Series or a MATLAB cell vector of [time,
channels] matrices, or are padded with NaN at either end. Memory is in proportion to the number of
samples. Other NaN or masked samples are blanks, and an infinite sample is an error.

Swapped axes are refused. The signs of them are more channels than samples, and a number of labels
that matches another axis than the first.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular import limits
from shiftax.errors import ShiftaxError

AXES = "[rows, time, channels]"


@dataclasses.dataclass(frozen=True)
class Windows:
    """Windows of any lengths, stored end to end so that memory is in proportion to the samples.

    Attributes:
        samples: [samples, channels], with NaN for a blank.
        lengths: Each window's number of samples, [rows].
    """

    samples: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: np.ndarray | slice) -> "Windows":
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return Windows(self.samples[np.arange(lengths.sum()) + shifts.repeat(lengths)], lengths)

    @property
    def channels(self) -> int:
        return self.samples.shape[1]

    @functools.cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def of_channels(self, channels: Sequence[int] | np.ndarray) -> "Windows":
        return Windows(self.samples[:, channels], self.lengths).trimmed()

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Adds up a value of each sample, [samples], within each window, [rows]."""
        sums, is_filled = np.zeros(len(self)), self.lengths > 0
        sums[is_filled] = np.add.reduceat(values, self.starts[is_filled], dtype=np.float64)
        return sums

    def trimmed(self, is_padding: np.ndarray | None = None) -> "Windows":
        """Drops the runs of padding, by default of blank samples, at both ends of each window."""
        is_kept = ~(np.isnan(self.samples).all(axis=1) if is_padding is None else is_padding)
        if is_kept.all() or not is_kept.any():  # Some samples always remain.
            return self
        counts = np.r_[0, np.cumsum(is_kept)]
        is_inside = counts[1:] > counts[self.starts].repeat(self.lengths)
        is_inside &= counts[:-1] < counts[self.starts + self.lengths].repeat(self.lengths)
        return Windows(self.samples[is_inside], self.sums(is_inside).astype(int))

    def padded(self, time: int) -> np.ndarray:
        """[rows, time, channels], with each window cut short or filled up with NaN."""
        cells = len(self) * time * self.channels
        limits.check_size("The signal, once padded,", columns=0, cells=cells)
        x = np.full((len(self), time, self.channels), np.nan, self.samples.dtype)
        is_inside = np.arange(time) < self.lengths[:, None]
        x[is_inside] = self.samples[(self.starts[:, None] + np.arange(time))[is_inside]]
        return x

    def interpolated(self) -> "Windows":
        """Fills in blank samples, except in a channel that is blank throughout its window."""
        rows, channels = np.nonzero(np.transpose([self.sums(np.isnan(x)) for x in self.samples.T]))
        samples = self.samples.astype(np.float64)
        for start, length, at in zip(self.starts[rows], self.lengths[rows], channels, strict=True):
            values = samples[start : start + length, at]
            if len(known := np.flatnonzero(~np.isnan(values))):
                values[:] = np.interp(np.arange(length), known, values[known])
        return Windows(samples, self.lengths)

    def levels(self) -> np.ndarray:
        """The root mean square of each channel in each window, [rows, channels], or NaN if blank.

        It has three digits, so that in windows that were normalised, rounding is not variation.
        """
        exact = np.empty((len(self), self.channels))
        for channel, x in enumerate(self.samples.T):
            counts = self.sums(is_known := ~np.isnan(x))
            squares = np.square(np.where(is_known, x, 0), dtype=np.float64)
            exact[:, channel] = np.sqrt(self.sums(squares) / np.where(counts, counts, np.nan))
        units = 10 ** (np.floor(np.log10(np.where(exact > 0, exact, 1))) - 2)
        units = np.where(exact / units >= 999.5, 10 * units, units)
        return np.round(exact / units) * units


def joined(parts: Sequence[Windows]) -> Windows:
    return Windows(
        np.concatenate([part.samples for part in parts]),
        np.concatenate([part.lengths for part in parts]),
    )


def are_windows(values: object) -> bool:
    """Whether this is an array with three axes, or a list or a MATLAB cell vector of matrices."""
    if isinstance(values, list | tuple | pd.Series):
        return len(values) > 0 and np.asarray(next(iter(values)), object).ndim == 2
    if isinstance(values, np.ndarray) and values.dtype == object and values.ndim < 3:
        return values.size in values.shape and values.size > 0 and np.ndim(values.flat[0]) == 2
    return len(getattr(values, "shape", ())) == 3


def checked(
    name: str, values: np.ndarray | Sequence[np.ndarray], *, rows: int | None = None
) -> Windows:
    """Reads what `are_windows`. `rows` is the number of labels, which may reveal swapped axes."""
    if len(shape := tuple(getattr(values, "shape", ()))) == 3:
        lengths = np.broadcast_to(shape[1], shape[0])
    else:
        values = _matrices(name, [*values.flat] if isinstance(values, np.ndarray) else values)
        lengths = np.array([*map(len, values)])
        shape = len(values), int(lengths.max()), values[0].shape[1]
    if 0 in shape:
        raise ShiftaxError(f"{name} has the shape {shape}, and so holds no samples.")
    if rows is not None and rows != shape[0] and rows in shape:
        raise ShiftaxError(
            f"{name} has the shape {shape} and {rows:,} labels, so its axes look swapped. "
            f"Reorder them to {AXES}."
        )
    if shape[2] > shape[1]:
        raise ShiftaxError(
            f"{name} has {shape[2]:,} channels and only {shape[1]:,} samples, so its axes look "
            f"swapped. Reorder them to {AXES}.\nIf they are right, pad the time axis with NaN to "
            f"{shape[2]:,} samples."
        )
    limits.check_windows(name, lengths, shape[2])
    values = np.concatenate(values) if isinstance(values, list) else values
    if (kind := np.asarray(values[:1]).dtype).kind not in "biufV" or kind.names:
        raise ShiftaxError(f"{name} must hold real numbers as {AXES}, and not {kind}.")
    precision = np.float64 if kind.itemsize > 2 else np.float32
    samples: np.ndarray = np.ma.filled(np.ma.asarray(values, precision), np.nan)
    windows = Windows(np.asarray(samples).reshape(-1, shape[2]), lengths)
    if (is_infinite := np.isinf(windows.samples)).any():
        sample, channel = np.argwhere(is_infinite)[0]
        raise ShiftaxError(
            f"{name}: window {np.sum(windows.starts <= sample):,} (counting from 1) is infinite in "
            f"channel {channel + 1}. Correct it, or mark the sample as blank with NaN."
        )
    return windows.trimmed()


def _matrices(name: str, windows: Sequence[np.ndarray]) -> list[np.ndarray]:
    try:
        parts = [np.ma.filled(np.ma.asarray(window, np.float64), np.nan) for window in windows]
    except (TypeError, ValueError) as error:
        raise ShiftaxError(f"Each window of {name} must be numbers as [time, channels].") from error
    for row, part in enumerate(parts):
        if part.shape[1:] != parts[0].shape[1:]:
            raise ShiftaxError(
                f"{name}: window {row + 1:,} has the shape {part.shape}, and the first "
                f"{parts[0].shape}. Give each as [time, channels], with the same channels."
            )
    return parts


def channel_names(count: int) -> list[str]:
    return [f"channel {number}" for number in range(1, count + 1)]


def not_windows(name: str) -> ShiftaxError:
    return ShiftaxError(
        f"{name} is a table, and the source holds windows of a signal. Give it as {AXES}, "
        "even for one window or one channel."
    )


def not_a_table(name: str) -> ShiftaxError:
    return ShiftaxError(f"{name} holds windows of a signal, and the source is a table.")
