"""How much a fitted method's predictions depend on each column. No label is read."""

import numpy as np

from shiftax.pipeline import BATCH_ROWS, Predictor, in_batches
from shiftax.problem import Problem

# Bounds on the work. The columns of a wide table are measured in groups.
GROUPS = 128
_ROWS, _CELLS = (16, 256), 10_000_000
_ROWS_DRAWN = 1024


def indices(predictor: Predictor, problem: Problem, columns: np.ndarray, seed: int) -> np.ndarray:
    """Each column's total-effect index (Jansen 1999). They are scaled up to sum to at least 1.

    That is half the mean squared change of the outputs when the column's cells come from other
    rows, over the outputs' variance.
    Of a wide table, the columns that correlate most with the outputs are measured alone. The others
    are measured in groups, whose members get equal parts.

    Args:
      predictor: The fitted method.
      problem: The rows.
      columns: For each encoded column, the position of the table's column that it comes from, [d].
      seed: Decides everything random.
    """
    random = np.random.default_rng(seed)
    live = random.permutation(np.flatnonzero(problem.target_weights))[:BATCH_ROWS]
    outputs = predictor.predict(problem.target_x[live])
    # Classes are drawn equally often, or else the column that finds a rare one would seem idle.
    classes = outputs.argmax(axis=1)
    chances = 1 / np.bincount(classes)[classes]
    drawn = random.choice(len(live), _ROWS_DRAWN, p=chances / chances.sum())
    x, outputs = problem.target_x[live[drawn]], outputs[drawn]
    groups, present = _groups(x, outputs, columns), np.unique(columns)
    sizes = np.bincount(groups[present])
    count = int(np.clip(_CELLS // (len(columns) * len(sizes)), *_ROWS))

    donors = random.integers(len(x), size=(count, len(groups)))[:, columns]
    cells = np.take_along_axis(x, donors, axis=0)
    # The source shows the other values of a column that is constant in the target.
    is_constant = np.ptp(x, axis=0) == 0
    others = random.choice(np.flatnonzero(problem.source_weights), count)
    cells[:, is_constant] = problem.source_x[others][:, is_constant]
    changed = with_cells(predictor, x[:count], cells, groups[columns], len(problem.target_x))
    effects = np.square(changed - outputs[:count]).sum(axis=2).mean(axis=1) / 2 + 1e-30
    result = np.zeros(len(groups))
    result[present] = (effects / sizes)[groups[present]]
    return result / min(result.sum(), outputs.var(axis=0).sum() or np.inf)


def _groups(x: np.ndarray, outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The group of each of the table's columns, numbered from 0 without gaps."""
    covariances = np.linalg.norm((outputs - outputs.mean(axis=0)).T @ x, axis=0)
    deviations = x.std(axis=0)
    strengths = np.full(columns.max() + 1, -1.0)
    np.maximum.at(strengths, columns, covariances / np.where(deviations > 0, deviations, np.inf))
    ranks = np.argsort(np.argsort(-strengths, kind="stable"))
    return np.where(ranks < GROUPS, ranks, GROUPS // 2 + ranks % (GROUPS // 2))


def with_cells(
    predictor: Predictor, rows: np.ndarray, cells: np.ndarray, groups: np.ndarray, batch_rows: int
) -> np.ndarray:
    """The outputs [groups, n, C] on the rows [n, d], with each group in turn set to these cells.

    A compiled method already has a program for batches of `batch_rows`.
    """

    def on_batch(places: np.ndarray) -> np.ndarray:
        group, row = np.divmod(places, len(rows))
        return predictor.predict(np.where(groups == group[:, None], cells[row], rows[row]))

    count = groups.max() + 1
    flat = in_batches(on_batch, np.arange(count * len(rows)), max(batch_rows, GROUPS))
    return np.nan_to_num(flat).reshape(count, len(rows), -1)
