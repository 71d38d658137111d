"""Tests on the labelled source, which settle what the looks of a column or a label cannot.

Labels are classes as integers, or numbers as floats. −1 and NaN are no label. Samples and
permutations have a fixed seed, so that a table is always read in the same way.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftax.io.table import Table

# In fewer rows, any pattern may be chance.
FEWEST_ROWS = 20
_MOST_ROWS, _MOST_CELLS = 2000, 2_000_000
# A dependence must beat this many shuffles. A difference must be this many standard errors.
_PERMUTATIONS, _STANDARD_ERRORS = 400, 3
_HASHED_TERMS = 512


def sample_rows(rows: int, columns: int = 1) -> np.ndarray:
    """A bounded sample, so that a test costs little beside the fit."""
    most = max(min(_MOST_ROWS, _MOST_CELLS // max(columns, 1)), 100)
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def sample_of(*masks: np.ndarray, columns: int = 1) -> np.ndarray:
    """A bounded sample of each mask's rows, so that a rare group is not lost."""
    groups = map(np.flatnonzero, masks)
    return np.concatenate([rows[sample_rows(len(rows), columns)] for rows in groups])


def is_labelled(labels: np.ndarray) -> np.ndarray:
    return ~np.isnan(labels) if labels.dtype.kind == "f" else labels >= 0


def is_ordered(x: np.ndarray) -> np.ndarray:
    """Whether each column rises or falls from row to row, but for a restart now and then."""
    rises, falls = (x[1:] > x[:-1]).sum(axis=0), (x[1:] < x[:-1]).sum(axis=0)
    return FEWEST_ROWS * np.minimum(rises, falls) < np.maximum(rises, falls)


def binned(values: np.ndarray, bins: int) -> np.ndarray:
    """Each value's quantile bin, from 0. Blanks have their own, and so has a frequent value."""
    if values.dtype.kind == "f" and len(pd.unique(values)) > bins:
        edges = np.unique(np.nanquantile(values, np.arange(1, bins) / bins, method="nearest"))
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        is_frequent = np.bincount(codes)[codes] > len(values) / bins / 2
        values = np.where(np.isnan(values), -1, 2 * np.searchsorted(edges, values) + is_frequent)
    return pd.factorize(values, use_na_sentinel=False)[0]


def predicts(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labels depend on a column or a mask, by a permutation test of chi-squared."""
    known = is_labelled(labels)
    rows = sample_of(known & values, known & ~values) if values.dtype == bool else sample_of(known)
    if not len(rows):
        return False
    bins = max(int(len(rows) ** (1 / 3)), 2)
    groups, classes = binned(values[rows], bins), binned(labels[rows], bins)
    expected = np.outer(np.bincount(groups), np.bincount(classes)).ravel()

    def statistic(classes: np.ndarray) -> float:
        counts = np.bincount(groups * (classes.max() + 1) + classes, minlength=len(expected))
        return float(np.sum(counts**2 / expected))

    observed, random = statistic(classes) * (1 - 1e-9), np.random.default_rng(0)
    return all(statistic(random.permutation(classes)) < observed for _ in range(_PERMUTATIONS))


def features(tables: Sequence[Table], columns: Sequence[int]) -> list[np.ndarray]:
    """These columns of each table as ranks of numbers, indicators of categories, and terms."""
    from sklearn.feature_extraction.text import HashingVectorizer

    numbers = pd.DataFrame(np.concatenate([table.x[:, columns] for table in tables]))
    parts = [np.ones((len(numbers), 1)), numbers.rank(pct=True).fillna(0.5).to_numpy()]
    for column in sorted(tables[0].words.keys() & {*columns}):
        cells = pd.Series(
            np.concatenate([table.words_in(column) for table in tables]), dtype=object
        )
        if cells.nunique() <= FEWEST_ROWS:
            parts.append(pd.get_dummies(cells).to_numpy(float))
        else:  # The digits of an id would tell the order of the rows.
            hashing = HashingVectorizer(
                analyzer="char", ngram_range=(2, 3), n_features=_HASHED_TERMS
            )
            terms = hashing.transform(re.sub(r"\d", "", cell[:1000]) for cell in cells.fillna(""))
            parts.append(terms.toarray())
    return np.split(np.hstack(parts), np.cumsum([*map(len, tables)])[:-1])


def out_of_bag(source: Table, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A forest's held-out probabilities of the classes that these rows have."""
    from sklearn.ensemble import RandomForestClassifier

    # A counter would tell any labels that come in runs.
    columns = np.flatnonzero(~is_ordered(source.x[np.sort(rows)])).tolist()
    forest = RandomForestClassifier(50, min_samples_leaf=2, oob_score=True, random_state=0)
    return forest.fit(*features([source.take(rows)], columns), classes).oob_decision_function_


def separation(source: Table, first: np.ndarray, second: np.ndarray) -> float:
    """How well the features tell two sets of rows apart: 2·AUC − 1, or 0 if it may be chance."""
    rows = sample_of(first, second, columns=len(source.columns))
    is_first = first[rows]
    sizes = np.bincount(is_first, minlength=2)
    by_chance = _STANDARD_ERRORS * np.sqrt((len(rows) + 1) / max(3 * sizes.prod(), 1))
    if by_chance >= 1:
        return 0.0
    ranks = pd.Series(out_of_bag(source, rows, is_first)[:, 1]).rank().to_numpy()
    score = 2 * (ranks[is_first].mean() - ranks[~is_first].mean()) / len(rows)
    return float(score) if score > by_chance else 0.0


def as_matrix(labels: np.ndarray) -> np.ndarray:
    """One-hot classes, or the ranks of numbers, less their means, [n, k]."""
    series = pd.Series(labels)
    y = series.rank().to_frame() if labels.dtype.kind == "f" else pd.get_dummies(series) * 1.0
    return (y - y.mean()).to_numpy()


def held_out_ridge(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fits the even rows, and predicts the odd ones and the new ones, [rows, k]."""
    from sklearn.linear_model import RidgeCV

    ridge = RidgeCV(np.logspace(-1, 2, 4)).fit(x[::2], y[::2])
    return tuple(ridge.predict(rows).reshape(len(rows), -1) for rows in (x[1::2], new_x))


def slope(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The ends of a confidence interval for the one factor that best takes x to y, both [n, k]."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    if not (size := np.sum(x**2)) > 1e-12:
        return -np.inf, np.inf
    factor = np.sum(x * y) / size
    margin = _STANDARD_ERRORS * np.linalg.norm(np.sum((y - factor * x) * x, axis=1)) / size
    return factor - margin, factor + margin
