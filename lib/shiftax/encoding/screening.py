"""Finds the columns that would spoil a fit: ids, clocks, names, dates and leaked labels."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from shiftax.encoding.categories import count, spelled
from shiftax.encoding.kinds import Kind
from shiftax.encoding.outliers import FEWEST_ROWS, sample_rows
from shiftax.io.table import Table
from shiftax.io.tabular.sheet import listed

_ID, _CLOCK, _DATES = "ids or row numbers", "a clock or a counter", "dates or times"
_NAMES, _LEAK = "ids or names", "it gives the label away, and the target lacks it"

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(uu|gu)?id|id[ _.-].*)|.*[a-z]I[Dd]")
# These also name measurements, so they count only if the values do not repeat.
_NUMBERING_NAME = re.compile(
    r"(.*[ _.-])?(key|idx|row|no\.?|nr)|index|#"
    r"|(row|serial|order|account|record|sample|case|customer|client|user|subject|patient|invoice)"
    r"[ _.-]?(num(ber)?|id|no)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(.*[ _.-])?(?<!to[ _.-])(time ?_?stamp|date ?_?(time)?)|.*ed_at", re.I)
# These also name measurements, so they count only beside a sign in the values.
_TIME_NAME = re.compile(
    r"(.*[ _.-])?(t|ts|time|clock|unix|epoch|elapsed|step|frame|tick|sec(ond)?s?|minutes?|hours?"
    r"|days?|week|month|date)([ _.(\[-].*)?",
    re.IGNORECASE,
)
_UNIX_SECONDS = (6e8, 4e9)  # From 1989 to 2096.
_CALENDAR = (19000101, 21001231)  # As YYYYMMDD.
_SPREADSHEET_DAYS = (20_000, 60_000)  # Since 1900: from 1954 to 2064.
# The share of the errors of a constant guess that a leak removes. The Titanic's sex removes 0.45.
_LEAK_SCORE = 0.8
# Where only one class is given away, or a number is predicted, real features come nearer.
_STRICT_LEAK_SCORE = 0.9
_COPY_SCORE = 0.98
_BINS = 50
# Among more columns, some true marker of one class is 0 in any target that lacks the class.
_MOST_COLUMNS_FOR_ONE_CLASS = 128


def left_out(
    source: Table,
    target: Table,
    kinds: Sequence[Kind],
    labels: np.ndarray | None,
    domains: np.ndarray | None,
    kept: Collection[int],
) -> dict[str, str]:
    """The name of each column that must be no feature, with the reason.

    Args:
      source, target: Tables with the same columns.
      kinds: Of those columns.
      labels: The source's classes as integers, or its numbers as floats. −1 and NaN are no label.
      domains: The domain of each source row, from 0.
      kept: The positions of the columns that the user wants as features.
    """
    is_first = np.ones(len(source), bool) if domains is None else domains == 0
    rows = np.flatnonzero(is_first)
    may_count = _may_count(source.x[rows[:: max(len(rows) // FEWEST_ROWS, 1)]])
    is_sorted = labels is not None and _is_sorted_by_class(labels[rows])
    found: dict[int, str | None] = {}
    for column, (name, kind) in enumerate(zip(source.columns, kinds, strict=True)):
        if kind == "dates":
            found[column] = _DATES
        elif kind == "ids" or _holds_ids(source, target, column, kind):
            found[column] = _NAMES if column in source.words else _ID
        elif kind == "numbers" and (may_count[column] or _DATE_NAME.fullmatch(name)):
            own, all_, later = source.x[is_first, column], source.x[:, column], target.x[:, column]
            values = (x[~np.isnan(x)] for x in (own, all_, later))
            found[column] = _numbering(name, *values, is_sorted=is_sorted)
    if labels is not None:
        for column in _leaks(source, labels, np.flatnonzero(_is_lacking(source, target))):
            found[column] = found.get(column) or _LEAK
    reasons = {column: why for column, why in sorted(found.items()) if why and column not in kept}
    if len(reasons) == len(kinds):  # With nothing else to learn from, x = 1, 2, 3 is a feature.
        reasons = {at: why for at, why in reasons.items() if at in source.words or why == _LEAK}
    return {source.columns[column]: why for column, why in reasons.items()}


def _holds_ids(source: Table, target: Table, column: int, kind: Kind) -> bool:
    """Whether its values name rows, or groups of rows that the target does not share."""
    is_named = bool(_ID_NAME.fullmatch(source.columns[column]))
    if not (is_named or kind == "categories") or (source.x[:, column] % 1 > 0).any():
        return False
    counts, later = (count(table, column).drop("", errors="ignore") for table in (source, target))
    shared = later[later.index.str.casefold().isin(counts.index.str.casefold())]
    is_new = later.sum() > 0 and shared.sum() <= 0.1 * later.sum()
    if is_named:
        return len(counts) > 1 and (is_new or len(counts) >= 0.9 * counts.sum())
    return is_new and min(len(counts), later.sum()) >= FEWEST_ROWS


def _is_sorted_by_class(labels: np.ndarray) -> bool:
    return labels.dtype.kind != "f" and np.count_nonzero(np.diff(labels)) <= 2 * labels.max()


def _may_count(rows: np.ndarray) -> np.ndarray:
    """From some evenly spaced rows, the columns that `_numbering` needs to read in full."""
    distinct = 1 + (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0)
    steps = np.diff(rows, axis=0)
    is_ordered = ~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)
    is_whole = ~(rows % 1 > 0).any(axis=0)
    is_large = np.fmin.reduce(rows) >= _CALENDAR[0] // 100
    return is_large | (is_ordered & (distinct >= 3)) | (is_whole & (distinct >= 0.75 * len(rows)))


def _numbering(
    name: str, own: np.ndarray, source: np.ndarray, target: np.ndarray, *, is_sorted: bool
) -> str | None:
    """Why a column of numbers counts rows or time, if it does.

    Order alone is no sign, since a table may be sorted by a price, and nor is a target beyond the
    source's range, since prices rise. `own` holds the first source's values, and `is_sorted` says
    whether that source is sorted by class.
    """
    if len(own) < FEWEST_ROWS:
        return None
    pooled, distinct = np.concatenate([source, target]), len(np.unique(own))
    is_whole = not (pooled % 1).any()
    runs_on = len(target) > 0 and (target.min() >= source.max() or target.max() <= source.min())
    runs_on &= len(target) < FEWEST_ROWS or len(np.unique(target)) > 1
    if is_whole and distinct >= 0.98 * len(own):
        is_dense = any(np.ptp(x) < 1.5 * len(np.unique(x)) for x in (own, pooled))
        # As many measurements in so small a range would have repeated about ten times.
        is_crowded = distinct == len(own) and len(own) ** 2 > 20 * np.ptp(own)
        if is_dense or _NUMBERING_NAME.fullmatch(name) or (is_crowded and runs_on):
            return _ID
    is_ordered = distinct >= 3 and _is_monotone(own)
    is_serial_day = _SPREADSHEET_DAYS[0] < source.min() and source.max() < _SPREADSHEET_DAYS[1]
    is_unix_time = any(
        _UNIX_SECONDS[0] * unit < pooled.min()
        and pooled.max() < min(_UNIX_SECONDS[1] * unit, 1.25 * pooled.min())
        and np.ptp(pooled) > 600 * unit
        for unit in (1, 1e3, 1e6, 1e9)
    )
    if _DATE_NAME.fullmatch(name) and (is_ordered or runs_on or is_serial_day or is_unix_time):
        return _DATES
    if is_whole and distinct > 1 and (_are_days(pooled) or _are_days(100 * pooled + 1)):
        return _DATES

    is_named, steps = bool(_TIME_NAME.fullmatch(name)), np.diff(own)
    is_even = np.ptp(steps) <= 0.1 * np.abs(steps).max()
    # A table that is sorted by an age has few values, and seldom a target in the same order.
    is_like_a_clock = distinct >= len(own) / 4 and _is_monotone(target)
    is_clock = (
        (is_unix_time and (is_ordered or runs_on or is_named))
        or (is_ordered and is_named and (runs_on or is_even))
        or (is_ordered and runs_on and (is_like_a_clock or (is_sorted and distinct >= 10)))
    )
    return _CLOCK if is_clock else None


def _is_monotone(values: np.ndarray) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


def _are_days(values: np.ndarray) -> bool:
    """Whether all are dates as YYYYMMDD."""
    month, day = values // 100 % 100, values % 100
    is_in_range = _CALENDAR[0] <= values.min() and values.max() <= _CALENDAR[1]
    return bool(is_in_range and ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _is_lacking(source: Table, target: Table) -> np.ndarray:
    """Which columns are blank in the target, or hold one value there, such as 0 or "pending"."""
    rows = sample_rows(*target.x.shape)
    sample = target.take(rows)
    is_missing = sample.is_missing()
    # A stray entry or two do not make a column known.
    ordered, counts = np.sort(sample.x, axis=0), (~is_missing).sum(axis=0)
    usual = ordered[counts // 2 % len(rows), np.arange(len(counts))]
    # Beside 0 a blank is more of the same. Beside another value, it says "no".
    others = ((sample.x != usual) & ~(is_missing & (usual == 0))).sum(axis=0)
    for column in sample.words:
        others[column] = len(rows) - count(sample, column).drop("", errors="ignore").iloc[:1].sum()
    in_source = source.x[sample_rows(*source.x.shape)]
    varying = np.mean(in_source != usual, axis=0)
    is_constant = (others <= 0.02 * varying * len(rows)) & (len(rows) >= 8)
    is_by_chance = (1 - varying) ** len(rows) > 0.01  # As for a rare flag, or a few rows.
    return (is_constant & ~is_by_chance) | (counts <= 0.02 * len(rows))


def _leaks(source: Table, labels: np.ndarray, columns: np.ndarray) -> list[int]:
    """Those of the columns from which alone the source's labels can be told."""
    if not len(columns) or (sampled := _labelled_sample(source, labels)) is None:
        return []
    sample, labels = sampled
    leaks = []
    for column in columns.tolist():
        groups = _groups(sample, column)
        if labels.dtype.kind == "f":
            ranks = pd.Series(labels).rank()
            errors = (ranks - ranks.groupby(groups).transform("mean")) ** 2
            is_leak = errors.mean() < (1 - _STRICT_LEAK_SCORE) * ranks.var()
        else:
            whole, one_class = _class_scores(groups, labels)
            is_narrow = len(source.columns) <= _MOST_COLUMNS_FOR_ONE_CLASS
            is_leak = whole >= _LEAK_SCORE or (is_narrow and one_class >= _STRICT_LEAK_SCORE)
        leaks += [column] if is_leak else []
    return leaks


