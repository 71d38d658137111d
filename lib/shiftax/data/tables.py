"""Reads users' tables, from files or from Python, as numbers, words and labels."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.table import Table, stacked
from shiftax.data.tabular import arff, arrays, cells, delimited, limits, parquet, svmlight, workbook
from shiftax.data.tabular.columns import assign_roles
from shiftax.data.tabular.numerals import NumeralReader
from shiftax.data.tabular.sheet import Request, Sheet
from shiftax.errors import ShiftaxError

_OPENERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited.open_delimited),
    **dict.fromkeys((".csv.gz", ".tsv.gz", ".txt.gz"), delimited.open_delimited),
    ".xlsx": workbook.open_workbook,
    ".parquet": parquet.open_parquet,
    ".arff": arff.open_arff,
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), svmlight.open_svmlight),
    ".npy": arrays.open_npy,
    ".npz": arrays.open_npz,
    ".mat": arrays.open_mat,
}


def read_table(
    path: Path | str,
    *,
    label: str,
    ignore: Sequence[str],
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    need_labels: bool,
) -> Table:
    """Reads a whole file.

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
            yield _with_typed_labels(piece, sheet)


def read_cells(
    path: Path,
    positions: np.ndarray,
    *,
    label: str,
    ignore: Sequence[str],
    encoding: str,
    columns: Sequence[str],
) -> pd.DataFrame:
    """Some rows of a table that was read before, as text and as given, less the label column."""
    request = Request(label, ignore, columns, False, encoding, streaming=True)
    found, start = [], 0
    with warnings.catch_warnings(action="ignore"), _opened(path, request) as sheet:
        label_column = assign_roles(sheet, request).label
        kept = [column for column in range(len(sheet.header)) if column != label_column]
        for block in sheet.blocks:
            here = positions[(start <= positions) & (positions < start + len(block))]
            rows = block.iloc[here - start, kept].set_axis(here)
            found.append(rows.astype(str).where(rows.notna(), ""))
            if (start := start + len(block)) > positions.max():
                break
    names = [sheet.header[column] for column in kept]
    return pd.concat(found).loc[positions].set_axis(names, axis=1)


def read_labels(path: Path, *, label: str, encoding: str = "utf-8") -> np.ndarray:
    """A file that holds only labels: an .npy vector, or text with one on each line."""
    try:
        if path.suffix.lower() == ".npy":
            values = np.array(arrays.load_npy(path))
            return np.char.decode(values) if values.dtype.kind == "S" else values
        lines = path.read_text(encoding).removeprefix("\ufeff").rstrip().splitlines()
    except (OSError, UnicodeError, LookupError) as error:
        raise ShiftaxError(f"Could not read the labels in {path}: {error}.") from error
    given = [line.strip().strip('"') or None for line in lines]
    has_header = bool(given) and str(given[0]).casefold() == label.casefold()
    labels = cells.typed_labels(np.array(given[has_header:], object), is_text=True)
    return np.array([]) if labels is None else labels


def from_frame(frame_or_array: Any, *, name: str, columns: Sequence[str] | None = None) -> Table:
    """Checks a DataFrame or a matrix of features, which messages call `name`.

    Columns are matched to `columns` by name, or by position if either side has no names.
    """
    return _whole(arrays.sheet_from_python(name, frame_or_array), Request(columns=columns))


def suffix(path: Path) -> str | None:
    """The end of the file's name that gives its format, if that is a known one."""
    return next((end for end in _OPENERS if path.name.lower().endswith(end)), None)


@contextlib.contextmanager
def _opened(path: Path, request: Request) -> Iterator[Sheet]:
    if not path.exists():
        raise ShiftaxError(f"{path} does not exist.")
    if (end := suffix(path)) is None:
        raise ShiftaxError(f"{path} is not in a known format. Save it as {', '.join(_OPENERS)}.")
    try:
        with _OPENERS[end](path, request) as sheet:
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
        x, words = cells.features(sheet, block, roles.features, numerals)
        types = block.dtypes.iloc[roles.features]
        categorical = frozenset(
            i for i, kind in enumerate(types) if isinstance(kind, pd.CategoricalDtype)
        )
        labels = numbers = None
        if roles.label is not None:
            labels = cells.labels(sheet, block, roles.label, required=request.need_labels)
            numbers = cells.as_numbers(labels, numerals)
        # A copy, because a view would keep all of the block's cells in memory.
        carried = block.iloc[:, roles.carried].set_axis(carried_names, axis=1).copy()
        places = np.array([sheet.name], object).repeat(len(block)), block.index.to_numpy()
        carried.index = pd.RangeIndex(len(block))
        yield Table(
            roles.names, x, labels, carried, *places, words, categorical, numbers, sheet.is_file
        )
    if not rows:
        raise ShiftaxError(f"{sheet.name} has no rows of data.")


def _whole(sheet: Sheet, request: Request) -> Table:
    return _with_typed_labels(stacked(list(_pieces(sheet, request))), sheet)


def _with_typed_labels(table: Table, sheet: Sheet) -> Table:
    if table.labels is None:
        return table
    labels = cells.typed_labels(table.labels.astype(object), is_text=sheet.is_text)
    return dataclasses.replace(table, labels=labels)
