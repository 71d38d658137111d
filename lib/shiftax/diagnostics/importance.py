"""How much a fitted method's predictions depend on each column. No label is read."""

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
    live = random.permutation(np.flatnonzero(problem.target_weights))[:BATCH_ROWS]
    others = random.choice(np.flatnonzero(problem.source_weights), len(live))
    # Blanks take the column's other values, or else the source's.
    x = pd.DataFrame(problem.masked(others[:0], live)[1]).ffill().bfill().to_numpy()
    outputs = predictor.predict(x := np.where(np.isnan(x), problem.source_x[others], x))
    # Classes are drawn equally often, or else the column that finds a rare one would seem idle.
    classes = outputs.argmax(axis=1)
    chances = 1 / np.bincount(classes)[classes]
    drawn = random.choice(len(live), _ROWS_DRAWN, p=chances / chances.sum())
    x, outputs = x[drawn], outputs[drawn]
    groups = _groups(x, outputs, columns)
    sizes = np.bincount(groups[np.unique(columns)])
    count = int(np.clip(_CELLS // (len(columns) * len(sizes)), *_ROWS))
    cells = np.take_along_axis(x, random.integers(len(x), size=(count, len(groups)))[:, columns], 0)
    # The source shows the other values of a column that is constant in the target.
    cells = np.where(np.ptp(x, axis=0) == 0, problem.source_x[np.resize(others, count)], cells)

    def on_batch(places: np.ndarray) -> np.ndarray:
        group, row = np.divmod(places, count)
        return predictor.predict(np.where(groups[columns] == group[:, None], cells[row], x[row]))

    def effect(changed: np.ndarray, own: np.ndarray) -> np.ndarray:
        squares = np.square(changed - own).reshape(len(sizes), -1).sum(axis=1) / count / 2
        return ((squares + 1e-30) / sizes)[np.minimum(groups, len(sizes) - 1)]

    # A compiled method already has a program for batches of the target's size.
    changed = in_batches(on_batch, np.arange(len(sizes) * count), max(len(live), _GROUPS))
    pair = np.nan_to_num(changed).reshape(len(sizes), count, -1), outputs[:count]
    indices = effect(*pair) * np.isin(np.arange(len(groups)), columns)
    if problem.num_classes:
        own = np.arange(count), classes[drawn[:count]]
        pair = tuple(logit(np.clip(one[..., *own], 1e-6, 1 - 1e-6)) for one in pair)
    return indices / min(indices.sum(), outputs.var(axis=0).sum() or np.inf), effect(*pair)[columns]


def _groups(x: np.ndarray, outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The group of each of the table's columns, numbered from 0 without gaps."""
    covariances = np.linalg.norm((outputs - outputs.mean(axis=0)).T @ x, axis=0)
    deviations = x.std(axis=0)
    strengths = np.full(columns.max() + 1, -1.0)
    np.maximum.at(strengths, columns, covariances / np.where(deviations > 0, deviations, np.inf))
    ranks = np.argsort(np.argsort(-strengths, kind="stable"))
    return np.where(ranks < _GROUPS, ranks, _GROUPS // 2 + ranks % (_GROUPS // 2))
