"""Fits the estimate's constants, and scores it with each suite left out of that fit.

    python experiments/estimate_study.py [--methods=source_only,coral,jda]

It then takes out each sign of accuracy, and each step of the calibration, in turn. A suite's skewed
tasks are left out with it. Target labels only score, and fit the other suites.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from absl import app, flags
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import member_outputs
import studies
from shiftax.benchmarks import evaluation
from shiftax.benchmarks.tasks import Task
from shiftax.diagnostics import accuracy, constants
from shiftax.diagnostics.calibration import Calibrated, weighted_mean
from shiftax.diagnostics.evidence import COVERAGE, Evidence, from_reference_models
from shiftax.methods.config import MethodConfig

_SEEDS = flags.DEFINE_list("seeds", "0", "The shipped constants are fitted with seed 0.")
_METHODS = flags.DEFINE_list("methods", "source_only,coral,jda", "Single methods, beside auto.")
_SIGNS = "source accuracy", "agreement", "support", "change of confidence"


class Case(NamedTuple):
    """One fit. `method` is "auto" or "single"."""

    key: dict[str, object]
    method: str
    task: Task
    evidence: Evidence
    signs: np.ndarray
    accuracy: float
    shares: np.ndarray


def _case(run: studies.Run, method: str, task: Task, evidence: Evidence) -> Case:
    outputs, truth = evidence.outputs, task.truth
    shares = (truth[truth >= 0, None] == np.arange(outputs.shape[1])).mean(axis=0)
    measured = evaluation.score(outputs, task)["accuracy"] / 100
    signs = accuracy.signs(evidence, outputs.argmax(axis=1))
    return Case(run.key, method, task, evidence, signs, measured, shares)


def _single(name: str, run: studies.Run) -> Evidence:
    problem = member_outputs.of(run).task.problem
    config = MethodConfig.of(name).suited_to(problem)
    evidence = from_reference_models(config, config.fit(problem, seed=run.seed), problem, seed=0)
    return evidence._replace(problem=None, baseline=None)  # type: ignore[arg-type]


def _cases(run: studies.Run) -> list[Case]:
    stored = member_outputs.of(run)
    task = stored.task
    cases = [_case(run, "auto", task, stored.finished(task)[1])]
    for name in _METHODS.value:
        evidence = run.stored(f"evidence of {name}", functools.partial(_single, name))
        cases.append(_case(run, "single", task, evidence._replace(problem=task.problem)))
    return cases


def _fitted(cases: Sequence[Case], without: str = "") -> dict[str, object]:
    """Each suite weighs the same, and so do `auto` and the single methods together."""
    keys = pd.DataFrame([case.key | {"method": case.method} for case in cases])
    weights = 1 / keys.groupby(["group", "suite", "method"]).task.transform("size").to_numpy()
    signs, truth = np.array([case.signs for case in cases]), np.array([c.accuracy for c in cases])
    # A proportion is a weighted hit and a weighted miss.
    model = LogisticRegression(C=10).fit(
        np.tile(signs[:, :-1] * np.not_equal(_SIGNS, without), (2, 1)),
        np.repeat([1, 0], len(cases)),
        np.r_[weights * truth, weights * (1 - truth)],
    )
    coefficients = np.r_[model.coef_[0], model.intercept_]
    predicted = expit(signs @ coefficients)
    errors = np.abs(accuracy.angle(predicted) - accuracy.angle(truth))
    gaps, gap_weights = [], []
    for case, value, weight in zip(cases, predicted, weights, strict=True):
        mean = weighted_mean(case.evidence.outputs, case.evidence.problem.target_weights)
        gaps += [*np.abs(accuracy.angle(mean) - accuracy.angle(case.shares)) / np.sqrt(1 - value)]
        gap_weights += [weight / len(mean)] * len(mean)
    quantile = functools.partial(np.quantile, q=COVERAGE, method="inverted_cdf")
    return {
        "COEFFICIENTS": tuple(coefficients.round(2).tolist()),
        "HALF_WIDTH": round(float(quantile(errors, weights=weights)), 2),
        "SHARE_WIDTH": round(float(quantile(gaps, weights=gap_weights)), 2),
    }


def _scored(case: Case, fit: Mapping[str, object], *, is_calibrated: bool) -> dict[str, object]:
    with mock.patch.dict(vars(constants), fit):
        predictor, assessment = accuracy.assess(Calibrated(None), case.evidence)  # type: ignore[arg-type]
    estimate, shares = assessment.estimates["accuracy"].estimate, assessment.shares
    assert shares is not None
    if not is_calibrated:
        predictor = dataclasses.replace(predictor, inverse_temperature=1.0)
    return case.key | {
        "method": case.method,
        "error": 100 * abs(estimate.value - case.accuracy),
        "holds": 100 * (estimate.low <= case.accuracy <= estimate.high),
        "width": 100 * (estimate.high - estimate.low),
        "Brier × 100": 100 * studies.brier(predictor.correct(case.evidence.outputs), case.task),
        "theirs hold": 100 * np.mean((shares.low <= case.shares) & (case.shares <= shares.high)),
    }


def _left_out(cases: Sequence[Case], without: str = "") -> pd.DataFrame:
    rows, drifted = [], [case for case in cases if case.evidence.may_have_drifted]
    for suite in {case.key["suite"] for case in cases}:
        fit = _fitted([case for case in drifted if case.key["suite"] != suite], without)
        score = functools.partial(_scored, fit=fit, is_calibrated=without != "temperature")
        rows += [score(case) for case in cases if case.key["suite"] == suite]
    by = ["method", "group"]
    return studies.over_suites(pd.DataFrame(rows), by).groupby(by).mean()


def main(_: list[str]) -> None:
    cases = [case for run in studies.runs(_SEEDS.value) for case in _cases(run)]
    studies.show("Each suite left out", whole := _left_out(cases))
    changes = {name: _left_out(cases, name) - whole for name in (*_SIGNS, "temperature")}
    for column in "error", "width", "Brier × 100":
        table = pd.DataFrame({name: change[column] for name, change in changes.items()})
        studies.show(f"Change of the {column} without a part", table, 2)
    fit = _fitted([case for case in cases if case.evidence.may_have_drifted])
    print(f"\nFitted to all: {fit}\nShipped:       { {n: getattr(constants, n) for n in fit} }")


if __name__ == "__main__":
    app.run(main)
