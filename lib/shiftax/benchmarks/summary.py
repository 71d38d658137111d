"""Shows an experiment's results: its tables, which it also writes, and a sweep's figures.

Each suite gets a table of accuracy. Under an open or universal protocol the measure is the H-score,
and in regression it is the RMSE over the standard deviation of the target's labels. Several suites
also get a table of their means over tasks, in which skewed suites stand apart from the others.

A sweep gets a table with a line for each member, a curve `<measure>_by_<setting>.png` for each
setting, and a heat map if it is a grid of two settings.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from shiftax.benchmarks import comparisons, plots, selection, tables
from shiftax.benchmarks.execution import Status
from shiftax.benchmarks.experiments import Experiment
from shiftax.benchmarks.suites import SKEWED
from shiftax.runtime.files import replacing


def present(experiment: Experiment, results: pd.DataFrame, folder: Path) -> None:
    kinds = _by_measure(experiment, results)
    shown = [one for measure, runs in kinds.items() for one in _tables(experiment, runs, measure)]
    for name, written in ("table.md", tables.as_markdown), ("table.tex", tables.as_latex):
        with replacing(folder / name) as draft:
            draft.write_text("\n".join(map(written, shown)), encoding="utf-8")
    for table in shown:
        tables.show(*table)
    for measure, runs in kinds.items() if experiment.sweep else ():
        _plot_sweep(experiment, runs, measure, folder)


def present_unfinished(experiment: Experiment, status: Status) -> None:
    """Prints the figures that lack no seed, and the missing runs with the job of each."""
    results, missing = status
    lacking = pd.DataFrame([run._asdict() | {"job": job} for run, job in missing.items()])
    if results is not None:
        # A figure of a sweep is a mean over tasks.
        keys = ["method"] if experiment.sweep else ["suite", "task", "method"]
        is_partial = results.set_index(keys).index.isin(lacking.set_index(keys).index)
        for measure, runs in _by_measure(experiment, results[~is_partial]).items():
            for _, suite in [("", runs)] if experiment.sweep else runs.groupby("suite", sort=False):
                for table in _tables(experiment, suite, measure):
                    tables.show(*table)
    header = ["suite", "task", "method", "seed", "job"]
    rows = lacking[header].drop_duplicates().astype(str).to_numpy().tolist()
    tables.show(f"Missing runs: {len(missing):,}", header, rows)


def _by_measure(experiment: Experiment, results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The runs for classes and those for regression, by the measure that leads their tables."""
    regresses = results.suite.map(lambda name: experiment.found[name].regresses).astype(bool)
    for_classes = "h_score" if experiment.has_unknown else "accuracy"
    kinds = {for_classes: results[~regresses], "relative_rmse": results[regresses]}
    return {measure: runs for measure, runs in kinds.items() if len(runs)}


def _tables(experiment: Experiment, runs: pd.DataFrame, main: str) -> Iterator[tables.Figures]:
    names = list(runs.method.unique())
    baseline = next(one for one in (experiment.baseline, "source_only", *names) if one in names)
    if experiment.sweep:
        yield comparisons.by_setting(runs, main, baseline, list(experiment.sweep))
        if experiment.select:
            yield from _picks(experiment, runs, main)
        return
    diverged = runs.reindex(columns=["diverged"]).diverged.eq(True)
    for measure in filter(runs.columns.__contains__, (main, *experiment.also_show)):
        measured = runs[runs[measure].notna() | (diverged & (measure == main))]
        for _, suite in measured.groupby("suite", sort=False):
            yield comparisons.by_task(suite, measure, baseline, experiment.published)
        for is_skewed, alike in measured.groupby(measured.suite.str.endswith(SKEWED)):
            if alike.suite.nunique() > 1:
                name = "Skewed suites" if is_skewed else "Suites"
                yield comparisons.by_suite(alike, measure, baseline, name=name)


def _picks(experiment: Experiment, runs: pd.DataFrame, measure: str) -> Iterator[tables.Figures]:
    """For each suite and swept method, the table of the members that the scorers pick."""
    swept = runs[runs.reindex(columns=list(experiment.sweep)).notna().any(axis=1)]
    for (_, name), own in swept.groupby(["suite", "method"], sort=False):
        picked = selection.picks(own, measure, experiment.select)
        table = comparisons.by_task(picked, measure, "oracle", {})
        ties = "".join(f". {one}" for one in selection.ties(own, experiment.select))
        yield table._replace(title=f"{name} as each scorer picks it, {table.title}{ties}")


def _plot_sweep(experiment: Experiment, runs: pd.DataFrame, measure: str, folder: Path) -> None:
    swept = list(experiment.sweep)
    if runs[swept].isna().all().any():  # A swept method skipped the suites of this kind.
        return
    is_plane = len(swept) == 2 and not experiment.draws
    for name, other in zip(swept, reversed(swept), strict=True):
        figure = plots.curves(runs, name, lines=other if is_plane else "method", measure=measure)
        plots.save(figure, folder / f"{measure}_by_{name}.png")
    if is_plane:
        name = "heat_map.png" if measure == "accuracy" else f"{measure}_heat_map.png"
        plots.save(plots.heat_map(runs, swept, measure=measure), folder / name)
