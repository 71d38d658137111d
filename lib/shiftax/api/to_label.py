"""The file of rows for a person to label, and the labels that come back in it.

to_label.csv holds up to 20 distinct rows of the target. It has `target_row`, which counts the
target's rows from 1, an empty label column, and the original cells or the image's path. A file that
has been changed in any way is never overwritten. The next rows then go to to_label_2.csv, and so
on, and a fit that is not given the changed file says so.

The file may be sorted, lose or gain columns, or be saved in another format. Its rows are matched by
`target_row` if each row's features, or else its ids, agree with the target's there. All but one, or
four fifths, must agree. Otherwise they are matched by their cells alone, and a label that matches
several rows is refused, unless it names a group and the source has one label for each group.

A labelled row that matches none of the target's is still learned from if it has all the features.
If it does not, it is left out with a warning, and the file is refused if no row matches.

A label in another letter case, or `7` for `007`, is taken for that class. One such as `?`, `unsure`
or `skip` is no label. One that is like no class is learned as a new class, with a warning. Two
labels for one row are refused. So is a label that is nearly a class's name, unless
`--as_is=label` makes it a new class.
"""

import codecs
import dataclasses
import hashlib
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax.api.outputs import write_predictions
from shiftax.api.reading import Reader
from shiftax.data.encoding import categories, outliers, spellings
from shiftax.data.encoding.preparing import Earlier, Prepared
from shiftax.data.reading import tables
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.columns import positions_by_name
from shiftax.data.reading.tabular.sheet import listed
from shiftax.errors import ShiftaxError
from shiftax.runtime import files

ROW = "target_row"

# Holds the checksum of the file as it was written. Any other content may be someone's work.
_RECORD = ".to_label.sha256"
# Without a byte-order mark, Excel does not take a CSV file for UTF-8.
_WITH_MARK = {"utf-8": "utf-8-sig"}
_MOST_COLUMNS = 10_000  # A spreadsheet takes 16,384.
# A spreadsheet rewrites some cells. A user may have corrected one, however few a row has.
_SHARE_WITH_ONE_LABEL = 0.95
_SHARE_THAT_MAY_DIFFER = 0.2


def as_bytes(positions: np.ndarray, cells: pd.DataFrame, reader: Reader) -> bytes:
    """The rows' numbers from 1, an empty column of labels, and their cells."""
    stream = io.StringIO(newline="")
    own = {ROW: positions + 1, reader.label: [""] * len(positions)}
    write_predictions(stream, own, cells.iloc[:, :_MOST_COLUMNS], {}, header=True)
    encoding = codecs.lookup(reader.encoding or "utf-8").name
    return stream.getvalue().encode(_WITH_MARK.get(encoding, encoding), "backslashreplace")


def write(workdir: Path, content: bytes) -> Path:
    """Writes to_label.csv or, if someone has changed that, to_label_2.csv, and so on."""
    names = (f"to_label_{number}.csv" for number in itertools.count(2))
    paths = (workdir / name for name in itertools.chain(["to_label.csv"], names))
    path = next(path for path in paths if not path.exists() or _is_untouched(path))
    with files.replacing(path) as draft, files.replacing(workdir / _RECORD) as record:
        draft.write_bytes(content)
        record.write_bytes(_checksum(content))
    return path


def unused(workdir: Path, used: Sequence[Path]) -> list[str]:
    """A warning for each filled-in file that is not used, even as saved in another format."""
    stems = {path.stem for path in used}
    return [
        f"{path} may hold labels, so it is kept, but this fit does not use it. "
        f"To use it, add --target_labels={path}."
        for path in sorted(workdir.glob("to_label*.csv"))
        if path.stem not in stems and not _is_untouched(path)
    ]


