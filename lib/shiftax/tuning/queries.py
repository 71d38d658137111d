"""Picks the target rows whose labels would teach most."""

from typing import Any

import numpy as np

from shiftax.tuning.polls import Poll
from shiftax.tuning.samples import TARGET_ROWS, places_in_class
from shiftax.tuning.votes import Vote

# Beside the candidates' opinions, this is the spread that the features get.
FEATURES = 0.3
_MOST_CLUSTERS_FOR_KNOWN_ROWS = 200


def among_rows(
    vote: Vote, x: np.ndarray, count: int, is_known: np.ndarray, barred: Any = ()
) -> np.ndarray:
    """Positions in `x`, and none that is `barred`. Of a long table only a sample is polled.

    Of several equal rows it takes one at most.
    """
    order = np.random.default_rng(0).permutation(len(x))
    order = order[~np.isin(order, barred)]
    known, free = order[is_known[order]][:TARGET_ROWS], order[~is_known[order]]
    rows = np.sort(np.concatenate([known, free[: max(TARGET_ROWS, count)]]))
    poll = vote.poll(x[rows])
    rows, poll = rows[poll.is_finite], poll.rows(poll.is_finite)
    if is_known[rows].all():
        return rows[:0]
    copies = np.unique(x[rows] + 0.0, axis=0, return_inverse=True)[1]  # Adding 0 makes −0 into 0.
    return rows[choose(poll, count, is_known[rows], copies)]


def choose(
    poll: Poll, count: int, is_known: np.ndarray, copies: np.ndarray | None = None
) -> np.ndarray:
    """The middle rows of clusters of rows that look alike and that the candidates treat alike.

    Large clusters come first, and those that hold a known row come last. `copies` [n] numbers
    the distinct rows.
    """
    from sklearn.cluster import KMeans

    opinions = np.hstack(list(poll.opinions)) / np.sqrt(len(poll.opinions))
    if poll.opinions.shape[2] == 1:
        opinions = opinions / (np.sqrt(opinions.var(axis=0).sum()) or 1)
    spread = np.sqrt(poll.features.var(axis=0).sum()) or 1
    points = np.hstack([FEATURES * poll.features / spread, opinions]).astype(np.float32)
    copies = np.arange(len(points)) if copies is None else copies
    distinct = min(copies.max() + 1, len(np.unique(points, axis=0)))
    clusters = min(count + min(is_known.sum(), _MOST_CLUSTERS_FOR_KNOWN_ROWS), distinct)
    means = KMeans(clusters, n_init=2, random_state=0).fit(points)
    members = means.labels_
    distances = np.sum((points - means.cluster_centers_[members]) ** 2, axis=1)
    free = np.flatnonzero(~is_known)[np.argsort(distances[~is_known], kind="stable")]
    free = free[places_in_class(copies[free]) == 0]
    worth = np.bincount(members)[members] / (
        1 + len(points) * np.bincount(members, is_known)[members]
    )
    return free[np.lexsort((-worth[free], places_in_class(members[free])))][:count]
