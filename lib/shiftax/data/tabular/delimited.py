"""CSV and TSV files."""

import contextlib
import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from shiftax.data.tabular import grid, limits
from shiftax.data.tabular.sheet import Request, Sheet
from shiftax.errors import ShiftaxError

_SEPARATORS = ",;\t|"


@contextlib.contextmanager
def open_delimited(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        stream = path.open(encoding=request.encoding, newline="")
    except LookupError as error:
        raise ShiftaxError(
            f"--encoding={request.encoding} is not known. Try utf-8, cp1252 or utf-16."
        ) from error
    try:
        with stream:
            first = stream.readline().removeprefix("\ufeff")
            limits.check_size(str(path), columns=max(map(first.count, _SEPARATORS)))
            opening = [first, *itertools.islice(stream, grid.OPENING_ROWS - 1)]
            separator = max(_SEPARATORS, key=lambda mark: _fit(opening, mark, request))
            rows = _rows(path, itertools.chain(opening, stream), separator)
            # Semicolons come from the countries that write a thousand as 1.000.
            sheet = grid.sheet_from_rows(str(path), rows, request, assume_point=separator != ";")
            if not request.streaming:
                _check_length(path, len(sheet.header))
            yield sheet
    except UnicodeError as error:
        raise ShiftaxError(
            f"{path} is not {request.encoding} text. Save it as UTF-8, or name its encoding, "
            "as in --encoding=cp1252 or --encoding=utf-16."
        ) from error


def _fit(lines: list[str], separator: str, request: Request) -> tuple[int, int, int]:
    """Ranks a separator by the wanted names that it reveals, then by how evenly it splits."""
    rows: list[grid.Row] = []
    with contextlib.suppress(csv.Error):  # Reported when the file is read in earnest.
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(grid.Row(0, cells))
    match, position = grid.best_header(rows, request)
    even_rows = sum(1 < len(row.cells) == len(rows[position].cells) for row in rows)
    return match.known_names, even_rows, match.filled_cells


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[grid.Row]:
    # Unless it is strict, the reader lets one stray quote swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield grid.Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ShiftaxError(
            f"{path}, row {line} is not valid CSV ({error}). Look for a stray quotation mark."
        ) from error


def _check_length(path: Path, columns: int) -> None:
    """Counts line ends, which is far quicker than parsing up to the limit."""
    lines = 0
    with path.open("rb") as stream:
        while piece := stream.read(1 << 22):
            lines += piece.count(b"\n") or piece.count(b"\r")
            limits.check_size(str(path), rows=lines - 1, columns=columns)
