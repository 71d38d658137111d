"""Windows of a signal, [rows, time, channels], as a sheet with a column for each channel.

NaN marks a blank sample, and fills up a window that is shorter than the others.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shiftax.errors import ShiftaxError
from shiftax.io.tabular import limits
from shiftax.io.tabular.sheet import Request, Sheet, name_key, positional_names

_AXES = "[rows, time, channels]"


def are_windows(values: Any) -> bool:
    """Whether this is an array with three axes, or a list or a MATLAB cell vector of matrices."""
    if isinstance(values, list | tuple | pd.Series):
        return len(values) > 0 and np.asarray(next(iter(values)), object).ndim == 2
    if isinstance(values, np.ndarray) and values.dtype == object and values.ndim < 3:
        return values.size in values.shape and values.size > 0 and np.ndim(values.flat[0]) == 2
    return len(getattr(values, "shape", ())) == 3


def checked(name: str, values: Any, *, rows: int | None = None) -> np.ndarray:
    """As one array of floats. `rows` is the number of labels, which may reveal swapped axes."""
    if len(getattr(values, "shape", ())) != 3:
        values = _stacked(name, [*values.flat] if isinstance(values, np.ndarray) else values)
    shape = tuple(values.shape)
    if 0 in shape:
        raise ShiftaxError(f"{name} has the shape {shape}, and so holds no samples.")
    if rows is not None and rows != shape[0] and rows in shape:
        raise ShiftaxError(
            f"{name} has the shape {shape} and {rows:,} labels, so its axes look swapped. "
            f"Reorder them to {_AXES}."
        )
    if shape[2] > shape[1]:
        raise ShiftaxError(
            f"{name} has {shape[2]:,} channels and only {shape[1]:,} samples, so its axes look "
            f"swapped. Reorder them to {_AXES}.\nIf they are right, pad the time axis with NaN to "
            f"{shape[2]:,} samples."
        )
    limits.check_windows(name, *shape)
    if (kind := np.asarray(values[:1]).dtype).kind not in "biufV" or kind.names:
        raise ShiftaxError(f"{name} must hold real numbers as {_AXES}, and not {kind}.")
    windows: np.ndarray = np.ma.filled(
        np.ma.asarray(values, np.float64 if kind.itemsize > 2 else "f4"), np.nan
    )
    if (is_infinite := np.isinf(windows)).any():
        row, _, channel = np.argwhere(is_infinite)[0] + 1
        raise ShiftaxError(
            f"{name}: window {row:,} (counting from 1) is infinite in channel {channel}. "
            "Correct it, or mark the sample as blank with NaN."
        )
    return np.asarray(windows)


def _stacked(name: str, windows: Sequence[Any]) -> np.ndarray:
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
    limits.check_windows(name, len(parts), max(map(len, parts)), parts[0].shape[1])
    return joined([part[None] for part in parts])


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The windows of several arrays, filled up to the longest."""
    time = max(part.shape[1] for part in parts)
    return np.concatenate([resized(part, time) for part in parts])


def resized(windows: np.ndarray, time: int) -> np.ndarray:
    padding = (0, 0), (0, max(time - windows.shape[1], 0)), (0, 0)
    return np.pad(windows[:, :time], padding, constant_values=np.nan)


def lengths(windows: np.ndarray) -> np.ndarray:
    """Each window ends at its last sample that has a value in some channel, [rows]."""
    has_value = ~np.isnan(windows).all(axis=2)
    return np.where(has_value.any(axis=1), windows.shape[1] - has_value[:, ::-1].argmax(axis=1), 0)


def levels(windows: np.ndarray) -> np.ndarray:
    """The root mean square of each channel in each window, [rows, channels]. NaN if it is blank.

    It has three digits, so that in windows that were normalised, rounding is not variation.
    """
    is_known = ~np.isnan(windows)
    sums = np.einsum("ntc,ntc->nc", *2 * [np.where(is_known, windows, 0)], dtype=np.float64)
    counts = is_known.sum(axis=1)
    exact = np.sqrt(sums / np.where(counts, counts, np.nan))
    units = 10 ** (np.floor(np.log10(np.where(exact > 0, exact, 1))) - 2)
    units = np.where(exact / units >= 999.5, 10 * units, units)
    return np.round(exact / units) * units


def channel_names(count: int) -> list[str]:
    return [f"channel {number}" for number in range(1, count + 1)]


def check_channels(sheet: Sheet, request: Request) -> None:
    """Refuses a sheet whose kind, or number of channels, is not the source's."""
    columns, ignored = request.columns or (), {*map(name_key, request.ignore)}
    are_channels = all(re.fullmatch(r"channel \d+", name) for name in columns)
    if sheet.windows is None:
        is_bare = sheet.header[: len(columns) + 2] == positional_names(len(columns) + 2)
        if are_channels and is_bare:
            raise not_windows(sheet.name)
    elif not are_channels:
        raise not_a_table(sheet.name)
    elif (offered := {*channel_names(sheet.windows.shape[2])} - ignored) != {*columns}:
        raise ShiftaxError(
            f"{sheet.name} has {len(offered):,} channels, and the source {len(columns):,}. "
            f"Give both the same channels in the same order, as {_AXES}."
        )


def not_windows(name: str) -> ShiftaxError:
    return ShiftaxError(
        f"{name} is a table, and the source holds windows of a signal. Give it as {_AXES}, "
        "even for one window or one channel."
    )


def not_a_table(name: str) -> ShiftaxError:
    return ShiftaxError(f"{name} holds windows of a signal, and the source is a table.")
