"""Novelty detection: finds the target's rows that are of no known class.

A row's score is its nearness to the nearest class's mean, relative to that of the class's own rows,
and smoothed over its neighbours. A mixture of two Gaussians splits the scores, and the source's own
scores check the split. Prototypes of both parts then decide new rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax import preprocessing
from shiftax.diagnostics import constants, shifts, validation
from shiftax.diagnostics.calibration import Novelty
from shiftax.methods.predictors import Pipeline
from shiftax.preprocessing import MIN_ROWS, projection
from shiftax.preprocessing.geometry import Geometry
from shiftax.preprocessing.steps import COMPONENTS
from shiftax.problem import Problem
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.stages import Fit

# A prototype is the mean of at least this many rows, so that it reveals none.
_FEWEST_ROWS, _MOST_UNKNOWN_PROTOTYPES = 5, 30


def fit(problem: Problem, unknown: int, seed: int) -> Novelty | None:
    """None if the target seems to have no row for the class `unknown`, or too few to tell."""
    from sklearn.cluster import KMeans
    from sklearn.linear_model import LinearRegression

    sample = validation.subsample(problem, seed)
    if min(len(np.unique(x, axis=0)) for x in (sample.source_x, sample.target_x)) < MIN_ROWS:
        return None
    # In a narrow table, a far row's length and tails are what give it away.
    is_wide = sample.source_x.shape[1] > COMPONENTS
    steps = (preprocessing.suited(sample) if is_wide else Geometry((), "zscore", ())).steps
    given = np.full(len(sample.target_x), -1) if sample.target_y is None else sample.target_y
    is_known = (given >= 0) & (given != unknown)
    labels = np.unique(np.r_[sample.source_y, given[is_known]], return_inverse=True)[1]
    members = np.eye(labels.max() + 1)[labels].T

    def split(steps: Sequence[str], unscaled: Problem) -> tuple[Any, ...]:
        scaling, scaled = preprocessing.fit(steps, unscaled)
        rows = np.r_[scaled.source_x, scaled.target_x[is_known]]
        means = members @ rows / members.sum(axis=1, keepdims=True)
        in_source, scores = _scores(rows, scaled.target_x, means, members)
        return scaling, scaled, means, scores, *_lower_part(scores.max(1), in_source.max(1), seed)

    scaling, scaled, means, scores, is_low, is_clear = split(steps("source"), sample)
    is_unknown, x = is_low & is_clear, scaled.target_x
    if is_unknown.any():
        # A drift lowers the scores too. So it must not explain the target and, unless the parts are
        # a whole unit apart, the rows must also score low once the others are aligned.
        _, aligned, _, _, is_low, is_clear = split(steps("domain"), sample)
        if not (is_clear or shifts.measure(aligned).is_found):
            is_unknown[:] = False
        elif scores[~is_unknown].max(axis=1).mean() - scores[is_unknown].max(axis=1).mean() < 1:
            rest = aligned.replace(target_weights=sample.target_weights * ~is_low)
            again = split(["domain_offset" if is_wide else "domain_zscore"], rest)
            is_unknown &= np.logical_and(*again[-2:])
    is_unknown = np.where(given >= 0, given == unknown, is_unknown)
    if not (count := len(np.unique(x[is_unknown], axis=0)) // _FEWEST_ROWS // 2):
        return None

    clusters = KMeans(min(count, _MOST_UNKNOWN_PROTOTYPES), n_init=1, random_state=seed)
    sizes = np.bincount(clusters.fit_predict(x[is_unknown]), minlength=clusters.n_clusters)
    others = clusters.cluster_centers_[sizes >= _FEWEST_ROWS]
    # Each class's mean moves towards the target's rows of it.
    taken = np.eye(len(means))[scores.argmax(axis=1)].T * ~is_unknown
    sizes = taken.sum(axis=1, keepdims=True)
    known = (taken @ x + _FEWEST_ROWS * means) / (sizes + _FEWEST_ROWS)
    known = known[members.sum(axis=1) + sizes[:, 0] >= _FEWEST_ROWS]
    if is_known.any():  # No prototype may claim a row that the user gave another label.
        claimed = _squared_distances(x[is_known], np.r_[known, others]).argmin(axis=1) - len(known)
        others = np.delete(others, claimed[claimed >= 0], axis=0)
    if not len(known) or not len(others):
        return None
    prototypes = np.r_[known, others]
    typical = _squared_distances(x, prototypes).min(axis=1).mean()
    factor = constants.PROTOTYPE_SHARPNESS / (typical + 1e-12)
    weights, bias = 2 * factor * prototypes.T, -factor * np.square(prototypes).sum(axis=1)
    if projection.is_needed(sample):  # The same logits, from axes that can be saved.
        logits = np.r_[scaled.source_x, x] @ weights + bias
        scaling = projection.fit(scaling, sample, weights)
        fitted = LinearRegression().fit(projection.on_both(scaling, sample), logits)
        weights, bias = fitted.coef_.T, fitted.intercept_
    nearest: Any = np.float32(weights), np.float32(bias)
    outcomes = np.zeros((len(prototypes), problem.num_classes or 0))
    outcomes[len(known) :, unknown] = 1
    return Novelty(Pipeline(scaling, Fit((), (), Linear(*nearest), labels[:0])), outcomes)


def _lower_part(scores: np.ndarray, in_source: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
    """Which of the target's rows score low, and whether those are clearly apart from the rest."""
    from sklearn.mixture import GaussianMixture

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
    from sklearn.neighbors import kneighbors_graph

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
    from sklearn.metrics.pairwise import euclidean_distances

    return euclidean_distances(x, y, squared=True)
