"""Finds the columns that would spoil a fit: ids, clocks, names, dates and leaked labels.

A column's looks only make it a suspect. It is left out if that loses nothing, or if the rows show
that it will not say of the target what it says of the source. Otherwise it stays, or the user is
asked. These columns are left out:

- Ids and names have a name such as ``patient_id``, on values that do not repeat or that the target
  lacks. A column of 20 or more categories that the target lacks is left out too. Ids that both
  domains have are categories, unless there are 20 or more and they are people's or all rare.
- Dates, and words or whole numbers that never repeat, are left out if they do not predict the
  label, if the target's values are mostly new, or if the other columns agree with them in the
  source and not in the target.
- A clock or a counter follows the order of the rows, and goes on counting in the target. Or it
  starts again there, and the other columns show that it only tells the order.
- A leaked label explains 75% of the label's variance and is blank or constant in the target, whose
  other columns are as mixed as the source's. In a table of up to 128 columns, explaining 75% of one
  class's variance is enough.
- A column that is blank in the target is left out if it predicts the label, since the model would
  rely on it.

So a sweep of temperatures inside the source's range is a feature, and so is a speed at which the
whole target runs. Where the other columns are too weak to decide, the fit asks about a name such as
``time``, and about a constant 0 or a copy of the classes, and keeps the rest. The tests on the
labels need 20 labelled rows.

A column that is left out is copied to the predictions, and new rows need not have it. ``as_is``
keeps a column as a feature. A copy of the label that the target has too is kept with a warning,
since it may be known before the label is.
"""

import dataclasses
import functools
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from shiftax.data.encoding import evidence, missing
from shiftax.data.encoding.categories import Categories, count, spelled
from shiftax.data.encoding.evidence import FEWEST_ROWS, Slope, is_ordered, predicts
from shiftax.data.encoding.kinds import Kind
from shiftax.data.encoding.looks import Dates, Ids, Numbers
from shiftax.data.encoding.text import Letters, Text
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.sheet import listed, shown
from shiftax.errors import ShiftaxError

_ID, _CLOCK, _DATES = "ids or row numbers", "a clock or a counter", "dates or times"
_NAMES, _LEAK = "ids or names", "it gives the label away, and the target lacks it"
_REASONS: dict[type[Kind], str] = {Ids: _NAMES, Dates: _DATES}
IDS = (_ID, _NAMES)
BLANK = "the target has no values"
# These two are questions for the user.
_MAYBE_CLOCK = "may be a clock or a counter, and no measurement"
_MAYBE_LEAK = "is the same throughout the target, so it may be a leaked label or a setting"

_RECORDS = (
    "row|serial|order|account|record|sample|case|customer|client|user|subject|patient|invoice"
)
_ID_NAME = re.compile(rf"(?i:(.*[ _.-]|{_RECORDS}|uu|gu)?id|id[ _.-].*)|.*[a-z]I[Dd]")
_PERSON = (
    "subject|patient|person|participant|customer|client|animal|household|device"
    "|^(pid|mrn|subj|u?subjid)$"
)
# This names ids if its whole numbers repeat. As text it may be a school subject or a make.
_PERSON_NAME = re.compile(rf"({_PERSON})[ _.-]?(num(ber)?|no\.?|nr|code|key)?", re.IGNORECASE)
# These also name measurements, so they only make a column a suspect.
_NUMBERING_NAME = re.compile(
    rf"(.*[ _.-])?(key|idx|row|no\.?|nr)|index|[#n]|({_RECORDS})[ _.-]?(num(ber)?|no)?", re.I
)
_DATE_NAME = re.compile(r"(.*[ _.-])?(?<!to[ _.-])(time ?_?stamp|date ?_?(time)?)|.*ed_at", re.I)
_TIME_NAME = re.compile(
    r"(.*[ _.-])?(t|ts|time|clock|unix|epoch|elapsed|step|frame|tick|sec(ond)?s?|minutes?|hours?"
    r"|days?|week|month|date)([ _.(\[-].*)?",
    re.IGNORECASE,
)
# YYYYMM, YYYYMMDD, or Unix time from 2001 to 2033 in seconds or a thousandth part of them.
_DATE_NUMBER = re.compile(r"(19|20)\d\d(0[1-9]|1[012])([0-3]\d)?|1\d{9}(\d{3})*(\.\d+)?")
# The share of the label's variance that a leak, and a copy, explains. The Titanic's sex has 0.3.
_LEAK_SCORE, _COPY_SCORE = 0.75, 0.98
# "Nearly all" and "hardly any" leave this share.
_FEW = 0.1
# Fewer values in order may be years or grades.
_FEWEST_TICKS = 10
# So many repeats by chance, and none seen, show that numbers were issued and not measured.
_REPEATS = 10
_BINS = 20
# Among more columns, some true marker of one class is 0 in any target that lacks the class.
_MOST_COLUMNS_FOR_ONE_CLASS = 128


