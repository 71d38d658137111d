"""scikit-learn's gradient-boosted trees, as a head for an ensemble's members. It is never saved."""

import dataclasses
import functools
from typing import Any, ClassVar

import numpy as np

from shiftax import threads
from shiftax.shallow.heads.scikit_learn import TrainedEstimator

# Each round grows a tree for each class. Fewer rounds, at a higher rate, bound their number.
_MOST_TREES = 150
_FEWEST_ROUNDS = 15
# From this many rows it gets scikit-learn's 100 rounds of 31 leaves, or more.
_LONG = 5000


@dataclasses.dataclass(frozen=True)
class Boosting:
    """Its time and memory are linear in the rows."""

    name: ClassVar[str] = "boosting"
    seed: Any = 0

    def fit(
        self, x: np.ndarray, y: np.ndarray, *, num_classes: int | None, weights: np.ndarray
    ) -> TrainedEstimator:
        with threads.IMPORTING:
            from sklearn.ensemble import (
                HistGradientBoostingClassifier,
                HistGradientBoostingRegressor,
            )

        used = weights > 0
        rows, trees = used.sum(), 1 if (num_classes or 1) <= 2 else len(np.unique(y[used]))
        is_long = rows >= _LONG
        rounds = 100 if is_long else int(np.clip(_MOST_TREES // trees, _FEWEST_ROUNDS, 50))
        kind = HistGradientBoostingClassifier if num_classes else HistGradientBoostingRegressor
        estimator = kind(
            max_iter=rounds,
            learning_rate=0.15 if is_long else min(6 / rounds, 0.3),
            max_leaf_nodes=31 if is_long else 12,
            min_samples_leaf=int(np.clip(rows // 20, 2, 20)),
            max_bins=255 if is_long else 63,
            l2_regularization=1.0,
            early_stopping=False,
            random_state=int(self.seed),
        )
        with _on_one_thread():
            is_even = np.ptp(weights[used]) == 0 and weights[used][0] == 1
            estimator.fit(x[used], y[used], sample_weight=None if is_even else weights[used])
        return _Boosted(estimator, np.arange(num_classes) if num_classes else None)


class _Boosted(TrainedEstimator):
    def outputs(self, x: np.ndarray) -> np.ndarray:
        with _on_one_thread():
            return super().outputs(x)


def _on_one_thread() -> Any:
    """Other members run meanwhile, and OpenMP's threads would spin while they wait."""
    return _openmp().limit(limits=1)


@functools.cache
def _openmp() -> Any:
    """Cached, since it scans every loaded library. Call it only after scikit-learn is imported."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="openmp")
