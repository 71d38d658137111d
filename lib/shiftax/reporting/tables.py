"""Tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table


def show(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text: bool = False
) -> None:
    """Prints to standard output. Text is wrapped; figures are never cut to fit the terminal."""
    columns = [
        Column(name, justify="left" if text or position == 0 else "right", overflow="fold")
        for position, name in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not (text and console.is_terminal):
        console.width = 1000
    console.print(title, table, "")


def _spread(values: pd.Series) -> str:
    """The mean over seeds, with their standard deviation if there are several."""
    if len(values) == 1:
        return f"{values.iloc[0]:.2f}"
    return f"{values.mean():.2f} ± {values.std():.2f}"


def show_results(
    results: pd.DataFrame, published: Mapping[str, Mapping[str, float]], *, measure: str
) -> None:
    """A table of one measure for each suite: tasks by methods, beside published figures."""
    for suite, rows in results.dropna(subset=measure).groupby("suite", sort=False):
        tasks = list(rows.task.unique())
        means = rows.pivot_table(measure, "task", "method")
        header, columns = ["task"], [[*tasks, "mean", "best on"]]
        for method, runs in rows.groupby("method", sort=False):
            cells = [_spread(runs[measure][runs.task == task]) for task in tasks]
            mean = _spread(runs.groupby("seed")[measure].mean())
            header.append(str(method))
            columns.append([*cells, mean, str((means[method] == means.max(axis=1)).sum())])
            paper = pd.Series(published.get(str(method), {}), dtype=float).reindex(tasks)
            if measure == "accuracy" and paper.notna().any():
                figures = [*paper, paper.mean(skipna=False)]
                header.append("(paper)")
                columns.append([*("" if pd.isna(one) else f"{one:.2f}" for one in figures), ""])
        lines = list(zip(*columns, strict=True))
        if len(tasks) == 1 or len(means.columns) == 1:
            lines = lines[: 1 if len(tasks) == 1 else -1]
        seeds = rows.seed.nunique()
        spread = f", mean ± standard deviation of {seeds} seeds" if seeds > 1 else ""
        unit = " (%)" if measure.endswith("accuracy") else ""
        show(f"{suite}: {measure.replace('_', ' ')}{unit}{spread}", header, lines)


def show_sweep(results: pd.DataFrame, swept: Sequence[str]) -> None:
    """A line for each setting: the mean over tasks. The best is marked as an oracle's pick."""
    names = ["method", *swept]
    groups = list(results.groupby(names, sort=False, dropna=False))
    means = [runs.accuracy.mean(skipna=False) for _, runs in groups]
    best = pd.Series(means).max()
    lines = [
        [
            *("" if pd.isna(value) else _setting(value) for value in key),
            "diverged" if pd.isna(mean) else _spread(runs.groupby("seed").accuracy.mean()),
            "oracle: picked with target labels" if mean == best else "",
        ]
        for (key, runs), mean in zip(groups, means, strict=True)
    ]
    show("Accuracy (%), the mean over tasks", [*names, "accuracy", ""], lines)


def _setting(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
