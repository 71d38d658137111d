"""Excel workbooks.

The visible sheet whose header fits best is read, with a warning that names the other sheets. If
another sheet fits nearly as well, that is an error. A merged cell gives its value to each of its
rows. A formula gives its saved result, and is an error if no program has calculated it. Strict Open
XML is refused.

Workbooks are by far the slowest format to read, and their rows are counted only while they are
read. Large tables are better saved as Parquet or CSV.
"""

import contextlib
import dataclasses
import datetime
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

from shiftax.data.reading.tabular import grid, limits
from shiftax.data.reading.tabular.sheet import Request, Sheet, listed
from shiftax.errors import ShiftaxError

if TYPE_CHECKING:  # openpyxl is slow to load.
    from openpyxl import Workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet.worksheet import Worksheet

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_RECALCULATE = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_BLOCK, _OVERLAP = 1 << 22, 100


@contextlib.contextmanager
def open_workbook(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        limits.check_unpacked_size(path)
        with _book(path, data_only=False) as written, _book(path, data_only=True) as calculated:
            title, others = _sheet_with_table(path, calculated, request)
            name = f"{path}, sheet {title!r}" if len(written.worksheets) > 1 else str(path)
            rows = _rows(name, written[title], calculated[title], _is_uncalculated(path))
            rows = _with_merged_values(rows, _merged_ranges(written[title]))
            sheet = grid.sheet_from_rows(name, rows, request, absent="")
            unread = [f"{path}: sheet {title!r} is read, and not {listed(others)}."]
            yield dataclasses.replace(sheet, warnings=unread if others else ())
    except (zipfile.BadZipFile, zlib.error, ParseError) as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> ShiftaxError:
    return ShiftaxError(
        f"{path} is damaged, protected by a password or not a workbook. Save it again as .xlsx."
    )


def _book(path: Path, *, data_only: bool) -> "contextlib.closing[Workbook]":
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=data_only)
    except (KeyError, ValueError, TypeError) as error:
        raise _unreadable(path) from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too few rows.
    return contextlib.closing(book)


def _sheet_with_table(path: Path, book: "Workbook", request: Request) -> tuple[str, list[str]]:
    """The title of the sheet to read, and those of the other sheets that are not empty."""
    matches = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            rows = (grid.Row(0, [*map(_text, row)]) for row in sheet.values)
            opening = grid.opening_rows(rows, request)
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
    names, cells = matches[title]
    # A sheet of notes or codes may name the label too, but is far narrower.
    if rivals := [other for other in others if matches[other] > (names, cells // 2)]:
        raise ShiftaxError(
            f"{path} has several sheets that could be the table: {listed([title, *rivals])}. "
            "Save the one you mean as a file of its own."
        )
    return title, others


def _is_uncalculated(path: Path) -> bool:
    """Whether the workbook asks to be calculated on opening. openpyxl says so of every one."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith("/workbook.xml")]
        return any(_RECALCULATE.search(archive.read(name)) for name in names)


def _rows(
    name: str, written: "Worksheet", calculated: "Worksheet", is_uncalculated: bool
) -> Iterator[grid.Row]:
    def no_result(cell: "ReadOnlyCell") -> ShiftaxError:
        return ShiftaxError(
            f"{name}, row {cell.row}, column {cell.column_letter}: the formula has no saved "
            "result. Open the workbook in a spreadsheet program, recalculate it and save it."
        )

    # The second pass, for the formulas' results, goes only as far as there are formulas.
    results = enumerate(calculated.rows, 1)
    first_formula, are_all_zero = None, True
    for number, cells in enumerate(written.rows, 1):
        if formulas := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
            cells = next(row for index, row in results if index == number)
            for cell in (cells[column] for column in formulas):
                if cell.value is None and cell.data_type == "n":
                    raise no_result(cell)
                first_formula, are_all_zero = first_formula or cell, are_all_zero and not cell.value
        yield grid.Row(number, [_text(cell.value) for cell in cells])
    # XlsxWriter, which pandas and polars write with, stores 0 as the result of every formula.
    if is_uncalculated and first_formula and are_all_zero:
        raise no_result(first_formula)


def _merged_ranges(sheet: "Worksheet") -> list[tuple[int, int, int]]:
    """The first row, the last row and the first column of each, counted from 1."""
    from openpyxl.utils import range_boundaries

    found: set[bytes] = set()
    text = b""
    with sheet._get_source() as stream:  # openpyxl reads them only if it loads every cell.
        while block := stream.read(_BLOCK):
            text = text[-_OVERLAP:] + block
            found.update(one[1] for one in _MERGED.finditer(text) if one.end() < len(text))
    bounds = (range_boundaries(cells.decode()) for cells in found)
    return [(top, bottom, left) for left, top, _, bottom in bounds]


def _with_merged_values(
    rows: Iterator[grid.Row], ranges: list[tuple[int, int, int]]
) -> Iterator[grid.Row]:
    """Repeats the value of a merged cell in each of its rows that is not otherwise empty."""
    waiting = sorted(ranges, reverse=True)
    values: dict[int, tuple[int, str]] = {}  # By column: the last row, and the value.
    for row in rows:
        cells = dict(enumerate(row.cells, 1))
        while waiting and waiting[-1][0] <= row.number:
            _, bottom, column = waiting.pop()
            values[column] = bottom, cells.get(column, "")
        cells |= {at: value for at, (bottom, value) in values.items() if row.number <= bottom}
        filled = [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]
        yield row._replace(cells=filled) if row.is_filled else row


def _text(value: object) -> str:
    """A cell as a CSV file would hold it. A workbook stores 1 as 1.0, and a day as midnight."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)
