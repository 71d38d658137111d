"""How well `unknown` finds a class that the source lacks, and what it costs if there is none.

    python experiments/unknown_study.py --suites=images/pacs,tables/emg_myo [--method=jda]

Each of the target's classes in turn is taken out of the source. The same task is also fitted with
all its classes. Tasks of under three classes are left out.
"""

import numpy as np
import pandas as pd
from absl import app, flags

import studies
from shiftax.benchmarks import evaluation
from shiftax.benchmarks.tasks import Task
from shiftax.methods.config import MethodConfig
from shiftax.model import fitting

_SEEDS = flags.DEFINE_list("seeds", "3", "The detector was developed with seed 0.")
_METHOD = flags.DEFINE_string("method", "source_only", "The method that labels the other rows.")


def _without(held: int, task: Task) -> Task:
    """The classes after it move up by one, and it comes last."""
    problem, count = task.problem, task.problem.num_classes or 0
    problem = problem.rows(np.flatnonzero(problem.source_y != held), slice(None))
    source_y, truth = (
        np.where(y == held, count - 1, y - (y > held)) for y in (problem.source_y, task.truth)
    )
    return Task(problem.replace(source_y=source_y, num_classes=count - 1), truth, has_unknown=True)


def _labels(task: Task, seed: int) -> np.ndarray:
    unknown, config = task.problem.num_classes or 0, MethodConfig.of(_METHOD.value)
    problem = task.problem.replace(num_classes=unknown + 1)
    return fitting.fit(config, problem, seed=seed, estimate=False, unknown=unknown).outputs.argmax(
        1
    )


def _measure(run: studies.Run) -> list[dict[str, float]]:
    whole = run.load()
    if (count := whole.problem.num_classes or 0) < 3:
        return []
    is_shared = (whole.truth >= 0) & (whole.truth < count)
    found = [{"with no new class": np.mean(_labels(whole, run.seed)[is_shared] == count)}]
    for held in np.intersect1d(whole.problem.source_y, whole.truth):
        task, unknown = _without(held, whole), count - 1
        labels = _labels(task, run.seed)[task.truth >= 0]
        truth = np.minimum(task.truth[task.truth >= 0], unknown)
        figures = {
            "H-score": evaluation.h_score(truth, labels, unknown),
            "new rows rejected": np.mean(labels[truth == unknown] == unknown),
            "known rows rejected": np.mean(labels[truth != unknown] == unknown),
        }
        found.append(figures)
    return found


def main(_: list[str]) -> None:
    every, kind = studies.runs(_SEEDS.value), f"unknown with {_METHOD.value}"
    rows = pd.DataFrame([run.key | one for run in every for one in run.stored(kind, _measure)])
    means = rows.drop(columns="seed").groupby("suite").mean(numeric_only=True)
    studies.show("In percent", 100 * means)


if __name__ == "__main__":
    app.run(main)
