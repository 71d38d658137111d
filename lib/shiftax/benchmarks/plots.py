"""Plots of domains, sweeps and training curves. They use no pyplot, and so no global state."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from shiftax.report.views import View, in_plane
from shiftax.runtime.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"source": "#0072b2", "target": "#e69f00"}


def _figure(**options: Any) -> Figure:
    from matplotlib.figure import Figure  # It is slow to load, and most runs draw nothing.

    return Figure(**options)


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = _figure(figsize=(4.4 * columns, 3.6 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def domains(views: Mapping[str, View], *, columns: int = 2) -> Figure:
    """A panel for each titled view: both domains on their first two principal components."""
    figure, all_axes = _panels(len(views), columns)
    for axes, (title, view) in zip(all_axes, views.items(), strict=True):
        for (name, colour), xy in zip(_COLOURS.items(), in_plane(view), strict=True):
            axes.scatter(
                xy[:, 0], xy[:, 1], s=9, color=colour, alpha=0.55, linewidths=0, label=name
            )
        axes.set_title(title, parse_math=False)
        axes.set(xticks=[], yticks=[])
    all_axes[0].legend(markerscale=2)
    return figure


def _facets(results: pd.DataFrame, by: list[str]) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    groups = list(results.groupby(by, sort=False))
    figure, all_axes = _panels(len(groups))
    for axes, (names, _) in zip(all_axes, groups, strict=True):
        axes.set_title(", ".join(names), parse_math=False)
    return figure, [(axes, rows) for axes, (_, rows) in zip(all_axes, groups, strict=True)]


def curves(
    results: pd.DataFrame, setting: str, *, lines: str = "method", measure: str = "accuracy"
) -> Figure:
    """Accuracy against a setting, with a line for each value of the column `lines`."""
    by = ["task"] if lines == "method" else ["task", "method"]
    figure, drawn = _facets(results.dropna(subset=setting), by)
    for axes, rows in drawn:
        for value, line in rows.groupby(lines, dropna=False):
            means = line.groupby(setting)[measure].mean()
            axes.plot(means.index, means, marker="o", markersize=3, label=str(value))
        values = rows[setting]
        if pd.api.types.is_float_dtype(values) and 0 < 30 * values.min() < values.max():
            axes.set_xscale("log")
        axes.set(xlabel=setting, ylabel=measure)
    drawn[0][0].legend(title=lines, fontsize="small")
    return figure


def heat_map(
    results: pd.DataFrame, settings: Sequence[str], *, measure: str = "accuracy"
) -> Figure:
    """Accuracy over two settings, as the mean over all else. A diverged cell stays blank."""
    figure, drawn = _facets(results.dropna(subset=list(settings), how="all"), ["task", "method"])
    for axes, rows in drawn:
        cells = rows.groupby(list(settings), dropna=False)[measure].mean().unstack()
        figure.colorbar(axes.imshow(cells, origin="lower", aspect="auto"), label=measure)
        axes.set_xticks(range(cells.shape[1]), map(str, cells.columns))
        axes.set_yticks(range(cells.shape[0]), map(str, cells.index))
        axes.set(xlabel=settings[1], ylabel=settings[0])
    return figure


_COLUMNS = 3


def read_metrics(metrics_jsonl: str | Path) -> list[dict[str, float]]:
    """The records of a run's log, without a last line that a kill cut short."""
    *complete_lines, _ = Path(metrics_jsonl).read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in complete_lines]


def plot_curves(metrics_jsonl: str | Path, png: str | Path) -> None:
    """Draws each loss term and metric of a run's log against the step, in a panel of its own."""
    records = read_metrics(metrics_jsonl)
    names = list(dict.fromkeys(name for record in records for name in record if name != "step"))
    rows = max(math.ceil(len(names) / _COLUMNS), 1)
    figure = _figure(figsize=(3.6 * _COLUMNS, 2.6 * rows))
    # Fixed margins: a layout engine would take longer than a short run does.
    figure.subplots_adjust(0.06, 0.2 / rows, 0.98, 1 - 0.14 / rows, wspace=0.25, hspace=0.55)
    for position, name in enumerate(names, start=1):
        steps, values = zip(
            *((row["step"], row[name]) for row in records if name in row), strict=True
        )
        axes = figure.add_subplot(rows, _COLUMNS, position, xlabel="step")
        axes.plot(steps, values, marker="o" if len(steps) <= 20 else None, markersize=3)
        axes.set_title(name, parse_math=False)
        axes.grid(alpha=0.3)
    save(figure, Path(png))
