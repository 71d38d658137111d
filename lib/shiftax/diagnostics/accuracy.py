"""Estimates a classifier's performance on the target, and calibrates its probabilities to that.

Without target labels the accuracy is predicted from signs that need none. With them it is measured,
with each labelled row weighted by the inverse of its chance of being drawn. The other metrics and
the class shares follow from the calibrated probabilities. docs/trust.md says how well this holds.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit, logit, ndtri

from shiftax.diagnostics import calibration, class_shares, metrics
from shiftax.diagnostics.calibration import Calibrated, weighted_mean
from shiftax.diagnostics.class_shares import Shares
from shiftax.diagnostics.evidence import COVERAGE, Assessment, Comparison, Estimate, Evidence
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem


class Fit(NamedTuple):
    """What experiments/estimate_study.py fits to the suites of real tables.

    Attributes:
      coefficients: Of the logistic regression of an ensemble's accuracy on its `signs`.
      half_width: Of the interval under a drift. It is on the scale arcsin √p, where the noise of
        a proportion is the same at every level, and where an interval can reach 100%.
      share_width: The same for a class's share, as a multiple of √(1 − accuracy).
    """

    coefficients: tuple[float, ...] = (0.55, 0.1, 0.56, 0.39, -0.92)
    half_width: float = 0.26
    share_width: float = 0.58


# With no drift only the labels' meaning can have changed, which this half-width allows for.
UNSHIFTED_HALF_WIDTH = 0.04
# The estimate without labels counts as this many of them, as its typical error implies.
PRIOR_LABELS = 10
# k labels that are learned from raise the log-odds of the accuracy by about this × log(1 + k).
GAIN_FROM_LABELS = 0.15
# A fit that lacks a row's label has none from its cluster, and so does worse on it than the full
# fit would. The high end of the interval allows this much for that.
LEFT_OUT_MARGIN = 0.08
# Adapting "changed nothing" if it changed less than this share of the predictions.
NOTICEABLE = 0.01
# Without labels, adapting "helped" if the method gives its own labels this much more probability.
CLEAR_GAIN = 0.12
# Class shares this far from the source's move a boundary between two classes by a lot.
FAR_SHARES = 0.25
_Z = float(ndtri((1 + COVERAGE) / 2))


def assess(
    predictor: Calibrated, evidence: Evidence, fit: Fit = Fit()
) -> tuple[Calibrated, Assessment]:
    """Gives the predictor with its probabilities calibrated, and the estimates."""
    problem, weights = evidence.problem, evidence.problem.target_weights
    outputs = predictor.correct(evidence.outputs)
    likeliest = np.eye(outputs.shape[1])[outputs.argmax(axis=1)]
    expected = _expected_accuracy(predictor, evidence, fit)
    accuracy = _with_labels(evidence, expected, likeliest, "accuracy")[0]
    predictor = _calibrated(predictor, evidence, outputs, accuracy)
    probabilities = predictor.correct(evidence.outputs, predictor.lost(problem.target_blanks))
    predictor = predictor.with_threshold(problem, probabilities)

    decided = predictor.decide(probabilities)
    shares = _shares(evidence, probabilities, accuracy, fit)
    ours, plain, constant = (
        np.eye(outputs.shape[1])[labels]
        for labels in (
            decided,
            evidence.unadapted.argmax(axis=1),
            0 * decided + shares.value.argmax(),
        )
    )
    truth = _likely_truth(probabilities, weights, expected)
    half_width = fit.half_width if evidence.may_have_drifted else UNSHIFTED_HALF_WIDTH
    estimates = {}
    for metric in dict.fromkeys(("accuracy", "balanced_accuracy", problem.metric)):
        compared = (probabilities, evidence.unadapted) if metric == "roc_auc" else (ours, plain)
        (value, measured, count), (unadapted, *_), (guess, *_) = (
            _with_labels(evidence, metrics.soft_score(truth, one, metric), one, metric)
            for one in (*compared, constant)
        )
        if count:
            low = _wilson_low(measured, count)
            high = float(
                _around(max(measured, value), _Z / 2 / np.sqrt(count) + LEFT_OUT_MARGIN)[1]
            )
        else:
            rows = 1 / sum(1 / _rows(one, metric) for one in _class_counts(evidence, truth))
            low, high = map(float, _around(value, np.hypot(half_width, _Z / 2 / np.sqrt(rows))))
        ends = float(min(low, value)), float(max(high, value))
        estimate = Estimate(value, *ends, metric, evidence.basis())
        estimates[metric] = Comparison(estimate, unadapted, guess)
    is_ambiguous = _is_label_shift_ambiguous(evidence)
    return predictor, Assessment(
        estimates=estimates,
        verdict=_verdict(evidence, probabilities, decided, is_ambiguous),
        num_labels=evidence.num_labels,
        assumes=evidence.assumes,
        shift=evidence.shift,
        recalls=np.where(shares.high > 0, metrics.recalls(truth, ours), np.nan),
        shares=shares,
        is_label_shift_ambiguous=is_ambiguous,
        usual_predictions=_usual_predictions(problem, evidence.held_out),
    )


def _usual_predictions(problem: Problem, held_out: np.ndarray) -> np.ndarray:
    """The source is reweighted to the target's class shares, if those are known."""
    own = problem.source_shares
    shares = own if problem.target_shares is None else problem.target_shares
    factors = (shares + 1e-12) / np.where(own > 0, own, np.inf)
    weights = problem.source_weights * factors[problem.source_y]
    return np.bincount(np.argmax(held_out * factors, axis=1), weights, len(own)) / weights.sum()


