"""Rows that must not shape the fit: outliers, empty ones and a row of totals.

A row is an outlier if it is 15 times as far from its domain's medians as 98% of the rows are, and
beyond a gap of a factor of three, which a long tail does not have. A domain needs 20 rows for this
test. An outlier gets a warning and no weight in the fit, and is still predicted. Far rows whose
labels set them apart, as those of a rare fault do, are kept and learned.

A source's last row is dropped, with a warning, if it holds the sums of the other rows, or if it
alone has a label such as ``Total``.
"""

import dataclasses
import re

import numpy as np

from shiftax.data.encoding import evidence
from shiftax.data.encoding.evidence import FEWEST_ROWS, sample_rows
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import limits
from shiftax.data.reading.tabular.sheet import shown

# At most this share of the rows can be outliers. More than that are part of the distribution.
_OUTLIER_SHARE = 0.02
# How many times as far out as the furthest ordinary row. Real counts and incomes reach ten.
_OUTLIER_FACTOR = 15
# And how many times as far out as the next row, since a long tail has no such gap.
_GAP = 3
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|totale?|average|mean", re.IGNORECASE)


def find(x: np.ndarray, factor: float = _OUTLIER_FACTOR) -> tuple[np.ndarray, np.ndarray]:
    """The outlier rows of a matrix that may hold NaN, and the column in which each is furthest."""
    if len(x) < FEWEST_ROWS or not x.shape[1]:
        return np.zeros(0, int), np.zeros(0, int)
    sample = np.sort(x[sample_rows(*x.shape)], axis=0)
    counts, columns = len(sample) - np.isnan(sample).sum(axis=0), np.arange(x.shape[1])
    tail = np.ceil(_OUTLIER_SHARE * counts).astype(int)
    low, middle, high = (sample[at, columns] for at in (tail, counts // 2, counts - 1 - tail))
    spread = np.where((high > low) & (counts >= FEWEST_ROWS), high - low, np.inf)

    def scaled(rows: np.ndarray) -> np.ndarray:
        return np.fmax(np.abs(rows - middle) / spread, 0)

    step = limits.rows_in_a_block(x.shape[1])
    with np.errstate(over="ignore"):
        blocks = (scaled(x[start : start + step]) for start in range(0, len(x), step))
        distances = np.concatenate([np.linalg.norm(block, axis=1) for block in blocks])
        far = np.sort(distances)[-1 - int(np.ceil(_OUTLIER_SHARE * len(x))) :]
        starts = far[1:][(far[1:] > factor * max(far[0], 1)) & (far[1:] > _GAP * far[:-1])]
        rows = np.flatnonzero(distances >= starts[0]) if len(starts) else np.zeros(0, int)
        return rows, scaled(x[rows]).argmax(axis=1)


def weights(
    source: Table, target: Table, numbers: np.ndarray, labels: np.ndarray, domains: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """For each table, 0 for a row that is empty or an outlier, and 1 for others; and warnings.

    Where the labels of a column's outliers set them apart, as a rare fault's do, values of their
    size are real in both tables.
    """
    found = _furthest(source, numbers, domains), _furthest(target, numbers, np.zeros(len(target)))
    real = np.zeros(len(source.columns))
    for column in np.unique(found[0][found[0] >= 0]):
        if evidence.predicts(is_far := found[0] == column, labels):
            real[column] = _OUTLIER_FACTOR * np.median(np.abs(source.x[is_far, column]))
    results, warnings = [], []
    for table, columns in zip((source, target), found, strict=True):
        values = table.x[np.arange(len(table)), columns]
        is_outlier = (columns >= 0) & (np.abs(values) >= real[columns])
        results.append(1.0 - (is_outlier | table.is_empty()))
        if len(rows := np.flatnonzero(is_outlier)):
            warnings.append(
                f"{table.place(rows[0], columns[rows[0]])}: {values[rows[0]]:.7g} is far from all "
                f"other rows{likewise(table, rows)}. Such a row has no say in the fit. Look for a "
                "typing slip, another unit, a total or a code for a missing value."
            )
    return results[0], results[1], warnings


def _furthest(table: Table, numbers: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """For each outlier in its domain, the column in which it is furthest. −1 for other rows."""
    x = table.x if len(numbers) == len(table.columns) else table.x[:, numbers]
    furthest, is_filled = np.full(len(table), -1), ~table.is_empty()
    for domain in np.unique(domains):
        members = np.flatnonzero(is_filled & (domains == domain))
        rows, columns = find(x if len(members) == len(x) else x[members])
        furthest[members[rows]] = numbers[columns]
    return furthest


def likewise(table: Table, rows: np.ndarray) -> str:
    """Names the rows after the first."""
    if len(rows) == 1:
        return ""
    more = f" and {len(rows) - 6:,} more" if len(rows) > 6 else ""
    named = ", ".join(map(str, table.rows[rows[1:6]]))
    return f" (likewise row{'s' * (len(rows) > 2)} {named}{more})"


def without_totals(source: Table) -> Table:
    """Drops a last row that sums up the others, before its label can become a class."""
    if len(source) < 4 or source.labels is None:
        return source
    last, label = source.x[-1], source.labels[-1]
    is_given = ~np.isnan(last)
    with np.errstate(over="ignore"):
        sums = np.nansum(source.x[:-1], axis=0)
    is_sum = np.isclose(last, sums, rtol=1e-4, atol=0)[is_given]
    telling = np.count_nonzero(np.count_nonzero(source.x[:-1], axis=0)[is_given] > 2)
    is_named = bool(_TOTAL.fullmatch(str(label))) and label not in source.labels[:-1]
    if not (is_named or (is_sum.all() and telling >= 2)):
        return source
    warning = (
        f"{source.place(len(source) - 1)} ({shown(label)}) looks like a row of totals, and is "
        "left out. Delete it from the file, or move it up if it is a sample."
    )
    return dataclasses.replace(source.take(slice(-1)), warnings=(*source.warnings, warning))
