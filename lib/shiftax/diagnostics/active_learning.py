"""Active learning: chooses the target rows whose labels would teach most."""

import numpy as np
from numpy.typing import ArrayLike

from shiftax.diagnostics.validation import TARGET_ROWS, ranks_in_group
from shiftax.pipeline import Predictor

# The scale of the features in k-means, relative to the outputs.
FEATURE_SPREAD = 0.3
_MOST_CLUSTERS_FOR_LABELLED_ROWS = 200
# A model keeps no seed, and gives the same rows each time it is asked.
_SEED = 0


def rows_to_label(
    predictor: Predictor, x: np.ndarray, count: int, is_labelled: np.ndarray, barred: ArrayLike = ()
) -> np.ndarray:
    """The positions of up to `count` distinct, unlabelled rows of `x`, the best first.

    Of a long table only a sample is considered. No position in `barred` is chosen.
    """
    order = np.random.default_rng(_SEED).permutation(len(x))
    order = order[~np.isin(order, barred)]
    labelled, free = order[is_labelled[order]][:TARGET_ROWS], order[~is_labelled[order]]
    rows = np.sort(np.concatenate([labelled, free[: max(TARGET_ROWS, count)]]))
    outputs, features = predictor.member_outputs(x[rows]).outputs, predictor.transform(x[rows])
    is_finite = np.isfinite(outputs).all(axis=(0, 2)) & np.isfinite(features).all(axis=1)
    rows, outputs, features = rows[is_finite], outputs[:, is_finite], features[is_finite]
    if is_labelled[rows].all():
        return rows[:0]
    copies = np.unique(x[rows] + 0.0, axis=0, return_inverse=True)[1]  # Adding 0 makes −0 into 0.
    return rows[cluster_centres(outputs, features, count, is_labelled[rows], copies)]


def cluster_centres(
    outputs: np.ndarray,
    features: np.ndarray,
    count: int,
    is_labelled: np.ndarray,
    copies: np.ndarray | None = None,
) -> np.ndarray:
    """Clusters the rows by k-means, and gives the position of the row nearest each centre.

    Large clusters come first, and those that hold a labelled row come last.

    Args:
      outputs: The members' outputs, [M, n, C].
      features: The adapted features, [n, d].
      count: How many rows to give, at most.
      is_labelled: Which rows have a label already, [n].
      copies: The same number for equal rows, of which one is given at most, [n].
    """
    from sklearn.cluster import KMeans

    joined = np.hstack(list(outputs)) / np.sqrt(len(outputs))
    if outputs.shape[2] == 1:
        joined = joined / (np.sqrt(joined.var(axis=0).sum()) or 1)
    spread = np.sqrt(features.var(axis=0).sum()) or 1
    points = np.hstack([FEATURE_SPREAD * features / spread, joined]).astype(np.float32)
    copies = np.arange(len(points)) if copies is None else copies
    distinct = min(copies.max() + 1, len(np.unique(points, axis=0)))
    wanted = count + min(is_labelled.sum(), _MOST_CLUSTERS_FOR_LABELLED_ROWS)
    means = KMeans(min(wanted, distinct), n_init=2, random_state=_SEED).fit(points)

    clusters = means.labels_
    distances = np.sum((points - means.cluster_centers_[clusters]) ** 2, axis=1)
    free = np.flatnonzero(~is_labelled)[np.argsort(distances[~is_labelled], kind="stable")]
    free = free[ranks_in_group(copies[free]) == 0]
    priority = np.bincount(clusters) / (1 + len(points) * np.bincount(clusters, is_labelled))
    return free[np.lexsort((-priority[clusters[free]], ranks_in_group(clusters[free])))][:count]
