"""The rows that `auto` and the estimate work on: distinct, in a fixed order, and not too many."""

import numpy as np

from shiftax.problem import Problem

SOURCE_ROWS = 15_360
TARGET_ROWS = 5120
LABELLED_ROWS = 2000
_ROWS_OF_A_CLASS = 100
_CELLS_FOR_A_ROW = 10


def of(problem: Problem, seed: int) -> Problem:
    """The same for any order of the rows. Copies become one row of greater weight, so that none
    is validated on its own twin. A rare class and the labelled target rows are kept first.
    """
    random = np.random.default_rng(seed)
    keys = [problem.source_y, problem.source_domains]
    source, weights = _distinct(problem.source_x, problem.source_weights, keys, random)
    classes = problem.source_y[source] if problem.num_classes else np.zeros(len(source), int)
    sizes = np.bincount(classes)
    quotas = np.minimum(np.maximum(sizes * SOURCE_ROWS // len(source), _ROWS_OF_A_CLASS), sizes)
    kept = places_in_class(classes) < quotas[classes]
    weights = (weights * sizes[classes] / quotas[classes])[kept] * min(kept.mean(), 1)

    keys = [] if problem.target_y is None else [np.nan_to_num(problem.target_y, nan=np.inf)]
    target, counts = _distinct(problem.target_x, problem.target_weights, keys, random)
    is_labelled = problem.is_labelled[target]
    is_first = is_labelled & (np.cumsum(is_labelled) <= LABELLED_ROWS)
    others = ~is_labelled & (np.cumsum(~is_labelled) <= TARGET_ROWS - is_first.sum())
    part = problem.rows(source[kept], target[is_first | others])
    part = part.replace(source_weights=weights, target_weights=counts[is_first | others])
    return part if is_first.any() else part.replace(target_y=None)


def repeats_by_chance(x: np.ndarray) -> bool:
    """Whether the columns have so few values that equal rows are no sign of copies."""
    cells = 1
    for column in x.T:
        if (cells := cells * len(np.unique(column))) > _CELLS_FOR_A_ROW * len(x):
            return False
    return True


def places_in_class(classes: np.ndarray) -> np.ndarray:
    """For each row, how many of its class come before it."""
    order = np.argsort(classes, kind="stable")
    return np.argsort(order) - np.searchsorted(classes[order], classes)


def _distinct(
    x: np.ndarray, weights: np.ndarray, keys: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One of each row that has weight, shuffled, and the weight of all its copies."""
    live = np.flatnonzero(weights)
    x, keys = x[live].astype(np.float64, copy=False), [key[live] for key in keys]
    low, span = x.min(axis=0), np.ptp(x, axis=0)
    # Rounding, as in a saved file, moves this sum only a little, and so seldom changes the order.
    factors = np.random.default_rng(0).uniform(1, 2, x.shape[1]) / np.where(span > 0, span, 1)
    order = np.lexsort([*keys, np.sum((x - low) * factors, axis=1)])
    is_new = np.ones(len(order), bool)
    is_new[1:] = (x[order[1:]] != x[order[:-1]]).any(axis=1)
    is_new |= not is_new.all() and repeats_by_chance(x)
    for key in keys:
        is_new[1:] |= key[order[1:]] != key[order[:-1]]
    shuffle = random.permutation(is_new.sum())
    totals = np.add.reduceat(weights[live[order]], np.flatnonzero(is_new))
    return live[order[is_new]][shuffle], totals[shuffle]