def with_rejected(assessment: Assessment, unknown: int, share: float) -> Assessment:
    """Widens an assessment of the known rows to a target of which `share` was rejected as unknown.

    Nothing checks the rejections, so the intervals allow for half of them being wrong.
    """

    def widened(estimate: Estimate) -> Estimate:
        ends = zip((estimate.value, estimate.low, estimate.high), (0.75, 0.5, 1), strict=True)
        value, low, high = ((1 - share) * end + share * rejected for end, rejected in ends)
        basis = f"{estimate.basis} Nothing checks the rows that were rejected as unknown."
        return Estimate(value, low, high, estimate.metric, basis)

    assert assessment.shares is not None and assessment.recalls is not None
    is_unknown = np.arange(len(assessment.recalls)) == unknown
    value, low, high = ((1 - share) * end for end in assessment.shares)
    return assessment._replace(
        estimates={
            metric: Comparison(widened(one.estimate), (1 - share) * one.unadapted, one.guess)
            for metric, one in assessment.estimates.items()
        },
        shares=Shares(
            value + share * is_unknown,
            low + share / 2 * is_unknown,
            np.minimum(high + share * np.where(is_unknown, 1.5, value / 2), 1),
        ),
        recalls=np.where(is_unknown, np.nan, assessment.recalls),
        verdict=assessment.verdict.replace("same", "unknown"),
    )


def signs(evidence: Evidence, outputs: np.ndarray) -> np.ndarray:
    """The signs of accuracy that need no target label, given the probabilities [m, C].

    They are the log-odds of the accuracy on held-out source rows, of the share of members that
    agree, and of the mean confidence; the change in the members' confidence from source to target;
    and 1.
    """
    problem, members = evidence.problem, evidence.members
    agreement = members.weights @ (members.outputs.argmax(axis=2) == outputs.argmax(axis=1))
    on_target = [agreement, outputs.max(axis=1), members.pooled().max(axis=1)]
    means = [weighted_mean(values, problem.target_weights) for values in on_target]
    on_source = weighted_mean(evidence.held_out.max(axis=1), problem.source_weights)
    odds = logit(np.clip([evidence.source_score, *means, on_source], 0.005, 0.995))
    return np.array([*odds[:3], odds[3] - odds[4], 1])


def _expected_accuracy(predictor: Calibrated, evidence: Evidence, fit: Fit) -> float:
    """The accuracy that is to be expected before any target label is scored."""
    problem, found = evidence.problem, signs(evidence, predictor.correct(evidence.label_free))
    if not evidence.may_have_drifted:
        value = _on_source(predictor, evidence) - _cost_of_blanks(predictor, evidence)
    elif evidence.are_own_members:
        value = expit(found @ fit.coefficients)
    else:  # A single method's probabilities can be on any scale, so only its labels are read.
        value = expit(found[0]) * np.sqrt(expit(found[1]))
    if problem.target_shares is not None:  # Predictions that meet them do as well as a guess.
        value = max(value, problem.target_shares.max())
    gain = GAIN_FROM_LABELS * np.log1p(evidence.num_labels) * evidence.may_have_drifted
    return float(expit(logit(np.clip(value, 0.005, 0.998)) + gain))


