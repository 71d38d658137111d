"""Estimates a classifier's performance on the target, with a 90% interval.

With no shift
  The estimate is the accuracy on held-out source rows, and the interval is narrow. The same holds
  for an ensemble under label shift alone, with the rows weighted to the target's class shares.
Under a drift
  It is a logistic regression on four `signs` that need no target label. The interval has a fixed
  width on the scale arcsin √p, to which small samples add. The members can all be wrong together,
  so only labels settle the matter. In both cases, what further blanks cost is taken off.
After a collapse
  If one class takes 95% of the target, and neither label shift nor the predictions on held-out
  source rows explain that, the estimate is at most that class's usual share. Without labels the
  interval then reaches 100%, since the target may really be of one class.
With target labels
  It is prediction-powered inference (Angelopoulos et al. 2023): the model's own expectation over
  all rows, corrected by how that errs on the labelled ones. Each is scored by a fit that lacked it,
  except that the label-free ensemble's part is set from all labels. The result is averaged with the
  label-free estimate, which is worth about twelve labels, and fewer if the labels contradict it.
  Chosen rows are no random sample, so k labels count as k^0.8. With many random labels, the
  interval is therefore wider than it need be.

The balanced accuracy and the ROC AUC follow from the calibrated probabilities, and the coverage of
their intervals is not measured. Without a drift, the class shares come from black-box shift
estimation. Under one they are the mean probabilities, with an interval that widens as the estimated
accuracy falls. Target labels correct their bias in the same way as the accuracy's.

With labels, the verdict on adapting is "helped" or "hurt" only if a paired test gives that a
probability of 95%. What the labels taught counts as adapting. Without labels it is never "hurt".
It is then "helped" only for an ensemble under a drift that gives its own labels 12 points more
probability than those of no adaptation, and only if label shift is not ambiguous. Label shift is
ambiguous if the target has drifted, no label or class share is given, and no adaptation sees class
shares far from the source's. That rule gives some false alarms, and can miss.
"""

import dataclasses

import numpy as np
import scipy
from scipy.special import expit, logit

from shiftax.diagnostics import calibration, constants, metrics, temperature
from shiftax.diagnostics.calibration import Calibrated, weighted_mean
from shiftax.diagnostics.class_shares import Shares
from shiftax.diagnostics.evidence import Assessment, Comparison, Estimate, Evidence, Z
from shiftax.preprocessing import MIN_ROWS
from shiftax.pytrees import Array

# Adapting "changed nothing" if it changed less than this share of the predictions.
_NOTICEABLE = 0.01
# Predictions have collapsed if all the other classes together get at most this share of them.
_FEW = 0.05


def assess(predictor: Calibrated, evidence: Evidence) -> tuple[Calibrated, Assessment]:
    """Gives the predictor with its probabilities calibrated, and the estimates."""
    problem = evidence.problem
    outputs = predictor.correct(evidence.outputs)
    expected = _expected_accuracy(predictor, evidence)
    truth = _likely_truth(outputs, problem.target_weights, expected)
    likeliest = _one_hot(outputs.argmax(axis=1), outputs)
    accuracy = _estimate(evidence, truth, likeliest, "accuracy").value

    is_unlabelled, has_drifted = not evidence.num_labels, evidence.may_have_drifted
    source_will_do = is_unlabelled and evidence.are_own_members and not has_drifted
    predictor = temperature.calibrated(
        predictor,
        problem,
        outputs,
        accuracy=accuracy,
        held_out=evidence.held_out if source_will_do else None,
        is_unchecked_drift=has_drifted and is_unlabelled and problem.target_shares is None,
    )
    probabilities = predictor.correct(evidence.outputs, predictor.lost(problem.target_blanks))
    class_weights = calibration.threshold_weights(problem, probabilities)
    predictor = dataclasses.replace(predictor, class_weights=class_weights)

    decided = predictor.decide(probabilities)
    shares = _shares(evidence, probabilities, accuracy)
    truth = _likely_truth(probabilities, problem.target_weights, expected)
    estimates = {
        metric: _compared(evidence, truth, probabilities, decided, shares, metric)
        for metric in dict.fromkeys(("accuracy", "balanced_accuracy", problem.metric))
    }
    has_collapsed = _share_if_collapsed(evidence, outputs) < 1
    if has_collapsed and is_unlabelled:  # The target may really be of one class.
        widened = dataclasses.replace(estimates["accuracy"].estimate, high=1.0)
        estimates["accuracy"] = estimates["accuracy"]._replace(estimate=widened)
    is_ambiguous = _is_label_shift_ambiguous(evidence)
    return predictor, Assessment(
        estimates=estimates,
        verdict=_verdict(evidence, probabilities, decided, is_ambiguous),
        num_labels=evidence.num_labels,
        assumes=evidence.assumes,
        shift=evidence.shift,
        recalls=np.where(shares.high > 0, metrics.recalls(truth, _one_hot(decided, truth)), np.nan),
        shares=shares,
        is_label_shift_ambiguous=is_ambiguous,
        has_collapsed=has_collapsed,
    )


