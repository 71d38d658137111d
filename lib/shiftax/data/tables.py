"""Reads users' tables, from files or from Python, as checked features and labels."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.tabular import arrays, cells, delimited, limits, parquet, workbook
from shiftax.data.tabular.columns import assign_roles
from shiftax.data.tabular.numerals import NumeralReader
from shiftax.data.tabular.sheet import Request, Sheet
from shiftax.errors import ShiftaxError

_OPENERS = {
    ".csv": delimited.open_delimited,
    ".tsv": delimited.open_delimited,
    ".txt": delimited.open_delimited,
    ".xlsx": workbook.open_workbook,
    ".parquet": parquet.open_parquet,
    ".npz": arrays.open_npz,
    ".mat": arrays.open_mat,
}


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows in the order in which they were given.

    Attributes:
        columns: The features' names; "feature 1", "feature 2" and so on for a bare array.
        x: Finite float64, [rows, features].
        labels: The labels as given, or None if no row has one. Where only some rows have one,
            an object array with None for the others.
        carried: The ignored columns, as given.
    """

    columns: tuple[str, ...]
    x: np.ndarray
    labels: np.ndarray | None
    carried: pd.DataFrame


def read_table(
    path: Path | str,
    *,
    label: str,
    ignore: Sequence[str],
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    need_labels: bool,
) -> Table:
    """Reads a whole CSV, TSV, xlsx, Parquet, .npz or .mat file.

    Args:
        path: The file. Its suffix gives the format.
        label: The name of the label column, which is never a feature.
        ignore: Columns that are carried along, and are not features.
        encoding: The encoding of a text file.
        columns: The features to take, in this order. By default, all other columns.
        need_labels: Whether every row must have a label.
    """
    request = Request(label, ignore, columns, need_labels, encoding)
    with _opened(Path(path), request) as sheet:
        return _whole(sheet, request)


def read_chunks(
    path: Path | str,
    *,
    label: str,
    ignore: Sequence[str],
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    need_labels: bool = False,
) -> Iterator[Table]:
    """Reads as `read_table` does, in pieces. Text and Parquet files may be of any length."""
    request = Request(label, ignore, columns, need_labels, encoding, streaming=True)
    with _opened(Path(path), request) as sheet:
        for piece in _pieces(sheet, request):
            yield _joined([piece], sheet)


def from_frame(frame_or_array: Any, *, name: str, columns: Sequence[str] | None = None) -> Table:
    """Checks a DataFrame or a matrix of features, which messages call `name`.

    Columns are matched to `columns` by name, or by position if either side has no names.
    """
    return _whole(arrays.sheet_from_python(name, frame_or_array), Request(columns=columns))


@contextlib.contextmanager
def _opened(path: Path, request: Request) -> Iterator[Sheet]:
    if not path.exists():
        raise ShiftaxError(f"{path} does not exist.")
    if path.suffix.lower() not in _OPENERS:
        raise ShiftaxError(f"{path} is not in a known format. Save it as {', '.join(_OPENERS)}.")
    try:
        with _OPENERS[path.suffix.lower()](path, request) as sheet:
            yield sheet
    except OSError as error:
        raise ShiftaxError(f"Could not read {path}: {error.strerror or error}.") from error


def _pieces(sheet: Sheet, request: Request) -> Iterator[Table]:
    """Yields each block, with labels whose common type is still to be found."""
    limits.check_size(sheet.name, columns=len(sheet.header))
    roles = assign_roles(sheet, request)
    numerals = NumeralReader(assume_point=sheet.assume_point)
    carried_names = [sheet.header[column] for column in roles.carried]
    rows = 0
    for block in filter(len, sheet.blocks):
        rows += len(block)
        if not request.streaming:
            limits.check_size(sheet.name, rows=rows, columns=len(roles.features))
        x = cells.features(sheet, block, roles.features, numerals)
        labels = np.full(len(block), None)
        if roles.label is not None:
            labels = cells.labels(sheet, block, roles.label, required=request.need_labels)
        # A copy, because a view would keep all of the block's cells in memory.
        carried = block.iloc[:, roles.carried].set_axis(carried_names, axis=1).copy()
        yield Table(roles.names, x, labels, carried)
    if not rows:
        raise ShiftaxError(f"{sheet.name} has no rows of data.")


def _whole(sheet: Sheet, request: Request) -> Table:
    return _joined(list(_pieces(sheet, request)), sheet)


def _joined(pieces: list[Table], sheet: Sheet) -> Table:
    labels = np.concatenate([np.asarray(piece.labels) for piece in pieces])
    return Table(
        pieces[0].columns,
        pieces[0].x if len(pieces) == 1 else np.concatenate([piece.x for piece in pieces]),
        cells.typed_labels(labels, is_text=sheet.is_text),
        pd.concat([piece.carried for piece in pieces], ignore_index=True),
    )
