"""The one test of shift: do the domains differ and, if so, only in their class shares?

It reads only ranks, so units and outliers drop out. Blanks are masked, and a column that one domain
has rounded is rounded alike in the other. The rows of a group count for as much as they differ.

Each feature gets a Kolmogorov–Smirnov test on up to 5,000 rows of each domain, at the level 1%
divided by the number of features. If none has moved, a permutation test of the MMD between their
ranks follows, on up to 1,000 rows and at 1%. Samples of wide tables are cut to 5,000,000 cells.

If the domains differ, both tests run again with the source reweighted to the class shares that fit
best. If they then find nothing, the shift is label shift, and otherwise it is a drift. No test can
see a change in what the labels mean.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import scipy

from shiftax import losses
from shiftax.diagnostics import dependence
from shiftax.problem import Problem
from shiftax.runtime import jit_cache, threads

# The chance of a false alarm: of the joint test, and of all the features' tests together.
LEVEL = 0.01

_FEATURE_ROWS = 5000
# The joint test takes one of these numbers of rows, so that its compiled program serves again.
_JOINT_ROWS = (1000, 640, 400, 250, 160, 100, 64, 40, 20)
_CELLS_IN_A_SAMPLE = 5_000_000
_ROWS_FOR_DECIMALS, _MOST_DECIMALS = 200, 4
_COLUMNS = 2000
_CELLS_IN_A_BLOCK = 2**17
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# Of the source's rows and of the target's.
_Groups = tuple[np.ndarray, np.ndarray] | None


class Shift(NamedTuple):
    """How the target differs from the source.

    Attributes:
      distances: Each column's Kolmogorov–Smirnov distance, [d].
      is_moved: Whether that is more than chance, [d].
      p_value: If no column has moved, that of a joint test of all.
      is_label_shift: Whether the domains differ, and yet the source explains the target once its
        classes are reweighted.
    """

    distances: np.ndarray
    is_moved: np.ndarray
    p_value: float | None = None
    is_label_shift: bool = False

    @property
    def is_found(self) -> bool:
        return self.p_value is None or self.p_value <= LEVEL

    @property
    def is_drift(self) -> bool:
        return self.is_found and not self.is_label_shift


def measure(problem: Problem) -> Shift:
    """Tests the source as it is and, if that differs, with the class shares that fit best."""
    in_source, in_target = _sample(problem.source_x), _sample(problem.target_x)
    source, target = _rounded_alike(*problem.masked(in_source, in_target))
    groups = None
    if problem.source_groups is not None and problem.target_groups is not None:
        groups = problem.source_groups[in_source], problem.target_groups[in_target]
    shift = _test(source, target, np.ones(len(source)), groups)
    if not shift.is_found or problem.num_classes is None:
        return shift
    labels = np.unique(problem.source_y[in_source], return_inverse=True)[1]
    # Of a wide table, some evenly spaced columns are enough to find the shares, and often a drift.
    columns = slice(None, None, -(-source.shape[1] // _COLUMNS))
    few = source[:, columns], target[:, columns]
    weights = (_best_shares(few[0], labels, few[1]) / np.bincount(labels))[labels]
    is_wide = source.shape[1] > _COLUMNS
    if is_wide and _p_values(*few, weights, groups)[1].min() <= LEVEL / source.shape[1]:
        return shift
    return shift._replace(is_label_shift=not _test(source, target, weights, groups).is_found)


def distances(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each column's Kolmogorov–Smirnov distance, on a sample of rows that have NaN for blanks."""
    source, target = _rounded_alike(source[_sample(source)], target[_sample(target)])
    return _kolmogorov_smirnov(source, target, np.ones(len(source)))[0]


def _test(source: np.ndarray, target: np.ndarray, weights: np.ndarray, groups: _Groups) -> Shift:
    """Tests each column and, if none has moved, all of them jointly. `weights` are the source's."""
    found, p_values = _p_values(source, target, weights, groups)
    is_moved = p_values <= LEVEL / len(p_values)  # Bonferroni's correction.
    if is_moved.any():
        return Shift(found, is_moved)
    # Rejection sampling gives independent rows with the weights' class shares.
    is_kept = np.random.default_rng(0).random(len(weights)) * weights.max() < weights
    if groups:  # The rows are in a random order, so each group's first is a random one.
        is_kept &= ~pd.Series(groups[0]).duplicated().to_numpy()
        target = target[~pd.Series(groups[1]).duplicated().to_numpy()]
    return Shift(found, is_moved, _joint_test(source[is_kept], target))