def _compared(
    evidence: Evidence,
    truth: np.ndarray,
    probabilities: np.ndarray,
    decided: np.ndarray,
    shares: Shares,
    metric: str,
) -> Comparison:
    ours, unadapted = probabilities, evidence.unadapted
    if metric != "roc_auc":
        ours, unadapted = _one_hot(decided, truth), _one_hot(unadapted.argmax(axis=1), truth)
    guess = _one_hot(np.full(len(decided), shares.value.argmax()), truth)
    own, *others = (_estimate(evidence, truth, one, metric) for one in (ours, unadapted, guess))
    return Comparison(own, *(other.value for other in others))


def _one_hot(labels: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.eye(like.shape[1])[labels]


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


def signs(evidence: Evidence, labels: np.ndarray) -> np.ndarray:
    """The signs of accuracy that need no target label, given the predicted labels [m].

    They are the log-odds of the accuracy on held-out source rows, of the share of members that
    agree, and of the members' probability of those labels; the change in the members' confidence
    from source to target; and 1.
    """
    problem, pooled = evidence.problem, evidence.members.pooled()
    agreement = np.mean(evidence.members.outputs.argmax(axis=2) == labels, axis=0)
    on_target = [agreement, pooled[np.arange(len(labels)), labels], pooled.max(axis=1)]
    means = [weighted_mean(values, problem.target_weights) for values in on_target]
    on_source = weighted_mean(evidence.held_out.max(axis=1), problem.source_weights)
    odds = logit(np.clip([evidence.source_score, *means, on_source], 0.005, 0.995))
    return np.array([*odds[:3], odds[3] - odds[4], 1])


def _expected_accuracy(predictor: Calibrated, evidence: Evidence) -> float:
    """The accuracy that is to be expected before any target label is scored."""
    problem, outputs = evidence.problem, predictor.correct(evidence.label_free)
    if evidence.may_have_drifted:
        value = expit(signs(evidence, outputs.argmax(axis=1)) @ constants.COEFFICIENTS)
    else:
        value = _on_source(predictor, evidence)
    value -= _cost_of_blanks(predictor, evidence)
    value = min(value, _share_if_collapsed(evidence, outputs))
    if problem.target_shares is not None:  # Predictions that meet them do as well as a guess.
        value = max(value, problem.target_shares.max())
    gain = constants.GAIN_FROM_LABELS * np.log1p(evidence.num_labels) * evidence.may_have_drifted
    return float(expit(logit(np.clip(value, 0.005, 0.998)) + gain))


def _share_if_collapsed(evidence: Evidence, outputs: np.ndarray) -> float:
    """The usual share of a class that has taken nearly all of the target for no reason, or else 1.

    A sound model seldom predicts a class that is rare and hard to tell. So the yardstick is also
    how often held-out source rows get each class, and how often the target's labels have it.
    """
    problem = evidence.problem
    counts = np.bincount(outputs.argmax(axis=1))
    top = counts.argmax()
    shares = problem.source_shares if problem.target_shares is None else problem.target_shares
    factors = (shares + 1e-12) / np.where(problem.source_shares > 0, problem.source_shares, np.inf)
    gets_top = np.argmax(evidence.held_out * factors, axis=1) == top
    on_source = weighted_mean(gets_top, problem.source_weights * factors[problem.source_y])
    on_labels = np.mean(problem.given_labels == top) if evidence.num_labels else 0

    others_expected = 1 - max(on_source, shares[top], on_labels)
    others_seen = 1 - counts[top] / counts.sum()
    is_chance = (1 - others_expected) ** (len(outputs) - 1) > _FEW or others_expected <= 2 * _FEW
    if evidence.is_label_shift or is_chance or others_seen > min(_FEW, others_expected / 4):
        return 1.0
    return max(shares[top], on_labels)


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


def _likely_truth(probabilities: np.ndarray, weights: np.ndarray, accuracy: float) -> np.ndarray:
    """Each row's weight, spread over the classes [m, C] so that the likeliest gets `accuracy`."""
    is_top = _one_hot(probabilities.argmax(axis=1), probabilities)
    odds = logit(np.clip(probabilities.max(axis=1), 0.001, 0.999))

    def excess(offset: float) -> np.ndarray:
        return weighted_mean(expit(odds + offset), weights) - accuracy

    is_right = expit(odds + scipy.optimize.brentq(excess, -30, 30))[:, None]
    others = calibration.normalised((probabilities + 1e-12) * (1 - is_top) + 1e-300)
    return weights[:, None] * (is_right * is_top + (1 - is_right) * others)


def _estimate(evidence: Evidence, truth: np.ndarray, outputs: np.ndarray, metric: str) -> Estimate:
    """The metric under the `_likely_truth`, corrected by how it errs on the labelled rows."""
    problem, is_labelled = evidence.problem, evidence.problem.is_labelled
    value = metrics.soft_score(truth, outputs, metric)
    *of_domains, of_labels = evidence.design_effects
    labels = np.eye(outputs.shape[1])[problem.given_labels]
    counts = labels.sum(axis=0)
    # A mean over the classes needs a label of each one that is predicted.
    is_covered = counts[evidence.outputs.argmax(axis=1)].all() and np.count_nonzero(counts) > 1
    if evidence.num_labels and (metric == "accuracy" or is_covered):
        on_labels, on_likely = (
            metrics.soft_score(one, outputs[is_labelled], metric)
            for one in (labels, calibration.normalised(truth[is_labelled]))
        )
        measured = np.clip(value + on_labels - on_likely, 0, 1)
        value, half_width = _weighed(value, measured, _rows(counts, metric) / of_labels)
    else:
        in_target = np.round(calibration.normalised(truth.sum(axis=0)) * len(truth))
        domains = np.bincount(problem.source_y), np.maximum(in_target, in_target == in_target.max())
        sizes = [_rows(one, metric) for one in domains]
        noise = Z / 2 * np.sqrt(np.divide(of_domains, sizes).sum())
        widths = constants.UNSHIFTED_HALF_WIDTH, constants.HALF_WIDTH
        half_width = np.hypot(widths[evidence.may_have_drifted], noise)
    low, high = map(float, around(value, half_width))
    return Estimate(float(value), low, high, metric, evidence.basis())


def _weighed(prior: Array, measured: Array, count: float) -> tuple[Array, np.ndarray]:
    """The mean of a label-free estimate and a measurement on `count` rows, and its half-width.

    The first counts as the labels that its interval is worth, and as fewer if the two are further
    apart than their intervals allow, which a label or two cannot show.
    """
    count = count**constants.LABEL_POWER
    # On this scale a share of k rows has the variance 1 / 4k, and these are four times a variance.
    usual = 4 * (constants.HALF_WIDTH / Z) ** 2
    observed = 4 * ((angle(measured) - angle(prior)) / Z) ** 2 - 1 / count
    prior_count = 1 / np.clip(observed, usual, max(count, 1) * usual)
    total = prior_count + count
    half_width = Z / 2 / np.sqrt(constants.SAMPLE_EFFICIENCY * total)
    return (prior_count * prior + count * measured) / total, half_width


def _rows(counts: np.ndarray, metric: str) -> float:
    """The sample size of a metric, from each class's. A mean over classes feels the rarest most."""
    counts = counts[counts > 0]
    return float(counts.sum() if metric == "accuracy" else len(counts) ** 2 / np.sum(1 / counts))


def angle(share: np.ndarray | float) -> np.ndarray:
    """The variance-stabilising transform of a proportion, arcsin √p."""
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def around(share: np.ndarray | float, half_width: np.ndarray | float) -> list[np.ndarray]:
    ends = angle(share) - half_width, angle(share) + half_width
    return [np.sin(np.clip(end, 0, np.pi / 2)) ** 2 for end in ends]


def _shares(evidence: Evidence, probabilities: np.ndarray, accuracy: float) -> Shares:
    problem, posterior = evidence.problem, evidence.shares
    if problem.target_shares is not None:
        return Shares(*[np.asarray(problem.target_shares)] * 3)
    value = weighted_mean(probabilities, problem.target_weights)
    of_source, _, of_labels = evidence.design_effects
    if evidence.num_labels:
        labels = np.eye(len(value))[problem.given_labels].mean(axis=0)
        measured = value + labels - probabilities[problem.is_labelled].mean(axis=0)
        weighed, half_widths = _weighed(value, measured, evidence.num_labels / of_labels)
        value = calibration.normalised(np.maximum(weighed, np.minimum(value, labels)))
        low, high = around(value, half_widths)
    elif evidence.may_have_drifted or posterior is None:
        noise = Z / 2 / np.sqrt(len(problem.source_x) / of_source)
        low, high = around(value, np.hypot(constants.SHARE_WIDTH * np.sqrt(1 - accuracy), noise))
    else:
        # With no shift, the posterior of a weak classifier is noisier than its mean probability.
        slack = 0 if evidence.is_label_shift else posterior.deviation
        value = calibration.normalised(value.clip(posterior.mean - slack, posterior.mean + slack))
        low, high = (posterior.mean + sign * Z * posterior.deviation for sign in (-1, 1))
    return Shares(value, np.clip(low, 0, value), np.clip(high, value, 1))


def _verdict(
    evidence: Evidence, probabilities: np.ndarray, predicted: np.ndarray, is_ambiguous: bool
) -> str:
    problem, weights = evidence.problem, evidence.problem.target_weights
    unadapted = evidence.unadapted.argmax(axis=1)
    changed = weighted_mean(predicted != unadapted, weights)
    if not changed or (changed < _NOTICEABLE and problem.metric == "accuracy"):
        return "same"
    if evidence.num_labels:
        is_ranked = problem.metric == "roc_auc"
        compared = (probabilities, evidence.unadapted) if is_ranked else (predicted, unadapted)
        labelled = (one[problem.is_labelled] for one in (problem.target_y, *compared))
        return metrics.paired_test(*labelled, metric=problem.metric, groups=problem.labelled_groups)
    # Only an ensemble measures a drift. Two reference models are too few to go by.
    if is_ambiguous or problem.metric != "accuracy" or not evidence.drift:
        return "unknown"
    rows, outputs = np.arange(len(predicted)), evidence.outputs
    gain = weighted_mean(outputs[rows, predicted] - outputs[rows, unadapted], weights)
    return "helped" if gain > constants.CLEAR_GAIN else "unknown"


def _is_label_shift_ambiguous(evidence: Evidence) -> bool:
    """Whether no adaptation sees class shares far from the source's, and nothing says why."""
    problem, shares = evidence.problem, evidence.problem.source_shares
    is_known = problem.target_shares is not None or evidence.num_labels
    if is_known or not evidence.may_have_drifted or len(problem.target_x) < MIN_ROWS:
        return False
    counts = np.bincount(evidence.unadapted.argmax(axis=1), problem.target_weights, len(shares))
    total_variation = np.abs(counts / counts.sum() - shares).sum() / 2
    # With more classes, changed shares move the target's mean less towards any one of them.
    return bool(total_variation * np.sqrt(2 / len(shares)) > constants.FAR_SHARES)
