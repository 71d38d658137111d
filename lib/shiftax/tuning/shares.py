"""Rescales class probabilities [..., n, C]: by a factor for each class, or by a power."""

import numpy as np
import scipy.optimize

_SCALING_STEPS = 30
_POWERS = (0.02, 10.0)


def normalised(probabilities: np.ndarray) -> np.ndarray:
    return probabilities / probabilities.sum(axis=-1, keepdims=True)


def scaled(probabilities: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return normalised((probabilities + 1e-12) * factors[..., None, :])


def mean(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ probabilities / weights.sum()


def factors_for(wanted: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sinkhorn's scaling: with these factors [..., C], the rows' mean is the `wanted` shares."""
    floored = probabilities + 1e-12
    factors = np.ones_like(mean(floored, weights))
    for _ in range(_SCALING_STEPS):
        parts = weights / (floored @ factors[..., None])[..., 0]
        factors = normalised(wanted / (parts[..., None, :] @ floored)[..., 0, :])
    return factors


def sharpened(probabilities: np.ndarray, power: float) -> np.ndarray:
    return normalised((probabilities / probabilities.max(axis=-1, keepdims=True)) ** power)


def power_for(confidence: float, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """With this power the likeliest classes have that mean probability, or come closest to it."""

    def excess(power: float) -> float:
        return float(mean(sharpened(probabilities, power).max(axis=1), weights)) - confidence

    low, high = _POWERS
    if excess(low) >= 0 or excess(high) <= 0:
        return low if excess(low) >= 0 else high
    return scipy.optimize.brentq(excess, low, high, xtol=1e-3)
