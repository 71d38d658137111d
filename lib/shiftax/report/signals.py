"""What the report draws of signals: each class's window and spectrum, and the rows to label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftax.data.encoding.preparing import Prepared
from shiftax.data.reading.table import Table
from shiftax.report import charts

# What each kind of a channel's features measures.
PIECES = {
    "": "root mean square",
    "variance": "log variance",
    "kernels": "response to a kernel",
    "spectrum": "log power in a band",
    "waveform": "mean in a part of the window",
    "missing": "share of blank windows",
}
_CHANNELS, _COLOURS, _POINTS = 3, 8, 512


class Channel(NamedTuple):
    """One column's charts by their titles. Each has a line for each of the `classes`."""

    column: int
    classes: list[str]
    charts: dict[str, charts.Chart]


class WindowToLabel(NamedTuple):
    """A target row, counted from 1; its times, if it has any; and a line for each channel."""

    row: int
    span: str
    channels: Sequence[str]
    chart: charts.Chart


def channels(prepared: Prepared, importance: np.ndarray, predicted: np.ndarray) -> list[Channel]:
    """The most important channels, for the largest classes. In regression there is one class."""
    signals, problem = prepared.encoder.signals, prepared.problem
    if signals is None:
        return []
    labels, names = [problem.source_y, predicted], prepared.labels.classes
    if names is None:
        labels, names = [np.zeros(len(one), int) for one in labels], np.array([""])
    shown = np.sort(np.argsort(-np.bincount(labels[0], minlength=len(names)))[:_COLOURS])
    domains = {
        "source": (prepared.source, problem.source_x, problem.source_weights, labels[0]),
        "target": (prepared.target, problem.target_x, problem.target_weights, labels[1]),
    }
    step, unit = _time_step(prepared.source)
    frequencies = (signals.bands[1:] + signals.bands[:-1]) / 2 / step
    rate = f"Frequency, in cycles per {'sample' if unit == 'Sample' else 'unit of time'}"

    found = []
    for column in np.argsort(-importance, kind="stable")[:_CHANNELS].tolist():
        is_band = [piece == (column, "spectrum") for piece in prepared.encoder.pieces]
        spectra, examples = {}, {}
        for domain, (table, x, weights, classes) in domains.items():
            members = [np.flatnonzero((classes == label) & (weights > 0)) for label in shown]
            powers = [x[rows][:, is_band].sum(axis=0) / (len(rows) or np.nan) for rows in members]
            spectra[domain] = [np.c_[frequencies, power] for power in powers]
            examples[domain] = [
                _curve(table, rows[len(rows) // 2 :][:1], column) for rows in members
            ]
        drawn = {}
        for title, curves, axes in [
            ("a window", examples, (unit, "Value, less its mean")),
            ("the mean spectrum", spectra, (rate, "Log power")),
        ]:
            for domain in domains:
                both = curves["source"] + curves["target"]
                drawn[f"{title} in the {domain}"] = charts.lines(curves[domain], *axes, both)
        found.append(Channel(column, [*map(str, names[shown])], drawn))
    return found


def to_label(prepared: Prepared, rows: Sequence[int] | np.ndarray) -> list[WindowToLabel]:
    """They share their axes, so that a still window looks still."""
    target = prepared.target
    if target.windows is None:
        return []
    names = target.columns[:_COLOURS]
    curves = {
        row: [_curve(target, np.array([row]), at) for at in range(len(names))] for row in rows
    }
    every = [curve for own in curves.values() for curve in own]
    return [
        WindowToLabel(
            row + 1,
            " to ".join(map(str, target.carried.iloc[row, :2])) if target.cutting else "",
            names,
            charts.lines(own, _time_step(target)[1], "Value, less its mean", every),
        )
        for row, own in curves.items()
    ]


def _time_step(table: Table) -> tuple[float, str]:
    """The time between samples, and the title of that axis."""
    if table.cutting is None or table.cutting.time is None:
        return 1.0, "Sample"
    cutting = table.cutting
    return cutting.window / cutting.samples, f"{cutting.time}, from the window's start"


def _curve(table: Table, rows: np.ndarray, column: int) -> np.ndarray:
    """Of one row or none. A long window is cut short, since leaving out samples would alias it."""
    assert table.windows is not None
    samples = table.windows[rows].samples[:_POINTS, column].astype(float)
    places = np.flatnonzero(~np.isnan(samples))
    values = samples[places] - samples[places].sum() / max(len(places), 1)
    return np.c_[places * _time_step(table)[0], values]
