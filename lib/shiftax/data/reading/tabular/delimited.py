"""CSV and TSV files, plain or gzipped.

Cells are separated by commas, semicolons, tabs or vertical bars. The separator is the one that
reveals the most of the expected column names, and then the one that splits the first rows most
evenly. In a ``.txt`` file, spaces also separate cells if they split every row evenly, as R and
NumPy write them. R's row names, which have no cell above them in the header, are recognised.

A stray quotation mark is an error, since it would swallow the rows after it. A line that ends
before its last feature is an error too.
"""

import contextlib
import csv
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from shiftax.data.reading.tabular import grid, limits, text
from shiftax.data.reading.tabular.sheet import Request, Sheet
from shiftax.errors import ShiftaxError

_SEPARATORS = ",;\t|"


@contextlib.contextmanager
def open_delimited(path: Path, request: Request) -> Iterator[Sheet]:
    with text.opened(path, request.encoding) as stream:
        first = stream.readline().removeprefix("\ufeff")
        limits.check_size(str(path), columns=max(map(first.count, _SEPARATORS)))
        opening = grid.opening(itertools.chain([first], stream), request, str)
        fits = {mark: _fit(opening, mark, request) for mark in _SEPARATORS}
        separator = max(fits, key=fits.__getitem__)
        if not fits[separator][1] and _is_spaced(path, opening):
            separator = " "
        if _lacks_corner(opening, separator):
            opening[0] = '""' + separator + first
        rows = _rows(path, itertools.chain(opening, stream), separator)
        # Semicolons come from the countries that write a thousand as 1.000.
        sheet = grid.sheet_from_rows(str(path), rows, request, assume_point=separator != ";")
        if not request.streaming:  # Counting lines is far quicker than parsing up to the limit.
            limits.check_size(str(path), rows=text.scan(path)[0] - 1, columns=len(sheet.header))
        notes = [*sheet.notes, *text.notes(stream, request.encoding)]
        yield dataclasses.replace(sheet, notes=notes)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):  # Reported when the file is read in earnest.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows


def _is_spaced(path: Path, lines: list[str]) -> bool:
    """Spaces separate cells only in a .txt file that they split evenly, as R and NumPy write."""
    widths = [len(cells) for cells in _split([*map(str.strip, lines)], " ") if cells]
    is_even = len(set(widths[1:])) == 1 and widths[0] > 1 and widths[1] - widths[0] in (0, 1)
    return is_even and ".txt" in path.name.lower()


def _lacks_corner(lines: list[str], separator: str) -> bool:
    """R's write.table starts each row with its name, and puts nothing above those."""
    header, *rows = [cells for cells in _split(lines, separator) if cells] or [[]]
    # Between commas, an extra cell in each row could also be a decimal comma.
    is_marked = separator != "," or all(line.startswith('"') for line in lines[:2])
    return (
        is_marked
        and len(header) > 1
        and all(header)
        and {len(cells) for cells in rows} == {len(header) + 1}
        and any(cells[-1].strip() for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
    )


def _fit(lines: list[str], separator: str, request: Request) -> tuple[int, int, int]:
    """Ranks a separator by the wanted names that it reveals, then by how evenly it splits."""
    rows = [grid.Row(0, cells) for cells in _split(lines, separator)]
    match, position = grid.best_header(rows, request)
    even_rows = sum(1 < len(row.cells) == len(rows[position].cells) for row in rows)
    return match.known_names, even_rows, match.filled_cells


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[grid.Row]:
    # Unless it is strict, the reader lets one stray quote swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield grid.Row(line, cells, is_record=len(cells) > 1 and separator != " ")
            line = reader.line_num + 1
    except csv.Error as error:
        raise ShiftaxError(
            f"{path}, row {line} is not valid CSV ({error}). Look for a stray quotation mark."
        ) from error
