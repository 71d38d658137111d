"""How well the model that users get does, what labels add, and how true its estimates are.

    python experiments/auto_study.py [--suites=images:resnet50] [--method=jda] [--told_shares]
    python experiments/auto_study.py --labels=20,50 [--task=regression]

Each fit goes the way of `adapt`, with its student and its calibration. Only the rows that stay
unlabelled are scored, and a task with under 20 of them is left out.
"""

import functools

import numpy as np
import pandas as pd
from absl import app, flags
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import store
import studies
from shiftax.benchmarks import evaluation
from shiftax.benchmarks.tasks import Task
from shiftax.diagnostics import active_learning
from shiftax.diagnostics.evidence import COVERAGE
from shiftax.methods.config import MethodConfig
from shiftax.model import fitting

_SEEDS = flags.DEFINE_list("seeds", "3,4", "The methods were developed with other seeds.")
_METHOD = flags.DEFINE_string("method", "auto", "The method to fit.")
_TASK = flags.DEFINE_enum("task", "classification", ("classification", "regression"), "Which.")
_LABELS = flags.DEFINE_list("labels", [], "Numbers of target labels, of the rows that it asks for.")
_RANDOM = flags.DEFINE_bool("random_rows", False, "Labels random rows instead.")
_TOLD = flags.DEFINE_bool("told_shares", False, "Gives the target's actual class shares.")
_FEWEST_ROWS = 20
_HARM = 2


def _linear(task: Task) -> float:
    """scikit-learn's linear model, on the source and any labelled rows together."""
    problem, rows = task.problem, task.problem.is_labelled
    x = np.concatenate([problem.source_x, problem.target_x[rows]])
    y = np.r_[problem.source_y, problem.target_y[rows]] if rows.any() else problem.source_y
    classes = problem.num_classes
    model = LogisticRegression(max_iter=1000) if classes else RidgeCV(np.logspace(-4, 3, 15))
    predicted = make_pipeline(StandardScaler(), model).fit(x, y).predict(problem.target_x)
    if classes is None:
        return evaluation.score(predicted[:, None], task)["relative_rmse"]
    return evaluation.score(np.eye(classes)[predicted], task)["accuracy"]


def _figures(result: fitting.Result, task: Task, truth: np.ndarray) -> dict[str, object]:
    """`truth` also has the labels that were handed over."""
    outputs, assessment, problem = result.outputs, result.assessment, task.problem
    assert assessment is not None and result.baseline is not None
    metric, unit = ("accuracy", 100) if problem.num_classes else ("rmse", 1)
    unadapted = result.baseline.predict(problem.target_x)
    ours, theirs = (evaluation.score(one, task) for one in (outputs, unadapted))
    is_better = ours[metric] > theirs[metric] if unit > 1 else ours[metric] < theirs[metric]
    estimate, is_said = (
        assessment.estimates[metric].estimate,
        assessment.verdict in ("helped", "hurt"),
    )
    figures: dict[str, object] = {
        "score": ours.get("relative_rmse", ours[metric]),
        "linear": _linear(task),
        "estimate": unit * estimate.value,
        "its error": abs(unit * estimate.value - ours[metric]),
        "holds": 100 * (estimate.low <= ours[metric] / unit <= estimate.high),
        "width": unit * (estimate.high - estimate.low),
        "said": is_said,
        "said rightly": is_said and is_better == (assessment.verdict == "helped"),
    }
    if (shares := assessment.shares) is None:
        low, high = result.predictor.interval(problem.target_x, outputs[:, 0], COVERAGE)
        is_inside = (low <= task.truth) & (task.truth <= high)
        return figures | {"rows covered": 100 * is_inside[~np.isnan(task.truth)].mean()}
    actual = (truth[truth >= 0, None] == np.arange(outputs.shape[1])).mean(axis=0)
    gaps = (outputs.max(axis=1) - (outputs.argmax(axis=1) == task.truth))[task.truth >= 0]
    bins = np.array_split(np.argsort(outputs.max(axis=1)[task.truth >= 0]), 10)
    return figures | {
        "Brier × 100": 100 * studies.brier(outputs, task),
        "calibration error": 100 * sum(abs(gaps[rows].sum()) for rows in bins) / len(gaps),
        "shares' error": 50 * np.abs(shares.value - actual).sum(),
        "theirs hold": 100 * np.mean((shares.low <= actual) & (actual <= shares.high)),
    }


@functools.lru_cache(maxsize=1)
def _without_labels(run: studies.Run) -> tuple[Task, fitting.Result]:
    task = run.load()
    if _TOLD.value:
        task = task._replace(problem=task.problem.replace(target_shares=task.actual_shares))
    return task, fitting.fit(MethodConfig.of(_METHOD.value), task.problem, seed=run.seed)


def _measure(count: int, run: studies.Run) -> dict[str, object] | None:
    task, result = _without_labels(run)
    if not count:
        return _figures(result, task, task.truth)
    if count > (size := len(task.truth)) - _FEWEST_ROWS:
        return None
    rows = np.random.default_rng(run.seed).permutation(size)[:count]
    if not _RANDOM.value:
        chooser, x = result.teacher or result.predictor.predictor, task.problem.target_x
        rows = active_learning.rows_to_label(chooser, x, count, np.zeros(size, bool))
    taught = task.with_labels(rows)
    after = fitting.fit(MethodConfig.of(_METHOD.value), taught.problem, seed=run.seed)
    figures = _figures(after, taught, task.truth)
    if task.problem.num_classes is None:
        return figures
    before, now = (evaluation.score(one.outputs, taught)["accuracy"] for one in (result, after))
    return figures | {"labels harm": 100 * (now < before - _HARM)}


def main(_: list[str]) -> None:
    regresses, found = _TASK.value == "regression", []
    for run in studies.runs(_SEEDS.value, regresses=regresses):
        for count in 0, *map(int, _LABELS.value):
            options = " told" * _TOLD.value + " random" * (_RANDOM.value and count > 0)
            kind = f"{_METHOD.value} {count}{options}"
            if figures := run.stored(kind, functools.partial(_measure, count)):
                found.append(run.key | {"labels": count} | figures)
    rows, by, compared = pd.DataFrame(found), ["group", "labels"], ["linear", "score"]
    store.keep(f"{_METHOD.value}_{_TASK.value}", rows)
    measure, digits = ("RMSE over the spread", 3) if regresses else ("accuracy (%)", 2)
    studies.show("By suite", rows.pivot_table(compared, ["group", "suite"], "labels"), digits)
    scored = rows[[*by, "seed", "suite", "task", *compared]]
    scores = studies.over_suites(scored, by, is_geometric=regresses)
    studies.show(f"Over suites, {measure}", scores.groupby(by).agg(["mean", "std"]), digits)
    verdicts = ["said", "said rightly"]
    trust = studies.over_suites(rows.drop(columns=[*compared, "estimate", *verdicts]), by)
    studies.show("Estimates and probabilities", trust.groupby(by).mean(), digits)
    counts = rows.assign(held=rows.holds > 0, under_linear=rows.score < rows.linear - _HARM, of=1)
    counted = [*verdicts, "held", *["under_linear"] * (not regresses), "of"]
    studies.show("Counts of runs", counts.groupby([*by, "seed"])[counted].sum().unstack())


if __name__ == "__main__":
    app.run(main)
