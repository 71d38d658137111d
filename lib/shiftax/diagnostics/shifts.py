"""Do the domains differ? Both tests read only ranks, so units and outliers drop out."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy.special
import scipy.stats

from shiftax import jit_cache, losses

# The chance of a false alarm: of the joint test, and of all the features' tests together.
LEVEL = 0.01

_FEATURE_ROWS = 5000
# The joint test takes one of these numbers of rows, so that its compiled program serves again.
_JOINT_ROWS = (1000, 640, 400, 250, 160, 100)
_CELLS_IN_A_SAMPLE = 5_000_000
_FEATURES_LISTED = 10


class Columns(NamedTuple):
    """Encoded rows, whose blanks are masked. `pieces` is each column's origin, as in `Encoder`."""

    source_x: np.ndarray
    target_x: np.ndarray
    pieces: Sequence[tuple[int, str]]


class Feature(NamedTuple):
    """A shifted column: its Kolmogorov–Smirnov distance, and its moments in source and target.

    Of a column of categories or text, `piece` names the part that moved most. The means are then
    a category's shares, or mean nothing if the piece is "wording".
    """

    column: int
    distance: float
    means: tuple[float, float]
    deviations: tuple[float, float]
    piece: str = ""


class Shift(NamedTuple):
    """The count of shifted features, and the furthest. If there are none, a joint test's result."""

    shifted: int
    furthest: list[Feature]
    p_value: float | None = None

    @property
    def is_found(self) -> bool:
        return self.p_value is None or self.p_value <= LEVEL


def measure(
    source_x: np.ndarray, target_x: np.ndarray, pieces: Sequence[tuple[int, str]] = ()
) -> Shift:
    """Tests each column for a shift and, if none has moved, all of them jointly."""
    pieces = pieces or [(column, "") for column in range(source_x.shape[1])]
    distances, p_values = _kolmogorov_smirnov(
        *(_sample(x, _FEATURE_ROWS) for x in (source_x, target_x))
    )
    moved: dict[int, int] = {}  # For each of the user's columns, its furthest piece.
    for index in np.argsort(-distances, kind="stable"):
        if p_values[index] <= LEVEL / len(p_values):  # Bonferroni's correction.
            moved.setdefault(pieces[index][0], index)
    furthest = []
    for column, index in list(moved.items())[:_FEATURES_LISTED]:
        first, second = (np.ma.compressed(x[:, index]) for x in (source_x, target_x))
        moments = (first.mean(), second.mean()), (first.std(), second.std())
        furthest.append(Feature(column, distances[index], *moments, pieces[index][1]))
    return Shift(len(moved), furthest, None if moved else _joint_test(source_x, target_x))


def mean_distance(columns: Columns) -> float:
    """The mean Kolmogorov–Smirnov distance of the user's columns, each by its furthest piece."""
    distances, _ = _kolmogorov_smirnov(*(_sample(x, _FEATURE_ROWS) for x in columns[:2]))
    owners = np.unique([column for column, _ in columns.pieces], return_inverse=True)[1]
    furthest = np.zeros(owners.max() + 1)
    np.maximum.at(furthest, owners, distances)
    return float(furthest.mean())


def _joint_test(source_x: np.ndarray, target_x: np.ndarray) -> float:
    """The p-value of a permutation test of the MMD, which sees changed correlations too."""
    source, target = (
        _sample(x, next((rows for rows in _JOINT_ROWS if rows <= len(x)), len(x)))
        for x in (source_x, target_x)
    )
    if min(len(source), len(target)) < 4:  # So few rows have too few orders to reach the level.
        return 1.0
    ranks = scipy.stats.rankdata(np.concatenate([source, target]), axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks / np.maximum(np.isfinite(ranks).sum(axis=0), 1), nan=0.5)
    halves = np.split(ranks.astype(np.float32), [len(source)])
    return round(float(jit_cache.run(_p_value, *halves)), 3)


def _p_value(source: jax.Array, target: jax.Array) -> jax.Array:
    return losses.two_sample_test(jax.random.key(0), source, target).p_value


def _sample(x: np.ndarray, most: int) -> np.ndarray:
    """Rows, with NaN for blanks. Tables of one size give the same ones, so a copy has no shift."""
    count = min(most, _CELLS_IN_A_SAMPLE // x[0].size)
    return np.ma.filled(x[np.random.default_rng(0).permutation(len(x))[:count]], np.nan)


def _kolmogorov_smirnov(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's distance and asymptotic p-value, which is too high if values are tied."""
    # SciPy's `ks_2samp` loops over the columns in Python, which is slow on a wide table.
    n, m = ((~np.isnan(x)).sum(axis=0) for x in (source, target))
    pooled = np.concatenate([source.T, target.T], axis=1)
    order = np.argsort(pooled, axis=1)  # NaN comes last, and ends no tie.
    gaps = np.abs(np.cumsum(np.where(order < len(source), m[:, None], -n[:, None]), axis=1))[:, :-1]
    is_last_of_tie = np.diff(np.take_along_axis(pooled, order, axis=1), axis=1) > 0
    distances = np.max(gaps * is_last_of_tie, axis=1) / np.maximum(n * m, 1)
    return distances, scipy.special.kolmogorov(distances * np.sqrt(n * m / np.maximum(n + m, 1)))
