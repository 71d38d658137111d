"""Chooses the temperature of a classifier's probabilities, and the shares they shrink towards.

Probabilities are calibrated as p^β · shares^(1 − β), which changes no label. For an ensemble with
no drift and no target labels, β is fitted to held-out source rows. Otherwise it is fitted so that
the mean confidence is about the estimated accuracy. It is 1 if a domain has under 20 rows.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import scipy

from shiftax.diagnostics import class_shares
from shiftax.diagnostics.calibration import Calibrated, shrunk, weighted_mean
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem

_INVERSE_TEMPERATURES = (0.1, 10.0)
# A confidence that misses the accuracy by the first weighs as much as a log-temperature that is the
# second from 0. Beside a rare class the confidence hardly depends on the temperature at all.
_TOLERANCES = (0.015, 0.7)


def calibrated(
    predictor: Calibrated,
    problem: Problem,
    outputs: np.ndarray,
    *,
    accuracy: float,
    held_out: np.ndarray | None,
    is_unchecked_drift: bool,
) -> Calibrated:
    """Fits the temperature to `held_out` source rows or, without those, to the estimated accuracy.

    `outputs` are the probabilities on the target. A drift can pass for changed class shares, so
    under one that nothing has checked, the shares stay halfway to the source's.
    """
    shares = weighted_mean(outputs, class_shares.comparable_weights(problem))
    if is_unchecked_drift:
        shares = (shares + problem.source_shares) / 2
    if min(len(problem.source_x), len(problem.target_x)) < MIN_ROWS:
        value = 1.0
    elif held_out is None:
        lost = predictor.lost(problem.target_blanks)
        value = fit_to_accuracy(accuracy, outputs, problem.target_weights, shares, lost)
    else:
        value = fit_to_labels(problem, held_out, predictor.lost(problem.source_blanks))
    return dataclasses.replace(predictor, inverse_temperature=value, shares=shares)


def fit_to_accuracy(
    accuracy: float, outputs: np.ndarray, weights: np.ndarray, shares: np.ndarray, lost: np.ndarray
) -> float:
    """The inverse temperature for `shrunk` at which the mean confidence is about `accuracy`."""

    def loss(value: float) -> float:
        confidence = weighted_mean(shrunk(outputs, shares, value, lost).max(axis=1), weights)
        misses = np.divide([confidence - accuracy, np.log(value)], _TOLERANCES)
        return float(misses @ misses)

    return _least(loss)


def fit_to_labels(problem: Problem, held_out: np.ndarray, lost: np.ndarray) -> float:
    """The inverse temperature for `shrunk` with the least log loss on held-out source rows."""
    rows, shares = np.arange(len(held_out)), problem.source_shares

    def loss(value: float) -> float:
        likelihoods = shrunk(held_out.clip(0), shares, value, lost)[rows, problem.source_y]
        mean = weighted_mean(-np.log(likelihoods + 1e-3), problem.source_weights)
        return float(2 * len(rows) * mean + (np.log(value) / _TOLERANCES[1]) ** 2)

    return _least(loss)


def _least(loss: Callable[[float], float]) -> float:
    found = scipy.optimize.minimize_scalar(
        lambda log: loss(np.exp(log)), bounds=np.log(_INVERSE_TEMPERATURES), options={"xatol": 1e-4}
    )
    return float(np.exp(found.x))
