"""Shows an experiment's results: its tables, which it also writes, and a sweep's figures."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from shiftax.benchmarks import comparisons, plots, selection, tables
from shiftax.benchmarks.experiments import Experiment, Run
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


def present_unfinished(
    experiment: Experiment, results: pd.DataFrame | None, missing: dict[Run, int]
) -> None:
    """Prints the figures that lack no seed, and the `missing` runs with the job of each."""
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
    for_classes = "h_score" if experiment.protocol in ("open", "universal") else "accuracy"
    kinds = {for_classes: results[~regresses], "relative_rmse": results[regresses]}
    return {measure: runs for measure, runs in kinds.items() if len(runs)}


def _tables(experiment: Experiment, runs: pd.DataFrame, main: str) -> Iterator[tables.Figures]:
    names = list(runs.method.unique())
    baseline = next(one for one in (experiment.baseline, "source_only", *names) if one in names)
    if experiment.sweep:
        yield comparisons.by_setting(runs, main, baseline, list(experiment.sweep))
        swept = runs[runs.reindex(columns=list(experiment.sweep)).notna().any(axis=1)]
        for (_, name), own in (
            swept.groupby(["suite", "method"], sort=False) if experiment.select else ()
        ):
            table = comparisons.by_task(
                selection.picks(own, main, experiment.select), main, "oracle", {}
            )
            ties = "".join(f". {one}" for one in selection.ties(own, experiment.select))
            yield table._replace(title=f"{name} as each scorer picks it, {table.title}{ties}")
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
