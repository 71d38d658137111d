"""Estimates the accuracy on the target, with an interval, and the temperature that matches it.

A row is predicted right with the probability σ(logit(its confidence) + b). The prior of the offset
b is centred where the mean of those is the expected accuracy. Target labels then update b, which
allows for whether the labelled rows are easy or hard. docs/trust.md says how well this holds.
"""

from typing import NamedTuple

import numpy as np
import scipy.special
import scipy.stats
from scipy.special import expit, logit

from shiftax.diagnostics import calibration, metrics
from shiftax.diagnostics.calibration import weighted_mean
from shiftax.diagnostics.evidence import (
    COVERAGE,
    Assessment,
    Comparison,
    Estimate,
    Evidence,
    is_small,
)
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem

# These constants were developed on the suites of real tables, with experiments/label_study.py.
# The prior's standard deviations in log-odds, below and above its mode.
PRIOR_SPREAD = (0.7, 0.6)
UNSHIFTED_PRIOR_SPREAD = (0.3, 0.15)
# k labels raise the mode, and the spread above it, by these × log(1 + k).
GAIN_FROM_LABELS = (0.1, 0.2)
# The standard deviation of the difference in b between labelled and unlabelled rows, since the
# labelled ones are no random sample. It shrinks with hundreds of labels.
SELECTION_BIAS = 0.7
_MANY_LABELS = 200
# Near 100% an interval in log-odds is narrower than a few rows, so it gains this / √rows.
PADDING = 0.3
# Adapting "changed nothing" if it changed less than this share of the predictions.
NOTICEABLE = 0.01
# Without labels, adapting "helped" if the method gives its own labels this much more probability.
CLEAR_GAIN = 0.12
# Class shares this far from the source's move a boundary between two classes by a lot.
FAR_SHARES = 0.25
_OFFSETS = np.linspace(-9, 9, 145)


class _Posterior(NamedTuple):
    """For each value of b, its probability, and the metrics and each class's recall under it."""

    probabilities: np.ndarray
    metrics: dict[str, np.ndarray]
    recalls: np.ndarray

    def mean(self, metric: str) -> float:
        return float(self.probabilities @ self.metrics[metric])

    def interval(self, metric: str) -> np.ndarray:
        ends = np.cumsum(self.probabilities) - self.probabilities / 2
        return np.interp([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], ends, self.metrics[metric])


def assess(evidence: Evidence, class_factors: np.ndarray | None) -> tuple[Assessment, float]:
    """Gives the estimates, and the inverse temperature that matches the confidence to them."""
    problem, weights = evidence.problem, evidence.problem.target_weights
    outputs = probabilities = evidence.outputs
    if class_factors is not None:
        outputs = calibration.reweighted(outputs, class_factors)
    if problem.target_shares is not None:
        factors = calibration.sinkhorn_factors(problem.target_shares, probabilities, weights)
        probabilities = calibration.reweighted(probabilities, factors)
    expected = _expected_accuracy(evidence)
    sharpening = calibration.fit_inverse_temperature(expected, probabilities, weights)
    probabilities = calibration.tempered(probabilities, sharpening)

    predicted, unadapted = outputs.argmax(axis=1), evidence.unadapted.argmax(axis=1)
    shares = _prior_shares(problem)
    ours, plain, constant = (
        _posterior(evidence, probabilities, labels, expected)
        for labels in (predicted, unadapted, np.full(len(predicted), shares.argmax()))
    )
    guesses = {
        "accuracy": constant.mean("accuracy") if problem.target_shares is None else shares.max(),
        "balanced_accuracy": 1 / np.count_nonzero(shares),
    }
    padding = PADDING / len(weights) ** 0.5 if evidence.num_labels else 0
    estimates = {}
    for metric, guess in guesses.items():
        value = ours.mean(metric)
        low, high = ours.interval(metric).tolist()
        low, high = max(min(low, value) - padding, 0.0), min(max(high, value) + padding, 1.0)
        estimate = Estimate(value, low, high, metric, evidence.basis())
        estimates[metric] = Comparison(estimate, plain.mean(metric), float(guess))
    is_ambiguous = _is_label_shift_ambiguous(evidence)
    assessment = Assessment(
        estimates=estimates,
        verdict=_verdict(evidence, predicted, unadapted, is_ambiguous),
        num_labels=evidence.num_labels,
        assumes=evidence.assumes,
        recalls=np.where(shares > 0, ours.probabilities @ ours.recalls, np.nan),
        commonest=int(shares.argmax()),
        is_label_shift_ambiguous=is_ambiguous,
    )
    if is_small(problem):
        return assessment, 1.0
    return assessment, calibration.fit_inverse_temperature(ours.mean("accuracy"), outputs, weights)


def _prior_shares(problem: Problem) -> np.ndarray:
    return problem.source_shares if problem.target_shares is None else problem.target_shares