def _on_source(predictor: Calibrated, evidence: Evidence) -> float:
    """The accuracy on held-out source rows, were they in the target's class shares."""
    problem, held_out = evidence.problem, evidence.held_out
    assert evidence.shares is not None
    if evidence.class_factors is not None:
        held_out = calibration.reweighted(held_out, evidence.class_factors)
    hits = predictor.correct(held_out).argmax(axis=1) == problem.source_y
    shares = evidence.shares.mean if evidence.is_label_shift else problem.source_shares
    shares = shares if problem.target_shares is None else problem.target_shares
    ratios = shares[problem.source_y] / problem.source_shares[problem.source_y]
    value = weighted_mean(hits, problem.source_weights * (ratios + 1e-12))
    return float((value * len(hits) + 0.5) / (len(hits) + 1))


def _cost_of_blanks(predictor: Calibrated, evidence: Evidence) -> float:
    """How much less confidence the target's blanks leave than those in the source's score."""
    problem = evidence.problem
    if problem.target_blanks is None:
        return 0.0

    def confidence(outputs: np.ndarray, blanks: np.ndarray | None) -> float:
        shrunk = calibration.shrunk(outputs, problem.source_shares, 1.0, predictor.lost(blanks))
        return float(shrunk.max(axis=1).mean())

    on_target = confidence(evidence.members.pooled(), problem.target_blanks)
    return max(confidence(evidence.held_out, problem.source_blanks) - on_target, 0)


def _calibrated(
    predictor: Calibrated, evidence: Evidence, outputs: np.ndarray, accuracy: float
) -> Calibrated:
    problem = evidence.problem
    shares = weighted_mean(outputs, class_shares.comparable_weights(problem))
    if evidence.may_have_drifted and problem.target_shares is None and not evidence.num_labels:
        shares = (shares + problem.source_shares) / 2  # A drift can pass for changed shares.
    if evidence.shift is None:
        value = 1.0
    elif evidence.may_have_drifted or evidence.num_labels or not evidence.are_own_members:
        lost = predictor.lost(problem.target_blanks)
        value = calibration.fit_to_accuracy(accuracy, outputs, problem.target_weights, shares, lost)
    else:
        lost = predictor.lost(problem.source_blanks)
        value = calibration.fit_to_labels(problem, evidence.held_out, lost)
    return dataclasses.replace(predictor, inverse_temperature=value, shares=shares)


def _likely_truth(probabilities: np.ndarray, weights: np.ndarray, accuracy: float) -> np.ndarray:
    """Each row's weight, spread over the classes [m, C] so that the likeliest gets `accuracy`."""
    is_top = np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
    odds = logit(np.clip(probabilities.max(axis=1), 0.001, 0.999))
    offset = scipy.optimize.brentq(
        lambda b: weighted_mean(expit(odds + b), weights) - accuracy, -30, 30
    )
    is_right = expit(odds + offset)[:, None]
    others = calibration.normalised((probabilities + 1e-12) * (1 - is_top) + 1e-300)
    return weights[:, None] * (is_right * is_top + (1 - is_right) * others)


def _with_labels(
    evidence: Evidence, prior: float, outputs: np.ndarray, metric: str
) -> tuple[float, float, float]:
    """The estimate, the metric on the labelled rows alone, and the rows that those are worth."""
    problem, weights = evidence.problem, evidence.label_weights
    if weights is None:
        return prior, prior, 0
    truth = np.eye(outputs.shape[1])[problem.target_y[problem.is_labelled]] * weights[:, None]
    counts = truth.sum(axis=0) ** 2 / np.maximum(np.square(truth).sum(axis=0), 1e-300)
    count = weights.sum() ** 2 / np.square(weights).sum()
    if metric != "accuracy":  # These need a label of each class that is predicted.
        is_wanted = (counts > 0) | np.isin(np.arange(len(counts)), evidence.outputs.argmax(axis=1))
        if not counts[is_wanted].all() or is_wanted.sum() < 2:
            return prior, prior, 0
        count = _rows(counts, metric)
    measured = metrics.soft_score(truth, outputs[problem.is_labelled], metric)
    return float(np.average([prior, measured], weights=[PRIOR_LABELS, count])), measured, count


