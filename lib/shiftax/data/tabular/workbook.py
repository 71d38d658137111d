"""Excel workbooks."""

import contextlib
import datetime
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from shiftax.data.tabular import grid, limits
from shiftax.data.tabular.sheet import Request, Sheet, listed
from shiftax.errors import ShiftaxError, ShiftaxWarning


@contextlib.contextmanager
def open_workbook(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        limits.check_unpacked_size(path)
        with _book(path, data_only=False) as written, _book(path, data_only=True) as calculated:
            title = _sheet_with_table(path, calculated, request)
            name = f"{path}, sheet {title!r}" if len(written.worksheets) > 1 else str(path)
            rows = _rows(name, written[title], calculated[title])
            yield grid.sheet_from_rows(name, rows, request, absent="")
    except (zipfile.BadZipFile, zlib.error, ParseError) as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> ShiftaxError:
    return ShiftaxError(
        f"{path} is damaged, protected by a password or not a workbook. Save it again as .xlsx."
    )


def _book(path: Path, *, data_only: bool) -> contextlib.closing[Any]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(path, read_only=True, data_only=data_only)
    except (KeyError, ValueError, TypeError) as error:
        raise _unreadable(path) from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too few rows.
    return contextlib.closing(book)


def _sheet_with_table(path: Path, book: Any, request: Request) -> str:
    matches = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            rows = grid.filled_rows(grid.Row(0, [*map(_text, row)]) for row in sheet.values)
            opening = list(itertools.islice(rows, grid.OPENING_ROWS))
            matches[sheet.title] = grid.best_header(opening, request)[0]
    if not book.worksheets:
        raise ShiftaxError(
            f"{path} has no worksheet that can be read, as when it is saved as Strict Open XML. "
            "Save it as an ordinary Excel Workbook (.xlsx)."
        )
    if not matches:
        raise ShiftaxError(f"{path} has no visible worksheet.")
    title = max(matches, key=matches.__getitem__)
    others = [other for other in matches if other != title and matches[other].filled_cells]
    if rivals := [other for other in others if matches[other] == matches[title]]:
        raise ShiftaxError(
            f"{path} has several sheets that could be the table: {listed([title, *rivals])}. "
            "Save the one you mean as a file of its own."
        )
    if others:
        warnings.warn(
            f"{path}: sheet {title!r} is read, and not {listed(others)}.",
            ShiftaxWarning,
            stacklevel=2,
        )
    return title


def _rows(name: str, written: Any, calculated: Any) -> Iterator[grid.Row]:
    # The second pass, for the formulas' results, goes only as far as there are formulas.
    results = enumerate(calculated.rows, 1)
    for number, cells in enumerate(written.rows, 1):
        if formulas := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
            cells = next(row for index, row in results if index == number)
            for cell in (cells[column] for column in formulas):
                if cell.value is None and cell.data_type == "n":
                    raise ShiftaxError(
                        f"{name}, row {number}, column {cell.column_letter}: the formula has no "
                        "saved result. Open the workbook in a spreadsheet program and save it."
                    )
        yield grid.Row(number, [_text(cell.value) for cell in cells])


def _text(value: object) -> str:
    """A cell as a CSV file would hold it. A workbook stores 1 as 1.0, and a day as midnight."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)
