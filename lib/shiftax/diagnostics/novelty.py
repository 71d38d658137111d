"""Novelty detection: finds the target's rows that are of no known class.

A row's score is its nearness to the nearest class's mean, smoothed over its ten neighbours. It is 1
for a row as near as the class's own rows, and 0 for one no nearer than an average row. A mixture of
two Gaussians splits the scores. The lower part is rejected only if its mean is under 0.7 of the
upper part's. Only those of its rows are rejected that score under 98% of the source's rows, and
only if they are over 8% of the target. These thresholds were tuned with target labels.

A drift lowers the scores too. So nothing is rejected if a gain and an offset in each column explain
the target. If the two parts' mean scores differ by under 1, a row must also score low once the
domains are aligned. Prototypes of both parts, each a mean of at least five rows, decide new rows.

This finds a class that lies apart from all others, and often misses one that resembles a known
class. Under a strong drift it also rejects known rows, even if there is no new class. No label
checks the rejections, so the estimate's interval allows for half of them being wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph

from shiftax import preprocessing
from shiftax.diagnostics import constants, shifts, validation
from shiftax.diagnostics.calibration import Novelty
from shiftax.methods.predictors import Pipeline
from shiftax.preprocessing import MIN_ROWS, Scaling, projection
from shiftax.preprocessing.geometry import Geometry
from shiftax.preprocessing.steps import COMPONENTS
from shiftax.problem import Problem
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.stages import Fit

# A prototype is the mean of at least this many rows, so that it reveals none.
_FEWEST_ROWS, _MOST_UNKNOWN_PROTOTYPES = 5, 30


class _Split(NamedTuple):
    """The m target rows, scored against C classes under one preprocessing.

    Attributes:
      scaling, problem: The preprocessing, and the problem after it.
      means, sizes: Each class's mean [C, d], and its number of labelled rows [C].
      scores: Each row's for each class, [m, C].
      is_low: Which rows are in the lower part of the scores, [m].
      is_clear: Whether that part lies clearly apart from the upper one.
    """

    scaling: Scaling
    problem: Problem
    means: np.ndarray
    sizes: np.ndarray
    scores: np.ndarray
    is_low: np.ndarray
    is_clear: bool


def fit(problem: Problem, unknown: int, seed: int) -> Novelty | None:
    """None if the target seems to have no row for the class `unknown`, or too few to tell."""
    sample = validation.subsample(problem, seed)
    if min(len(np.unique(x, axis=0)) for x in (sample.source_x, sample.target_x)) < MIN_ROWS:
        return None
    given = np.full(len(sample.target_x), -1) if sample.target_y is None else sample.target_y
    is_known = (given >= 0) & (given != unknown)
    split, is_unknown = _rejected(sample, is_known, given[is_known], seed)
    is_unknown = np.where(given >= 0, given == unknown, is_unknown)

    x = split.problem.target_x
    known, others = _known_prototypes(split, ~is_unknown), _cluster_centres(x[is_unknown], seed)
    if is_known.any() and len(others):  # No prototype may claim a row that has another label.
        claimed = _squared_distances(x[is_known], np.r_[known, others]).argmin(axis=1) - len(known)
        others = np.delete(others, claimed[claimed >= 0], axis=0)
    if not len(known) or not len(others):
        return None
    outcomes = np.zeros((len(known) + len(others), problem.num_classes or 0))
    outcomes[len(known) :, unknown] = 1
    return Novelty(_nearest_of(np.r_[known, others], split, sample), outcomes)


def _rejected(
    sample: Problem, is_known: np.ndarray, given: np.ndarray, seed: int
) -> tuple[_Split, np.ndarray]:
    """The split under the source's scaling, and the rows whose low scores no drift explains.

    `given` holds the labels of the target rows that `is_known` marks.
    """
    labels = np.unique(np.r_[sample.source_y, given], return_inverse=True)[1]
    members = np.eye(labels.max() + 1)[labels].T
    sizes = members.sum(axis=1)

    def split(steps: Sequence[str], unscaled: Problem) -> _Split:
        scaling, scaled = preprocessing.fit(steps, unscaled)
        labelled = np.r_[scaled.source_x, scaled.target_x[is_known]]
        means = members @ labelled / sizes[:, None]
        in_source, scores = _scores(labelled, scaled.target_x, means, members)
        is_low, is_clear = _lower_part(scores.max(axis=1), in_source.max(axis=1), seed)
        return _Split(scaling, scaled, means, sizes, scores, is_low, is_clear)

    # In a narrow table, a far row's length and tails are what give it away.
    is_wide = sample.source_x.shape[1] > COMPONENTS
    geometry = preprocessing.suited(sample) if is_wide else Geometry((), "zscore", ())
    plain = split(geometry.steps("source"), sample)
    none = np.zeros_like(plain.is_low)
    if not plain.is_clear:
        return plain, none
    aligned = split(geometry.steps("domain"), sample)
    if not aligned.is_clear and not shifts.measure(aligned.problem).is_found:
        return plain, none  # A gain and an offset in each column explain the target.
    best = plain.scores.max(axis=1)
    if best[~plain.is_low].mean() - best[plain.is_low].mean() >= 1:
        return plain, plain.is_low
    # The parts are near, so a row must also score low once the other rows are aligned.
    rest = aligned.problem.replace(target_weights=sample.target_weights * ~aligned.is_low)
    again = split(["domain_offset" if is_wide else "domain_zscore"], rest)
    return plain, plain.is_low & again.is_low & again.is_clear


def _known_prototypes(split: _Split, is_kept: np.ndarray) -> np.ndarray:
    """Each class's mean, moved towards the kept target rows that are nearest to it."""
    taken = np.eye(len(split.means))[split.scores.argmax(axis=1)].T * is_kept
    counts = taken.sum(axis=1)
    sums = taken @ split.problem.target_x + _FEWEST_ROWS * split.means
    return (sums / (counts[:, None] + _FEWEST_ROWS))[split.sizes + counts >= _FEWEST_ROWS]


