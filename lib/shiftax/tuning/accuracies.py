"""Estimates how many target rows get the right class, and calibrates the confidence to that.

A row is right with the chance σ(logit(its confidence) + b). Without labels only the mean of these
chances has a prior. Labels tell b, whether their rows are easy or hard ones.
"""

from typing import NamedTuple

import numpy as np
import scipy.special
import scipy.stats
from scipy.special import expit, logit

from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.tuning import polls, shares, verdicts
from shiftax.tuning.evidence import COVERAGE, Assessment, Estimate, Evidence, Outlook, basis

# docs/trust.md says how well these hold. All but the last four are in log-odds.
# The prior's deviations, below and above its mode.
DOUBT = (0.7, 0.6)
UNSHIFTED_DOUBT = (0.3, 0.15)
# k labels raise the mode, and the deviation above it, by these × log(1 + k).
LEARNING = (0.1, 0.2)
# Labelled rows are no random sample, and each is scored without the label that covers its own
# neighbourhood. So the other rows' b is this far from theirs, or less with hundreds of labels.
MISFIT, _MANY_LABELS = 0.7, 200
# Near 100% an interval in log-odds is narrower than a few rows, so it gains this / √rows.
PAD = 0.3
NOTICEABLE = 0.01
# Without labels, adapting "helped" if the vote gives its own labels this much more probability.
CLEAR_GAIN = 0.12
# A class mix this far from the source's moves a boundary between two classes by a lot.
FAR_MIX = 0.25
_OFFSETS = np.linspace(-9, 9, 145)


class _Posterior(NamedTuple):
    """For each value of b, its probability, and the metrics and each class's recall under it."""

    chances: np.ndarray
    metrics: dict[str, np.ndarray]
    recalls: np.ndarray

    def mean(self, metric: str) -> float:
        return float(self.chances @ self.metrics[metric])

    def interval(self, metric: str) -> np.ndarray:
        ends = np.cumsum(self.chances) - self.chances / 2
        return np.interp([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], ends, self.metrics[metric])


def assess(evidence: Evidence, factors: np.ndarray | None) -> tuple[Assessment, float]:
    """`factors` are the vote's. Also gives the power that calibrates its probabilities."""
    problem, counts = evidence.problem, evidence.problem.target_weights
    outputs = evidence.beliefs if factors is None else shares.scaled(evidence.beliefs, factors)
    beliefs = evidence.beliefs
    if problem.target_shares is not None:
        beliefs = shares.scaled(beliefs, shares.factors_for(problem.target_shares, beliefs, counts))
    expected = _expected(evidence)
    beliefs = shares.sharpened(beliefs, shares.power_for(expected, beliefs, counts))

    ours, unadapted = outputs.argmax(axis=1), evidence.unadapted.argmax(axis=1)
    usual = _usual_shares(problem)
    guess = np.full(len(ours), usual.argmax())
    found = [_posterior(evidence, beliefs, one, expected) for one in (ours, unadapted, guess)]
    labels, outlooks = int(problem.is_labelled.sum()), {}
    pad = PAD * (labels > 0) / len(counts) ** 0.5
    for metric in found[0].metrics:
        value, (low, high) = found[0].mean(metric), found[0].interval(metric)
        bounds = max(min(float(low), value) - pad, 0.0), min(max(float(high), value) + pad, 1.0)
        estimate = Estimate(value, *bounds, metric, basis(labels, evidence.panel.is_shifted))
        chance = found[2].mean(metric) if problem.target_shares is None else usual.max()
        chance = chance if metric == "accuracy" else 1 / np.count_nonzero(usual)
        outlooks[metric] = Outlook(estimate, found[1].mean(metric), float(chance))
    hangs_on_mix = _hangs_on_mix(evidence)
    assessment = Assessment(
        outlooks,
        _verdict(evidence, ours, unadapted, hangs_on_mix),
        labels,
        evidence.panel.assumes,
        np.where(usual > 0, found[0].chances @ found[0].recalls, np.nan),
        int(usual.argmax()),
        hangs_on_mix,
    )
    if min(len(problem.source_x), len(problem.target_x)) < MIN_ROWS:
        return assessment, 1.0
    return assessment, shares.power_for(found[0].mean("accuracy"), outputs, counts)


def _usual_shares(problem: Problem) -> np.ndarray:
    return problem.source_shares if problem.target_shares is None else problem.target_shares