def _is_untouched(path: Path) -> bool:
    record = path.with_name(_RECORD)
    are_files = path.is_file() and record.is_file()
    return are_files and record.read_bytes() == _checksum(path.read_bytes())


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def read(
    paths: Sequence[Path], prepared: Prepared, target: Table, reader: Reader
) -> tuple[Prepared, list[Earlier]]:
    """Hands over the labels of the target's rows, and gives those of an earlier target's.

    `target` has the features with their codes for "missing", as to_label.csv has them.
    """
    labels, warnings = prepared.labels, []
    contents = [_read_file(path, target, reader) for path in paths]
    for filled in contents:
        overrule = filled.option("as_is", reader.label)
        labels, found = labels.with_classes_of(np.asarray(filled.labels), filled.place, overrule)
        warnings += found

    target_y, earlier = np.full(len(target), labels.unknown, labels.y.dtype), []
    places: dict[int, str] = {}
    for filled in contents:
        cells = np.asarray(filled.labels)
        given, found = labels.to_learn(cells, filled.place, filled.label_numbers)
        warnings += found
        is_given = given >= 0 if labels.num_classes else ~np.isnan(given)
        matches = _matches(filled, target, _labelled_whole(prepared))
        for row, position in matches[is_given[matches[:, 0]]].tolist():
            if position in places and target_y[position] != given[row]:
                raise ShiftaxError(
                    f"{filled.place(row)} and {places[position]} give {target.place(position)} "
                    "different labels. Correct one of them."
                )
            target_y[position], places[position] = given[row], filled.place(row)

        rest = np.setdiff1d(np.flatnonzero(is_given), matches[:, 0])
        if len(rest) and _has_all_features(filled, target):
            earlier.append(Earlier(_as_features(filled.take(rest), target), given[rest]))
        elif len(rest) and len(matches):
            warnings.append(
                f"{filled.place(rest[0])} matches no row of {target.name}"
                f"{outliers.likewise(filled, rest)}, so its label is not used."
            )
        elif len(rest):
            raise ShiftaxError(
                f"No row of {filled.name} is among those of {target.name}: they belong to another "
                "target, or its ids differ.\nTo learn from other rows, give them with their labels "
                "as a further --source."
            )
    return prepared.with_labels(labels, target_y, warnings), earlier


def _read_file(path: Path, target: Table, reader: Reader) -> Table:
    ignore = [*target.carried.columns.drop(ROW, errors="ignore")]
    options = {"label": reader.label, "encoding": reader.encoding, "is_partial": True}
    filled = tables.read_table(path, ignore=ignore, **options).without_void_rows()
    if filled.labels is None:
        raise ShiftaxError(
            f"{path} has no labels in a column {reader.label!r}. Fill in and save it."
        )
    return filled


def _has_all_features(filled: Table, target: Table) -> bool:
    """Whether its rows can be learned from by themselves. A window's levels are not the window."""
    is_plain = target.windows is None and target.images is None
    found = positions_by_name(filled.columns, target.columns)
    return is_plain and len(found) == len(target.columns)


def _as_features(filled: Table, target: Table) -> Table:
    found = positions_by_name(filled.columns, target.columns)
    own = filled.select([filled.columns[found[name]] for name in target.columns])
    return dataclasses.replace(own, columns=target.columns)


def _labelled_whole(prepared: Prepared) -> str | None:
    """The column of the groups, if nearly all of the source's have one label throughout."""
    if (groups := prepared.problem.source_groups) is None:
        return None
    distinct = pd.Series(prepared.problem.source_y).groupby(groups).nunique()
    return prepared.group if (distinct == 1).mean() >= _SHARE_WITH_ONE_LABEL else None


