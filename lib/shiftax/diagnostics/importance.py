"""How much a fitted method's predictions depend on each column.

The importance is the mean squared change of the outputs when the column's cells come from other
rows, which is the total-effect Sobol index. It reads no label, and works for every method. It
describes the model, and not causes: of two copies of a column, the model may use either.

Past 128 columns, the 64 that correlate most with the predictions are measured alone. The others are
measured in 64 groups, and share their groups' figures.
"""

import numpy as np
import pandas as pd
from scipy.special import logit

from shiftax.methods.predictors import BATCH_ROWS, Predictor, in_batches
from shiftax.problem import Problem

# Bounds on the work. The columns of a wide table are measured in groups.
_GROUPS, _ROWS, _CELLS = 128, (16, 256), 10_000_000
_ROWS_DRAWN = 1024


def effects(
    predictor: Predictor, problem: Problem, columns: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Half the mean squared change of the outputs when a column's cells come from other rows.

    `columns` [d] gives each encoded column the position of the table's column that it comes from.
    Of a wide table, those that correlate most with the outputs are measured alone. The others are
    measured in groups, whose members get equal parts.

    Returns:
      For each of the table's columns, that change over the outputs' variance. This is the
      total-effect index (Jansen 1999), scaled up to sum to at least 1. And for each encoded column,
      that change in the log-odds or the z-score, which is the variance that a blank leaves.
    """
    random = np.random.default_rng(seed)
    in_target = random.permutation(np.flatnonzero(problem.target_weights))[:BATCH_ROWS]
    in_source = random.choice(np.flatnonzero(problem.source_weights), len(in_target))
    x, outputs = _drawn_by_class(predictor, _filled(problem, in_source, in_target), random)
    groups = _groups(x, outputs, columns)
    sizes = np.bincount(groups[np.unique(columns)])
    count = int(np.clip(_CELLS // (len(columns) * len(sizes)), *_ROWS))

    # The encoded columns of one column of the table take their cells from the same row.
    donors = random.integers(len(x), size=(count, len(groups)))[:, columns]
    cells = np.take_along_axis(x, donors, axis=0)
    # The source shows the other values of a column that is constant in the target.
    cells = np.where(np.ptp(x, axis=0) == 0, problem.source_x[np.resize(in_source, count)], cells)

    def with_a_group_swapped(places: np.ndarray) -> np.ndarray:
        group, row = np.divmod(places, count)
        return predictor.predict(np.where(groups[columns] == group[:, None], cells[row], x[row]))

    # A compiled method already has a program for batches of the target's size.
    batch = max(len(in_target), _GROUPS)
    after = in_batches(with_a_group_swapped, np.arange(len(sizes) * count), batch)
    after = np.nan_to_num(after).reshape(len(sizes), count, -1)
    before = outputs[:count]

    indices = _by_column(after - before, groups, sizes) * np.isin(np.arange(len(groups)), columns)
    indices /= min(indices.sum(), outputs.var(axis=0).sum() or np.inf)
    if problem.num_classes:
        likeliest = before.argmax(axis=1)
        after, before = _log_odds(after, likeliest), _log_odds(before, likeliest)
    return indices, _by_column(after - before, groups, sizes)[columns]


def _filled(problem: Problem, in_source: np.ndarray, in_target: np.ndarray) -> np.ndarray:
    """Those target rows. A blank takes a neighbouring row's value, or else the source's."""
    _, masked = problem.masked(in_source[:0], in_target)
    x = pd.DataFrame(masked).ffill().bfill().to_numpy()
    return np.where(np.isnan(x), problem.source_x[in_source], x)


def _drawn_by_class(
    predictor: Predictor, x: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their outputs, with each predicted class drawn equally often.

    Otherwise the column that finds a rare class would seem idle.
    """
    outputs = predictor.predict(x)
    classes = outputs.argmax(axis=1)
    chances = 1 / np.bincount(classes)[classes]
    drawn = random.choice(len(x), _ROWS_DRAWN, p=chances / chances.sum())
    return x[drawn], outputs[drawn]


def _by_column(changes: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Half the mean square of each group's changes [groups, n, C], shared among its columns."""
    squares = np.square(changes).sum(axis=2).mean(axis=1) / 2
    return ((squares + 1e-30) / sizes)[np.minimum(groups, len(sizes) - 1)]


def _log_odds(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Those of one class for each row, [..., n, 1]."""
    chosen = probabilities[..., np.arange(len(classes)), classes]
    return logit(np.clip(chosen, 1e-6, 1 - 1e-6))[..., None]


def _groups(x: np.ndarray, outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The group of each of the table's columns, numbered from 0 without gaps."""
    covariances = np.linalg.norm((outputs - outputs.mean(axis=0)).T @ x, axis=0)
    deviations = x.std(axis=0)
    strengths = np.full(columns.max() + 1, -1.0)
    np.maximum.at(strengths, columns, covariances / np.where(deviations > 0, deviations, np.inf))
    ranks = np.argsort(np.argsort(-strengths, kind="stable"))
    return np.where(ranks < _GROUPS, ranks, _GROUPS // 2 + ranks % (_GROUPS // 2))
