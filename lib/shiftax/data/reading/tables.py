"""Reads users' tables, from files or from Python, as numbers, words and labels.

Arrays and pandas, polars and Arrow tables get the same treatment as files. A file's suffix gives
its format, and each format has a module in `shiftax.data.reading.tabular`:

- ``.csv``, ``.tsv`` and ``.txt``, each also with ``.gz``, are read by `delimited`.
- ``.xlsx`` is read by `workbook`.
- ``.parquet``, ``.pq`` and ``.parq``, or a folder of such files, are read by `parquet`.
- ``.arff`` is read by `arff`.
- ``.svm``, ``.svmlight`` and ``.libsvm`` are read by `svmlight`.
- ``.npy``, ``.npz`` and ``.mat`` are read by `arrays`.

Rows keep their order, so row n of the output is row n of the input. A row with no value in any
feature keeps its place and has no weight in the fit. A source's row with neither a label nor a
value is dropped.

A second header, such as a survey's questions, is refused. In a source or a target of at least 30
rows, the first row is taken for one if it holds no number and none of its cells occurs again,
although the other cells repeat in three columns or more.

A source that holds no labels takes them from a file of their own: an ``.npy`` vector, text with a
label on each line, or a table, with or without a header.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.reading.table import Table, stacked
from shiftax.data.reading.tabular import (
    arff,
    arrays,
    cells,
    delimited,
    frames,
    grid,
    limits,
    nested,
    parquet,
    svmlight,
    text,
    workbook,
)
from shiftax.data.reading.tabular.columns import assign_roles, positions_by_name
from shiftax.data.reading.tabular.numerals import NUMBER_LIKE, NumeralReader
from shiftax.data.reading.tabular.sheet import Request, Sheet, name_key
from shiftax.errors import ShiftaxError

_ROWS_TO_SHOW_A_HEADER = 30
_OPENERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited.open_delimited),
    **dict.fromkeys((".csv.gz", ".tsv.gz", ".txt.gz"), delimited.open_delimited),
    ".xlsx": workbook.open_workbook,
    **dict.fromkeys(parquet.SUFFIXES, parquet.open_parquet),
    ".arff": arff.open_arff,
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), svmlight.open_svmlight),
    ".npy": arrays.open_npy,
    ".npz": arrays.open_npz,
    ".mat": arrays.open_mat,
}


def read_table(path: Path | str, **options: Any) -> Table:
    """Reads a whole file, whose suffix gives the format. `options` are the fields of `Request`."""
    request = Request(**options)
    with _opened(Path(path), request) as sheet:
        return _whole(sheet, request)


def read_chunks(path: Path | str, **options: Any) -> Iterator[Table]:
    """Reads as `read_table` does, in pieces. Text and Parquet files may be of any length."""
    request = Request(**options, streaming=True)
    with _opened(Path(path), request) as sheet:
        numerals = NumeralReader(assume_point=sheet.assume_point)
        for piece in _pieces(sheet, request, numerals):
            yield _typed(piece, sheet, request, numerals)


def joined(pieces: Iterable[Table]) -> Table:
    """What `read_chunks` yields as one table, within the limits on a whole one."""
    parts: list[Table] = []
    for piece in pieces:
        parts.append(piece)
        limits.check_size(piece.name, rows=sum(map(len, parts)), columns=len(piece.columns))
    return stacked(parts)


def read_cells(path: Path, positions: np.ndarray, *, label: str, **options: Any) -> pd.DataFrame:
    """Some rows of a table that was read before, as text and as given, less the label column."""
    request = Request(label, **options, streaming=True)
    found, start = [], 0
    with _opened(path, request) as sheet:
        label_column = positions_by_name(sheet.header, [label]).get(label)
        first = 0 if sheet.images is None else 1  # An image's mean brightness helps no one.
        kept = [column for column in range(first, len(sheet.header)) if column != label_column]
        for block in sheet.blocks:
            here = positions[(start <= positions) & (positions < start + len(block))]
            if len(here):
                found.append(cells.as_text(block.iloc[here - start, kept]).set_axis(here))
            if (start := start + len(block)) > positions.max():
                break
    names = [sheet.header[column] for column in kept]
    return pd.concat(found).loc[positions].set_axis(names, axis=1)


def read_labels(path: Path, *, rows: int, label: str, encoding: str | None = None) -> np.ndarray:
    """Reads a file of labels for a table of so many rows: a vector, lines of text, or a table."""
    if path.suffix.lower() == ".npy":
        values = np.array(arrays.load_npy(path))
        return np.char.decode(values) if values.dtype.kind == "S" else values
    if _OPENERS.get(suffix(path) or ".txt") is delimited.open_delimited:
        with text.opened(path, encoding) as stream:
            lines = stream.read().removeprefix("\ufeff").rstrip().splitlines()
        names = re.split("[,;\t|]", lines[0].replace('"', "")) if lines else []
        if len(names) == 2 and not names[0]:  # A pandas Series, with its index.
            label = names[1]
        elif len(names) < 2 or name_key(label) not in map(name_key, names):
            return _labels_on_lines(lines, rows, label)
    table = read_table(path, label=label, columns=(), encoding=encoding)
    if table.labels is None:
        others = [name for name in table.carried if table.left_out[name] != "row names"]
        if len(others) != 1:
            raise ShiftaxError(f"{path} has no labels in a column {label!r}. Name it with --label.")
        table = read_table(path, label=others[0], columns=(), encoding=encoding)
    return np.asarray(table.labels)


def _labels_on_lines(lines: list[str], rows: int, label: str) -> np.ndarray:
    given = [line.strip().strip('"') or None for line in lines]
    first = str(given[0]) if given else ""
    # Any other header is a line too many, holding a word that is no label.
    is_other_name = len(given) == rows + 1 and first not in given[1:]
    has_header = name_key(first) == name_key(label) or (
        is_other_name and not NUMBER_LIKE.fullmatch(first)
    )
    labels = cells.typed_labels(np.array(given[has_header:], object), is_text=True)
    return np.array([]) if labels is None else labels


def from_frame(table: object, *, name: str, **options: Any) -> Table:
    """Reads a data frame or a matrix of features, which messages call `name`.

    Columns are matched to the `Request`'s by name, or by position if either side has no names.
    """
    request = Request(**options)
    sheet = frames.sheet(name, table, request.columns or ())
    return _whole(nested.expanded(sheet, request), request)


def is_grid(path: Path) -> bool:
    """Whether a file is one that people lay out: delimited text or a workbook."""
    return _OPENERS.get(suffix(path) or "") in (delimited.open_delimited, workbook.open_workbook)


def is_table(path: Path) -> bool:
    """Whether a path is a file or a partitioned Parquet table, and so no folder of images."""
    return not path.is_dir() or bool(parquet.parts(path))


def suffix(path: Path) -> str | None:
    """The end of the file's name that gives its format, if that is a known one."""
    return next((end for end in _OPENERS if path.name.lower().endswith(end)), None)