def _expected(evidence: Evidence) -> float:
    """The accuracy on the source, marked down by the root of the share of candidates that agree."""
    problem, panel = evidence.problem, evidence.panel
    plain = polls.pooled(evidence.poll.opinions, panel.weights)
    # A vote that labels have corrected rightly disagrees with its candidates.
    labels = (evidence.beliefs if problem.target_y is None else plain).argmax(axis=1)
    agreeing = panel.weights @ (evidence.poll.opinions.argmax(axis=2) == labels)
    rows = len(problem.source_x)
    value = (evidence.validation * rows + 0.5) / (rows + 1)
    if panel.is_shifted:
        value *= np.sqrt(np.maximum(shares.mean(agreeing, problem.target_weights), 1e-6))
    if problem.target_shares is not None:  # A vote that meets them does as well as a guess.
        value = max(value, min(problem.target_shares.max(), 0.995))
    return float(expit(logit(value) + LEARNING[0] * np.log1p(problem.is_labelled.sum())))


def _posterior(
    evidence: Evidence, beliefs: np.ndarray, labels: np.ndarray, expected: float
) -> _Posterior:
    problem, classes = evidence.problem, beliefs.shape[1]
    parts, chosen = problem.target_weights / problem.target_weights.sum(), np.eye(classes)[labels]
    confidence = np.clip(np.sum(beliefs * chosen, axis=1), 0.005, 0.995)
    margins = logit(confidence) + _OFFSETS[:, None]
    right = expit(margins)
    accuracy = right @ parts
    hits = (right * parts) @ chosen
    mix = hits + ((1 - right) * parts) @ shares.normalised(
        (beliefs + 1e-12) * (1 - chosen) + 1e-300
    )
    recalls = hits / np.maximum(mix, 1e-12)
    is_present = _usual_shares(problem) > 0

    # The beliefs may be unable to be as unsure as expected, so the mode is set apart from them.
    mode = parts @ confidence * expected / (parts @ beliefs.max(axis=1))
    gaps = logit(accuracy) - logit(np.clip(mode, 1e-3, 1 - 1e-3))
    doubt = np.where(gaps < 0, *(DOUBT if evidence.panel.is_shifted else UNSHIFTED_DOUBT))
    doubt += (gaps > 0) * LEARNING[1] * np.log1p(problem.is_labelled.sum())
    rows = 1 / (1 / len(problem.source_x) + 1 / len(problem.target_x))
    variance = doubt**2 + 1 / (rows * expected * (1 - expected) + 0.3)
    # Student's t, so that labels can overrule a prior that is far off.
    scores = scipy.stats.t.logpdf(gaps / np.sqrt(variance), 8) + np.log(np.gradient(gaps))
    if problem.target_y is not None:
        signs = np.where(labels == problem.target_y, 1, -1)
        fits = scipy.special.log_expit((signs * margins)[:, problem.is_labelled]).sum(axis=1)
        misfit = MISFIT / np.sqrt(1 + problem.is_labelled.sum() / _MANY_LABELS)
        apart = (_OFFSETS[:, None] - _OFFSETS) / misfit
        scores += scipy.special.logsumexp(fits - apart**2 / 2, axis=1)
    metrics = {"accuracy": accuracy, "balanced_accuracy": recalls[:, is_present].mean(axis=1)}
    return _Posterior(scipy.special.softmax(scores), metrics, recalls)


def _verdict(
    evidence: Evidence, ours: np.ndarray, unadapted: np.ndarray, hangs_on_mix: bool
) -> str:
    problem, panel, counts = evidence.problem, evidence.panel, evidence.problem.target_weights
    changed = shares.mean(ours != unadapted, counts)
    if not changed or (changed < NOTICEABLE and problem.metric == "accuracy"):
        return "same"
    if problem.target_y is not None:
        rows = problem.is_labelled
        return verdicts.of_classes(
            problem.target_y[rows], ours[rows], unadapted[rows], problem.metric
        )
    # Only `auto` measures a drift. A named method has too few witnesses to go by.
    if hangs_on_mix or problem.metric != "accuracy" or not panel.drift:
        return "unknown"
    rows, beliefs = np.arange(len(ours)), evidence.beliefs
    gain = shares.mean(beliefs[rows, ours] - beliefs[rows, unadapted], counts)
    return "helped" if gain > CLEAR_GAIN else "unknown"


def _hangs_on_mix(evidence: Evidence) -> bool:
    """With more classes, a changed mix moves the target's mean less towards any one of them."""
    problem, usual = evidence.problem, evidence.problem.source_shares
    if (
        not evidence.panel.is_shifted
        or problem.target_shares is not None
        or problem.target_y is not None
    ):
        return False
    counts = np.bincount(evidence.unadapted.argmax(axis=1), problem.target_weights, len(usual))
    moved = np.abs(counts / counts.sum() - usual).sum() / 2
    return len(problem.target_x) >= MIN_ROWS and bool(moved * np.sqrt(2 / len(usual)) > FAR_MIX)
