"""What `auto`'s student loses against its ensemble, on real tables.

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
from shiftax.ensemble import auto, method

_SUITES = flags.DEFINE_list("suites", "tables,more_tables,natural_shifts", "As in a config.")
_SEED = flags.DEFINE_integer("seed", 1, "Draws the held-out rows, and seeds the fit.")
_STORE = flags.DEFINE_string("store", "runs/distillation", "Keeps each task's figures, to resume.")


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
    print(by_suite.groupby(level=0).agg(["mean", "sem"]).T.round(2).to_string())


if __name__ == "__main__":
    app.run(main)
