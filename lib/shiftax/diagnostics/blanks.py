"""What a blank in each column costs a fitted method, which is handed the column's median."""

import numpy as np

from shiftax.diagnostics import calibration
from shiftax.diagnostics.importance import GROUPS, with_cells
from shiftax.pipeline import Predictor
from shiftax.problem import Problem

# Bounds on the work. The columns of a wide table are measured in groups.
_ROWS, _CELLS = 128, 2_000_000
_VARIANCES = np.r_[0, np.geomspace(0.03, 3000, 16)]


def variances(predictor: Predictor, problem: Problem, seed: int) -> np.ndarray:
    """The `blank_variances` of `Calibrated`, [d].

    Some target rows are predicted with a column at its median, and again with values of the column.
    In regression the variance is the mean squared difference. Among classes it is the one under
    which the first probabilities, once shrunk, best foretell the second.
    """
    random, width = np.random.default_rng(seed), problem.target_x.shape[1]
    groups = np.arange(width) % GROUPS
    sizes = np.bincount(groups)
    count = int(np.clip(_CELLS // (width * len(sizes)), 2, _ROWS))
    rows = problem.target_x[random.integers(len(problem.target_x), size=count)]
    medians = np.median(problem.target_x, axis=0)
    filled, known = (
        with_cells(predictor, rows, cells, groups, len(problem.target_x))
        for cells in (
            np.broadcast_to(medians, rows.shape),
            _values(problem, medians, count, random),
        )
    )
    if problem.num_classes is None:
        return (np.square(known - filled).mean(axis=(1, 2)) / sizes)[groups]
    flat, shares = filled.reshape(-1, problem.num_classes), known.mean(axis=(0, 1))
    shrunk = (calibration.shrunk(flat, shares, 1.0, np.array([one])) for one in _VARIANCES)
    errors = [np.square(one.reshape(known.shape) - known).sum(axis=(1, 2)) for one in shrunk]
    return (_VARIANCES[np.argmin(errors, axis=0)] / sizes)[groups]


def _values(
    problem: Problem, medians: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Evenly spaced quantiles of the target's known values in each column, [count, d]."""
    drawn = (random.integers(len(x), size=10 * count) for x in (problem.source_x, problem.target_x))
    source, target = problem.masked(*drawn)
    # Where the target has hardly any, the source shows how far they would spread.
    is_empty = np.isnan(target).mean(axis=0) > 0.8
    target[:, is_empty] = (source - np.median(problem.source_x, axis=0) + medians)[:, is_empty]
    places = (random.permutation(count)[:, None] + 0.5) / count * np.isfinite(target).sum(axis=0)
    values = np.take_along_axis(np.sort(target, axis=0), places.astype(int), axis=0)
    return np.where(np.isnan(values), medians, values)