def copies_of_label(source: Table, labels: np.ndarray) -> list[str]:
    """A warning if a feature is a copy or a code of the label, as the target's may then be too.

    It stays a feature: if the target has it, it may well be known before the label is.
    """
    if (sampled := _labelled_sample(source, labels)) is None:
        return []
    sample, labels = sampled
    if labels.dtype.kind == "f":
        with np.errstate(all="ignore"):
            x, y = sample.x - sample.x.mean(axis=0), labels - labels.mean()
            correlations = y @ x / (np.linalg.norm(x, axis=0) * np.linalg.norm(y))
        copies = np.flatnonzero(np.abs(correlations) > 0.99999).tolist()
    else:
        classes = len(np.unique(labels))
        distinct = 1 + (np.diff(np.sort(sample.x, axis=0), axis=0) > 0).sum(axis=0)
        for column in sample.words:
            distinct[column] = len(spelled(sample, column)[1]) - 1
        possible = np.flatnonzero((distinct >= classes - 1) & (distinct <= 3 * classes)).tolist()
        scores = [_class_scores(_groups(sample, column), labels)[0] for column in possible]
        copies = [at for at, score in zip(possible, scores, strict=True) if score >= _COPY_SCORE]
    if not copies:
        return []
    return [
        f"{source.name}: {listed([source.columns[column] for column in copies])} gives the "
        "label away, like a copy or a code of it, so any accuracy will flatter. Unless it is "
        f"known before the label is, {source.leave_out(copies[0])}."
    ]


