"""The file of rows for a person to label, and the labels that come back in it."""

import codecs
import hashlib
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax import files
from shiftax.api.reading import Reader
from shiftax.encoding.labels import Labels
from shiftax.errors import ShiftaxError
from shiftax.io import tables
from shiftax.io.outputs import write_predictions
from shiftax.io.table import Table
from shiftax.io.tabular.columns import positions_by_name
from shiftax.io.tabular.sheet import shown

ROW = "target_row"

# Holds the checksum of the file as it was written. Any other content may be someone's work.
_RECORD = ".to_label.sha256"
# Without a byte-order mark, Excel does not take a CSV file for UTF-8.
_WITH_MARK = {"utf-8": "utf-8-sig"}
_MOST_COLUMNS = 10_000  # A spreadsheet takes 16,384.
# A spreadsheet rewrites some cells. A user may have corrected one, however few a row has.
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
    paths: Sequence[Path], target_path: Path, target: Table, labels: Labels, reader: Reader
) -> tuple[Labels, np.ndarray, list[str]]:
    """The labels with any new classes, each target row's as in `Problem.target_y`, and warnings."""
    target_y, warnings = np.full(len(target), labels.unknown, labels.y.dtype), []
    places: dict[int, str] = {}
    contents = [_read_rows(path, target, reader) for path in paths]
    for filled, _ in contents:
        overrule = filled.option("as_is", reader.label)
        labels, found = labels.with_classes_of(np.asarray(filled.labels), filled.place, overrule)
        warnings += found
    for filled, positions in contents:
        positions = _checked(filled, positions, target, _spacer_rows(target_path, target, reader))
        given, found = labels.to_learn(
            np.asarray(filled.labels), filled.place, filled.label_numbers
        )
        warnings += found
        for row in np.flatnonzero(given >= 0 if labels.num_classes else ~np.isnan(given)).tolist():
            position = int(positions[row])
            if position in places and target_y[position] != given[row]:
                raise ShiftaxError(
                    f"{filled.place(row)} and {places[position]} give {ROW} {position + 1} "
                    "different labels. Correct one of them."
                )
            target_y[position], places[position] = given[row], filled.place(row)
    return labels, target_y, warnings


def _read_rows(path: Path, target: Table, reader: Reader) -> tuple[Table, np.ndarray]:
    """The file, and each of its rows' `target_row`, counted from 0."""
    ignore = [*target.carried.columns.drop(ROW, errors="ignore")]
    filled = tables.read_table(path, label=reader.label, ignore=ignore, encoding=reader.encoding)
    filled = filled.without_void_rows()
    if not (found := positions_by_name(filled.columns, [ROW])):
        raise ShiftaxError(
            f"{path} has no column {ROW!r}, which says what rows the labels are for. "
            "Fill in the to_label.csv that `shiftax fit` writes."
        )
    if filled.labels is None:
        raise ShiftaxError(
            f"{path} has no labels in a column {reader.label!r}. Fill in and save it."
        )
    numbers = filled.x[:, found[ROW]]
    if not (is_sound := np.isin(numbers, np.arange(1, len(target) + 1))).all():
        raise ShiftaxError(
            f"{filled.place(int(is_sound.argmin()), found[ROW])}: that is not one of the "
            f"{len(target):,} rows of {target.name}. Do these labels belong to another target?"
        )
    return filled, numbers.astype(int) - 1


def _spacer_rows(path: Path, target: Table, reader: Reader) -> np.ndarray:
    """The target's rows with no filled cell, which the files of shiftax 0.1.0 do not count."""
    empty = np.flatnonzero(target.is_empty())
    if target.labels is not None:
        empty = empty[pd.isna(target.labels[empty])]
    if not len(empty) or not tables.is_grid(path):
        return empty[:0]
    return empty[(reader.cells(path, target, empty).map(str.strip) == "").all(axis=1)]


def _checked(
    filled: Table, positions: np.ndarray, target: Table, spacers: np.ndarray
) -> np.ndarray:
    """The positions in the target of the file's rows, once their cells are seen to be the same."""
    counted = np.delete(np.arange(len(target)), spacers)
    readings = [positions]
    if positions.max() < len(counted) and (counted[positions] != positions).any():
        readings.append(counted[positions])
    compared = [_compare(filled, target.take(one)) for one in readings]
    counts = [sum(len(differing) for differing, _ in rows) for rows in compared]
    if counts == [0, 0]:
        raise ShiftaxError(
            f"{filled.name} has too few of the target's columns to tell whether {ROW} counts "
            f"{target.place(spacers[0])}, which is empty. Keep the file's other columns."
        )
    best = int(np.argmin(counts))
    for row, (differing, telling) in enumerate(compared[best]):
        if len(differing) > max(_SHARE_THAT_MAY_DIFFER * telling, 1 if telling > 1 else 0):
            name, here, there = differing[0]
            raise ShiftaxError(
                f"{filled.place(row)} is not {target.place(readings[best][row])}: {shown(name)} is "
                f"{shown(here or '')} there, and {shown(there or '')} in the target.\n"
                "These labels belong to another target, or its rows have moved since."
            )
    return readings[best]


def _compare(filled: Table, target: Table) -> list[tuple[list[tuple[str, object, object]], int]]:
    """For each row, the cells that differ, and the number that are not blank or 0 in both.

    It goes by the features that both have, or else by the ids and paths.
    """
    shared = positions_by_name(filled.columns, [name for name in target.columns if name != ROW])
    own = {name: column for column, name in enumerate(target.columns)}
    pairs = {name: (_cells(filled, at), _cells(target, own[name])) for name, at in shared.items()}
    if not pairs:
        ours, theirs = (dict(table.carried.items()) for table in (filled, target))
        pairs = {
            name: (ours[name].tolist(), theirs[name].tolist()) for name in ours if name in theirs
        }
    rows = []
    for row in range(len(filled)):
        cells = [(name, first[row], second[row]) for name, (first, second) in pairs.items()]
        telling = [cell for cell in cells if any(cell[1:])]
        rows.append(([cell for cell in telling if not _agree(*cell[1:])], len(telling)))
    return rows


def _cells(table: Table, column: int) -> list[object]:
    return np.where(
        np.isnan(table.x[:, column]), table.words_in(column), table.x[:, column]
    ).tolist()


def _agree(first: object, second: object) -> bool:
    """Up to a spreadsheet's rounding, and to the marks that it adds or changes."""
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= 1e-4 * abs(second)
    first, second = (
        re.sub(r"[\W_]", "", str(cell)).strip("0").casefold() for cell in (first, second)
    )
    return first == second
