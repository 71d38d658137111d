"""Weights an ensemble's members. Target labels then update the weights in `correction`.

The constants were developed on the suites of real tables, with experiments/auto_study.py.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from shiftax.diagnostics.calibration import weighted_mean
from shiftax.ensemble.members import FittedMember
from shiftax.pipeline import MemberOutputs
from shiftax.problem import Problem


class Rule(NamedTuple):
    """The constants of `for_classes`. The study picks them again with each suite left out.

    Attributes:
      temperature: A weight falls by a factor of e for this much less accuracy on the source.
      bonus: The factor on a member's weight for each assumption of its own that seems true: that
        the class shares are the source's, or that nothing has drifted. The baseline gets it too.
      share_change: The first bonus falls by e if the class shares seem this far off.
      drift: The second falls by e at this drift, as `PreprocessingCache.drift` measures it.
    """

    temperature: float = 0.025
    bonus: float = 2.0
    share_change: float = 0.08
    drift: float = 1.0


# It keeps the stacking weights stable where members make nearly the same errors.
_RIDGE = 1e-3
_STANDARD_ERRORS = 2
# The baseline has collapsed if one class gains this share of the target, and then holds this much,
_GAINED, _NEARLY_ALL = 0.3, 0.85
# while the aligned members' class shares are within this total variation of the source's.
_RESTORED = 0.08
# A view's weight falls by a factor of e for this much less information. From 0.025 to 0.1, the
# mean accuracy on the signal suites changes by under a point.
_INFORMATION = 0.05


def by_stacking(members: Sequence[FittedMember], problem: Problem) -> np.ndarray:
    """With no drift: the convex weights with the least squared error on held-out source rows.

    Among classes the baseline is kept alone, unless those weights are clearly better.
    """
    errors = [member.validation.errors for member in members]
    roots = np.sqrt(problem.source_weights, dtype=np.float32)[:, None]
    flat = np.array([np.ravel(one * roots) for one in errors])
    products = (flat @ flat.T).astype(np.float64)
    products += (_RIDGE * products.diagonal().min() + 1e-12) * np.eye(len(members))
    # Scaled to sum to 1, the minimiser of wᵀPw − 2Σw over w ≥ 0 minimises wᵀPw on the simplex.
    factor = np.linalg.cholesky(products)
    weights = scipy.optimize.nnls(factor.T, np.linalg.solve(factor, np.ones(len(members))))[0]
    weights /= weights.sum()
    if not problem.num_classes:
        return weights

    def brier_scores(mixture: np.ndarray) -> np.ndarray:
        return np.square(np.tensordot(mixture, errors, 1)).sum(axis=1)

    baseline = np.array([member.is_baseline for member in members], float)
    gains = (brier_scores(baseline) - brier_scores(weights)) * problem.source_weights
    is_clear = gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return weights if is_clear else baseline


def for_classes(
    members: Sequence[FittedMember],
    outputs: np.ndarray,
    problem: Problem,
    drift: float,
    rule: Rule = Rule(),
) -> np.ndarray:
    """With a shift: a softmax of each member's source accuracy and of how its assumptions fare.

    `outputs` holds the members' probabilities on the target, [M, m, C]. Those without a fixed
    prior say how far the class shares have changed.
    """
    flags = [(one.is_aligned, one.fixed_prior, one.is_baseline) for one in members]
    is_aligned, fixed_prior, is_baseline = np.array(flags).T
    logits = np.where(is_aligned, 0, np.log(rule.bonus) - (drift / rule.drift) ** 2)
    changes = weighted_mean(outputs, problem.target_weights) - problem.source_shares
    if _has_collapsed(changes[is_baseline][0], changes[is_aligned & ~fixed_prior], problem):
        logits[~is_aligned] = -np.inf
    change = np.abs(scipy.special.softmax(logits[~fixed_prior]) @ changes[~fixed_prior]).mean()
    if not (is_aligned & ~fixed_prior).any():  # Unaligned members mistake drift for label shift.
        change *= np.exp(-((drift / rule.drift) ** 2))
    logits[fixed_prior] += np.log(rule.bonus) - (change / rule.share_change) ** 2
    logits[is_baseline] += np.log(rule.bonus)
    accuracies = np.array([member.validation.score for member in members])
    return scipy.special.softmax(logits + accuracies / rule.temperature)


def _has_collapsed(unadapted: np.ndarray, aligned: np.ndarray, problem: Problem) -> bool:
    """Whether the baseline predicts nearly one class, and aligning restores the source's shares.

    One far column is little drift on average, yet can do that. The arguments are changes of the
    class shares, [C] and [aligned members, C].
    """
    is_restored = len(aligned) > 0 and np.abs(aligned.mean(axis=0)).sum() / 2 < _RESTORED
    is_dominant = (unadapted > _GAINED) & (unadapted + problem.source_shares > _NEARLY_ALL)
    return bool(is_restored and is_dominant.any())


def for_regression(members: Sequence[FittedMember], p_drift: float) -> np.ndarray:
    """With a shift: 1 / MSE², times P(drift) for aligned members and 1 − P(drift) for the rest."""
    is_aligned = np.array([member.is_aligned for member in members])
    weights = np.array([member.validation.score + 1e-12 for member in members]) ** -2
    for group, share in (is_aligned, p_drift), (~is_aligned, 1 - p_drift):
        weights[group] *= share / max(group.sum(), 1)
    return weights / weights.sum()


def for_views(
    views: Sequence[tuple[Sequence[FittedMember], MemberOutputs]], problem: Problem
) -> np.ndarray:
    """With a shift: the weights of some views, given each one's members and their outputs.

    Several views often fit the source perfectly. So among classes the softmax of the source
    accuracy also takes the mutual information of target rows and predictions, over log C.
    """
    scores = np.array(
        [found.weights @ [one.validation.score for one in members] for members, found in views]
    )
    if not problem.num_classes:
        return scipy.special.softmax(-2 * np.log(scores + 1e-12))
    pooled = np.array([found.pooled() for _, found in views])
    of_mean = scipy.special.entr(weighted_mean(pooled, problem.target_weights)).sum(axis=1)
    of_rows = weighted_mean(scipy.special.entr(pooled), problem.target_weights).sum(axis=1)
    information = (of_mean - of_rows) / np.log(max(problem.num_classes, 2))
    return scipy.special.softmax(scores / Rule().temperature + information / _INFORMATION)
