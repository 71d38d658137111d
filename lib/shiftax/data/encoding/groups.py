"""Rows that are not independent: those of one person, and neighbouring windows of a recording.

A model has partly seen any row whose group it trained on. So groups are held out whole, unless the
target has the source's own groups, and they count as fewer rows in tests and intervals.

- By default the group is an id that repeats: it has under 0.9 distinct values for each row. If
  several such ids have 20 values or more, the one with the greatest design effect is taken. If none
  has, the one with the most values is.
- An id in both domains is the same group only if the groups' mean ranks are correlated between
  them beyond what the labels explain, since two hospitals may each number their patients from 1.
  As large a share of the source's groups is then split over the folds as the target has of them.
- A group that is alone in having some class is split too, or no fold could learn that class.
- Under 20 groups that each have all kinds of label, such as the wearers of a sensor, are held out
  whole, but their differences count as a shift and not as chance.
- Windows of a recording count in blocks of ten. Each class's windows are cut into a block of time
  for each fold, and the window beside a held-out block does not train.
"""

import math

import numpy as np
import pandas as pd

from shiftax.data.encoding import categories, screening, spellings
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.sheet import listed, shown
from shiftax.diagnostics import dependence, validation
from shiftax.errors import ShiftaxError
from shiftax.problem import Problem
from shiftax.shallow.heads.folds import stratified_folds

# Fewer groups than this are no sample of a population, as the sites of a study are not.
_MANY_GROUPS = 20
# Under this intraclass correlation of the labels, each group has about the whole range of them.
_MIXED_LABELS = 0.2
# An id repeats if it has under this many distinct values for each row.
_REPEATS = 0.9
_WINDOWS_IN_A_BLOCK = 10
_ROWS_COMPARED = 20_000
_CELLS_COMPARED = 5_000_000


def repeated_id(x: np.ndarray, source: Table, target: Table, left_out: list[str]) -> str | None:
    """The column of the groups: an id that repeats, among those that are no features.

    Ids may be nested, as a visit's is in a patient's, or crossed, as a patient's and a batch's are.
    So it is the one with the greatest design effect on the source's features x.
    """
    counts = {}
    for name in [*left_out, *filter(screening.is_named_as_id, source.carried.columns)]:
        own, later = (_ids(table, name) for table in (source, target))
        if own is None or own.nunique() < 2:
            continue
        if any(ids.nunique() < _REPEATS * ids.count() for ids in (own, later) if ids is not None):
            counts[name] = own.nunique()
    columns = x[:, :: math.ceil(x.size / _CELLS_COMPARED)]

    def design_effect(name: str) -> float:
        groups = _numbered(_ids(source, name))
        correlation = dependence.intraclass_correlation(columns, groups).mean()
        return float(dependence.design_effect(groups, correlation))

    many = [name for name, count in counts.items() if count >= _MANY_GROUPS]
    if len(many) > 1:
        return max(many, key=design_effect)
    return many[0] if many else max(counts, key=counts.__getitem__, default=None)


def of_rows(table: Table, column: str | None) -> np.ndarray | None:
    """The groups of one table's rows: its values in `column`, or else blocks of its windows."""
    ids = _ids(table, column)
    if ids is not None and (table.cutting is None or ids.nunique() >= _MANY_GROUPS):
        return _numbered(ids)
    return None if table.cutting is None else _blocks(len(table), _WINDOWS_IN_A_BLOCK)


def assigned(
    problem: Problem, source: Table, target: Table, column: str | None
) -> tuple[Problem, list[str]]:
    """The problem with its groups and its folds, and notes on them."""
    is_recording = source.cutting is not None
    if is_recording:
        problem = problem.replace(
            source_groups=of_rows(source, None), target_groups=of_rows(target, None)
        )
    if not column:
        if not is_recording:
            return problem, []
        folds = _folds(problem, np.full(len(source), -1), is_in_time=True)
        return problem.replace(source_folds=folds), []

    ids, later_ids = _ids(source, column), _ids(target, column)
    if ids is None:
        names = listed([*source.carried.columns, *source.columns])
        raise ShiftaxError(f"{source.name} has no column {column!r} to group by. It has {names}.")
    if ids.nunique() < 2 and not is_recording:
        raise ShiftaxError(
            f"{shown(column)} has under two values in {source.name}, so no group can be held out. "
            "Group by another column, or by none."
        )
    if later_ids is None:  # Its groups are taken to be as large as the source's, and in order.
        own = _numbered(ids)
        later = own.max() + 1 + _blocks(len(target), round(dependence.mean_size(own)))
    else:
        own, later = np.split(_numbered(pd.concat([ids, later_ids])), [len(ids)])

    known_share = _share_of_known_groups(problem, own, later)
    folds = _folds(problem, _held_whole(problem, own, known_share), is_in_time=is_recording)
    problem = problem.replace(source_folds=folds)
    if not _are_like_domains(problem, own, later):
        problem = problem.replace(source_groups=own, target_groups=later)
    note = (
        f"Rows with the same {shown(column)} are one group, and the source has {ids.nunique():,}."
    )
    if known_share:
        note += f" The estimate allows for {known_share:.0%} of the target being of those groups."
    else:
        note += " The estimate is for new groups."
    return problem, [note]


