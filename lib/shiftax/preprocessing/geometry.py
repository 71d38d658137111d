"""The few ways to scale features that are worth trying, and a test of them on the source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftax.preprocessing.steps import COMPONENTS
from shiftax.problem import Problem

ROWS = 1000
_NEIGHBOURS = 3
# With few features a row's length tells classes apart, and with many it is mostly noise.
MIN_FEATURES_FOR_UNIT_LENGTH, _UNIT_LENGTH_USUAL_FROM = 20, 100


class Geometry(NamedTuple):
    """`scale` is "zscore" or "centre". The steps `after` it are the same for both domains."""

    before: tuple[str, ...]
    scale: str
    after: tuple[str, ...]

    def steps(self, by: str) -> tuple[str, ...]:
        """Scaled by "source", "domain" or "domain_mix"."""
        return *self.before, f"{by}_{self.scale}", *self.after


def has_units(x: np.ndarray) -> bool:
    """Whether each column has a unit of its own. Many are taken to be of one kind, as pixels are.

    The columns of categories do not count. They hold 0, 1, and one value that fills their blanks.
    """
    if x.shape[1] <= COMPONENTS:
        return True
    x = x[:: -(-len(x) // ROWS)]
    fills = np.where(x < 1, x, 0).max(axis=0)
    is_indicator = np.all((x == 0) | (x == 1) | (x == fills), axis=0)
    # Sparse counts have many such columns too, but their other columns are mostly 0.
    others = x[:, ~is_indicator]
    return bool(0 < others.shape[1] <= COMPONENTS and np.mean(others == 0) < 0.5)


def options(problem: Problem) -> list[Geometry]:
    """The usual one comes first."""
    columns, unit = problem.source_x.shape[1], ("unit_length",)
    last = ("components",) * (columns > COMPONENTS) + ("source_centre",)
    if has_units(problem.source_x):
        lengths = [unit, ()] if columns >= _UNIT_LENGTH_USUAL_FROM else [(), unit]
        found = [Geometry(("tails",), "zscore", one + last) for one in lengths]
        return found if columns >= MIN_FEATURES_FOR_UNIT_LENGTH else found[:1]
    least = min(problem.source_x.min(), problem.target_x.min())
    roots: list[tuple[str, ...]] = [("square_root",), ()] if least >= 0 else [()]
    after = unit + last
    return [
        Geometry(roots[0], "zscore", after),
        *(Geometry(r + unit, "centre", after) for r in roots),
    ]


def neighbour_hits(problem: Problem) -> np.ndarray:
    """For each source row, the share of its nearest neighbours that have its class."""
    x, labels = problem.source_x.astype(np.float32), problem.source_y
    distances = np.sum(x * x, axis=1) - 2 * x @ x.T
    np.fill_diagonal(distances, np.inf)
    count = min(_NEIGHBOURS, len(x))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.mean(labels[nearest] == labels[:, None], axis=1)


def best(hits: Sequence[np.ndarray]) -> int:
    """The first option stays unless another beats it by more than a standard error."""
    scores = np.mean(hits, axis=1)
    scores[0] += np.std(hits[0]) / np.sqrt(len(hits[0])) + 0.002
    return int(scores.argmax())
