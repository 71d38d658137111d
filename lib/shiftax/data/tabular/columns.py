"""Decides, by name, which columns are features, which is the label and which are carried."""

import collections
import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from shiftax.data.tabular.sheet import Request, Sheet, listed, positional_names, tidy
from shiftax.errors import ShiftaxError, ShiftaxWarning

_ROW_NAMES = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


class Roles(NamedTuple):
    """The features' names, and the positions in the sheet of each kind of column."""

    names: tuple[str, ...]
    features: list[int]
    label: int | None
    carried: list[int]


def assign_roles(sheet: Sheet, request: Request) -> Roles:
    header = sheet.header
    ignored = {tidy(name).casefold() for name in request.ignore}
    repeated = [name for name, count in collections.Counter(header).items() if count > 1]
    if refused := [name for name in repeated if name.casefold() not in ignored]:
        raise ShiftaxError(
            f"{sheet.name} has more than one column named {listed(refused)}. Rename or remove one."
        )
    labels = [] if request.label is None else [request.label]
    found = positions_by_name(
        header, [*labels, *request.ignore, *sheet.carried, *(request.columns or ())]
    )
    label = found.get(labels[0]) if labels else None
    if label is None and request.need_labels:
        raise ShiftaxError(
            f"{sheet.name} has no column {request.label!r}; its columns are {listed(header)}. "
            "Name the one with the labels with --label."
        )
    to_carry = {header[found[name]] for name in [*request.ignore, *sheet.carried] if name in found}
    carried = [column for column, name in enumerate(header) if name in to_carry]
    rest = [column for column in range(len(header)) if column != label and column not in carried]
    if row_names := [header[column] for column in rest if _ROW_NAMES.fullmatch(header[column])]:
        _warn(f"{sheet.name}: the unnamed column is taken for row names, and is not a feature.")
    rest = [column for column in rest if header[column] not in (*row_names, *sheet.index)]

    if request.columns is not None:
        features = _requested(sheet, request.columns, found, rest)
        return Roles(tuple(request.columns), features, label, carried)
    if absent := [name for name in request.ignore if name not in found]:
        _warn(f"{sheet.name} has no column {listed(absent)} to ignore.")
    if not rest:
        raise ShiftaxError(f"{sheet.name} has no columns of features.")
    return Roles(tuple(header[column] for column in rest), rest, label, carried)


def positions_by_name(header: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Finds each name as it is or, where that leaves no doubt, in another letter case."""
    exact = {name: column for column, name in enumerate(header)}
    claimed = set(map(tidy, names))
    unclaimed = collections.defaultdict(list)
    for name in exact.keys() - claimed:
        unclaimed[name.casefold()].append(exact[name])
    found = {}
    for name in names:
        matches = [exact[tidy(name)]] if tidy(name) in exact else unclaimed[tidy(name).casefold()]
        if len(matches) == 1:
            found[name] = matches.pop()
    return found


def _requested(
    sheet: Sheet, names: Sequence[str], found: dict[str, int], available: list[int]
) -> list[int]:
    offered = [sheet.header[column] for column in available]
    missing = [name for name in names if name not in found]
    if (_are_positional(names) or _are_positional(offered)) and (
        missing or len(offered) > len(names)
    ):
        if len(offered) != len(names):
            raise ShiftaxError(
                f"{sheet.name} has {len(offered):,} features, and the source {len(names):,}. "
                "Give both the same features in the same order, with samples as rows."
            )
        return available
    if missing:
        raise ShiftaxError(
            f"{sheet.name} has no column {listed(missing)}, which the source has as a feature. "
            f"Its columns are {listed(sheet.header)}."
        )
    features = [found[name] for name in names]
    if extra := [sheet.header[column] for column in sorted(set(available) - set(features))]:
        remedy = (
            " Columns named in --ignore are copied to the predictions." if sheet.is_file else ""
        )
        _warn(f"{sheet.name}: {listed(extra)} left out, as the source has no such feature.{remedy}")
    return features


def _are_positional(names: Sequence[str]) -> bool:
    return bool(names) and list(names) == positional_names(len(names))


def _warn(message: str) -> None:
    warnings.warn(message, ShiftaxWarning, stacklevel=3)
