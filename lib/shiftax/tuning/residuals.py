"""Estimates the error of predicted numbers, and sizes their intervals.

A row's squared error is s × (the error on held-out source rows + the candidates' disagreement).
The factor s has a broad prior. Labels tell it, whether their rows are easy or hard ones.
"""

import numpy as np
import scipy.stats

from shiftax.tuning import polls, shares, verdicts
from shiftax.tuning.evidence import COVERAGE, Assessment, Estimate, Evidence, Outlook, basis
from shiftax.tuning.votes import Noise, Vote

# The prior of s, as a typical value and the number of labels that it is worth.
PRIOR = (1.5, 5.0)
UNSHIFTED_PRIOR = (1.0, 100.0)
DISAGREEMENT = 0.3
NOTICEABLE = 0.02
# Errors have heavy tails, so a label says less of their mean square than a normal one would.
_LABELS_FOR_A_DEGREE = 2.5


def assess(evidence: Evidence, vote: Vote) -> tuple[Assessment, Noise]:
    problem, panel, counts = evidence.problem, evidence.panel, evidence.problem.target_weights
    disagreement = polls.disagreement(evidence.poll.opinions, panel.weights)
    floor, factor = evidence.validation + 1e-12, DISAGREEMENT
    label_spread = vote.label_spread
    if len(vote.pipelines) == 1:  # The model does not hold the witnesses.
        floor, factor = floor + factor * shares.mean(disagreement, counts), 0
    variances, is_labelled = floor + factor * disagreement, problem.is_labelled
    guess = np.zeros_like(evidence.beliefs)
    predictions = np.hstack([evidence.beliefs, evidence.unadapted, guess])
    truth = np.zeros(0) if problem.target_y is None else problem.target_y[is_labelled]
    errors = np.square(predictions[is_labelled] - truth[:, None])

    scale, degrees = PRIOR if panel.is_shifted else UNSHIFTED_PRIOR
    degrees = min(degrees, len(problem.source_x) / 2 + 2)
    scale = (scale * degrees + np.sum(errors[:, 0] / variances[is_labelled])) / (
        degrees + len(truth)
    )
    degrees += len(truth)
    squared = scale * shares.mean(variances, counts)
    unsure = 1 / (_LABELS_FOR_A_DEGREE / degrees + 1 / len(counts))
    ends = scipy.stats.chi2.ppf([(1 + COVERAGE) / 2, (1 - COVERAGE) / 2], unsure)
    value, low, high = label_spread * np.sqrt(squared * np.array([1, *(unsure / ends)]))

    # Where the model is right on average, another's error is its own plus their distance.
    others = squared + shares.mean(np.square(predictions - evidence.beliefs), counts)
    if len(truth):
        others = (
            PRIOR[1] * others
            + len(truth) * squared * errors.mean(0) / (errors[:, 0].mean() + 1e-30)
        ) / (PRIOR[1] + len(truth))
    estimate = Estimate(
        float(value), float(low), float(high), "rmse", basis(len(truth), panel.is_shifted)
    )
    outlook = Outlook(estimate, *map(float, label_spread * np.sqrt(others[1:])))
    moved = shares.mean(np.square(evidence.beliefs - evidence.unadapted)[:, 0], counts)
    verdict = verdicts.of_numbers(truth, *predictions[is_labelled, :2].T)
    assessment = Assessment(
        {"rmse": outlook},
        "same" if moved < NOTICEABLE**2 * squared else verdict,
        len(truth),
        panel.assumes,
        held_out=vote.label_mean + label_spread * np.stack([truth, predictions[is_labelled, 0]], 1),
    )
    return assessment, Noise(float(scale * floor), float(scale * factor), float(degrees))
