"""The file of rows for a person to label, and the labels that come back in it."""

import codecs
import hashlib
import io
import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax import files
from shiftax.api.reading import Reader
from shiftax.api.tasks import Task
from shiftax.data import tables
from shiftax.data.predictions import write_predictions
from shiftax.data.table import Table
from shiftax.data.tabular.columns import positions_by_name
from shiftax.data.tabular.sheet import shown
from shiftax.errors import ShiftaxError, ShiftaxWarning

ROW = "target_row"

# Holds the checksum of the file as it was written. Any other content may be someone's work.
_RECORD = ".to_label.sha256"
_MOST_COLUMNS = 10_000  # A spreadsheet takes 16,384.
# A spreadsheet rewrites some cells, and a user may have corrected one.
_SHARE_THAT_MAY_DIFFER = 0.2


def as_bytes(positions: np.ndarray, cells: pd.DataFrame, reader: Reader) -> bytes:
    """The rows' numbers from 1, an empty column of labels, and their cells."""
    stream = io.StringIO(newline="")
    own = {ROW: positions + 1, reader.label: [""] * len(positions)}
    write_predictions(stream, own, cells.iloc[:, :_MOST_COLUMNS], header=True)
    # Without a byte-order mark, Excel does not take a CSV file for UTF-8.
    is_utf8 = codecs.lookup(reader.encoding).name == "utf-8"
    return stream.getvalue().encode("utf-8-sig" if is_utf8 else reader.encoding, "backslashreplace")


def write(workdir: Path, content: bytes) -> Path:
    """Writes to_label.csv or, if someone has changed that, to_label_2.csv, and so on."""
    names = (f"to_label_{number}.csv" for number in itertools.count(2))
    paths = (workdir / name for name in itertools.chain(["to_label.csv"], names))
    path = next(path for path in paths if not path.exists() or _is_untouched(path))
    with files.replacing(path) as draft, files.replacing(workdir / _RECORD) as record:
        draft.write_bytes(content)
        record.write_bytes(_checksum(content))
    return path


def warn_of_unused(workdir: Path, used: Sequence[Path]) -> None:
    """A file that was saved again in another format goes by the same stem."""
    stems = {path.stem for path in used}
    for path in sorted(workdir.glob("to_label*.csv")):
        if path.stem not in stems and not _is_untouched(path):
            warnings.warn(
                f"{path} may hold labels, so it is kept, but this fit does not use it. "
                f"To use it, add --target_labels={path}.",
                ShiftaxWarning,
                stacklevel=2,
            )


def _is_untouched(path: Path) -> bool:
    record = path.with_name(_RECORD)
    are_files = path.is_file() and record.is_file()
    return are_files and record.read_bytes() == _checksum(path.read_bytes())


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def read(paths: Sequence[Path], target: Table, task: Task, reader: Reader) -> np.ndarray:
    """A label for each row of the target, as `Problem.target_y` holds them."""
    target_y = np.full(len(target), task.unknown, task.y.dtype)
    places: dict[int, str] = {}
    for path in paths:
        filled, positions = _read_rows(path, target, reader)
        given = task.to_learn(np.asarray(filled.labels), filled.place, filled.label_numbers)
        for row in np.flatnonzero(given >= 0 if task.num_classes else ~np.isnan(given)).tolist():
            position = int(positions[row])
            if position in places and target_y[position] != given[row]:
                raise ShiftaxError(
                    f"{filled.place(row)} and {places[position]} give {ROW} {position + 1} "
                    "different labels. Correct one of them."
                )
            target_y[position], places[position] = given[row], filled.place(row)
    return target_y


def _read_rows(path: Path, target: Table, reader: Reader) -> tuple[Table, np.ndarray]:
    """The file, and the position in the target of each of its rows."""
    ignore = [*target.carried.columns.drop(ROW, errors="ignore")]
    with warnings.catch_warnings(action="ignore"):  # About columns that the user may well delete.
        filled = tables.read_table(
            path, label=reader.label, ignore=ignore, encoding=reader.encoding, need_labels=False
        )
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
    positions = numbers.astype(int) - 1
    _check_same_rows(filled, target.take(positions))
    return filled, positions


def _check_same_rows(filled: Table, target: Table) -> None:
    """By the features that both have, or else by the ids and paths."""
    shared = positions_by_name(filled.columns, [name for name in target.columns if name != ROW])
    own = {name: column for column, name in enumerate(target.columns)}
    pairs = {name: (_cells(filled, at), _cells(target, own[name])) for name, at in shared.items()}
    if not pairs:
        ours, theirs = (dict(table.carried.items()) for table in (filled, target))
        pairs = {
            name: (ours[name].tolist(), theirs[name].tolist()) for name in ours if name in theirs
        }
    for row in range(len(filled)):
        cells = {name: (first[row], second[row]) for name, (first, second) in pairs.items()}
        telling = [name for name, both in cells.items() if any(both)]  # Not blank or 0 in both.
        differing = [name for name in telling if not _agree(*cells[name])]
        if len(differing) > _SHARE_THAT_MAY_DIFFER * len(telling):
            here, there = (shown(cell or "") for cell in cells[differing[0]])
            raise ShiftaxError(
                f"{filled.place(row)} is not {target.place(row)}: {shown(differing[0])} is {here} "
                f"there, and {there} in the target.\n"
                "These labels belong to another target, or its rows have moved since."
            )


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