@dataclasses.dataclass(frozen=True)
class _Sample:
    """Both domains, and what the tests need of them. Most tables need none of it."""

    source: Table
    target: Table
    labels: np.ndarray
    suspects: Collection[int]

    @functools.cached_property
    def rows(self) -> tuple[Table, Table, np.ndarray]:
        """Labelled source rows in a random order, target rows, and those labels as a matrix."""
        width = len(self.source.columns)
        rows = evidence.sample_of(evidence.is_labelled(self.labels), columns=width)
        rows = np.random.default_rng(0).permutation(rows)
        later = self.target.take(evidence.sample_rows(len(self.target), width))
        return self.source.take(rows), later, evidence.as_matrix(self.labels[rows])

    @functools.cached_property
    def by_others(self) -> tuple[np.ndarray, ...]:
        """The `held_out_ridge` predictions of the columns that are under no suspicion."""
        source, target, y = self.rows
        others = {*np.flatnonzero(~is_ordered(self.source.x)).tolist()} - {*self.suspects}
        x, later = evidence.features([source, target], sorted(others))
        return evidence.held_out_ridge(x, y, later)

    @property
    def is_small(self) -> bool:
        return bool(evidence.is_labelled(self.labels).sum() < FEWEST_ROWS)


def screen(
    source: Table,
    target: Table,
    kinds: Sequence[type[Kind]],
    labels: np.ndarray,
    kept: Collection[int],
) -> tuple[dict[str, type[Kind]], dict[str, str]]:
    """By name, the kind of each feature, and why each other column is none.

    The tables have the same columns. `labels` are as `evidence` takes them, and `kept` holds the
    positions of the columns that the user wants as features.
    """
    kinds = list(kinds)
    columns = sorted({*range(len(kinds))} - {*kept})
    may_count, lacking = _may_count(source.x), _lacking(source, target)
    ids = {column for column in columns if _holds_ids(source, target, column, kinds[column])}
    suspicions = {at: _suspicion(source, target, at, kinds[at], may_count[at]) for at in columns}
    sample = _Sample(source, target, labels, {*lacking, *ids, *filter(suspicions.get, suspicions)})

    reasons: dict[int, str] = {}
    for column in columns:
        if column in ids:
            reasons[column] = _NAMES if column in source.words else _ID
            continue
        suspicion = suspicions[column]
        kinds[column], reason = _judged(sample, column, kinds[column], suspicion, may_count[column])
        if column in lacking and not reason and not sample.is_small:
            reason = _leak(sample, column)
        if reason:
            reasons[column] = reason
    if len(reasons) == len(kinds):  # With nothing else to learn from, x = 1, 2, 3 is a feature.
        reasons = {at: why for at, why in reasons.items() if at in source.words or why == _LEAK}
    taken_for = {source.columns[at]: kind for at, kind in enumerate(kinds) if at not in reasons}
    return taken_for, {source.columns[column]: why for column, why in reasons.items()}


def _suspicion(
    source: Table, target: Table, column: int, kind: type[Kind], may_count: bool
) -> str | None:
    """What a column's looks alone suggest that it is, if not a feature."""
    if kind is Numbers and (may_count or _DATE_NAME.fullmatch(source.columns[column])):
        return _looks_like(source, target, column)
    return _REASONS.get(kind)