def _ids(table: Table, name: str | None) -> pd.Series | None:
    """A feature or a carried column as text in one spelling, with NaN for a blank."""
    if (found := categories.spelled_by_name(table, name)) is None:
        return None
    codes, cells = found
    return pd.Series(np.array([spellings.by_value(cell) or None for cell in cells], object)[codes])


def _numbered(ids: pd.Series) -> np.ndarray:
    """A row with a blank id is a group by itself."""
    codes = pd.factorize(ids, sort=True)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _blocks(rows: int, size: int) -> np.ndarray:
    return np.arange(rows) // size


def _share_of_known_groups(problem: Problem, own: np.ndarray, later: np.ndarray) -> float:
    """The share of the target's rows that are of the source's groups.

    Two hospitals may each number their patients from 1. So an id counts as the same group only if
    the groups' mean ranks in the two domains are correlated, by three standard errors. What the
    source's labels explain does not count, since both files may be sorted by those.
    """
    shared = np.intersect1d(own, later)
    if len(shared) < 3:
        return 0.0

    def mean_ranks(x: np.ndarray, groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(np.isin(groups, shared))
        rows = rows[validation.ranks_in_group(groups[rows]) <= _ROWS_COMPARED // len(shared)]
        ranks = pd.DataFrame(x[rows]).rank(pct=True)
        residuals = ranks - ranks.groupby(classes[rows]).transform("mean")
        means = residuals.groupby(groups[rows]).mean()
        return (means - means.mean()).to_numpy()

    classes = problem.source_y
    if problem.num_classes is None:  # The labels' deciles stand in for classes.
        classes = np.floor(10 * pd.Series(classes).rank(pct=True).to_numpy())
    first = mean_ranks(problem.source_x, own, classes)
    second = mean_ranks(problem.target_x, later, np.zeros(len(later)))
    variance_if_unrelated = np.sum((first.T @ first) * (second.T @ second)) / (len(shared) - 1)
    # Even a perfect match of a few groups is under three standard errors.
    needed = min(3, 0.8 * np.sqrt(len(shared) - 1)) * np.sqrt(variance_if_unrelated)
    return float(np.isin(later, shared).mean()) if np.sum(first * second) > needed else 0.0


def _held_whole(problem: Problem, groups: np.ndarray, known_share: float) -> np.ndarray:
    """The groups, with −1 for the rows of those that are to be split over the folds.

    Those are as large a share as the target has of known groups, and any that is alone in having
    some class, which no fold could otherwise learn.
    """
    distinct, places = np.unique(groups, return_inverse=True)
    is_split = np.diff(np.floor(np.arange(len(distinct) + 1) * known_share)) > 0
    classes = problem.source_y if problem.num_classes else np.zeros(len(groups))
    by_class = pd.Series(places).groupby(classes)
    is_split[by_class.first()[by_class.nunique() == 1]] = True
    return np.where(is_split[places], -1, groups)


def _folds(problem: Problem, groups: np.ndarray, *, is_in_time: bool) -> np.ndarray:
    """As `Problem.source_folds`. The rows of group −1 are dealt singly, or in blocks of time.

    Each class's windows are cut into a block for each fold, and no window trains beside one that
    is held out, unless its class would then have none.
    """
    labels, is_single = problem.source_y, groups < 0
    folds = np.empty(len(labels), int)
    folds[~is_single] = stratified_folds(labels[~is_single], validation.FOLDS, groups[~is_single])
    classes = labels if problem.num_classes else np.zeros(len(labels), int)
    if is_in_time:
        own = classes[is_single]
        folds[is_single] = (
            validation.FOLDS * validation.ranks_in_group(own) // np.bincount(own)[own]
        )
    else:
        folds[is_single] = stratified_folds(labels[is_single], validation.FOLDS)

    is_held = folds[:, None] == np.arange(validation.FOLDS)
    roles = np.where(is_held, validation.HELD_OUT, validation.TRAINS).astype(np.int8)
    if is_in_time:
        padded = np.pad(is_held, ((1, 1), (0, 0)))
        is_gap = (padded[:-2] | padded[2:]) & ~is_held
        has_others = pd.DataFrame(~is_held & ~is_gap).groupby(classes).transform("any").to_numpy()
        roles[is_gap & has_others] = validation.RESTS
    return roles


def _are_like_domains(problem: Problem, own: np.ndarray, later: np.ndarray) -> bool:
    """Whether the groups are few, and each has all kinds of label, as the wearers of a sensor do.

    How those few differ is then a shift to adapt to, and not a matter of chance.
    """
    if min(len(np.unique(own)), len(np.unique(later))) >= _MANY_GROUPS:
        return False
    labels = pd.get_dummies(problem.source_y) if problem.num_classes else problem.source_y
    correlations = dependence.intraclass_correlation(np.asarray(labels), own)
    return bool(correlations.mean() < _MIXED_LABELS)
