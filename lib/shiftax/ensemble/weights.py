"""Weights an ensemble's members without target labels.

Without a drift, the members are stacked on held-out source rows. Among classes the baseline is
kept alone, unless the stack's Brier score is better by two standard errors.

Under a drift, a classifier's weight is a product of these factors:

exp(accuracy / 0.025)
  For every member. The accuracy is cross-validated on the source, for the member or its proxy.
2 exp(−drift²)
  For members that assume no drift. The drift is how far a typical column has moved beyond what
  label shift explains, in standard deviations.
2 exp(−(change / 0.08)²)
  For members with a fixed prior. The change is the mean distance of a class's share from the
  source's, according to the other members.
1 / ratio³, at most 64
  For members that learn a projection, such as JDA. The ratio is the variance of the supervised
  members' log-odds on the target over that on the source, and falls if the classes have turned to
  other directions. One dominant class lowers it too. So the factor applies only if the member's
  own ratio is higher, and fades if the other members agree on over 90% of the rows.

There is one veto. If the baseline puts over 85% of the target in one class, which is a gain of over
30 points, and aligning restores the source's class shares, the unaligned members get no weight.
One sensor with a large offset looks like that.

In regression under a drift, weights are proportional to 1 / MSE² on the source. A moved mean may be
the instrument's or the labels'. A move that comes from the labels follows the source's own
correlations, and a drift need not. So the aligned members' weights are multiplied by
d⁴ / (d⁴ + 4⁴), and the others' by the rest, where d is the move's Mahalanobis distance.

Signals, and text with an encoder, describe each row in several views, and the members are fitted to
each view in turn. Under a drift a view's weight is exp(accuracy / 0.025 + information / 0.05), as
`for_view` explains, or 1 / MSE² in regression. Without one, all views' members are stacked.

The constants are in `shiftax.diagnostics.constants`. They were tuned for the members of `auto`.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from shiftax.diagnostics import constants, dependence
from shiftax.diagnostics.calibration import weighted_mean
from shiftax.ensemble.members import FittedMember
from shiftax.methods.predictors import MemberOutputs
from shiftax.problem import Problem

# It keeps the stacking weights stable where members make nearly the same errors.
_RIDGE = 1e-3
_STANDARD_ERRORS = 2


def by_stacking(members: Sequence[FittedMember], problem: Problem) -> np.ndarray:
    """With no drift: the convex weights with the least squared error on held-out source rows.

    Among classes the baseline, which is the last member, is kept alone unless those weights are
    clearly better.
    """
    y = problem.source_y
    truth = np.eye(problem.num_classes)[y] if problem.num_classes else y[:, None]
    errors = [member.validation.outputs - truth for member in members]
    roots = np.sqrt(problem.source_weights, dtype=np.float32)[:, None]
    flat = np.array([np.ravel(one * roots) for one in errors])
    products = (flat @ flat.T).astype(np.float64)
    products += (_RIDGE * products.diagonal().min() + 1e-12) * np.eye(len(members))
    # Scaled to sum to 1, the minimiser of wᵀPw − 2Σw over w ≥ 0 minimises wᵀPw on the simplex.
    factor = np.linalg.cholesky(products)
    weights = scipy.optimize.nnls(factor.T, np.linalg.solve(factor, np.ones(len(members))))[0]
    weights /= weights.sum()
    stacked = np.tensordot(weights, errors, 1)
    gains = np.sum(errors[-1] ** 2 - stacked**2, axis=1) * problem.source_weights
    rows = len(gains) / dependence.design_effects(problem, gains)[0]
    is_clear = gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(rows)
    return weights if is_clear or not problem.num_classes else np.eye(len(members))[-1]


def for_classes(
    members: Sequence[FittedMember], outputs: np.ndarray, problem: Problem, drift: float
) -> np.ndarray:
    """With a drift: a softmax of each member's source accuracy and of how its assumptions fare.

    `outputs` holds the members' probabilities on the target, [M, m, C]. The baseline is the last.
    """
    is_aligned = np.array([one.is_aligned for one in members])
    fixed_prior = np.array([one.fixed_prior for one in members])
    no_drift = -((drift / constants.DRIFT_SCALE) ** 2)
    logits = np.where(is_aligned, 0, np.log(constants.UNALIGNED_FACTOR) + no_drift)
    logits += _for_maps(members, outputs)
    changes = weighted_mean(outputs, problem.target_weights) - problem.source_shares
    if _has_collapsed(changes[-1], changes[is_aligned & ~fixed_prior], problem):
        logits[~is_aligned] = -np.inf
    # Those without a fixed prior say how far the class shares have changed.
    change = np.abs(scipy.special.softmax(logits[~fixed_prior]) @ changes[~fixed_prior]).mean()
    if not (is_aligned & ~fixed_prior).any():  # Unaligned members mistake drift for label shift.
        change *= np.exp(no_drift)
    no_change = -((change / constants.SHARE_SCALE) ** 2)
    logits[fixed_prior] += np.log(constants.FIXED_PRIOR_FACTOR) + no_change
    accuracies = np.array([member.validation.score for member in members])
    return scipy.special.softmax(logits + accuracies / constants.TEMPERATURE)


def _for_maps(members: Sequence[FittedMember], outputs: np.ndarray) -> np.ndarray:
    """The log-factors [M] of members that learn a map, for classes that have turned.

    A turn, which no scaling undoes, shrinks the variance of the supervised members' log-odds. So
    does one dominant class. But then the map's own shrinks too, or the other members still agree.
    """

    def variance(probabilities: np.ndarray) -> float:
        logs = np.log(probabilities + 1e-4)
        return np.var(logs - logs.mean(axis=1, keepdims=True), axis=0).sum() + 1e-6

    pairs = [*zip(members, outputs, strict=True)]
    ratios = np.array([variance(x) / variance(one.validation.outputs) for one, x in pairs])
    # Those of the first aligned member and of the first unaligned one must both have shrunk.
    first = {m.is_aligned: at for at, m in reversed([*enumerate(members)]) if m.is_supervised}
    shrunk = np.clip(ratios[[*first.values()]].max(), constants.LEAST_MARGIN_RATIO, 1)
    others = np.array([x for one, x in pairs if not (one.learns_map or one.fixed_prior)])
    disagreement = np.mean(others.argmax(axis=2) != others.mean(axis=0).argmax(axis=1))
    power = constants.MARGIN_POWER * min(disagreement / constants.DISAGREEMENT, 1) ** 2
    return -power * np.log(shrunk) * (ratios > shrunk) * [one.learns_map for one in members]


def _has_collapsed(unadapted: np.ndarray, aligned: np.ndarray, problem: Problem) -> bool:
    """Whether the baseline predicts nearly one class, and aligning restores the source's shares.

    One far column is little drift on average, yet can do that. The arguments are changes of the
    class shares, [C] and [aligned members, C].
    """
    has_gained = unadapted > constants.COLLAPSE_GAIN
    is_dominant = has_gained & (unadapted + problem.source_shares > constants.COLLAPSE_SHARE)
    if not (is_dominant.any() and len(aligned)):
        return False
    return bool(np.abs(aligned.mean(axis=0)).sum() / 2 < constants.RESTORED_SHARES)


def for_regression(members: Sequence[FittedMember], p_drift: float) -> np.ndarray:
    """With a drift: 1 / MSE², times P(drift) for aligned members and 1 − P(drift) for the rest."""
    is_aligned = np.array([member.is_aligned for member in members])
    weights = np.array([member.validation.score + 1e-12 for member in members]) ** -2
    for group, share in (is_aligned, p_drift), (~is_aligned, 1 - p_drift):
        weights[group] *= share / max(group.sum(), 1)
    return weights / weights.sum()


def for_view(members: Sequence[FittedMember], on_target: MemberOutputs, problem: Problem) -> float:
    """With a drift: the log-weight of the view that these members were fitted to.

    Several views often fit the source perfectly. So among classes the source accuracy is joined by
    the mutual information of target rows and predictions, over log C.
    """
    score = on_target.weights @ [member.validation.score for member in members]
    if not problem.num_classes:
        return -2 * np.log(score + 1e-12)
    pooled = on_target.pooled()
    of_mean = scipy.special.entr(weighted_mean(pooled, problem.target_weights)).sum()
    of_rows = weighted_mean(scipy.special.entr(pooled), problem.target_weights).sum()
    information = (of_mean - of_rows) / np.log(max(problem.num_classes, 2))
    return score / constants.TEMPERATURE + information / constants.INFORMATION_SCALE
