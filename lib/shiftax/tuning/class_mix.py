"""Estimates the target's class shares, and the risk in assuming others."""

import numpy as np
import scipy.linalg
import scipy.optimize

# Drift in the features moves the estimate about this far even when the mix is unchanged.
_TOLERATED_CHANGE = 0.12
_DRIFT_RANGE = (0.6, 1.2)


def shares(labels: np.ndarray, num_classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=num_classes) / len(labels)


def imbalance(mix: np.ndarray) -> float:
    """The share of rows that would have to change class for the classes to be equal."""
    return float(np.abs(mix - 1 / len(mix)).sum() / 2)


def from_means(
    source_x: np.ndarray, source_y: np.ndarray, target_x: np.ndarray
) -> tuple[np.ndarray, float]:
    """The mix of the source's class means that is nearest to the target's mean, and the drift.

    Distances use the within-class covariance, shrunk halfway to a sphere. The drift is the part
    of the way that no mix explains, in units of a source row's typical distance from its mean.
    """
    source = source_x.astype(np.float64) - target_x.mean(axis=0)
    means = np.stack([source[source_y == label].mean(axis=0) for label in np.unique(source_y)])
    within = source - means[source_y]
    covariance = within.T @ within / len(within)
    covariance += (np.trace(covariance) / len(covariance) + 1e-9) * np.eye(len(covariance))
    gaps = scipy.linalg.solve_triangular(np.linalg.cholesky(covariance), means.T, lower=True)
    # The gaps are linear in the shares, so a soft constraint on their sum changes only its scale.
    system = np.vstack([gaps / max(np.abs(gaps).max(), 1e-9), np.ones(len(means))])
    mix = scipy.optimize.nnls(system, np.eye(len(system))[-1])[0]
    mix /= mix.sum()
    spread = np.linalg.norm(source.std(axis=0)) + 1e-9
    return mix, float(np.linalg.norm(mix @ means) / spread)


def risk_of_source_scale(drift: float) -> float:
    """From 0 to 1, for a target that lies clear of the rows that a classifier was trained on."""
    return float(np.interp(drift, _DRIFT_RANGE, (0, 1)))


def risk_of_same_mix(target_shares: np.ndarray, source_shares: np.ndarray) -> float:
    """For scaling each domain by itself, which would hide a change in the mix.

    The more classes there are, the less a changed mix moves the mean towards any one of them.
    """
    change = np.linalg.norm(target_shares - source_shares)
    return float(max(change - _TOLERATED_CHANGE, 0) / np.sqrt(len(source_shares)))


def risk_of_balance(target_shares: np.ndarray) -> float:
    """For giving the classes equal parts of the target."""
    return imbalance(target_shares) / len(target_shares) ** 0.5
