"""Tests on the labelled source, which settle what the looks of a column or a label cannot.

Labels are classes as integers, or numbers as floats. −1 and NaN are no label. Samples and
permutations have a fixed seed, so that a table is always read in the same way.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from shiftax.data.reading.table import Table

# In fewer rows, any pattern may be chance.
FEWEST_ROWS = 20
_MOST_ROWS, _MOST_CELLS = 2000, 2_000_000
# A dependence must beat this many shuffles. A difference must be this many standard errors.
_PERMUTATIONS, _STANDARD_ERRORS = 400, 3
# Runs of letters are hashed to this many columns. A column with few words gets indicators instead.
_TERMS, _FEW_WORDS = 512, 20
# An ordered column has over this many steps one way for each step the other way.
_STEPS_FOR_A_RESTART = 20
FIRST_ROWS = 200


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
    return _STEPS_FOR_A_RESTART * np.minimum(rises, falls) < np.maximum(rises, falls)


def is_even(x: np.ndarray) -> np.ndarray:
    """Whether each column's first rows go by equal steps, but for a pause now and then."""
    steps = np.diff(x[:FIRST_ROWS], axis=0)
    usual = np.median(steps, axis=0)
    return (np.abs(steps - usual) < np.abs(usual) / 10).mean(axis=0) > 0.9


def binned(values: np.ndarray, bins: int) -> np.ndarray:
    """Each value's quantile bin, from 0. Blanks have their own, and so has a frequent value."""
    if values.dtype.kind == "f" and len(pd.unique(values)) > bins:
        edges = np.unique(np.nanquantile(values, np.arange(1, bins) / bins, method="nearest"))
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        is_frequent = np.bincount(codes)[codes] > len(values) / bins / 2
        values = np.where(np.isnan(values), -1, 2 * np.searchsorted(edges, values) + is_frequent)
    return pd.factorize(values, use_na_sentinel=False)[0]


def predicts(values: np.ndarray, labels: np.ndarray, permutations: int = _PERMUTATIONS) -> bool:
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
    return all(statistic(random.permutation(classes)) < observed for _ in range(permutations))


def features(tables: Sequence[Table], columns: Sequence[int]) -> list[np.ndarray]:
    """These columns of each table as ranks of numbers, indicators of categories, and terms.

    Blanks are filled at random, since rows that lack a label often lack other cells too.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    random = np.random.default_rng(0)
    numbers = pd.DataFrame(np.concatenate([table.x[:, columns] for table in tables]))
    ranks = numbers.rank(pct=True).to_numpy()
    ranks = np.where(np.isnan(ranks), random.random(ranks.shape), ranks)
    parts = [np.ones((len(ranks), 1)), ranks[:, numbers.notna().any().to_numpy(bool)]]
    for column in sorted(tables[0].words.keys() & {*columns}):
        codes, words = pd.factorize(np.concatenate([table.words_in(column) for table in tables]))
        if not len(words):
            continue
        codes = np.where(codes < 0, random.choice(codes[codes >= 0], len(codes)), codes)
        if len(words) <= _FEW_WORDS:
            parts.append(np.eye(len(words))[codes])
        else:  # The digits of an id would tell the order of the rows.
            hashing = HashingVectorizer(analyzer="char", ngram_range=(2, 3), n_features=_TERMS)
            terms = hashing.transform(re.sub(r"\d", "", word[:1000]) for word in words)
            parts.append(terms.toarray()[codes])
    return np.split(np.hstack(parts), np.cumsum([*map(len, tables)])[:-1])


def out_of_bag(source: Table, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A forest's held-out probabilities of the classes that these rows have."""
    from sklearn.ensemble import ExtraTreesClassifier

    columns = np.flatnonzero(~is_even(source.x))  # A counter would tell labels that come in runs.
    (x,) = features([source.take(rows)], columns.tolist())
    options = {"min_samples_leaf": 2, "bootstrap": True, "oob_score": True, "random_state": 0}
    return ExtraTreesClassifier(50, **options).fit(x, classes).oob_decision_function_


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
    """A linear model's cross-validated predictions for x, and its predictions for `new_x`."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    held_out, new = cross_val_predict(Ridge(), x, y), Ridge().fit(x, y).predict(new_x)
    return held_out.reshape(y.shape), new.reshape(len(new_x), -1)


class Slope(NamedTuple):
    """The least-squares slope of one matrix on another, with a margin of some standard errors."""

    value: float
    margin: float

    @staticmethod
    def of(x: np.ndarray, y: np.ndarray) -> "Slope":
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        if not (size := np.sum(x**2)) > 1e-12:
            return Slope(0.0, np.inf)
        value = np.sum(x * y) / size
        error = np.linalg.norm(np.sum((y - value * x) * x, axis=1)) / size
        return Slope(value, _STANDARD_ERRORS * error)

    @property
    def is_positive(self) -> bool:
        return bool(self.value > self.margin)

    def is_far_under(self, other: "Slope") -> bool:
        gap = other.value - self.value
        return bool(gap > max(np.hypot(self.margin, other.margin), other.value / 2))