def _p_values(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, groups: _Groups
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's distance and asymptotic p-value, which is too high if values are tied."""
    found, n, m = _kolmogorov_smirnov(source, target, weights)
    if groups:
        ranks = (pd.DataFrame(x).rank().to_numpy() for x in (source, target))
        correlation = np.maximum(*map(dependence.intraclass_correlation, ranks, groups))
        n = n / dependence.design_effect(groups[0], correlation)
        m = m / dependence.design_effect(groups[1], correlation)
    return found, scipy.special.kolmogorov(found * np.sqrt(n * m / np.maximum(n + m, 1)))


def _best_shares(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The mixture of the classes' distribution functions that is nearest the target's."""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
    ranks = _ranks(source, target)

    def distribution(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        below = np.hstack([groups @ (rows <= quantile) for quantile in _QUANTILES])
        counts = np.tile(groups @ np.isfinite(rows), len(_QUANTILES))
        return below / np.where(counts > 0, counts, np.nan)

    by_class = distribution(ranks[: len(source)], members)
    wanted = distribution(ranks[len(source) :], np.ones((1, len(target)), np.float32))
    gaps = np.nan_to_num(by_class - wanted).T
    # The last row draws the shares' sum towards 1, and the minimum then lies along the best ones.
    system = np.vstack([gaps / np.sqrt(len(gaps)), np.ones(len(members))])
    shares = scipy.optimize.nnls(system, np.r_[np.zeros(len(gaps)), 1])[0]
    return shares / shares.sum()


def _joint_test(source: np.ndarray, target: np.ndarray) -> float:
    """The p-value of a permutation test of the MMD, which sees changed correlations too."""
    source, target = (
        x[: next((rows for rows in _JOINT_ROWS if rows <= len(x)), len(x))]
        for x in (source, target)
    )
    if min(len(source), len(target)) < 4:  # So few rows have too few orders to reach the level.
        return 1.0
    first, second = np.split(_ranks(source, target), [len(source)])
    # Each domain gets the other's blanks too, or more of them in one would be a difference.
    ours, theirs = np.isnan(first), np.isnan(second)
    first = np.where(ours | np.resize(theirs[::-1], ours.shape), 0.5, first)
    second = np.where(theirs | np.resize(ours[::-1], theirs.shape), 0.5, second)
    return round(float(jit_cache.run(_p_value, first, second)), 3)


def _p_value(source: jax.Array, target: jax.Array) -> jax.Array:
    return losses.two_sample_test(jax.random.key(0), source, target).p_value


def _ranks(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each value's rank in its column of both domains, from 0 to 1. Blanks stay NaN."""
    return pd.DataFrame(np.concatenate([source, target])).rank(pct=True).to_numpy(np.float32)


def _sample(x: np.ndarray) -> np.ndarray:
    """Positions of rows. Tables of one size give the same ones, so a copy has no shift."""
    count = min(_FEATURE_ROWS, _CELLS_IN_A_SAMPLE // np.prod(x.shape[1:]))
    return np.random.default_rng(0).permutation(len(x))[:count]


def _by_blocks_of_columns(function: Callable[..., tuple]) -> Callable[..., tuple]:
    """Runs a column-wise function of both domains on blocks that fit the cache, in threads."""

    def on_blocks(source: np.ndarray, target: np.ndarray, *others: np.ndarray) -> tuple:
        width = max(_CELLS_IN_A_BLOCK // (len(source) + len(target)), 1)
        blocks = (np.s_[:, at : at + width] for at in range(0, source.shape[1], width))
        jobs = [functools.partial(function, source[one], target[one], *others) for one in blocks]
        return tuple(map(np.hstack, zip(*threads.run(jobs, 2), strict=True)))

    return on_blocks


@_by_blocks_of_columns
def _rounded_alike(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Brings each column to the precision of the domain that has less of it."""
    pairs = [_precision(x[:_ROWS_FOR_DECIMALS]) for x in (source, target)]
    steps, is_single = np.max(pairs, axis=0)
    factors = 1 / np.where(steps > 0, steps, 1)

    def rounded(x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            coarse = np.where(is_single, x.astype(np.float32), x)
        return np.where(steps > 0, np.round(x * factors) / factors, coarse)

    return rounded(source), rounded(target)


def _precision(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's decimal step, or 0, and whether it has been through single precision.

    A column of fewer than three steps has none, since rounding to it would hide a real change.
    """
    spans, x = np.fmax.reduce(x) - np.fmin.reduce(x), np.nan_to_num(x)
    steps = np.zeros(x.shape[1])
    for decimals in range(_MOST_DECIMALS, -1, -1):
        tolerance = np.minimum(1e-6 * np.abs(x), 0.01 * 0.1**decimals)
        is_round = np.abs(x - np.round(x, decimals)) <= tolerance
        steps[is_round.all(axis=0) & (spans > 1.5 * 0.1**decimals)] = 0.1**decimals
    with np.errstate(over="ignore"):
        return steps, (x == x.astype(np.float32)).all(axis=0)


@_by_blocks_of_columns
def _kolmogorov_smirnov(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's distance, and its numbers of values in the source and in the target."""
    # SciPy's `ks_2samp` takes no weights, and loops over the columns in Python.
    ours, theirs = ~np.isnan(source.T) * weights, 1.0 * ~np.isnan(target.T)
    totals, m = ours.sum(axis=1), theirs.sum(axis=1)
    n = totals**2 / np.maximum(np.square(ours).sum(axis=1), 1e-300)  # The effective sample size.
    pooled = np.concatenate([source.T, target.T], axis=1)
    order = np.argsort(pooled, axis=1)  # NaN comes last, and ends no tie.
    rises = np.concatenate([ours * m[:, None], -theirs * totals[:, None]], axis=1)
    gaps = np.abs(np.cumsum(np.take_along_axis(rises, order, axis=1), axis=1))[:, :-1]
    is_last_of_tie = np.diff(np.take_along_axis(pooled, order, axis=1), axis=1) > 0
    found = np.max(gaps * is_last_of_tie, axis=1) / np.maximum(totals * m, 1e-300)
    return found, n, m
