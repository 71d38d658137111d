"""What target labels teach `auto`, and how true its estimates, verdicts and confidence are.

    python experiments/label_study.py [--task=regression] [--picture=labels.png]

Only the rows that stay unlabelled are scored. A task with under 20 of them is left out.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import member_outputs
from shiftax import fitting
from shiftax.benchmarks import evaluation
from shiftax.benchmarks.tasks import Task
from shiftax.diagnostics import active_learning
from shiftax.diagnostics.evidence import COVERAGE
from shiftax.report import plots

_SUITES = flags.DEFINE_list("suites", member_outputs.GROUPS, "As in a config.")
_TASK = flags.DEFINE_enum("task", "classification", ("classification", "regression"), "Which.")
_PICTURE = flags.DEFINE_string("picture", "labels.png", "Where the curves go.")
_COUNTS = (0, 5, 20, 50)
_FEWEST_ROWS = 20
_HARM = 2
_USUAL_COUNT = 20


def _calibration_error(outputs: np.ndarray, is_right: np.ndarray) -> float:
    """Over ten bins of equal size."""
    gaps, order = outputs.max(axis=1) - is_right, np.argsort(outputs.max(axis=1))
    return 100 * sum(abs(gaps[rows].sum()) for rows in np.array_split(order, 10)) / len(gaps)


def _taught(stored: member_outputs.Stored, task: Task) -> dict[str, object]:
    predictor, evidence = stored.finished(task)
    before = predictor.correct(evidence.outputs)
    predictor, assessment = fitting.calibrate(predictor, evidence)
    outputs, noise = predictor.correct(evidence.outputs), predictor.noise
    metric = "rmse" if noise else "accuracy"
    ours, unadapted = (evaluation.score(one, task) for one in (outputs, evidence.unadapted))
    estimate, unit = assessment.estimates[metric].estimate, 1 if noise else 100
    is_better = ours[metric] < unadapted[metric] if noise else ours[metric] > unadapted[metric]
    is_said = assessment.verdict in ("helped", "hurt")
    figures: dict[str, object] = {
        "score": ours.get("relative_rmse", ours[metric]),
        "estimate's error": abs(unit * estimate.value - ours[metric]),
        "interval holds": 100 * (estimate.low <= ours[metric] / unit <= estimate.high),
        "width": unit * (estimate.high - estimate.low),
        "said": is_said,
        "said rightly": is_said and is_better == (assessment.verdict == "helped"),
    }
    if noise:
        variances = noise.variances(outputs[:, 0], stored.members.disagreement())
        widths = noise.half_widths(variances, COVERAGE)
        is_inside = np.abs(outputs[:, 0] - task.truth) <= widths
        return figures | {"rows covered": 100 * is_inside[~np.isnan(task.truth)].mean()}
    rest = task.truth >= 0
    is_right = (outputs.argmax(axis=1) == task.truth)[rest]
    is_mixed = 0 < is_right.mean() < 1
    label_free = evaluation.score(evidence.label_free, task)["accuracy"]
    known, shares = stored.task.truth[stored.task.truth >= 0], assessment.shares
    actual = (known[:, None] == np.arange(outputs.shape[1])).mean(axis=0)
    assert shares is not None
    return figures | {
        "labels harm": 100 * (ours[metric] < label_free - _HARM),
        "Brier × 100": 100 * member_outputs.brier(outputs, task),
        "shares' error": 50 * np.abs(shares.value - actual).sum(),
        "theirs hold": 100 * np.mean((shares.low <= actual) & (actual <= shares.high)),
        "calibration before": _calibration_error(before[rest], is_right),
        "after": _calibration_error(outputs[rest], is_right),
        "AUC": 100 * roc_auc_score(is_right, outputs[rest].max(axis=1)) if is_mixed else np.nan,
    }


def _pooled(task: Task) -> float:
    """scikit-learn's linear model, on the source and the labelled rows together."""
    problem, rows = task.problem, task.problem.is_labelled
    scale = StandardScaler().fit(problem.source_x).transform
    x = scale(np.concatenate([problem.source_x, problem.target_x[rows]]))
    y = (
        np.concatenate([problem.source_y, problem.target_y[rows]])
        if rows.any()
        else problem.source_y
    )
    if problem.num_classes is None:
        predicted = RidgeCV(np.logspace(-4, 3, 15)).fit(x, y).predict(scale(problem.target_x))
        return evaluation.score(predicted[:, None], task)["relative_rmse"]
    predicted = LogisticRegression(max_iter=1000).fit(x, y).predict(scale(problem.target_x))
    return evaluation.score(np.eye(problem.num_classes)[predicted], task)["accuracy"]


def _runs(stored: member_outputs.Stored) -> Iterator[dict[str, object]]:
    size = len(stored.task.truth)
    drawn = np.random.default_rng(stored.seed).permutation(size)
    for count in (count for count in _COUNTS if count <= size - _FEWEST_ROWS):
        chosen = drawn[:0]
        if count:
            seen = (
                stored.members.outputs,
                stored.weighted.features,
                stored.task.problem.target_weights,
            )
            chosen = active_learning.draw(*seen, count, np.zeros(size, bool), stored.seed)
        key, at_random = {**stored.key, "labels": count}, stored.task.with_labels(drawn[:count])
        yield key | {"rows": "chosen"} | _taught(stored, stored.task.with_labels(chosen))
        if count == _USUAL_COUNT:
            yield key | {"rows": "random"} | _taught(stored, at_random)
        yield key | {"rows": "pooled", "score": _pooled(at_random)}


def _curves(scores: pd.Series, measure: str) -> Figure:
    kinds = scores.index.unique("group")
    figure = Figure(figsize=(3.4 * len(kinds), 3.2), layout="constrained")
    names = {"chosen": "auto, chosen rows", "random": "auto, random rows"}
    names["pooled"] = "random rows pooled with the source"
    for kind, axes in zip(kinds, figure.subplots(1, len(kinds), squeeze=False)[0], strict=True):
        for rows, name in names.items():
            line = scores[kind, rows].groupby("labels")
            axes.errorbar(line.mean().index, line.mean(), line.std(), marker="o", label=name)
        axes.set(title=kind, xlabel="target labels", ylabel=measure)
    figure.axes[0].legend()
    return figure


def main(_: list[str]) -> None:
    regresses = _TASK.value == "regression"
    every = member_outputs.every(_SUITES.value, regresses=regresses)
    runs, by = (
        pd.DataFrame([run for one in every for run in _runs(one)]),
        ["group", "rows", "labels"],
    )
    scores = member_outputs.over_suites(
        runs[[*by, "seed", "suite", "task", "score"]], by, is_geometric=regresses
    ).score
    measure, digits = ("RMSE over the spread", 3) if regresses else ("accuracy (%)", 1)
    member_outputs.show(measure, scores.groupby(by).agg(["mean", "std"]).unstack(), digits)
    by_suite = runs.pivot_table("score", ["group", "suite"], ["rows", "labels"])
    member_outputs.show("By suite", by_suite.loc[:, (["chosen", "pooled"], [0, 20, 50])], digits)

    ours = runs[runs.rows != "pooled"].infer_objects()
    trust = member_outputs.over_suites(ours.drop(columns=["score", "said", "said rightly"]), by)
    member_outputs.show("Estimates and confidence", trust.groupby(by).mean(), digits)
    verdicts = ours.groupby(by)[["said", "said rightly"]]
    member_outputs.show('"Helped" or "hurt"', verdicts.sum().assign(of=verdicts.size()))
    plots.save(_curves(scores, measure), Path(_PICTURE.value))


if __name__ == "__main__":
    app.run(main)