def _matches(filled: Table, target: Table, group: str | None) -> np.ndarray:
    """Pairs [k, 2] of a row of the file and a row of the target that it labels.

    They go by `target_row` if the cells agree there, and otherwise by the cells alone. Only a
    `group` labels all its rows. If a whole row equals several of the target's, that shows nothing.
    """
    names = [
        name
        for name in dict.fromkeys([*target.carried.columns, *target.columns])
        if name != ROW and positions_by_name([*filled.columns, *filled.carried.columns], [name])
    ]
    if found := positions_by_name(filled.columns, [ROW]):
        positions = np.nan_to_num(filled.x[:, found[ROW]]).astype(int) - 1
        is_inside = ((positions >= 0) & (positions < len(target))).all()
        if is_inside and not names:
            _check_counted_alike(filled, target, positions)
        if is_inside and _are_same(filled, target.take(positions)):
            return np.c_[np.arange(len(filled)), positions]
    if not names:
        raise ShiftaxError(
            f"{filled.name} does not say which rows of {target.name} its labels are for. Give it "
            f"the target's column of ids, or {ROW!r}, which counts its {len(target):,} rows from 1."
        )
    pairs = _equal_rows(filled, target, names)
    counts = np.bincount(pairs[:, 0], minlength=1)
    if counts.max() <= 1:
        return pairs
    if _has_all_features(filled, target):
        return pairs[:0]
    if group is None or not positions_by_name(names, [group]):
        raise ShiftaxError(
            f"{filled.place(int(counts.argmax()))} matches {counts.max():,} rows of {target.name} "
            f"by {listed(names)}, and their labels may differ.\nAdd a column to tell them apart, "
            f"under the target's name for it, or {ROW!r}, which counts its rows from 1."
        )
    return pairs


def _check_counted_alike(filled: Table, target: Table, positions: np.ndarray) -> None:
    """The files of shiftax 0.1.0 do not count empty rows, and bare numbers cannot show which do."""
    if (is_empty := target.is_empty()[: positions.max() + 1]).any():
        raise ShiftaxError(
            f"{filled.name} has too few of the target's columns to tell whether {ROW} counts "
            f"{target.place(int(is_empty.argmax()))}, which is empty. Keep its other columns."
        )


def _equal_rows(filled: Table, target: Table, names: Sequence[str]) -> np.ndarray:
    """All pairs of rows that have the same cells in these columns, in any spelling."""
    ours, theirs = (pd.DataFrame({"row": range(len(one)), "key": 0}) for one in (filled, target))
    for name in names:
        (own, cells), (other, known) = (
            categories.spelled_by_name(table, name) or ((), ())
            for table in (filled.take(ours.row.to_numpy()), target.take(theirs.row.to_numpy()))
        )
        found = np.array([(places or [-1])[0] for places in spellings.matches(cells, known)])
        keys = np.r_[
            ours.key * (len(known) + 1) + found[own], theirs.key * (len(known) + 1) + other
        ]
        ours["key"], theirs["key"] = np.split(pd.factorize(keys)[0], [len(ours)])
        ours, theirs = ours[ours.key.isin(theirs.key)], theirs[theirs.key.isin(ours.key)]
        if ours.empty:
            break
    return ours.merge(theirs, on="key")[["row_x", "row_y"]].to_numpy()


def _are_same(filled: Table, target: Table) -> bool:
    """Whether each pair of rows agrees, in the features that both have or else in the ids."""
    shared = positions_by_name(filled.columns, [name for name in target.columns if name != ROW])
    own = {name: column for column, name in enumerate(target.columns)}
    pairs = {name: (_cells(filled, at), _cells(target, own[name])) for name, at in shared.items()}
    if not pairs:
        ours, theirs = (dict(table.carried.items()) for table in (filled, target))
        pairs = {
            name: (ours[name].tolist(), theirs[name].tolist()) for name in ours if name in theirs
        }
    for row in range(len(filled)):
        cells = [(first[row], second[row]) for first, second in pairs.values()]
        telling = [pair for pair in cells if any(pair)]
        differing = sum(not _agree(*pair) for pair in telling)
        if differing > max(_SHARE_THAT_MAY_DIFFER * len(telling), len(telling) > 1):
            return False
    return True


def _cells(table: Table, column: int) -> list[object]:
    numbers = table.x[:, column]
    return np.where(np.isnan(numbers), table.words_in(column), numbers).tolist()


def _agree(first: object, second: object) -> bool:
    """Up to a spreadsheet's rounding, and to the marks that it adds or changes."""
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= 1e-4 * abs(second)
    first, second = (
        re.sub(r"[\W_]", "", str(cell)).strip("0").casefold() for cell in (first, second)
    )
    return first == second
