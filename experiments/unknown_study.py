"""How well `unknown` finds a class that the source lacks, and what it costs if there is none.

    python experiments/unknown_study.py --suites=images/pacs,tables/emg_myo [--method=auto]

The seed draws one of the target's classes, which is taken out of the source. The same task is also
fitted with all its classes. Tasks of under three classes are left out.
"""

import numpy as np
import pandas as pd
from absl import app, flags

import studies
from shiftax import fitting
from shiftax.benchmarks import evaluation
from shiftax.benchmarks.tasks import Task
from shiftax.pipeline import MethodConfig

_SEEDS = flags.DEFINE_list("seeds", "1,2", "The detector was developed with seed 0.")
_METHOD = flags.DEFINE_string("method", "auto", "The method that labels the other rows.")


def without_a_class(task: Task, seed: int) -> Task:
    """The classes after it move up by one, and it comes last."""
    problem, count = task.problem, task.problem.num_classes or 0
    held = np.random.default_rng(seed).choice(np.intersect1d(problem.source_y, task.truth))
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


def _measure(run: studies.Run) -> dict[str, float]:
    whole = run.load()
    if (count := whole.problem.num_classes or 0) < 3:
        return {}
    task = without_a_class(whole, run.seed)
    truth, labels = np.minimum(task.truth, count - 1), _labels(task, run.seed)
    is_rejected, is_shared = labels == count - 1, (whole.truth >= 0) & (whole.truth < count)
    return {
        "H-score": evaluation.h_score(truth[truth >= 0], labels[truth >= 0], count - 1),
        "new rows rejected": is_rejected[truth == count - 1].mean(),
        "known rows rejected": is_rejected[(truth >= 0) & (truth < count - 1)].mean(),
        "with no new class": np.mean(_labels(whole, run.seed)[is_shared] == count),
    }


def main(_: list[str]) -> None:
    every, kind = studies.runs(_SEEDS.value), f"unknown with {_METHOD.value}"
    rows = pd.DataFrame([run.key | run.stored(kind, _measure) for run in every]).dropna()
    means = 100 * rows.groupby(["suite", "seed"]).mean(numeric_only=True)
    studies.show("In percent, over seeds", means.groupby("suite").agg(["mean", "std"]))


if __name__ == "__main__":
    app.run(main)
