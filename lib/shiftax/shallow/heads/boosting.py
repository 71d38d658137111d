"""scikit-learn's gradient-boosted trees, as a head for an ensemble's members. It is never saved."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from shiftax.runtime import threads
from shiftax.shallow.heads.scikit_learn import TrainedEstimator

# Each round grows a tree for each class. Fewer rounds, at a higher rate, bound their number.
_MOST_TREES, _MOST_TREES_IF_LONG = 150, 500
_FEWEST_ROUNDS = 15
# From this many rows it gets scikit-learn's 31 leaves, and up to its 100 rounds.
_LONG = 5000


@dataclasses.dataclass(frozen=True)
class Boosting:
    """Its time and memory are linear in the rows."""

    name: ClassVar[str] = "boosting"
    seed: Any = 0

    def fit(
        self, x: np.ndarray, y: np.ndarray, *, num_classes: int | None, weights: np.ndarray
    ) -> "_Boosted":
        with threads.IMPORTING:
            from sklearn.ensemble import (
                HistGradientBoostingClassifier,
                HistGradientBoostingRegressor,
            )

        used = weights > 0
        rows, trees = used.sum(), 1 if (num_classes or 1) <= 2 else len(np.unique(y[used]))
        is_long = rows >= _LONG
        most_trees, most_rounds = (_MOST_TREES_IF_LONG, 100) if is_long else (_MOST_TREES, 50)
        rounds = int(np.clip(most_trees // trees, _FEWEST_ROUNDS, most_rounds))
        kind = HistGradientBoostingClassifier if num_classes else HistGradientBoostingRegressor
        estimator = kind(
            max_iter=rounds,
            learning_rate=min((15 if is_long else 6) / rounds, 0.3),
            max_leaf_nodes=31 if is_long else 12,
            min_samples_leaf=int(np.clip(rows // 20, 2, 20)),
            max_bins=255 if is_long else 63,
            l2_regularization=1.0,
            early_stopping=False,
            random_state=int(self.seed),
        )
        bundles: Any = _Bundles.of(x[used]) if is_long else np.asarray
        with _on_one_thread():
            is_even = np.ptp(weights[used]) == 0 and weights[used][0] == 1
            estimator.fit(bundles(x[used]), y[used], None if is_even else weights[used])
        classes = np.arange(num_classes) if num_classes else None
        return _Boosted(bundles, TrainedEstimator(estimator, classes))


class _Bundles(NamedTuple):
    """Exclusive feature bundling (Ke et al. 2017), which makes a table of categories narrow again.

    Each run of indicator columns, of which no two are high in one row, becomes one column: the
    place of the high one. Any other column is kept as it is.
    """

    thresholds: np.ndarray
    is_bundled: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(x: np.ndarray) -> "_Bundles":
        low, high = x.min(axis=0), x.max(axis=0)
        # A blank category is filled with each indicator's mean, which is a third value.
        is_high = x == high
        is_filled, fill = (x > low) & ~is_high, np.where(is_high, low, x).max(axis=0)
        is_indicator = np.all(~is_filled | (x == fill), axis=0)
        starts = [0]
        for at in range(1, x.shape[1]):
            is_alike = np.array_equal(is_filled[:, at - 1], is_filled[:, at])
            is_exclusive = not is_high[is_high[:, at], starts[-1] : at].any()
            if not (is_indicator[at - 1 : at + 1].all() and is_alike and is_exclusive):
                starts.append(at)
        sizes = np.diff(starts, append=x.shape[1])
        return _Bundles((fill + high) / 2, np.repeat(sizes > 1, sizes), np.array(starts))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        places = (x > self.thresholds) * np.arange(1, x.shape[1] + 1, dtype=x.dtype)
        return np.maximum.reduceat(np.where(self.is_bundled, places, x), self.starts, axis=1)


class _Boosted(NamedTuple):
    bundles: Callable[[np.ndarray], np.ndarray]
    trained: TrainedEstimator

    def outputs(self, x: np.ndarray) -> np.ndarray:
        with _on_one_thread():
            return self.trained.outputs(self.bundles(x))

    def apply(self, x: jax.Array) -> jax.Array:
        return self.trained.apply(x)


def _on_one_thread() -> AbstractContextManager:
    """Other members run meanwhile, and OpenMP's threads would spin while they wait."""
    return _openmp().limit(limits=1)


@functools.cache
def _openmp() -> Any:
    """Cached, since it scans every loaded library. Call it only after scikit-learn is imported."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="openmp")
