"""Estimates the RMSE on the target, with an interval, and the noise behind prediction intervals.

A row's squared error is s × (the error on held-out source rows at its level + the members'
disagreement on it + what its blanks leave unknown). The factor s has a broad scaled inverse
chi-squared prior, which target labels update.

Predictions and intervals keep to the labels' `support`. Labels of one sign keep it, fractions that
come near 1 stay under it, and none passes an end on which 5% of the labels, and at least ten, lie.
"""

import dataclasses

import numpy as np
import scipy.special

from shiftax.diagnostics import constants, metrics
from shiftax.diagnostics.calibration import Calibrated, Noise, weighted_mean
from shiftax.diagnostics.evidence import COVERAGE, Assessment, Comparison, Estimate, Evidence
from shiftax.problem import Problem

# Adapting "changed nothing" if it moved the predictions by less than this share of the RMSE.
NOTICEABLE = 0.02
_ROWS_AT_A_LEVEL, _MOST_LEVELS = 75, 10
# An end of the labels' range is a bound if this share of them lies exactly on it.
_SHARE_ON_A_BOUND = 0.05


def assess(predictor: Calibrated, evidence: Evidence) -> tuple[Calibrated, Assessment]:
    """Gives the predictor with the distribution of its errors, and the estimate."""
    problem, weights = evidence.problem, evidence.problem.target_weights
    label_mean, label_spread = predictor.label_mean, predictor.label_spread
    outputs, plain = (
        (predictor.correct(one) - label_mean) / label_spread
        for one in (evidence.outputs, evidence.unadapted)
    )
    disagreement = evidence.members.disagreement()
    floor, factor = evidence.source_score + 1e-12, constants.DISAGREEMENT_FACTOR
    if not evidence.are_own_members:  # New rows will have no disagreement, so all get the mean.
        floor, factor = floor + factor * float(weighted_mean(disagreement, weights)), 0
    by_level = _by_level(evidence)
    variances = Noise(floor, factor, 0, *by_level).variances(outputs[:, 0], disagreement)
    in_source, in_target = map(predictor.lost, (problem.source_blanks, problem.target_blanks))
    variances += np.maximum(in_target - in_source.mean(), 0)
    # The columns are the method, no adaptation, and the source's mean.
    predictions = np.hstack([outputs, plain, 0 * outputs])
    truth = problem.given_labels
    ours, unadapted, _ = predictions[problem.is_labelled].T
    errors = np.square(predictions[problem.is_labelled] - truth[:, None])

    priors = constants.UNSHIFTED_ERROR_PRIOR, constants.ERROR_PRIOR
    prior_scale, prior_degrees = priors[evidence.may_have_drifted]
    of_source, of_target, of_labels = evidence.design_effects
    prior_degrees = min(prior_degrees, len(problem.source_x) / of_source / 2 + 2)
    degrees = prior_degrees + len(truth) / of_labels
    observed = np.sum(errors[:, 0] / variances[problem.is_labelled]) / of_labels
    scale = (prior_scale * prior_degrees + observed) / degrees
    mse = scale * weighted_mean(variances, weights)
    effective = 1 / (constants.LABELS_FOR_A_DEGREE / degrees + of_target / len(weights))
    quantiles = scipy.special.chdtri(effective, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    value, low, high = (label_spread * np.sqrt(mse * np.r_[1, effective / quantiles])).tolist()

    # Where the method is right on average, another's error is its own plus their distance.
    distances = weighted_mean(np.square(predictions - outputs), weights)
    others = mse + distances
    if len(truth):
        measured = mse * errors.mean(axis=0) / (errors[:, 0].mean() + 1e-30)
        others = np.average([others, measured], axis=0, weights=[priors[1][1], len(truth)])
    estimate = Estimate(value, low, high, "rmse", evidence.basis())
    verdict = metrics.paired_test(
        truth, ours, unadapted, metric="rmse", groups=problem.labelled_groups
    )
    assessment = Assessment(
        estimates={"rmse": Comparison(estimate, *(label_spread * np.sqrt(others[1:])).tolist())},
        verdict="same" if distances[1] < NOTICEABLE**2 * mse else verdict,
        num_labels=evidence.num_labels,
        assumes=evidence.assumes,
        shift=evidence.shift,
        held_out=label_mean + label_spread * np.stack([truth, ours], axis=1),
    )
    noise = Noise(float(scale * floor), float(scale * factor), float(degrees), *by_level)
    return dataclasses.replace(predictor, noise=noise), assessment


def support(problem: Problem) -> np.ndarray:
    """The least and the greatest label that there can be, [2], going by those that are known.

    Labels of one sign keep it, fractions stay under 1, and none passes an end where many pile up.
    """
    labels = np.r_[problem.source_y[problem.source_weights > 0], problem.given_labels]
    low, high = labels.min(), labels.max()
    ends = [0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf]
    if low >= 0 and 0.9 < high <= 1:
        ends[1] = 1
    for side, end in enumerate((low, high)):
        if np.sum(labels == end) >= max(_SHARE_ON_A_BOUND * len(labels), 10):
            ends[side] = end
    return np.array(ends, np.float64)


def _by_level(evidence: Evidence) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Some levels of the prediction, and the relative variance of the held-out errors at each."""
    problem, predicted = evidence.problem, evidence.held_out[:, 0]
    if (count := min(len(predicted) // _ROWS_AT_A_LEVEL, _MOST_LEVELS)) < 2:
        return None, None
    weights, squares = problem.source_weights, np.square(predicted - problem.source_y) + 1e-12
    bins = np.array_split(np.argsort(predicted), count)
    levels, variances = (
        np.array([weighted_mean(values[rows], weights[rows]) for rows in bins])
        for values in (predicted, squares / weighted_mean(squares, weights))
    )
    # Past the last level, the standard deviation goes on rising as it does from the first.
    deviations, span = np.sqrt(variances), levels[-1] - levels[0]
    furthest = deviations[-1] + 3 * max(deviations[-1] - deviations[0], 0)
    even = constants.EVEN_PARTS[evidence.may_have_drifted]
    return np.r_[levels, levels[-1] + 3 * span], even + (1 - even) * np.r_[variances, furthest**2]