@contextlib.contextmanager
def _opened(path: Path, request: Request) -> Iterator[Sheet]:
    if not path.exists():
        raise ShiftaxError(f"{path} does not exist.")
    end = ".parquet" if path.is_dir() and is_table(path) else suffix(path)
    if end is None:
        raise ShiftaxError(f"{path} is not in a known format. Save it as {', '.join(_OPENERS)}.")
    try:
        with _OPENERS[end](path, request) as sheet:
            yield nested.expanded(sheet, request)
    except OSError as error:
        raise ShiftaxError(f"Could not read {path}: {error.strerror or error}.") from error


def _pieces(sheet: Sheet, request: Request, numerals: NumeralReader) -> Iterator[Table]:
    """Yields each block, still to be `_typed`."""
    limits.check_size(sheet.name, columns=len(sheet.header))
    if request.columns:
        arrays.check_kind(sheet, request)
    roles = assign_roles(sheet, request)
    signals = sheet.windows
    if signals is not None and len(roles.features) < signals.channels:
        signals = signals.of_channels(roles.features)
    carried_names = [sheet.header[column] for column in roles.carried]
    rows = 0
    for block in filter(len, sheet.blocks):
        rows += len(block)
        if not request.streaming:
            limits.check_size(sheet.name, rows=rows, columns=len(roles.features))
        x, words, padded = cells.features(sheet, block, roles.features, numerals)
        types = block.dtypes.to_numpy()[roles.features]
        categorical = [at for at, kind in enumerate(types) if isinstance(kind, pd.CategoricalDtype)]
        carried = pd.DataFrame(index=pd.RangeIndex(len(block)))
        if carried_names:  # A copy, because a view would keep all of the block's cells in memory.
            carried = cells.decoded(block.iloc[:, roles.carried].set_axis(carried_names, axis=1))
            carried.index = pd.RangeIndex(len(block))
        yield Table(
            columns=roles.names,
            x=x,
            labels=None if roles.label is None else cells.labels(sheet, block, roles.label),
            carried=carried,
            origins=np.array([sheet.name], object).repeat(len(block)),
            rows=block.index.to_numpy(),
            words=words,
            categorical=frozenset(categorical),
            is_file=sheet.is_file,
            left_out=roles.left_out,
            notes=tuple(sheet.notes),
            warnings=(*sheet.warnings, *roles.warnings),
            windows=signals,
            padded=padded,
            images=sheet.images,
        )
    if not rows:
        raise ShiftaxError(f"{sheet.name} has no rows of data.")


