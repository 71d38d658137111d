"""A scaling by domain that allows for a changed class mix.

A drift and a changed mix both move the target's mean. Only the drift should be undone, so the
target is scaled to match the source as that would be in the target's own mix.
"""

from collections.abc import Callable

import numpy as np
import scipy.special

from shiftax.preprocessing.steps import Rescale, Sample

_ROUNDS = 20
# With more columns, the move of the mean in the other directions shows how large the drift is. The
# rounds then lose accuracy on the suites of real tables, and 12 points on embedded images.
_MOST_COLUMNS_TO_REFINE = 32
_DIMENSIONS = 128
# Covariances get this much of their mean variance in every direction.
_SHRINKAGE = 0.3
# The prior variance of the target's shares, as a part of that of shares drawn wholly at random.
MIX_VARIANCE = 0.6
_DRIFTS = np.geomspace(1, 1e6, 40)

Scale = Callable[[Sample, Sample], Rescale]


def matched(scale: Scale, own: Sample, other: Sample) -> Rescale:
    """`scale` for the whole source. The target, or one of several sources, gets the step that
    gives it the whole source's moments, as those would be in its own mix.
    """
    plain = scale(own, other)
    if other.classes is None:
        return plain
    to_units = scale(other, own)
    source, target = other._replace(x=to_units(other.x)), own._replace(x=to_units(own.x))
    present, classes = np.unique(other.classes, return_inverse=True)
    moments = _Moments(source._replace(classes=classes), is_by_column=plain.factor.ndim > 0)
    if own.classes is not None:
        own = own._replace(shares=np.bincount(own.classes, own.weights, present[-1] + 1))
    if own.shares is None or not own.shares[present].any():
        shares = _estimated(moments, target, plain(own.x))
    else:
        shares = own.shares[present] / own.shares[present].sum()
    mean, deviation = moments.mixed(shares)
    factor = plain.factor * deviation
    return Rescale(plain.offset - mean / np.where(factor > 0, factor, np.inf), factor)


class _Moments:
    """Each class's share, mean and mean square in the scaled source."""

    def __init__(self, source: Sample, *, is_by_column: bool) -> None:
        self.source, self.is_by_column = source, is_by_column
        self.classes = np.asarray(source.classes)
        totals = np.bincount(self.classes, source.weights)
        self.shares = totals / totals.sum()
        self.members = (self.classes == np.arange(len(totals))[:, None]) * source.weights
        self.members /= totals[:, None]
        self.means, self.squares = self.members @ source.x, self.members @ source.x**2
        # With many columns much of a class's mean is noise, which the target does not share. To
        # move it by that would make it look like the class, more so in each round. So the means
        # are shrunk, as James and Stein's are.
        variances = np.sum(self.squares - self.means**2, axis=1)
        noise = (self.shares * (1 - self.shares)) @ (variances * np.sum(self.members**2, axis=1))
        self.mean = self.shares @ self.means
        between = self.shares @ np.sum((self.means - self.mean) ** 2, axis=1)
        self.reliability = max(1 - noise / between, 0) if between > 0 else 0

    def mixed(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation in another mix. A constant column keeps its scale."""
        mean = shares @ self.means
        variance = np.maximum(shares @ self.squares - mean**2, 0)
        variance = variance if self.is_by_column else variance.sum()
        mean = self.mean + self.reliability * (mean - self.mean)
        return mean, np.sqrt(np.where(variance > 1e-12, variance, 1))


def _estimated(moments: _Moments, target: Sample, standard: np.ndarray) -> np.ndarray:
    """From the shift of the mean and, in a narrow table, then from a discriminant's predictions.

    Those take a target that varies little along the classes' directions for one of a single class.
    In a wide table the likelier cause is a drift that has turned those directions.

    `target` is on the source's scale, and `standard` is the same rows on their own.
    """
    source, axes = moments.source, _axes(moments.source)
    x, means = source.x @ axes, moments.means @ axes
    noise = 1 / len(source.x) + 1 / len(target.x)
    whiten = np.linalg.inv(np.linalg.cholesky(_covariance(x, source.weights))).T
    shares = _from_mean(means @ whiten, target.mean() @ axes @ whiten, moments.shares, noise)
    if source.x.shape[1] > _MOST_COLUMNS_TO_REFINE:
        return shares

    slopes = np.linalg.solve(_covariance(x - means[moments.classes], source.weights), means.T)
    biases = np.log(moments.shares) - np.sum(means.T * slopes, axis=0) / 2
    confusion = moments.members @ scipy.special.softmax(x @ slopes + biases, axis=1)
    unconfuse = np.linalg.solve(confusion @ confusion.T + 1e-3 * np.eye(len(shares)), confusion)
    for _ in range(_ROUNDS):
        mean, deviation = moments.mixed(shares)
        margins = standard @ (slopes.T * deviation).T + mean @ slopes + biases
        predicted = target._replace(x=scipy.special.softmax(margins, axis=1)).mean()
        shares = _as_shares(shares + unconfuse @ (predicted - shares @ confusion), moments.shares)
    return shares


def _from_mean(
    means: np.ndarray, moved: np.ndarray, shares: np.ndarray, noise: float
) -> np.ndarray:
    """The posterior mean of q, where moved = (q − shares) @ means + a drift of unknown size."""
    prior = (np.diag(shares) - np.outer(shares, shares)) * MIX_VARIANCE / (len(shares) + 1)
    values, directions = np.linalg.eigh(means.T @ prior @ means)
    along, variances = moved @ directions, np.maximum(values, 0) + noise * _DRIFTS[:, None]
    chances = scipy.special.softmax(-np.sum(along**2 / variances + np.log(variances), axis=1) / 2)
    change = prior @ means @ directions @ (chances @ (along / variances))
    return _as_shares(shares + change, shares)


def _as_shares(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    values = np.maximum(values, usual / 50)
    return values / values.sum()


def _covariance(centred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    covariance = (centred.T * weights) @ centred / weights.sum()
    return covariance + (_SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))


def _axes(source: Sample) -> np.ndarray:
    """Orthonormal directions that hold most of the variance: a sketch of the leading components."""
    x = source.x
    if x.shape[1] <= _DIMENSIONS:
        return np.eye(x.shape[1])
    axes = np.random.default_rng(0).normal(size=(x.shape[1], min(_DIMENSIONS, len(x))))
    for _ in range(2):
        axes = np.linalg.qr(x.T @ (source.weights[:, None] * (x @ axes)))[0]
    return axes
