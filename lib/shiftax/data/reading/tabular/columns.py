"""Decides, by name, which columns are features, which is the label and which are carried.

The label column is never a feature. Carried columns are no features either, and are copied to the
predictions as they are written. They are the ignored columns, and row names: an unnamed first
column, or a pandas index in Parquet. A repeated name is refused unless it is ignored.

The target's columns are matched to the source's by name, in any order. Padding does not matter. Nor
do letter case and the form of a number, such as ``400`` and ``400.0``, unless two names differ only
in that. Where either side is a bare matrix, columns are matched by position.

A feature that the target lacks is an error. Up to ten columns that only the target's file has are
carried. More than that, or any in a table from Python, are left out with a warning.
"""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from shiftax.data.reading.tabular.sheet import (
    Request,
    Sheet,
    listed,
    name_key,
    positional_names,
    tidy,
)
from shiftax.errors import ShiftaxError

_ROW_NAMES = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
# A few columns that the source lacks are ids or remarks. More would swamp the predictions.
_MOST_EXTRA_COLUMNS = 10


class Roles(NamedTuple):
    """The features' names, and the positions in the sheet of each kind of column.

    `left_out` says why a column is carried although the user did not ask for that.
    """

    names: tuple[str, ...]
    features: list[int]
    label: int | None
    carried: list[int]
    left_out: dict[str, str]
    warnings: list[str]


def assign_roles(sheet: Sheet, request: Request) -> Roles:
    header = sheet.header
    ignored = set(map(name_key, request.ignore))
    repeated = [name for name, count in collections.Counter(header).items() if count > 1]
    if refused := [name for name in repeated if name_key(name) not in ignored]:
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
    rest = [at for at, name in enumerate(header) if at != label and name not in to_carry]
    unused = {
        column: "row names"
        for column in rest
        if _ROW_NAMES.fullmatch(header[column]) or header[column] in sheet.index
    }
    rest, warnings = [column for column in rest if column not in unused], []

    if request.columns is None:
        features = {header[column]: column for column in rest}
        if not (features or request.is_partial):
            raise ShiftaxError(f"{sheet.name} has no columns of features.")
    else:
        features = _requested(sheet, request, found, rest)
        unused = {at: why for at, why in unused.items() if at not in features.values()}
        extra = sorted(set(rest) - set(features.values()))
        unused |= {features.pop(name): "" for name in request.left_out if name in features}
        if sheet.is_file and len(extra) <= _MOST_EXTRA_COLUMNS:
            unused |= dict.fromkeys(extra, "not in the source")
        elif extra:
            names = listed([header[column] for column in extra])
            warnings.append(f"{sheet.name}: {names} left out, as the source has no such feature.")
    left_out = {header[column]: why for column, why in unused.items() if why}
    carried += sorted(unused)
    return Roles(tuple(features), list(features.values()), label, carried, left_out, warnings)


def positions_by_name(header: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Finds each name as it is or, where that leaves no doubt, by its `name_key`."""
    exact = {name: column for column, name in enumerate(header)}
    claimed = set(map(tidy, names))
    unclaimed = collections.defaultdict(list)
    for name in exact.keys() - claimed:
        unclaimed[name_key(name)].append(exact[name])
    found = {}
    for name in names:
        matches = [exact[tidy(name)]] if tidy(name) in exact else unclaimed[name_key(name)]
        if len(matches) == 1:
            found[name] = matches.pop()
    return found


def lacking(name: str, missing: Sequence[str], header: Sequence[str]) -> ShiftaxError:
    """The error for a table that lacks some of the source's features."""
    return ShiftaxError(
        f"{name} has no column {listed(missing)}, which the source has as a feature. "
        f"Its columns are {listed(header)}."
    )


def _requested(
    sheet: Sheet, request: Request, found: dict[str, int], available: list[int]
) -> dict[str, int]:
    """The position of each of the requested columns that the sheet has."""
    names = request.columns or ()
    needed = [name for name in names if name not in request.left_out]
    offered = [sheet.header[column] for column in available]
    missing = [name for name in needed if name not in found]
    if (_are_positional(names) or _are_positional(offered)) and (
        missing or len(offered) > len(names)
    ):
        if len(offered) not in (len(names), len(needed)):
            raise ShiftaxError(
                f"{sheet.name} has {len(offered):,} features, and the source {len(names):,}. "
                "Give both the same features in the same order, with samples as rows."
            )
        return dict(zip(names if len(offered) == len(names) else needed, available, strict=True))
    if missing and not (request.is_partial and len(missing) < len(needed)):
        raise lacking(sheet.name, missing, sheet.header)
    return {name: found[name] for name in names if name in found}


def _are_positional(names: Sequence[str]) -> bool:
    return bool(names) and list(names) == positional_names(len(names))
