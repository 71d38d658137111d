"""Estimates the RMSE on the target, with an interval, and the noise behind prediction intervals.

A row's squared error is s × (the error on held-out source rows + the members' disagreement on it).
The factor s has a broad scaled inverse chi-squared prior, which target labels update.
"""

import numpy as np
import scipy.stats

from shiftax.diagnostics import metrics
from shiftax.diagnostics.calibration import Noise, weighted_mean
from shiftax.diagnostics.evidence import COVERAGE, Assessment, Comparison, Estimate, Evidence

# These constants were developed on the suites of real tables, with experiments/label_study.py.
# The prior of s, as a typical value and the number of labels that it is worth.
PRIOR = (1.5, 5.0)
UNSHIFTED_PRIOR = (1.0, 100.0)
DISAGREEMENT_FACTOR = 0.3
# Adapting "changed nothing" if it moved the predictions by less than this share of the RMSE.
NOTICEABLE = 0.02
# Errors have heavy tails, so a label says less of their mean square than a normal one would.
_LABELS_FOR_A_DEGREE = 2.5


def assess(evidence: Evidence, label_mean: float, label_spread: float) -> tuple[Assessment, Noise]:
    """Gives the estimate in the labels' units, and the distribution of the errors in z-scores."""
    problem, weights = evidence.problem, evidence.problem.target_weights
    disagreement = evidence.members.disagreement()
    floor, factor = evidence.source_score + 1e-12, DISAGREEMENT_FACTOR
    if not evidence.are_own_members:  # New rows will have no disagreement, so all get the mean.
        floor, factor = floor + factor * float(weighted_mean(disagreement, weights)), 0
    variances = floor + factor * disagreement
    # The columns are the method, no adaptation, and the source's mean.
    predictions = np.hstack([evidence.outputs, evidence.unadapted, 0 * evidence.outputs])
    truth = problem.target_y[problem.is_labelled] if evidence.num_labels else np.zeros(0)
    ours, unadapted, _ = predictions[problem.is_labelled].T
    errors = np.square(predictions[problem.is_labelled] - truth[:, None])

    prior_scale, prior_degrees = PRIOR if evidence.is_shifted else UNSHIFTED_PRIOR
    prior_degrees = min(prior_degrees, len(problem.source_x) / 2 + 2)
    degrees = prior_degrees + len(truth)
    observed = np.sum(errors[:, 0] / variances[problem.is_labelled])
    scale = (prior_scale * prior_degrees + observed) / degrees
    mse = scale * weighted_mean(variances, weights)
    effective = 1 / (_LABELS_FOR_A_DEGREE / degrees + 1 / len(weights))
    quantiles = scipy.stats.chi2.ppf([(1 + COVERAGE) / 2, (1 - COVERAGE) / 2], effective)
    value, low, high = (label_spread * np.sqrt(mse * np.r_[1, effective / quantiles])).tolist()

    # Where the method is right on average, another's error is its own plus their distance.
    distances = weighted_mean(np.square(predictions - evidence.outputs), weights)
    others = mse + distances
    if len(truth):
        measured = mse * errors.mean(axis=0) / (errors[:, 0].mean() + 1e-30)
        others = np.average([others, measured], axis=0, weights=[PRIOR[1], len(truth)])
    estimate = Estimate(value, low, high, "rmse", evidence.basis())
    is_same = distances[1] < NOTICEABLE**2 * mse
    assessment = Assessment(
        estimates={"rmse": Comparison(estimate, *(label_spread * np.sqrt(others[1:])).tolist())},
        verdict="same" if is_same else metrics.paired_test(truth, ours, unadapted, metric="rmse"),
        num_labels=evidence.num_labels,
        assumes=evidence.assumes,
        held_out=label_mean + label_spread * np.stack([truth, ours], axis=1),
    )
    return assessment, Noise(float(scale * floor), float(scale * factor), float(degrees))
