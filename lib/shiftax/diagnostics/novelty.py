"""Novelty detection: finds the target's rows that are of no known class, with no tuned threshold.

A row's score is its nearness to the nearest class's mean, relative to that of the class's own rows,
and smoothed over its neighbours. A mixture of two Gaussians splits the scores. Prototypes of both
parts then decide new rows. The constants were developed on Office-31.
"""

import numpy as np

from shiftax import preprocessing
from shiftax.diagnostics import validation
from shiftax.diagnostics.calibration import Novelty
from shiftax.pipeline import Pipeline
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.stages import Fit

NEIGHBOURS, SMOOTHING, _SMOOTHING_STEPS = 10, 0.8, 20
# A mixture splits any scores. The lower part is unknown only if it is under this part of the upper.
LOWER_PART = 0.7
# A prototype is the mean of at least this many rows, so that it reveals none.
_ROWS_FOR_A_PROTOTYPE = 5
_MOST_UNKNOWN_PROTOTYPES = 30
# A typical row's squared distance from its prototype is this many log-odds.
_SHARPNESS = 16


def fit(problem: Problem, unknown: int, seed: int) -> Novelty | None:
    """None if the target seems to have no row for the class `unknown`, or too few to tell."""
    from sklearn.cluster import KMeans
    from sklearn.mixture import GaussianMixture

    sample = validation.subsample(problem, seed)
    if len(sample.target_x) < MIN_ROWS:
        return None
    scaling, scaled = preprocessing.fit(preprocessing.suited(sample).steps("source"), sample)
    x, (classes, labels) = scaled.target_x, np.unique(scaled.source_y, return_inverse=True)
    members = np.eye(len(classes))[labels].T * scaled.source_weights
    means = members @ scaled.source_x / members.sum(axis=1, keepdims=True)
    scores = _scores(scaled, means, members)
    best = scores.max(axis=1, keepdims=True)
    mixture = GaussianMixture(2, covariance_type="tied", random_state=seed).fit(best)
    is_unknown = mixture.predict(best) == mixture.means_.argmin()
    is_unknown &= mixture.means_.min() < LOWER_PART * mixture.means_.max()
    if sample.target_y is not None:
        is_unknown = np.where(sample.is_labelled, sample.target_y == unknown, is_unknown)
    if is_unknown.sum() < _ROWS_FOR_A_PROTOTYPE:
        return None

    count = np.clip(is_unknown.sum() // (2 * _ROWS_FOR_A_PROTOTYPE), 1, _MOST_UNKNOWN_PROTOTYPES)
    clusters = KMeans(count, n_init=1, random_state=seed).fit(x[is_unknown])
    others = clusters.cluster_centers_[
        np.bincount(clusters.labels_, minlength=count) >= _ROWS_FOR_A_PROTOTYPE
    ]
    # Each class's mean moves towards the target's rows of it.
    taken = np.eye(len(classes))[scores.argmax(axis=1)].T * ~is_unknown
    taken *= taken.sum(axis=1, keepdims=True) >= _ROWS_FOR_A_PROTOTYPE
    known = (taken @ x + _ROWS_FOR_A_PROTOTYPE * means) / (
        taken.sum(axis=1, keepdims=True) + _ROWS_FOR_A_PROTOTYPE
    )
    prototypes = np.r_[known, others]
    factor = _SHARPNESS / (_squared_distances(x, prototypes).min(axis=1).mean() + 1e-12)
    nearest = 2 * factor * prototypes.T, -factor * np.square(prototypes).sum(axis=1)
    head = Linear(*(np.asarray(one, np.float32) for one in nearest))  # type: ignore[arg-type]
    outcomes = np.zeros((len(prototypes), problem.num_classes or 0))
    outcomes[len(known) :, unknown] = 1
    return Novelty(Pipeline(scaling, Fit((), (), head, np.zeros(0, np.int32))), outcomes)  # type: ignore[arg-type]


def _scores(problem: Problem, means: np.ndarray, members: np.ndarray) -> np.ndarray:
    """[m, classes]: 1 for a row as near a class as its own rows are, and 0 for as near as any row."""
    from sklearn.neighbors import kneighbors_graph

    source, target = (_squared_distances(x, means) for x in (problem.source_x, problem.target_x))
    usual = (source.mean(axis=0) + target.mean(axis=0)) / 2
    own = np.sum(members * source.T, axis=1) / members.sum(axis=1)
    scores = smooth = np.maximum((usual - target) / np.maximum(usual - own, 1e-12), -0.5)
    graph = kneighbors_graph(problem.target_x, NEIGHBOURS)
    graph += graph.T
    for _ in range(_SMOOTHING_STEPS):
        smooth = (1 - SMOOTHING) * scores + SMOOTHING * (graph @ smooth) / np.asarray(
            graph.sum(axis=1)
        ).reshape(-1, 1)
    return smooth


def _squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from sklearn.metrics.pairwise import euclidean_distances

    return euclidean_distances(x, y, squared=True)