def _labelled_sample(source: Table, labels: np.ndarray) -> tuple[Table, np.ndarray] | None:
    rows = np.flatnonzero(~np.isnan(labels) if labels.dtype.kind == "f" else labels >= 0)
    rows = rows[sample_rows(len(rows), len(source.columns))]
    return (source.take(rows), labels[rows]) if len(rows) >= FEWEST_ROWS else None


def _groups(table: Table, column: int) -> np.ndarray:
    """Each row's group, from 0: its value, or its quantile among many numbers.

    Blanks are a group, and so are all the words that occur too seldom to generalise from.
    """
    values = table.x[:, column]
    if column in table.words:
        codes = spelled(table, column)[0]
        values = np.where(np.bincount(codes)[codes] < 3, -1, codes)
    distinct, groups = np.unique(values, return_inverse=True)
    if column in table.words or len(distinct) <= len(values) // 4:
        return groups
    quantiles = np.linspace(0, 1, min(_BINS, len(values) // 8) + 1)
    edges = np.unique(np.nanquantile(values, quantiles, method="nearest"))
    # A value that is an edge, such as a frequent 0, gets a group of its own.
    is_frequent = np.bincount(groups)[groups] >= 8
    return np.where(np.isnan(values), 0, 1 + 2 * np.searchsorted(edges, values) + is_frequent)


def _class_scores(groups: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The share of a constant guess's errors that guessing each group's commonest class removes.

    Gives that for all classes together, and the greatest for one class against the rest.
    """
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    sizes, rows = counts.sum(axis=0), len(labels)
    errors = [rows - counts.max(axis=1).sum()]
    errors += np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts).sum(axis=0).tolist()
    guessing = np.array([rows - sizes.max(), *np.minimum(sizes, rows - sizes)])
    scores = np.where(guessing >= 5, 1 - errors / np.maximum(guessing, 1), 0)
    return float(scores[0]), float(scores[1:].max())
