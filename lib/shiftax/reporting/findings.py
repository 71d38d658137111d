"""The report's facts: is there a shift, what did adapting change, and did that help?

Labels are 0..C−1. "Before" is the prediction with no adaptation, and "after" the model's.
"""

from typing import NamedTuple

import jax
import numpy as np
import scipy.special
import scipy.stats
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler, normalize

from shiftax import losses

# The chance of a false alarm: of the joint test, and of all the features' tests together.
LEVEL = 0.01

_JOINT_ROWS, _FEATURE_ROWS, _HINT_ROWS = 1000, 5000, 2000
_CELLS_IN_A_SAMPLE = 5_000_000
_FEATURES_LISTED = 10
_NEIGHBOURS = 5
_NOTICEABLE = 0.01


class Feature(NamedTuple):
    """`distance` is Kolmogorov and Smirnov's. The pairs are of the source and the target."""

    column: int
    distance: float
    means: tuple[float, float]
    deviations: tuple[float, float]


class Shift(NamedTuple):
    """The joint test and the rows it used, the count of shifted features, and the furthest."""

    p_value: float
    rows: tuple[int, int]
    shifted: int
    furthest: list[Feature]

    @property
    def is_found(self) -> bool:
        return self.p_value <= LEVEL or self.shifted > 0


class Hints(NamedTuple):
    """Signs of good predictions that need no target label. 0 is chance, and 1 the best."""

    neighbours: float
    reverse: float


class Change(NamedTuple):
    """`counts` is [3, C]: of the source's labels, and the predictions before and after."""

    share: float
    counts: np.ndarray
    before: Hints
    after: Hints

    @property
    def outlook(self) -> str:
        """The reverse check gives the direction, unless the neighbours point the other way."""
        if self.share < _NOTICEABLE:
            return "same"
        neighbours, reverse = np.subtract(self.after, self.before)
        if abs(reverse) < 2 * _NOTICEABLE or neighbours * np.sign(reverse) < -_NOTICEABLE:
            return "unclear"
        return "better" if reverse > 0 else "worse"


class Accuracy(NamedTuple):
    """On the labelled rows. `confusion` is [true, predicted]; its last row is for new classes."""

    before: float
    after: float
    corrected: int
    spoiled: int
    confusion: np.ndarray


def measure_shift(source_x: np.ndarray, target_x: np.ndarray) -> Shift:
    """Both tests read only the order of each feature's values, so units and outliers drop out."""
    source, target = (x[_sample(x, _JOINT_ROWS)] for x in (source_x, target_x))
    ranks = scipy.stats.rankdata(np.concatenate([source, target]), axis=0)
    halves = np.split((ranks / len(ranks)).astype(np.float32), [len(source)])
    p_value = float(losses.two_sample_test(jax.random.key(0), *halves).p_value)

    distances, p_values = _kolmogorov_smirnov(
        *(x[_sample(x, _FEATURE_ROWS)] for x in (source_x, target_x))
    )
    shifted = int(np.sum(p_values <= LEVEL / len(p_values)))  # Bonferroni's correction.
    furthest = []
    for column in np.argsort(-distances, kind="stable")[: min(shifted, _FEATURES_LISTED)]:
        first, second = source_x[:, column], target_x[:, column]
        moments = (first.mean(), second.mean()), (first.std(), second.std())
        furthest.append(Feature(int(column), distances[column], *moments))
    return Shift(round(p_value, 3), (len(source), len(target)), shifted, furthest)


def compare(
    source_x: np.ndarray,
    source_y: np.ndarray,
    target_x: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> Change:
    """Sets two labellings of the target side by side, in a space that neither was fitted for."""
    num_classes = int(source_y.max()) + 1
    source_rows, target_rows = _sample(source_x, _HINT_ROWS), _sample(target_x, _HINT_ROWS)
    source, target = (
        normalize(StandardScaler().fit_transform(x)).astype(np.float32)
        for x in (source_x[source_rows], target_x[target_rows])
    )
    similarities = target @ target.T
    np.fill_diagonal(similarities, -np.inf)
    count = max(min(_NEIGHBOURS, len(target) - 1), 1)
    nearest = np.argpartition(-similarities, count - 1, axis=1)[:, :count]

    def hints(labels: np.ndarray) -> Hints:
        one_hot = np.eye(num_classes, dtype=np.float32)[labels]
        learned_back = Ridge().fit(target, one_hot).predict(source).argmax(axis=1)
        return Hints(
            _kappa(np.repeat(labels, count), labels[nearest].ravel(), num_classes),
            _kappa(learned_back, source_y[source_rows], num_classes),
        )

    counts = np.array([np.bincount(y, minlength=num_classes) for y in (source_y, before, after)])
    share = float(np.mean(before != after))
    return Change(share, counts, hints(before[target_rows]), hints(after[target_rows]))


def score(truth: np.ndarray, before: np.ndarray, after: np.ndarray, num_classes: int) -> Accuracy:
    """`truth` is −1 for a row with no label, and C for a class that the source lacks."""
    truth, before, after = (labels[truth >= 0] for labels in (truth, before, after))
    confusion = np.zeros((num_classes + 1, num_classes), int)
    np.add.at(confusion, (truth, after), 1)
    was_right, is_right = before == truth, after == truth
    flips = int(np.sum(is_right & ~was_right)), int(np.sum(was_right & ~is_right))
    return Accuracy(was_right.mean(), is_right.mean(), *flips, confusion)


def _sample(x: np.ndarray, most: int) -> np.ndarray:
    """Row numbers. Tables of one size get the same ones, so a copy shows no shift at all."""
    return np.random.default_rng(0).permutation(len(x))[
        : min(most, _CELLS_IN_A_SAMPLE // x[0].size)
    ]


def _kolmogorov_smirnov(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For all columns at once. The p-values are asymptotic, and too high if values are tied."""
    n, m = len(source), len(target)
    pooled = np.concatenate([source.T, target.T], axis=1)
    order = np.argsort(pooled, axis=1)
    gaps = np.abs(np.cumsum(np.where(order < n, m, -n), axis=1))[:, :-1]
    is_last_of_tie = np.diff(np.take_along_axis(pooled, order, axis=1), axis=1) > 0
    distances = np.max(gaps * is_last_of_tie, axis=1) / (n * m)
    return distances, scipy.special.kolmogorov(distances * np.sqrt(n * m / (n + m)))


def _kappa(first: np.ndarray, second: np.ndarray, num_classes: int) -> float:
    """Cohen's agreement beyond chance, so that predicting one class everywhere earns 0."""
    shares = [np.bincount(y, minlength=num_classes) / len(y) for y in (first, second)]
    chance = shares[0] @ shares[1]
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0.0
