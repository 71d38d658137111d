"""What several pipelines say of the same rows, and how that becomes one answer."""

from typing import NamedTuple

import numpy as np


class Poll(NamedTuple):
    """`opinions` is [pipelines, n, C], or [pipelines, n, 1] for a number. `features` is [n, d]."""

    opinions: np.ndarray
    features: np.ndarray

    @property
    def is_finite(self) -> np.ndarray:
        return np.isfinite(self.opinions).all(axis=(0, 2)) & np.isfinite(self.features).all(axis=1)

    def rows(self, kept: np.ndarray) -> "Poll":
        return Poll(self.opinions[:, kept], self.features[kept])


def pooled(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of probabilities. Of numbers the mean of the middle half, as one may be far out."""
    weights = weights / weights.sum()
    if opinions.shape[2] > 1:
        return np.tensordot(weights, opinions, 1)
    order = np.argsort(opinions, axis=0)
    ends = np.cumsum(weights[order], axis=0)
    parts = np.clip(ends, 0.25, 0.75) - np.clip(ends - weights[order], 0.25, 0.75)
    return 2 * np.sum(parts * np.take_along_axis(opinions, order, axis=0), axis=0)


def disagreement(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For numbers: each row's mean squared distance of the opinions from their pool, [n]."""
    return weights @ np.square(opinions - pooled(opinions, weights))[..., 0] / weights.sum()