def _whole(sheet: Sheet, request: Request) -> Table:
    numerals = NumeralReader(assume_point=sheet.assume_point)
    table = stacked(list(_pieces(sheet, request, numerals)))
    table = table.without_void_rows() if request.need_labels else table
    table = _typed(table, sheet, request, numerals)
    # Among new rows, a further header costs one needless prediction, and a refusal all of them.
    if _starts_with_header(table, by_rarity=request.is_to_fit):
        raise ShiftaxError(
            f"{table.place(0)} looks like a further header, such as a survey's questions.\n"
            "Remove the rows between the names and the data or, if it is data, move it down."
        )
    return table


def _starts_with_header(table: Table, *, by_rarity: bool) -> bool:
    """Whether the first row is unlike all others in every column, in three of which those repeat.

    Or whether Qualtrics marks it as a header.
    """
    if not np.isnan(table.x[0]).all():
        return False
    columns = [*table.words.values(), *([] if table.labels is None else [table.labels])]
    if any(grid.is_import_id(str(cell)) for column in columns for cell in column[:2]):
        return True
    if not by_rarity or len(table) < _ROWS_TO_SHOW_A_HEADER:
        return False
    repeating = 0
    for column in columns:
        codes = pd.factorize(column)[0]
        counts = np.bincount(codes[codes >= 0])
        if codes[0] == 0 and counts[0] > 1:
            return False
        repeating += codes[0] == 0 and np.mean(counts[codes[codes >= 0]] > 1) >= 0.9
    return repeating >= 3


def _typed(table: Table, sheet: Sheet, request: Request, numerals: NumeralReader) -> Table:
    """Decides what takes all the rows to decide: the decimal mark, and the labels' type."""
    words = cells.settled(table.x, table.words, numerals, is_to_fit=request.is_to_fit)
    table = dataclasses.replace(table, words=words)
    if table.labels is None:
        return table
    given = table.labels.astype(object)
    labels = cells.typed_labels(given, is_text=sheet.is_text)
    numbers = cells.as_numbers(given, numerals)
    return dataclasses.replace(table, labels=labels, label_numbers=numbers)
