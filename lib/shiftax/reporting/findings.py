"""The report's facts: is there a shift, what did adapting change, and did that help?

Labels are 0..C−1. "Before" is the prediction with no adaptation, and "after" the model's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy.special
import scipy.stats
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler, normalize

from shiftax import losses
from shiftax.problem import Problem

# The chance of a false alarm: of the joint test, and of all the features' tests together.
LEVEL = 0.01

_JOINT_ROWS, _FEATURE_ROWS, _HINT_ROWS = 1000, 5000, 2000
_CELLS_IN_A_SAMPLE = 5_000_000
_FEATURES_LISTED = 10
_NEIGHBOURS = 5
_NOTICEABLE = 0.01


class Columns(NamedTuple):
    """Encoded rows with NaN for blanks. `pieces` gives each column's origin, as `Encoder` does."""

    source_x: np.ndarray
    target_x: np.ndarray
    pieces: Sequence[tuple[int, str]]


class Feature(NamedTuple):
    """`distance` is Kolmogorov and Smirnov's. The pairs are of the source and the target.

    Of a column of categories or text, `piece` names the part that moved most. The means are then
    a category's shares, or mean nothing if the piece is "wording".
    """

    column: int
    distance: float
    means: tuple[float, float]
    deviations: tuple[float, float]
    piece: str = ""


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


class Error(NamedTuple):
    """For regression, on the labelled rows: the RMSE, and the true and the predicted numbers."""

    before: float
    after: float
    truth: np.ndarray
    predicted: np.ndarray


def measure_shift(
    source_x: np.ndarray, target_x: np.ndarray, pieces: Sequence[tuple[int, str]] = ()
) -> Shift:
    """Both tests read only the order of each feature's values, so units and outliers drop out."""
    pieces = pieces or [(column, "") for column in range(source_x.shape[1])]
    source, target = (x[_sample(x, _JOINT_ROWS)] for x in (source_x, target_x))
    ranks = scipy.stats.rankdata(np.concatenate([source, target]), axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks / np.maximum(np.isfinite(ranks).sum(axis=0), 1), nan=0.5)
    halves = np.split(ranks.astype(np.float32), [len(source)])
    p_value = float(losses.two_sample_test(jax.random.key(0), *halves).p_value)

    distances, p_values = _kolmogorov_smirnov(
        *(x[_sample(x, _FEATURE_ROWS)] for x in (source_x, target_x))
    )
    moved: dict[int, int] = {}  # For each of the user's columns, its furthest piece.
    for index in np.argsort(-distances, kind="stable"):
        if p_values[index] <= LEVEL / len(p_values):  # Bonferroni's correction.
            moved.setdefault(pieces[index][0], index)
    furthest = []
    for column, index in list(moved.items())[:_FEATURES_LISTED]:
        first, second = (x[~np.isnan(x[:, index]), index] for x in (source_x, target_x))
        moments = (first.mean(), second.mean()), (first.std(), second.std())
        furthest.append(Feature(column, distances[index], *moments, pieces[index][1]))
    return Shift(round(p_value, 3), (len(source), len(target)), len(moved), furthest)


def mean_distance(columns: Columns) -> float:
    """Kolmogorov and Smirnov's, over the user's columns. Each counts by its furthest piece."""
    distances, _ = _kolmogorov_smirnov(*(x[_sample(x, _FEATURE_ROWS)] for x in columns[:2]))
    owners = np.unique([column for column, _ in columns.pieces], return_inverse=True)[1]
    furthest = np.zeros(owners.max() + 1)
    np.maximum.at(furthest, owners, distances)
    return float(furthest.mean())


def compare(problem: Problem, before: np.ndarray, after: np.ndarray) -> Change:
    """Sets two labellings of the target side by side, in a space that neither was fitted for."""
    source_x, source_y, target_x = problem.source_x, problem.source_y, problem.target_x
    num_classes = problem.num_classes or 0
    source_rows, target_rows = _sample(source_x, _HINT_ROWS), _sample(target_x, _HINT_ROWS)
    source_rows = source_rows[problem.source_weights[source_rows] > 0]
    target_rows = target_rows[problem.target_weights[target_rows] > 0]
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


def measure_error(truth: np.ndarray, before: np.ndarray, after: np.ndarray) -> Error:
    """`truth` is NaN for a row with no label."""
    truth, before, after = (values[~np.isnan(truth)] for values in (truth, before, after))
    return Error(rmse(truth, before), rmse(truth, after), truth, after)


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(truth - predicted))))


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
    n, m = ((~np.isnan(x)).sum(axis=0) for x in (source, target))
    pooled = np.concatenate([source.T, target.T], axis=1)
    order = np.argsort(pooled, axis=1)  # NaN comes last, and ends no tie.
    gaps = np.abs(np.cumsum(np.where(order < len(source), m[:, None], -n[:, None]), axis=1))[:, :-1]
    is_last_of_tie = np.diff(np.take_along_axis(pooled, order, axis=1), axis=1) > 0
    distances = np.max(gaps * is_last_of_tie, axis=1) / np.maximum(n * m, 1)
    return distances, scipy.special.kolmogorov(distances * np.sqrt(n * m / np.maximum(n + m, 1)))


def _kappa(first: np.ndarray, second: np.ndarray, num_classes: int) -> float:
    """Cohen's agreement beyond chance, so that predicting one class everywhere earns 0."""
    shares = [np.bincount(y, minlength=num_classes) / len(y) for y in (first, second)]
    chance = shares[0] @ shares[1]
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0.0
