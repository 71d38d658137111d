"""Active learning: the row at the centre of each cluster of the target.

k-means clusters the rows by their features and by all members' predictions. As in CLUE (Prabhu et
al. 2021), a row counts more the less sure the model is of it. Large clusters come first, and those
that already hold a label come last.

A model that was loaded or unpickled has only its student's predictions to go by, and does not know
which rows were labelled. So choose rows with `shiftax fit`, or with the model that `adapt` returns.
"""

import numpy as np
import scipy.special
from numpy.typing import ArrayLike

from shiftax.diagnostics import constants
from shiftax.diagnostics.validation import TARGET_ROWS, ranks_in_group
from shiftax.methods.predictors import MemberOutputs, Predictor

_MOST_CLUSTERS_FOR_LABELLED_ROWS = 200
# A model keeps no seed, and gives the same rows each time it is asked.
_SEED = 0


def rows_to_label(
    predictor: Predictor,
    x: np.ndarray,
    count: int,
    is_labelled: np.ndarray,
    barred: ArrayLike = (),
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """The positions of up to `count` distinct, unlabelled rows of `x`, the best first.

    Of a long table only a sample is considered. No position in `barred` is chosen. If there are
    enough `groups`, no two rows come from one, as far as the clusters allow.
    """
    order = np.random.default_rng(_SEED).permutation(len(x))
    order = order[~np.isin(order, barred)]
    labelled, free = order[is_labelled[order]][:TARGET_ROWS], order[~is_labelled[order]]
    rows = np.concatenate([labelled, np.sort(free[: max(TARGET_ROWS, count)])])
    cells = np.ascontiguousarray(x[rows] + 0.0)  # Adding 0 makes −0 into 0.
    as_bytes = cells.view(f"V{cells.itemsize * x.shape[1]}").ravel()
    first, copies = np.unique(as_bytes, return_index=True, return_counts=True)[1:]
    rows = rows[first]
    (outputs, weights), features = predictor.member_outputs(x[rows]), predictor.transform(x[rows])
    is_finite = np.isfinite(outputs).all(axis=(0, 2)) & np.isfinite(features).all(axis=1)
    rows, members = rows[is_finite], MemberOutputs(outputs[:, is_finite], weights)
    if is_labelled[rows].all():
        return rows[:0]
    groups = None if groups is None or len(np.unique(groups)) < count else groups[rows]
    features, copies = features[is_finite], copies[is_finite]
    return rows[centres(members, features, copies, count, is_labelled[rows], groups)]


def centres(
    members: MemberOutputs,
    features: np.ndarray,
    weights: np.ndarray,
    count: int,
    is_labelled: np.ndarray,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Up to `count` of n weighted rows: large clusters' first, and last those that hold a label."""
    from sklearn.cluster import KMeans

    joined = np.hstack(list(members.outputs)) / np.sqrt(len(members.outputs))
    if members.outputs.shape[2] == 1:
        joined = _at_unit_spread(joined)
    else:
        entropies = scipy.special.entr(members.pooled()).sum(axis=1)
        weights = weights * (1 + entropies / (entropies.mean() or 1))
    points = np.float32(np.c_[constants.FEATURE_SPREAD * _at_unit_spread(features), joined])
    # Sorted, so that the order of the rows changes nothing.
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    wanted = count + min(is_labelled.sum(), _MOST_CLUSTERS_FOR_LABELLED_ROWS)
    means = KMeans(min(wanted, len(distinct)), n_init=2, random_state=_SEED)
    clusters = means.fit(distinct, sample_weight=np.bincount(places, weights)).labels_[places]
    order = np.argsort(np.square(points - means.cluster_centers_[clusters]).sum(axis=1))
    free = order[~is_labelled[order]]
    sizes = np.bincount(clusters, weights)
    priority = sizes / (1 + weights.sum() * np.bincount(clusters, is_labelled))
    free = free[np.lexsort((-priority[clusters[free]], ranks_in_group(clusters[free])))]
    if groups is None:
        return free[:count]

    chosen: list[int] = []
    for cluster in clusters[free[:count]]:
        rows = free[(clusters[free] == cluster) & ~np.isin(free, chosen)]
        is_new = ~np.isin(groups[rows], np.r_[groups[is_labelled], groups[chosen]])
        chosen.append(rows[is_new.argmax()])
    return np.array(chosen)


def _at_unit_spread(x: np.ndarray) -> np.ndarray:
    return x / (np.sqrt(x.var(axis=0).sum()) or 1)