def _cluster_centres(x: np.ndarray, seed: int) -> np.ndarray:
    """The prototypes of the rejected rows."""
    count = min(len(np.unique(x, axis=0)) // _FEWEST_ROWS // 2, _MOST_UNKNOWN_PROTOTYPES)
    if not count:
        return x[:0]
    clusters = KMeans(count, n_init=1, random_state=seed).fit(x)
    return clusters.cluster_centers_[np.bincount(clusters.labels_, minlength=count) >= _FEWEST_ROWS]


def _nearest_of(prototypes: np.ndarray, split: _Split, sample: Problem) -> Pipeline:
    """A softmax of the negative squared distances to the prototypes, which is a linear model."""
    scaling, scaled = split.scaling, split.problem
    typical = _squared_distances(scaled.target_x, prototypes).min(axis=1).mean()
    factor = constants.PROTOTYPE_SHARPNESS / (typical + 1e-12)
    weights, bias = 2 * factor * prototypes.T, -factor * np.square(prototypes).sum(axis=1)
    if projection.is_needed(sample):  # The same logits, from axes that can be saved.
        logits = np.r_[scaled.source_x, scaled.target_x] @ weights + bias
        scaling = projection.fit(scaling, sample, weights)
        fitted = LinearRegression().fit(projection.on_both(scaling, sample), logits)
        weights, bias = fitted.coef_.T, fitted.intercept_
    head = Linear(weights.astype(np.float32), bias.astype(np.float32))
    return Pipeline(scaling, Fit((), (), head, np.zeros(0, int)))


def _lower_part(scores: np.ndarray, in_source: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
    """Which of the target's rows score low, and whether those are clearly apart from the rest."""
    mixture = GaussianMixture(2, covariance_type="tied", random_state=seed)
    if scores.std() < 1e-3:
        return np.zeros(len(scores), bool), False
    is_low = mixture.fit_predict(scores[:, None]) == mixture.means_.argmin()
    is_low &= scores < np.quantile(in_source, constants.SOURCE_QUANTILE)
    is_low &= is_low.sum() > constants.BY_CHANCE * len(scores) + _FEWEST_ROWS
    is_apart = mixture.means_.min() < constants.LOWER_PART * mixture.means_.max()
    return is_low, is_apart and is_low.any()


def _scores(
    labelled: np.ndarray, target: np.ndarray, means: np.ndarray, members: np.ndarray
) -> list[np.ndarray]:
    """The scores [rows, classes] of the labelled rows, which `members` assigns, and of the target.

    A score is 1 as near a class's mean as its own rows are, and 0 as near as any row is.
    """
    distances = [_squared_distances(x, means) for x in (labelled, target)]
    usual, sizes = np.mean([one.mean(axis=0) for one in distances], axis=0), members.sum(axis=1)
    own = np.sum(members * distances[0].T, axis=1) / sizes
    # A few rows lie nearer their own mean than others of their class would.
    own = np.where(sizes < _FEWEST_ROWS, np.average(own, weights=sizes) * (1 + 1 / sizes), own)

    def smoothed(x: np.ndarray, squared: np.ndarray) -> np.ndarray:
        scores = smooth = np.clip((usual - squared) / np.maximum(usual - own, 1e-12), -0.5, 3)
        graph = kneighbors_graph(x, constants.NEIGHBOURS)
        graph += graph.T
        degrees = np.asarray(graph.sum(axis=1)).reshape(-1, 1)
        for _ in range(constants.SMOOTHING_STEPS):
            smooth = scores + constants.SMOOTHING * (graph @ smooth / degrees - scores)
        return smooth

    return [*map(smoothed, (labelled, target), distances)]


def _squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return euclidean_distances(x, y, squared=True)
