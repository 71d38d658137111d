"""What `auto`'s student loses against its ensemble.

    python experiments/distillation_study.py [--suites=tables] [--seeds=3]

A quarter of each target is held out of the fit. Target labels only score.
"""

import numpy as np
import pandas as pd
from absl import app, flags

import studies
from shiftax.benchmarks import evaluation
from shiftax.benchmarks.tasks import Task
from shiftax.ensemble.auto import AUTO
from shiftax.methods.config import MethodConfig
from shiftax.model import fitting

_SEEDS = flags.DEFINE_list("seeds", "3", "They draw the held-out rows, and seed the fit.")


def _measure(run: studies.Run) -> dict[str, float]:
    task, random = run.load(), np.random.default_rng(run.seed)
    mean, spread = fitting.label_scale(task.problem)
    whole = fitting.standardised(task.problem)
    held, kept = np.split(random.permutation(len(whole.target_x)), [len(whole.target_x) // 4])
    problem = whole.rows(np.arange(len(whole.source_x)), kept)
    student = MethodConfig.of(AUTO).fit(problem, seed=run.seed)

    figures = {}
    for name, rows in {"fitted": kept, "held out": held}.items():
        part = Task(problem, task.truth[rows])
        ours, theirs = (
            evaluation.score(mean + spread * model.predict(whole.target_x[rows]), part)
            for model in (student, student.explanation.teacher)
        )
        if problem.num_classes:
            figures[f"{name}: points"] = ours["accuracy"] - theirs["accuracy"]
        else:
            figures[f"{name}: RMSE %"] = 100 * (ours["rmse"] / theirs["rmse"] - 1)
    return figures


def main(_: list[str]) -> None:
    every = (run for kind in (False, True) for run in studies.runs(_SEEDS.value, regresses=kind))
    rows = pd.DataFrame([run.key | run.stored("distillation", _measure) for run in every])
    by_suite = rows.drop(columns=["task", "seed"]).groupby(["group", "suite"]).mean()
    studies.show("Student less ensemble", by_suite, 2)
    studies.show("Over suites", by_suite.groupby("group").agg(["mean", "sem"]).T, 2)


if __name__ == "__main__":
    app.run(main)
