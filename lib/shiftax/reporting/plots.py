"""Pictures of the two domains, and of sweeps. They use no pyplot, and so no global state."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.utils.extmath import randomized_svd

from shiftax.files import replacing

View = tuple[np.ndarray, np.ndarray]

_POINTS = 600
_COLOURS = {"source": "#0072b2", "target": "#e69f00"}


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(4.4 * columns, 3.6 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def adapted_view(transform: Callable[..., np.ndarray], source_x: Any, target_x: Any) -> View:
    """A sample of each domain, after `transform(rows, domain=...)`."""

    def sample(x: Any, domain: str) -> np.ndarray:
        rows = np.sort(np.random.default_rng(0).permutation(len(x))[:_POINTS])
        return transform(x[rows], domain=domain)

    return sample(source_x, "source"), sample(target_x, "target")


def domains(views: Mapping[str, View], *, columns: int = 2) -> Figure:
    """A panel for each titled view: both domains on their first two principal components."""
    figure, all_axes = _panels(len(views), columns)
    for axes, (title, view) in zip(all_axes, views.items(), strict=True):
        # The zero column gives data of one feature a second component.
        pooled = np.pad(np.concatenate(view).astype(np.float64), ((0, 0), (0, 1)))
        left, sizes, _ = randomized_svd(pooled - pooled.mean(axis=0), 2, random_state=0)
        points = np.split(left * sizes, [len(view[0])])
        for (name, colour), xy in zip(_COLOURS.items(), points, strict=True):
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
