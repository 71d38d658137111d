"""Pictures of the two domains, and of sweeps. They use no pyplot, and so no global state."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shiftax.files import replacing
from shiftax.reporting.views import View, in_plane

_COLOURS = {"source": "#0072b2", "target": "#e69f00"}


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(4.4 * columns, 3.6 * rows), layout="constrained")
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