def _judged(
    sample: _Sample, column: int, kind: type[Kind], suspicion: str | None, may_count: bool
) -> tuple[type[Kind], str | None]:
    """The column's kind as a feature, and the reason to leave it out, if the rows give one."""
    if kind is Numbers:
        if _is_coded_id(sample.source, column):
            return Categories, None
        return kind, _counter(sample, column, suspicion) if suspicion or may_count else None
    if kind is Ids and _letters_predict(sample, column):
        return Letters, None
    if suspicion is None:
        return kind, None
    is_new = _is_new(count(sample.source, column), count(sample.target, column))
    if is_new or not predicts(_values(sample.source, column), sample.labels):
        return Categories, suspicion
    return Categories, _verdict(sample, column, suspicion)


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name))


def is_named_as_time(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name) or _DATE_NAME.fullmatch(name))


def questions(source: Table, reasons: dict[str, str]) -> list[ShiftaxError]:
    """Takes the source with all its columns, and what `screen` says of them."""
    return [
        ShiftaxError(
            f"{source.name}: {shown(name)} predicts the label, but {why}.\nTo use it, give "
            f"{source.option('categories' if column in source.words else 'numbers', name)}; "
            f"to leave it out, {source.option('ignore', name)}."
        )
        for column, name in enumerate(source.columns)
        if (why := reasons.get(name)) in (_MAYBE_CLOCK, _MAYBE_LEAK)
    ]


def _holds_ids(source: Table, target: Table, column: int, kind: type[Kind]) -> bool:
    """Whether it is named as an id and acts as one, or is many categories that the target lacks."""
    name = source.columns[column]
    is_named = (kind is not Text and bool(_ID_NAME.fullmatch(name))) or _is_coded_id(source, column)
    if not (is_named or kind is Categories) or (source.x[:, column] % 1 > 0).any():
        return False
    counts, later = (count(table, column).drop("", errors="ignore") for table in (source, target))
    if _PERSON_NAME.fullmatch(name) and len(counts) >= FEWEST_ROWS:
        is_named |= counts.index.str.replace(r"\d+", "", regex=True).nunique() == 1  # As in P001.
    if not is_named or len(counts) < 2:
        return min(len(counts), later.sum()) >= FEWEST_ROWS and _is_new(counts, later)
    if len(counts) >= (1 - _FEW) * counts.sum() or _is_new(counts, later):
        return True
    # Ids that both domains have, such as some stores', are categories, unless they are people's.
    are_all_rare = counts.max() < missing.fewest_rows(len(source))
    are_people = bool(re.search(f"{_PERSON}|user", name, re.I))
    return len(counts) >= FEWEST_ROWS and (are_all_rare or are_people)


def _is_coded_id(source: Table, column: int) -> bool:
    """Whether whole numbers that repeat are named as ids, so that their order means nothing."""
    if column in source.words or not is_named_as_id(source.columns[column]):
        return False
    values = pd.Series(source.x[:, column])
    return not (values % 1 > 0).any() and values.nunique() < (1 - _FEW) * values.count()


def _is_new(counts: pd.Series, later: pd.Series) -> bool:
    """From each domain's `count`, whether the target has hardly any of the source's values."""
    shared = later[later.index.str.casefold().isin(counts.index.str.casefold())]
    return bool(shared.drop("", errors="ignore").sum() <= _FEW * later.sum())


def _letters_predict(sample: _Sample, column: int) -> bool:
    """Whether cells that seldom repeat tell the label by their letters, as short texts do."""
    if sample.is_small:
        return False
    *tables, y = sample.rows
    x, later = evidence.features(tables, [column])
    held_out, on_target = evidence.held_out_ridge(x, y, later)
    # A file's name may hold its class in the source, and not in the target.
    is_shared = on_target.var(axis=0).sum() > _FEW * held_out.var(axis=0).sum()
    return is_shared and _r_squared(held_out, y) > 0 and Slope.of(y, held_out).is_positive


