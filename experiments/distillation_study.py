"""What `auto`'s student loses against its ensemble, and how the drift check does on real tables.

    python experiments/distillation_study.py [--suites=tables] [--seed=1]

A quarter of each target is held out of the fit. Target labels only score.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from shiftax import fitting
from shiftax.benchmarks import evaluation, suites
from shiftax.benchmarks.tasks import Origin, Task
from shiftax.diagnostics import validation
from shiftax.diagnostics.drift import Summary
from shiftax.ensemble import auto, method

_SUITES = flags.DEFINE_list("suites", "tables,more_tables,natural_shifts", "As in a config.")
_SEED = flags.DEFINE_integer("seed", 1, "Draws the held-out rows, and seeds the fit.")
_STORE = flags.DEFINE_string("store", "runs/distillation", "Keeps each task's figures, to resume.")
_UNITS = {"°C to °F": (1.8, 32), "× 2.54": (2.54, 0), "× 1000": (1000, 0), "÷ 1000": (0.001, 0)}
_COLUMNS_TRIED = 10


def _measure(task: Task, random: np.random.Generator) -> dict[str, float]:
    mean, spread = fitting.label_scale(task.problem)
    whole = fitting.standardised(task.problem)
    held, kept = np.split(random.permutation(len(whole.target_x)), [len(whole.target_x) // 4])
    problem = whole.rows(np.arange(len(whole.source_x)), kept)
    sample, every_row = validation.with_all_rows(problem, _SEED.value)
    weighted = method.fit_weighted(auto.members, sample, every_row, seed=_SEED.value)
    teacher = method.finished(weighted, sample, _SEED.value)
    student = method.distilled(teacher, every_row, _SEED.value)

    figures = {}
    for name, rows in {"fitted": kept, "held out": held}.items():
        part = Task(problem, task.truth[rows])
        ours, theirs = (
            evaluation.score(mean + spread * model.predict(whole.target_x[rows]), part)
            for model in (student, teacher)
        )
        if problem.num_classes:
            figures[f"{name}: points"] = ours["accuracy"] - theirs["accuracy"]
        else:
            figures[f"{name}: RMSE %"] = 100 * (ours["rmse"] / theirs["rmse"] - 1)
    outputs, width = student.predict(problem.target_x), whole.target_x.shape[1]
    summary = Summary.fit(problem, width, outputs, aligns=True)
    classes = task.truth[held] if problem.num_classes else np.zeros(len(held))
    return figures | _drift_figures(summary, whole.target_x[held], classes, random)


def _drift_figures(
    summary: Summary, x: np.ndarray, classes: np.ndarray, random: np.random.Generator
) -> dict[str, float]:
    """How often sound batches are refused, and the share of faults in 100 rows that are."""

    def is_refused(rows: np.ndarray) -> bool:
        return len(summary.out_of_range(rows)) > 0

    def changed(columns: list[int], values: np.ndarray) -> np.ndarray:
        rows = x[:100].copy()
        rows[:, columns] = values[:100]
        return rows

    batches = [x[at : at + size] for size in (1, 20, len(x)) for at in range(0, len(x), size)]
    figures = {
        "refused batches": sum(map(is_refused, batches)),
        "refused classes": sum(is_refused(x[classes == one]) for one in np.unique(classes)),
        "outliers %": 100 * summary.is_outlier(x).mean(),
    }
    varied = [at for at in random.permutation(x.shape[1]) if len(np.unique(x[:, at])) > 10]
    if len(tried := varied[:_COLUMNS_TRIED]) > 1:
        for name, (factor, offset) in _UNITS.items():
            faults = [changed([at], factor * x[:, [at]] + offset) for at in tried]
            figures[f"caught %: {name}"] = 100 * np.mean([*map(is_refused, faults)])
        pairs = zip(tried, np.roll(tried, 1), strict=True)
        faults = [changed([one, other], x[:, [other, one]]) for one, other in pairs]
        figures["caught %: swaps"] = 100 * np.mean([*map(is_refused, faults)])
    return figures


def main(_: list[str]) -> None:
    rows = {}
    for group in _SUITES.value:
        for key, suite in suites.find(group).items():
            for name in suite.tasks:
                file = f"{Path(key).name} {name.replace('->', ' ')} {_SEED.value}.json"
                if not (path := Path(_STORE.value, file)).exists():
                    with warnings.catch_warnings(action="ignore"):
                        task = suite.load(name, Origin(), seed=_SEED.value)
                        figures = _measure(task, np.random.default_rng(_SEED.value))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    pd.Series(figures).to_json(path)
                rows[group, key, name] = json.loads(path.read_bytes())
    table = pd.DataFrame(rows).T
    by_suite = table.groupby(level=[0, 1]).mean()
    print(by_suite.filter(regex="points|RMSE").round(2).to_string(), end="\n\n")
    print(by_suite.groupby(level=0).agg(["mean", "sem"]).T.round(2).to_string(), end="\n\n")
    print(table.filter(like="refused").sum().to_string())


if __name__ == "__main__":
    app.run(main)
