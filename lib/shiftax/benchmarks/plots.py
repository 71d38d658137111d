"""Plots of domains, sweeps and training curves. They use no pyplot, and so no global state."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from shiftax.report.views import View, in_plane
from shiftax.runtime.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {"source": "#0072b2", "target": "#e69f00"}


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _panels(titles: Sequence[str], columns: int = 3) -> Figure:
    """A figure with an empty panel for each title, in its `axes`."""
    from matplotlib.figure import Figure  # It is slow to load, and most runs draw nothing.

    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(4.4 * columns, 3.6 * rows), layout="constrained")
    for place, title in enumerate(titles, start=1):
        figure.add_subplot(rows, columns, place).set_title(title, parse_math=False)
    return figure


def domains(views: Mapping[str, View]) -> Figure:
    """A panel for each titled view: both domains on their first two principal components."""
    figure = _panels(list(views), columns=2)
    for axes, view in zip(figure.axes, views.values(), strict=True):
        for (name, colour), xy in zip(_COLOURS.items(), in_plane(view), strict=True):
            axes.scatter(xy[:, 0], xy[:, 1], s=9, c=colour, alpha=0.55, linewidths=0, label=name)
        axes.set(xticks=[], yticks=[])
    figure.axes[0].legend(markerscale=2)
    return figure


def curves(
    results: pd.DataFrame, setting: str, *, lines: str = "method", measure: str = "accuracy"
) -> Figure:
    """Accuracy against a setting, with a line for each value of the column `lines`."""
    by = ["task"] if lines == "method" else ["task", "method"]
    groups = list(results.dropna(subset=setting).groupby(by, sort=False))
    figure = _panels([", ".join(names) for names, _ in groups])
    for axes, (_, rows) in zip(figure.axes, groups, strict=True):
        for value, line in rows.groupby(lines, dropna=False):
            means = line.groupby(setting)[measure].mean()
            axes.plot(means.index, means, marker="o", markersize=3, label=str(value))
        values = rows[setting]
        if pd.api.types.is_float_dtype(values) and 0 < 30 * values.min() < values.max():
            axes.set_xscale("log")
        axes.set(xlabel=setting, ylabel=measure)
    figure.axes[0].legend(title=lines, fontsize="small")
    return figure


def heat_map(results: pd.DataFrame, settings: list[str], *, measure: str) -> Figure:
    """Accuracy over two settings, as the mean over all else. A diverged cell stays blank."""
    groups = [*results.dropna(subset=settings, how="all").groupby(["task", "method"], sort=False)]
    figure = _panels([", ".join(names) for names, _ in groups])
    for axes, (_, rows) in zip(figure.axes, groups, strict=True):
        cells = rows.groupby(settings, dropna=False)[measure].mean().unstack()
        figure.colorbar(axes.imshow(cells, origin="lower", aspect="auto"), label=measure)
        axes.set_xticks(range(cells.shape[1]), map(str, cells.columns))
        axes.set_yticks(range(cells.shape[0]), map(str, cells.index))
        axes.set(xlabel=settings[1], ylabel=settings[0])
    return figure


def read_metrics(metrics_jsonl: str | Path) -> list[dict[str, float]]:
    """The records of a run's log, without a last line that a kill cut short."""
    *complete_lines, _ = Path(metrics_jsonl).read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in complete_lines]


def plot_curves(metrics_jsonl: str | Path, png: str | Path) -> None:
    """Draws each loss term and metric of a run's log against the step, in a panel of its own."""
    log = pd.DataFrame(read_metrics(metrics_jsonl)).set_index("step")
    figure = _panels(list(log.columns))
    for axes, name in zip(figure.axes, log.columns, strict=True):
        values = log[name].dropna()
        axes.plot(values, marker="o" if len(values) <= 20 else None, markersize=3)
        axes.set(xlabel="step")
        axes.grid(alpha=0.3)
    save(figure, Path(png))
