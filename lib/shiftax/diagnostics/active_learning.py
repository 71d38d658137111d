"""Active learning by stratified sampling: one row, at random, from each cluster of the target.

The clusters make the labels teach much. The known chances let them also test the model without
bias, as in active testing (Kossen et al. 2021).
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

from shiftax.diagnostics.validation import TARGET_ROWS, ranks_in_group
from shiftax.pipeline import Predictor

# The scale of the features in k-means, relative to the outputs.
FEATURE_SPREAD = 0.3
_MOST_CLUSTERS_FOR_LABELLED_ROWS = 200
# A model keeps no seed, and gives the same rows each time it is asked.
_SEED = 0
# NumPy is slow to compare long rows, and this many columns usually tell them all apart.
_LEADING_COLUMNS = 64


def rows_to_label(
    predictor: Predictor, x: np.ndarray, count: int, is_labelled: np.ndarray, barred: ArrayLike = ()
) -> np.ndarray:
    """The positions of up to `count` distinct, unlabelled rows of `x`, the best first.

    Of a long table only a sample is considered. No position in `barred` is chosen.
    """
    order = np.random.default_rng(_SEED).permutation(len(x))
    order = order[~np.isin(order, barred)]
    labelled, free = order[is_labelled[order]][:TARGET_ROWS], order[~is_labelled[order]]
    rows = np.concatenate([labelled, np.sort(free[: max(TARGET_ROWS, count)])])
    first, copies = _unique_rows(x[rows])
    rows = rows[first]
    outputs, features = predictor.member_outputs(x[rows]).outputs, predictor.transform(x[rows])
    is_finite = np.isfinite(outputs).all(axis=(0, 2)) & np.isfinite(features).all(axis=1)
    rows, outputs, features = rows[is_finite], outputs[:, is_finite], features[is_finite]
    if is_labelled[rows].all():
        return rows[:0]
    return rows[draw(outputs, features, copies[is_finite], count, is_labelled[rows])]


def _unique_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of one of each row, in sorted order, and the number of its copies."""
    unique = functools.partial(np.unique, axis=0, return_index=True, return_counts=True)
    first, copies = unique(x[:, :_LEADING_COLUMNS] + 0.0)[1:]  # Adding 0 makes −0 into 0.
    if len(first) < len(x) and x.shape[1] > _LEADING_COLUMNS:
        first, copies = unique(x + 0.0)[1:]
    return first, copies


def draw(
    outputs: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    count: int,
    is_labelled: np.ndarray,
    seed: int = _SEED,
) -> np.ndarray:
    """The position of a random row of each cluster. Large clusters come first, and those that hold
    a labelled row come last.

    Args:
      outputs: The members' outputs, [M, n, C].
      features: The adapted features, [n, d].
      weights: How many rows each stands for, [n]. Its chance is in proportion to that.
      count: How many rows to give, at most.
      is_labelled: Which rows have a label already, [n].
      seed: Decides the draw, and not the clusters.
    """
    wanted = count + min(is_labelled.sum(), _MOST_CLUSTERS_FOR_LABELLED_ROWS)
    clusters = _clusters(outputs, features, weights, wanted)
    order = np.argsort(-weights / np.random.default_rng(seed).exponential(size=len(weights)))
    free = order[~is_labelled[order]]
    sizes = np.bincount(clusters, weights)
    priority = sizes / (1 + weights.sum() * np.bincount(clusters, is_labelled))
    return free[np.lexsort((-priority[clusters[free]], ranks_in_group(clusters[free])))][:count]


def label_weights(
    outputs: np.ndarray, features: np.ndarray, weights: np.ndarray, is_labelled: np.ndarray
) -> np.ndarray:
    """How many rows each of the k labelled ones stands for, [k]. The arguments are as for `draw`.

    The clusters are found again, and each is shared out among its labelled rows. For the rows of
    `draw` that is the inverse of their chances, and for any others it is post-stratification.
    """
    count = min(is_labelled.sum(), _MOST_CLUSTERS_FOR_LABELLED_ROWS)
    clusters = _clusters(outputs, features, weights, count)
    own = clusters[is_labelled]
    return np.bincount(clusters, weights)[own] / np.bincount(own)[own]


def _clusters(
    outputs: np.ndarray, features: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Each row's cluster by k-means. It is the same for any order of the rows."""
    from sklearn.cluster import KMeans

    joined = np.hstack(list(outputs)) / np.sqrt(len(outputs))
    if outputs.shape[2] == 1:
        joined = joined / (np.sqrt(joined.var(axis=0).sum()) or 1)
    spread = np.sqrt(features.var(axis=0).sum()) or 1
    points = np.hstack([FEATURE_SPREAD * features / spread, joined]).astype(np.float32)
    points, places = np.unique(np.nan_to_num(points), axis=0, return_inverse=True)
    means = KMeans(min(count, len(points)), n_init=2, random_state=_SEED)
    return means.fit(points, sample_weight=np.bincount(places, weights)).labels_[places]