def _expected_accuracy(evidence: Evidence) -> float:
    """The accuracy on the source, times the square root of the share of members that agree."""
    problem, members = evidence.problem, evidence.members
    # Outputs that target labels have corrected rightly disagree with the members.
    labels = (members.pooled() if evidence.num_labels else evidence.outputs).argmax(axis=1)
    agreement = members.weights @ (members.outputs.argmax(axis=2) == labels)
    rows = len(problem.source_x)
    value = (evidence.source_score * rows + 0.5) / (rows + 1)
    if evidence.is_shifted:
        value *= np.sqrt(np.maximum(weighted_mean(agreement, problem.target_weights), 1e-6))
    if problem.target_shares is not None:  # Predictions that meet them do as well as a guess.
        value = max(value, min(problem.target_shares.max(), 0.995))
    return float(expit(logit(value) + GAIN_FROM_LABELS[0] * np.log1p(evidence.num_labels)))


def _posterior(
    evidence: Evidence, probabilities: np.ndarray, labels: np.ndarray, expected: float
) -> _Posterior:
    """The posterior of b for the predictions `labels` [m], given the probabilities [m, C]."""
    problem = evidence.problem
    weights = problem.target_weights / problem.target_weights.sum()
    one_hot = np.eye(probabilities.shape[1])[labels]
    confidence = np.clip(np.sum(probabilities * one_hot, axis=1), 0.005, 0.995)
    logits = logit(confidence) + _OFFSETS[:, None]
    is_right = expit(logits)
    accuracy = is_right @ weights
    hits = (is_right * weights) @ one_hot
    if_wrong = calibration.normalised((probabilities + 1e-12) * (1 - one_hot) + 1e-300)
    recalls = hits / np.maximum(hits + ((1 - is_right) * weights) @ if_wrong, 1e-12)

    # Temperature scaling may not reach the expected accuracy, so the mode is set directly.
    mode = weights @ confidence * expected / (weights @ probabilities.max(axis=1))
    gaps = logit(accuracy) - logit(np.clip(mode, 1e-3, 1 - 1e-3))
    spread = np.where(gaps < 0, *(PRIOR_SPREAD if evidence.is_shifted else UNSHIFTED_PRIOR_SPREAD))
    spread += (gaps > 0) * GAIN_FROM_LABELS[1] * np.log1p(evidence.num_labels)
    rows = 1 / (1 / len(problem.source_x) + 1 / len(problem.target_x))
    variance = spread**2 + 1 / (rows * expected * (1 - expected) + 0.3)
    # Student's t, so that labels can overrule a prior that is far off.
    log_density = scipy.stats.t.logpdf(gaps / np.sqrt(variance), 8) + np.log(np.gradient(gaps))
    if evidence.num_labels:
        signed = np.where(labels == problem.target_y, 1, -1) * logits
        log_likelihood = scipy.special.log_expit(signed[:, problem.is_labelled]).sum(axis=1)
        bias = SELECTION_BIAS / np.sqrt(1 + evidence.num_labels / _MANY_LABELS)
        distances = (_OFFSETS[:, None] - _OFFSETS) / bias
        log_density += scipy.special.logsumexp(log_likelihood - distances**2 / 2, axis=1)
    balanced = recalls[:, _prior_shares(problem) > 0].mean(axis=1)
    scores = {"accuracy": accuracy, "balanced_accuracy": balanced}
    return _Posterior(scipy.special.softmax(log_density), scores, recalls)


def _verdict(
    evidence: Evidence, predicted: np.ndarray, unadapted: np.ndarray, is_ambiguous: bool
) -> str:
    problem, weights = evidence.problem, evidence.problem.target_weights
    changed = weighted_mean(predicted != unadapted, weights)
    if not changed or (changed < NOTICEABLE and problem.metric == "accuracy"):
        return "same"
    if evidence.num_labels:
        labelled = (one[problem.is_labelled] for one in (problem.target_y, predicted, unadapted))
        return metrics.paired_test(*labelled, metric=problem.metric)
    # Only an ensemble measures a drift. Two reference models are too few to go by.
    if is_ambiguous or problem.metric != "accuracy" or not evidence.drift:
        return "unknown"
    rows, outputs = np.arange(len(predicted)), evidence.outputs
    gain = weighted_mean(outputs[rows, predicted] - outputs[rows, unadapted], weights)
    return "helped" if gain > CLEAR_GAIN else "unknown"


def _is_label_shift_ambiguous(evidence: Evidence) -> bool:
    """Whether no adaptation sees class shares far from the source's, and nothing says why."""
    problem, shares = evidence.problem, evidence.problem.source_shares
    is_known = problem.target_shares is not None or evidence.num_labels
    if is_known or not evidence.is_shifted or len(problem.target_x) < MIN_ROWS:
        return False
    counts = np.bincount(evidence.unadapted.argmax(axis=1), problem.target_weights, len(shares))
    total_variation = np.abs(counts / counts.sum() - shares).sum() / 2
    # With more classes, changed shares move the target's mean less towards any one of them.
    return bool(total_variation * np.sqrt(2 / len(shares)) > FAR_SHARES)