def _class_counts(evidence: Evidence, truth: np.ndarray) -> list[np.ndarray]:
    """The distinct rows of each class, in the source and in the target."""
    in_target = np.round(calibration.normalised(truth.sum(axis=0)) * len(truth))
    return [
        np.bincount(evidence.problem.source_y),
        np.maximum(in_target, in_target == in_target.max()),
    ]


def _rows(counts: np.ndarray, metric: str) -> float:
    """The sample size of a metric, from each class's. A mean over classes feels the rarest most."""
    counts = counts[counts > 0]
    return float(counts.sum() if metric == "accuracy" else len(counts) ** 2 / np.sum(1 / counts))


def _wilson_low(share: float, count: float) -> float:
    """The low end of Wilson's score interval. SciPy's takes only whole counts."""
    extra = _Z**2 / count
    half = np.sqrt(extra * share * (1 - share) + extra**2 / 4)
    return max((share + extra / 2 - half) / (1 + extra), 0)


def angle(share: np.ndarray | float) -> np.ndarray:
    """The variance-stabilising transform of a proportion, arcsin √p."""
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def _around(share: np.ndarray | float, half_width: np.ndarray | float) -> list[np.ndarray]:
    ends = angle(share) - half_width, angle(share) + half_width
    return [np.sin(np.clip(end, 0, np.pi / 2)) ** 2 for end in ends]


def _shares(evidence: Evidence, probabilities: np.ndarray, accuracy: float, fit: Fit) -> Shares:
    problem, posterior = evidence.problem, evidence.shares
    if problem.target_shares is not None:
        return Shares(*[np.asarray(problem.target_shares)] * 3)
    value = weighted_mean(probabilities, problem.target_weights)
    if (weights := evidence.label_weights) is not None:
        # Prediction-powered inference (Angelopoulos et al. 2023): the labels measure the bias.
        labels = np.eye(len(value))[problem.target_y[problem.is_labelled]]
        residuals = labels - probabilities[problem.is_labelled]
        count = weights.sum() ** 2 / np.square(weights).sum()
        bias = weighted_mean(residuals, weights) * count / (count + PRIOR_LABELS)
        least = np.minimum(value, weighted_mean(labels, weights))
        value = calibration.normalised(np.maximum(value + bias, least))
        low, high = _around(value, _Z / 2 / np.sqrt(count + PRIOR_LABELS))
    elif evidence.may_have_drifted or posterior is None:
        noise = _Z / 2 / np.sqrt(len(problem.source_x))
        low, high = _around(value, np.hypot(fit.share_width * np.sqrt(1 - accuracy), noise))
    else:
        # With no shift, the posterior of a weak classifier is noisier than its mean probability.
        slack = 0 if evidence.is_label_shift else posterior.deviation
        value = calibration.normalised(value.clip(posterior.mean - slack, posterior.mean + slack))
        low, high = (posterior.mean + sign * _Z * posterior.deviation for sign in (-1, 1))
    return Shares(value, np.clip(low, 0, value), np.clip(high, value, 1))


def _verdict(
    evidence: Evidence, probabilities: np.ndarray, predicted: np.ndarray, is_ambiguous: bool
) -> str:
    problem, weights = evidence.problem, evidence.problem.target_weights
    unadapted = evidence.unadapted.argmax(axis=1)
    changed = weighted_mean(predicted != unadapted, weights)
    if not changed or (changed < NOTICEABLE and problem.metric == "accuracy"):
        return "same"
    if evidence.num_labels:
        is_ranked = problem.metric == "roc_auc"
        compared = (probabilities, evidence.unadapted) if is_ranked else (predicted, unadapted)
        labelled = (one[problem.is_labelled] for one in (problem.target_y, *compared))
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
    if is_known or not evidence.may_have_drifted or len(problem.target_x) < MIN_ROWS:
        return False
    counts = np.bincount(evidence.unadapted.argmax(axis=1), problem.target_weights, len(shares))
    total_variation = np.abs(counts / counts.sum() - shares).sum() / 2
    # With more classes, changed shares move the target's mean less towards any one of them.
    return bool(total_variation * np.sqrt(2 / len(shares)) > FAR_SHARES)
