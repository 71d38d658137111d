"""Fits the constants of `accuracy.Fit`, and scores the estimate with each suite left out of that.

    python experiments/estimate_study.py

A suite's skewed tasks are left out with it. Target labels only score, and fit the other suites.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from absl import app, flags
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import member_outputs
from shiftax.benchmarks import evaluation
from shiftax.diagnostics import accuracy
from shiftax.diagnostics.calibration import Calibrated, weighted_mean
from shiftax.diagnostics.evidence import COVERAGE, Evidence

_SUITES = flags.DEFINE_list("suites", member_outputs.GROUPS, "As in a config.")


class Case(NamedTuple):
    """One fit, with the true accuracy and class shares of its target."""

    stored: member_outputs.Stored
    predictor: Calibrated
    evidence: Evidence
    signs: np.ndarray
    accuracy: float
    shares: np.ndarray


def _case(stored: member_outputs.Stored) -> Case:
    predictor, evidence = stored.finished(stored.task)
    outputs, truth = predictor.correct(evidence.outputs), stored.task.truth
    shares = (truth[truth >= 0, None] == np.arange(outputs.shape[1])).mean(axis=0)
    measured = evaluation.score(outputs, stored.task)["accuracy"] / 100
    return Case(stored, predictor, evidence, accuracy.signs(evidence, outputs), measured, shares)


def _fitted(cases: list[Case]) -> accuracy.Fit:
    """Each suite weighs the same."""
    keys = pd.DataFrame([case.stored.key for case in cases])
    weights = 1 / keys.groupby(["group", "suite"]).task.transform("size").to_numpy()
    signs, truth = np.array([case.signs for case in cases]), np.array([c.accuracy for c in cases])
    # A proportion is a weighted hit and a weighted miss.
    model = LogisticRegression(C=10).fit(
        np.tile(signs[:, :-1], (2, 1)),
        np.repeat([1, 0], len(cases)),
        np.r_[weights * truth, weights * (1 - truth)],
    )
    coefficients = np.r_[model.coef_[0], model.intercept_]
    predicted = expit(signs @ coefficients)
    errors = np.abs(accuracy.angle(predicted) - accuracy.angle(truth))
    half_width = np.quantile(errors, COVERAGE, weights=weights, method="inverted_cdf")
    gaps, gap_weights = [], []
    for case, value, weight in zip(cases, predicted, weights, strict=True):
        mean = weighted_mean(case.evidence.outputs, case.evidence.problem.target_weights)
        gaps += [*np.abs(accuracy.angle(mean) - accuracy.angle(case.shares)) / np.sqrt(1 - value)]
        gap_weights += [weight / len(mean)] * len(mean)
    share_width = np.quantile(gaps, COVERAGE, weights=gap_weights, method="inverted_cdf")
    widths = (round(float(width), 2) for width in (half_width, share_width))
    return accuracy.Fit(tuple(coefficients.round(2).tolist()), *widths)


def _scored(case: Case, fit: accuracy.Fit) -> dict[str, object]:
    predictor, assessment = accuracy.assess(case.predictor, case.evidence, fit)
    estimate, shares = assessment.estimates["accuracy"].estimate, assessment.shares
    assert shares is not None
    return case.stored.key | {
        "error": 100 * abs(estimate.value - case.accuracy),
        "holds": 100 * (estimate.low <= case.accuracy <= estimate.high),
        "width": 100 * (estimate.high - estimate.low),
        "Brier × 100": 100
        * member_outputs.brier(predictor.correct(case.evidence.outputs), case.stored.task),
        "shares' error": 50 * np.abs(shares.value - case.shares).sum(),
        "theirs hold": 100 * np.mean((shares.low <= case.shares) & (case.shares <= shares.high)),
    }


def main(_: list[str]) -> None:
    cases = [*map(_case, member_outputs.every(_SUITES.value))]
    drifted = [case for case in cases if case.evidence.may_have_drifted]
    rows = []
    for suite in {case.stored.key["suite"] for case in cases}:
        fit = _fitted([case for case in drifted if case.stored.key["suite"] != suite])
        rows += [_scored(case, fit) for case in cases if case.stored.key["suite"] == suite]
    means = member_outputs.over_suites(pd.DataFrame(rows), ["group"])
    member_outputs.show("Each suite left out", means.groupby("group").agg(["mean", "std"]))
    print(f"\nFitted to all: {_fitted(drifted)}\nShipped:       {accuracy.Fit()}")


if __name__ == "__main__":
    app.run(main)
