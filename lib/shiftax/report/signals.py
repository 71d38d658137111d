"""What the report draws of signals: a few windows, and the mean spectrum of each domain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftax.encoding.preparing import Prepared

_CHANNELS, _WINDOWS, _POINTS = 3, 2, 512


class Channel(NamedTuple):
    """Curves as points [k, 2], for the source and then for the target."""

    column: int
    windows: list[list[np.ndarray]]
    spectra: list[list[np.ndarray]]


def channels(prepared: Prepared, moved: Sequence[int]) -> list[Channel]:
    """The channels that moved most, and then the first ones. None for a table."""
    signals, problem = prepared.encoder.signals, prepared.problem
    if signals is None:
        return []
    domains = (
        (prepared.source, problem.source_x, np.flatnonzero(problem.source_weights)),
        (prepared.target, problem.target_x, np.flatnonzero(problem.target_weights)),
    )
    frequencies, found = (signals.bands[1:] + signals.bands[:-1]) / 2, []
    for column in [*dict.fromkeys([*moved, *range(len(signals.scales))])][:_CHANNELS]:
        is_band = [piece == (column, "spectrum") for piece in prepared.encoder.pieces]
        curves, spectra = [], []
        for table, x, live in domains:
            assert table.windows is not None
            rows = live[np.linspace(0, len(live) - 1, _WINDOWS).astype(int)]
            # A long window is cut, since leaving out samples would alias it.
            curves.append([*map(_curve, table.windows[rows].padded(_POINTS)[..., column])])
            spectra.append([np.c_[frequencies, x[:, is_band][live].mean(axis=0)]])
        found.append(Channel(column, curves, spectra))
    return found


def _curve(samples: np.ndarray) -> np.ndarray:
    time = np.flatnonzero(~np.isnan(samples))
    return np.c_[time, samples[time]]