def _may_count(x: np.ndarray) -> np.ndarray:
    """From a few rows, the columns that `_counter` needs to read in full."""
    rows = x[:: max(len(x) // FEWEST_ROWS, 1)]
    distinct = 1 + (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0)
    seldom_repeats = ~(rows % 1 > 0).any(axis=0) & (2 * distinct > len(rows))
    is_large = np.fmin.reduce(rows) > 1e5
    return is_large | seldom_repeats | is_ordered(rows) | is_ordered(x[: evidence.FIRST_ROWS])


def _counter(sample: _Sample, column: int, reason: str | None) -> str | None:
    """Why a column of numbers only counts rows or time, if it does.

    `reason` is what it `_looks_like`. Without one, only its order can make it a suspect.
    """
    name, values = sample.source.columns[column], sample.source.x[:, column]
    own, later = (x[~np.isnan(x)] for x in (values, sample.target.x[:, column]))
    if len(own) < FEWEST_ROWS or len(np.unique(own)) < 3:
        return None
    inside = np.sum((later >= own.min()) & (later <= own.max())) / max(len(later), 1)
    if reason:
        is_numbered = _NUMBERING_NAME.fullmatch(name) and _is_crowded(own)
        if is_numbered or inside < 0.5 or not predicts(values, sample.labels):
            return reason
        return _verdict(sample, column, reason)
    if not is_ordered(own) or (len(later) >= FEWEST_ROWS and not np.ptp(later)):
        return None  # A constant in the target may be a setting, which `_leak` decides.
    return _ordered_counter(sample, column, own, later, goes_on=inside <= _FEW)


def _ordered_counter(
    sample: _Sample, column: int, own: np.ndarray, later: np.ndarray, *, goes_on: bool
) -> str | None:
    """Of a column whose values `own` follow the order of the source's rows.

    If it `goes_on`, the target's values `later` lie outside their range.
    """
    in_runs = _come_in_runs(sample.labels)
    is_time = bool(_TIME_NAME.fullmatch(sample.source.columns[column]))
    both_ordered = len(later) < 3 or bool(is_ordered(later))
    is_telling = in_runs or predicts(sample.source.x[:, column], sample.labels)
    if goes_on:
        distinct = len(np.unique(own))
        if is_time or (both_ordered and in_runs and distinct > _FEWEST_TICKS):
            return _CLOCK
        if 4 * distinct < len(own) or not (both_ordered or in_runs):  # Sorted by an age, say.
            return None
        return _MAYBE_CLOCK if is_telling else _CLOCK
    restarts = bool(both_ordered and evidence.is_even(own))
    is_plain_counter = restarts and (is_time or (own[0] in (0, 1) and own[1] == own[0] + 1))
    if not is_telling:
        return _CLOCK if is_plain_counter else None
    if in_runs and is_plain_counter:  # The target may have the same order, and the next file not.
        if _agreement(sample, column)[0].is_positive:
            return _CLOCK
        return _MAYBE_CLOCK if is_time else None
    may_be_clock = restarts or (both_ordered and is_time)
    return _verdict(sample, column, _CLOCK, is_doubtful=in_runs and may_be_clock)


def _verdict(sample: _Sample, column: int, reason: str, *, is_doubtful: bool = True) -> str | None:
    """Of a suspect that predicts the label, and whose values in the target are like the source's.

    It is a feature if the other columns agree with it in the target as they do in the source.
    """
    in_source, in_target = _agreement(sample, column)
    if not in_source.is_positive:  # They cannot tell, so only a name casts doubt.
        name = sample.source.columns[column]
        return _MAYBE_CLOCK if _DATE_NAME.fullmatch(name) else None
    if in_target.is_far_under(in_source):
        return reason
    return _MAYBE_CLOCK if is_doubtful and not in_target.is_positive else None


def _is_crowded(values: np.ndarray) -> bool:
    """Whether as many measurements in so small a range would have repeated `_REPEATS` times."""
    return bool(len(values) ** 2 / 2 > _REPEATS * np.ptp(values))


def _looks_like(source: Table, target: Table, column: int) -> str | None:
    """Whether a column of numbers looks like dates or ids."""
    own, later = (x[~np.isnan(x)] for x in (source.x[:, column], target.x[:, column]))
    if len(own) < FEWEST_ROWS:
        return None
    name, pooled = source.columns[column], np.concatenate([own, later])
    some = pooled[evidence.sample_rows(len(pooled))].tolist()
    # Unix times must also span over ten minutes, and under a decade.
    has_span = pooled.max() < 1e9 or 4e-7 < np.ptp(pooled) / pooled.max() < 0.2
    are_dates = has_span and all(_DATE_NUMBER.fullmatch(f"{value:.20g}") for value in some)
    if are_dates or _DATE_NAME.fullmatch(name):
        return _DATES
    if (pooled % 1).any() or len(np.unique(own)) < (1 - _FEW**2) * len(own):
        return None
    is_unique = len(np.unique(pooled)) >= (1 - _FEW**2) * len(pooled)
    return _ID if (_is_crowded(own) and is_unique) or _NUMBERING_NAME.fullmatch(name) else None


def _come_in_runs(labels: np.ndarray) -> bool:
    """Whether the rows are sorted by their label, or recorded class after class."""
    labels = labels[evidence.is_labelled(labels)]
    if labels.dtype.kind == "f":
        return bool(is_ordered(labels))
    by_chance = len(labels) - np.sum(np.bincount(labels) ** 2) / max(len(labels), 1)
    return bool(np.count_nonzero(np.diff(labels)) < _FEW * by_chance)


def _agreement(sample: _Sample, column: int) -> list[Slope]:
    """In each domain, how the other columns' predictions follow what this one says of the label."""
    if sample.is_small:
        return [Slope(0.0, np.inf)] * 2
    source, target, y = sample.rows
    if column in source.words:
        values = pd.factorize(np.concatenate([one.words_in(column) for one in (source, target)]))[0]
    else:
        values = np.concatenate([one.x[:, column] for one in (source, target)])
    groups = evidence.binned(values, _BINS)
    means = pd.DataFrame(y).groupby(groups[: len(y)]).mean().reindex(groups).fillna(0).to_numpy()
    return [*map(Slope.of, np.split(means, [len(y)]), sample.by_others)]


def _lacking(source: Table, target: Table) -> set[int]:
    """The columns that are blank in the target, or hold one value there, such as 0 or "pending"."""
    sample = target.take(rows := evidence.sample_rows(*target.x.shape))
    is_missing = sample.is_missing()
    ordered, counts = np.sort(sample.x, axis=0), (~is_missing).sum(axis=0)
    usual = ordered[counts // 2 % len(rows), np.arange(len(counts))]
    # Beside 0 a blank is more of the same. Beside another value, it says "no".
    others = ((sample.x != usual) & ~(is_missing & (usual == 0))).sum(axis=0)
    for column in sample.words:
        others[column] = len(rows) - count(sample, column).drop("", errors="ignore").iloc[:1].sum()
    varying = np.mean(source.x[evidence.sample_rows(*source.x.shape)] != usual, axis=0)
    strays = len(rows) / 50  # A stray entry or two do not make a column known.
    is_by_chance = ((1 - varying) ** len(rows) > _FEW**2) | (len(rows) < 8)  # As for a rare flag.
    is_constant = (others <= varying * strays) & ~is_by_chance
    return {*np.flatnonzero(is_constant | (counts <= strays)).tolist()}


def _leak(sample: _Sample, column: int) -> str | None:
    """Whether a column that is blank or constant in the target has leaked from the label.

    A constant is a setting if the target's rows are as alike as the source's with one value are,
    and a placeholder if they are as mixed as the whole source. A 0, or a copy of the classes, is
    the more suspect, and is never kept without the user's word.
    """
    source, target, y = sample.rows
    encoded = _target_encoded(source, column, y)
    is_explained = np.sum((y - encoded) ** 2, axis=0) < (1 - _LEAK_SCORE) * np.sum(y**2, axis=0)
    is_wide = len(source.columns) > _MOST_COLUMNS_FOR_ONE_CLASS
    later = count(target, column).index
    if not (_r_squared(encoded, y) >= _LEAK_SCORE or (is_explained.any() and not is_wide)):
        is_lost = [*later] == [""] and predicts(_values(sample.source, column), sample.labels)
        return BLANK if is_lost else None
    value, known = later[0], count(source, column).index
    if not value or (column in source.words and value not in known):
        return _LEAK  # It says nothing of the target, so nothing is lost.
    explained = is_explained if is_explained.any() else slice(None)
    return _constant_leak(sample, column, value, encoded, explained)


def _constant_leak(
    sample: _Sample, column: int, value: str, encoded: np.ndarray, classes: np.ndarray | slice
) -> str | None:
    """Of a column that explains these `classes`, and has one `value` throughout the target."""
    source, _, y = sample.rows
    known = count(source, column).index
    encoded, held_out, on_target = (one[:, classes] for one in (encoded, *sample.by_others))
    is_number = sample.labels.dtype.kind == "f"
    is_suspect = value in ("0", "-1") or (not is_number and len(known) <= y.shape[1])
    if not (slope := Slope.of(encoded, held_out)).is_positive:  # The other columns cannot tell.
        is_level = is_number and value in known and 4 * len(known) < len(y)
        return _MAYBE_LEAK if is_suspect and not is_level else None
    # The variance of the other columns' predictions: in all, at one value, and on the target.
    mixed = held_out.var(axis=0).sum()
    alike = (held_out - slope.value * encoded).var(axis=0).sum()
    spread = on_target.var(axis=0).sum()
    margin = np.exp(2 * np.sqrt(2 / len(held_out) + 2 / len(on_target)))  # Two standard errors.
    if is_suspect:
        return _MAYBE_LEAK if spread < min(mixed / margin, np.sqrt(mixed * alike)) else _LEAK
    return _LEAK if spread > max(alike * margin, np.sqrt(mixed * alike)) else None


def copies_of_label(source: Table, labels: np.ndarray) -> list[str]:
    """A warning if a feature is a copy or a code of the label, as the target's may then be too.

    It stays a feature: if the target has it, it may well be known before the label is.
    """
    rows = evidence.sample_of(evidence.is_labelled(labels), columns=len(source.columns))
    if len(rows) < FEWEST_ROWS:
        return []
    sample, labels = source.take(rows), labels[rows]
    if labels.dtype.kind == "f":
        with np.errstate(all="ignore"):
            x, y = sample.x - sample.x.mean(axis=0), labels - labels.mean()
            correlations = y @ x / (np.linalg.norm(x, axis=0) * np.linalg.norm(y))
        copies = np.flatnonzero(np.abs(correlations) > 0.99999).tolist()
    else:
        y = evidence.as_matrix(labels)
        distinct = 1 + (np.diff(np.sort(sample.x, axis=0), axis=0) > 0).sum(axis=0)
        for column in sample.words:
            distinct[column] = len(spelled(sample, column)[1]) - 1
        few = np.flatnonzero((distinct >= y.shape[1] - 1) & (distinct <= 3 * y.shape[1])).tolist()
        copies = [at for at in few if _r_squared(_target_encoded(sample, at, y), y) >= _COPY_SCORE]
    return [
        f"{source.name}: {listed([source.columns[column] for column in copies])} gives the "
        "label away, like a copy or a code of it, so any accuracy will flatter. Unless it is "
        f"known before the label is, {source.leave_out(first)}."
        for first in copies[:1]
    ]


def _values(table: Table, column: int) -> np.ndarray:
    return spelled(table, column)[0] if column in table.words else table.x[:, column]


def _target_encoded(table: Table, column: int, y: np.ndarray) -> np.ndarray:
    """For each row, the mean label of the other rows that have about its value in the column."""
    groups = evidence.binned(_values(table, column), min(len(y) // 8, 50))
    sums = np.zeros((groups.max() + 1, y.shape[1]))
    np.add.at(sums, groups, y)
    return (sums[groups] - y) / np.maximum(np.bincount(groups) - 1, 1)[groups, None]


def _r_squared(predicted: np.ndarray, y: np.ndarray) -> float:
    return float(1 - np.sum((y - predicted) ** 2) / max(np.sum(y**2), 1e-12))
