"""Estimates the target's class shares, and corrects the prior to them.

The mean of a model's probabilities understates a change in the shares, since its errors pull every
row towards the source's. Black-box shift estimation (Lipton, Wang and Smola 2018) undoes that with
the confusion matrix on held-out source rows. The estimate is shrunk towards the source's shares,
the more so the weaker the model and the larger the drift.

The prior is corrected by a factor for each class, which rescales the probabilities so that their
mean meets the shares. Shares that the user gives are met by every method. Estimated ones are met
only by an ensemble, and under a drift only halfway, since a drift can pass for label shift.
"""

from typing import NamedTuple

import numpy as np

from shiftax.diagnostics import calibration, constants, dependence
from shiftax.diagnostics.calibration import weighted_mean
from shiftax.preprocessing import MIN_ROWS
from shiftax.preprocessing.class_mix import MIX_VARIANCE
from shiftax.problem import Problem

# No class is taken to keep less than this part of its share, so that it can still be predicted.
_LEAST_PART = 0.05
# Filled cells bias the mean output, if the target has this much more of them in a column.
_MORE_BLANKS = 0.1
_SINKHORN_STEPS = 30


class Shares(NamedTuple):
    """Each class's share of the target, [C], between the ends of a 90% interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Posterior(NamedTuple):
    """The mean and the standard deviation of each class's share, [C], under label shift."""

    mean: np.ndarray
    deviation: np.ndarray


def posterior(
    problem: Problem, held_out: np.ndarray, outputs: np.ndarray, drift: float | None
) -> Posterior:
    """Bayesian linear regression of mean(outputs) = shares · confusion + noise.

    Args:
      problem: With n source rows and m target rows.
      held_out: A model's probabilities on held-out source rows, [n, C].
      outputs: Its probabilities on the target, [m, C].
      drift: How far the features have moved, in standard deviations. None if they have not.
    """
    shares, identity = problem.source_shares, np.eye(outputs.shape[1])
    members = identity[problem.source_y].T * problem.source_weights
    confusion = members @ held_out / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    multinomial = np.diag(shares) - np.outer(shares, shares)
    prior = multinomial * MIX_VARIANCE / (np.count_nonzero(shares) + 1)
    of_source, of_target, _ = dependence.design_effects(problem, held_out).mean(axis=1)
    if drift is None:
        weights, errors = comparable_weights(problem), held_out - confusion[problem.source_y]
        # The confusion matrix is an estimate too, and a target of other shares feels more of that.
        noise = 2 * np.cov(errors.T, bias=True) * of_source / len(held_out)
        spread = np.cov(outputs.T, aweights=weights, bias=True)
        noise += spread * of_target / np.count_nonzero(weights)
    else:
        weights = problem.target_weights
        part = of_source / len(held_out) + of_target / len(outputs)
        part += constants.VARIANCE_FROM_DRIFT * drift**2
        noise = part * multinomial
    cross = confusion.T @ prior
    gain = np.linalg.solve(cross @ confusion + noise + 1e-9 * identity, cross)
    mean = shares + (weighted_mean(outputs, weights) - shares @ confusion) @ gain
    deviation = np.sqrt(np.maximum(np.diag(prior - cross.T @ gain), 0))
    return Posterior(calibration.normalised(np.maximum(mean, 0)), deviation)


def known_factors(problem: Problem, outputs: np.ndarray) -> np.ndarray | None:
    """The class factors [C] that move the mean of `outputs` to the given shares, if any are."""
    if problem.target_shares is None:
        return None
    is_live = problem.target_weights > 0
    weights = problem.target_weights[is_live]
    return sinkhorn_factors(problem.target_shares, outputs[is_live], weights)


def estimated_factors(
    problem: Problem, outputs: np.ndarray, shares: np.ndarray, *, is_drift: bool
) -> np.ndarray:
    """The class factors [C] that move the mean of `outputs` to the estimated `shares`."""
    shares = calibration.normalised(np.maximum(shares, _LEAST_PART * problem.source_shares))
    weights = problem.target_weights if is_drift else comparable_weights(problem)
    factors = sinkhorn_factors(shares, outputs, weights)
    return factors**constants.STEP_UNDER_DRIFT if is_drift else factors


def sinkhorn_factors(shares: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The class factors [C] under which the mean of the probabilities [n, C] is `shares`."""
    floored, factors = outputs + 1e-12, np.ones(len(shares))
    for _ in range(_SINKHORN_STEPS):
        factors = calibration.normalised(shares / ((weights / (floored @ factors)) @ floored))
    return factors


def comparable_weights(problem: Problem) -> np.ndarray:
    """The target's weights, less its rows with blanks that the source seldom has, if 20 stay."""
    if (blanks := problem.target_blanks) is None:
        return problem.target_weights
    usual = 0 if problem.source_blanks is None else problem.source_blanks.mean(axis=0)
    is_kept = ~blanks[:, blanks.mean(axis=0) > usual + _MORE_BLANKS].any(axis=1)
    return problem.target_weights * (is_kept | (is_kept.sum() < MIN_ROWS))
