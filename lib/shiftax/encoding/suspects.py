"""Warnings about columns and values that are probably not what they seem.

Each check reads a bounded sample, so that it costs little beside the fit.
"""

import re
import shlex
import warnings

import numpy as np
import pandas as pd

from shiftax.data.table import Table
from shiftax.data.tabular.sheet import listed, shown
from shiftax.encoding.categories import spelled
from shiftax.errors import ShiftaxWarning

# In fewer rows, any of these patterns may be chance.
FEWEST_ROWS = 20
_MOST_ROWS, _MOST_CELLS = 5000, 2_000_000
_ID_NAME = re.compile(r"(?i:(.*[ _.])?(id|key|index|row|no\.?|nr))|.*[a-z]I[Dd]")
_NINES = re.compile(r"-?9{2,}(\.9+|\.25)?|-9|-?(8{3,}|7{3,}|9+[78])|-?3276[78]|65535")


def sample_rows(rows: int, columns: int) -> np.ndarray:
    most = max(min(_MOST_ROWS, _MOST_CELLS // max(columns, 1)), 100)
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def check_ids(source: Table, numbers: np.ndarray) -> None:
    """Whole numbers that never repeat, and that count the rows or are named as ids."""
    if len(source) < FEWEST_ROWS:
        return
    head = source.x[:FEWEST_ROWS, numbers]
    may_be = (head == np.round(head)).all(axis=0) & np.diff(np.sort(head, axis=0), axis=0).all(0)
    for column in numbers[may_be].tolist():
        values = source.x[source.origins == source.origins[0], column]
        if len(values) < FEWEST_ROWS or (values % 1).any() or len(set(values)) < len(values):
            continue
        counts_rows = np.ptp(values) < 1.5 * len(values) or (np.diff(values) > 0).all()
        if counts_rows or _ID_NAME.fullmatch(source.columns[column]):
            warn(
                f"{source.name}: {shown(source.columns[column])} looks like an id or a row number, "
                f"from which a model learns only the order. If so, {source.leave_out(column)}."
            )


def check_leaks(source: Table, labels: np.ndarray) -> None:
    """A column that gives the label away. Integers are classes, and floats are numbers."""
    rows = sample_rows(*source.x.shape)
    if len(rows) < FEWEST_ROWS:
        return
    sample, labels = source.take(rows), labels[rows]
    find = _copies_of_number if labels.dtype.kind == "f" else _codes_of_class
    if leaks := find(sample, labels):
        warn(
            f"{source.name}: {listed([source.columns[column] for column in leaks])} gives the "
            "label away, like a copy or a code of it, so any accuracy will flatter. Unless it is "
            f"known before the label is, {source.leave_out(leaks[0])}."
        )


def _copies_of_number(sample: Table, labels: np.ndarray) -> list[int]:
    with np.errstate(all="ignore"):
        x, y = sample.x - sample.x.mean(axis=0), labels - labels.mean()
        correlations = y @ x / (np.linalg.norm(x, axis=0) * np.linalg.norm(y))
    return np.flatnonzero(np.abs(correlations) > 0.99999).tolist()


def _codes_of_class(sample: Table, labels: np.ndarray) -> list[int]:
    sizes = np.bincount(labels)
    most_values = min(3 * len(sizes), len(labels) // 4)
    distinct = 1 + (np.diff(np.sort(sample.x, axis=0), axis=0) > 0).sum(axis=0)
    is_possible = (distinct >= np.count_nonzero(sizes) - 1) & (distinct <= most_values)
    guessing_errors, leaks = len(labels) - sizes.max(), []
    for column in sorted({*np.flatnonzero(is_possible).tolist(), *sample.words}):
        values, cells = pd.factorize(sample.x[:, column], use_na_sentinel=False)
        if column in sample.words:
            values, cells = spelled(sample, column)
        if len(cells) <= most_values + 1 and guessing_errors >= 5:
            pairs = np.bincount(values * len(sizes) + labels, minlength=len(cells) * len(sizes))
            errors = len(labels) - pairs.reshape(len(cells), -1).max(axis=1).sum()
            if errors <= 0.02 * guessing_errors:
                leaks.append(column)
    return leaks


def check_codes(source: Table, target: Table, numbers: np.ndarray) -> None:
    """A column's least or greatest value, where it stands apart as codes for "missing" do."""
    tables = (source, target)
    x = np.concatenate([one.x[sample_rows(*one.x.shape)][:, numbers] for one in tables])
    if len(x) < FEWEST_ROWS:
        return
    found: dict[float, list[int]] = {}
    for extremes in (np.fmin.reduce(x), np.fmax.reduce(x)):
        is_extreme = x == extremes
        rest = np.where(is_extreme, np.nan, x)
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        gaps = np.maximum(low - extremes, extremes - high)
        for index in np.flatnonzero((high > low) & (gaps > 0.1 * (high - low))):
            others = rest[:, index][~np.isnan(rest[:, index])]
            if _is_code(extremes[index], is_extreme[:, index].sum(), gaps[index], others):
                found.setdefault(float(f"{extremes[index]:.7g}"), []).append(int(numbers[index]))
    for code, columns in found.items():
        names = [source.columns[column] for column in columns]
        where = " and ".join(
            one.name for one in tables if np.isclose(one.x[:, columns], code, atol=0).any()
        )
        text = f"{code:.7g}"
        is_general = _NINES.fullmatch(text) and abs(code) > 100
        entries = [text] if is_general else [f"{name}={text}" for name in names[:6]]
        remedy = f"declare it with --missing={shlex.quote(','.join(entries))}"
        warn(
            f"{where}: {text} stands far from the other values of {listed(names)}, like a code "
            f"for a missing value. If it is one, {remedy if source.is_file else 'make it NaN'}."
        )


def _is_code(value: float, count: int, gap: float, others: np.ndarray) -> bool:
    spread = np.ptp(others)
    if _NINES.fullmatch(f"{value:.7g}"):
        is_impossible = value < 0 <= others.min()
        return bool(gap > spread * (0.5 if is_impossible else 2 if count > 1 else 10))
    if count < 5 or value % 1 or len(np.unique(others)) < FEWEST_ROWS:
        return False
    if value <= 0 < others.min():  # Such as a blood pressure of 0. Mostly zeros are real ones.
        return bool(count < len(others) and gap > np.ptp(np.percentile(others, [25, 75])))
    return bool(gap > spread * (0.5 if value < 0 <= others.min() else 10))


def warn(message: str) -> None:
    warnings.warn(message, ShiftaxWarning, stacklevel=3)
