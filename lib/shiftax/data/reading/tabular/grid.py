"""Finds the table among rows of text that people laid out: a CSV file or a worksheet.

The header is the row, among the first 100, that names the most of the expected columns. If none
names any, it is the first row that is about as full as the fullest. A row of numbers is a header
only if it matches the source's names, is pandas' ``0,1,2,3``, or rises or falls throughout while
the rows below it do not, as the wavelengths of spectra do.

Titles above the header, Qualtrics' further headers, a worksheet's last empty rows and blank lines
without a separator are not rows. In a table of one column, a blank line between other lines is a
row with a missing value.

A file without a header, data above the header, and a value with no name above it are refused. The
exception is an unnamed first column, which holds row names.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular import limits, numerals
from shiftax.data.reading.tabular.numerals import NUMBER_LIKE
from shiftax.data.reading.tabular.sheet import Request, Sheet, name_key, shown, tidy
from shiftax.errors import ShiftaxError

_Row = TypeVar("_Row")

# The header is sought among the first rows.
_OPENING_ROWS, _FEWEST_OPENING_ROWS, _OPENING_CHARACTERS = 100, 6, 200_000
_COUNT_BY_CHANCE = 3  # A row of data may well be 0,1 or 0,1,2.
_ORDERED_BY_CHANCE = 9  # One row of data in 180,000 has as many values in order.


class Row(NamedTuple):
    """`is_record` says whether it counts if it is empty: a line does if it has separators.

    With None, as in a worksheet, it counts if a filled row comes after it.
    """

    number: int
    cells: list[str]
    is_record: bool | None = None

    @property
    def is_filled(self) -> bool:
        return any(map(str.strip, self.cells))


class HeaderMatch(NamedTuple):
    """How much a row looks like the header. Greater is better."""

    known_names: int
    filled_cells: int


def best_header(rows: Sequence[Row], request: Request) -> tuple[HeaderMatch, int]:
    """Finds the row that names most of the wanted columns, and gives its match and position."""
    names = [request.label or "", *request.ignore, *(request.columns or ())]
    wanted = set(map(name_key, names))
    # Reading every cell as a number is slow, and is needed only if numbers name the columns.
    key = name_key if any(map(NUMBER_LIKE.fullmatch, wanted)) else _folded

    def match(row: Row) -> HeaderMatch:
        filled = [key(cell) for cell in row.cells if cell.strip()]
        known = wanted.intersection(filled)
        # Where columns are named by numbers, a row of data may hold a few of those by chance.
        if all(map(NUMBER_LIKE.fullmatch, known)) and not known.issuperset(filled):
            known = set()
        return HeaderMatch(len(known), len(filled))

    matches = [match(row) for row in rows] or [HeaderMatch(0, 0)]
    best = max(matches)
    if best.known_names:
        return best, matches.index(best)
    # The header may be one short, having no name over the column of row names.
    enough = best.filled_cells - (best.filled_cells > 2)
    return next((match, i) for i, match in enumerate(matches) if match.filled_cells >= enough)


def _folded(cell: object) -> str:
    return tidy(cell).casefold()


def opening_rows(rows: Iterator[Row], request: Request) -> list[Row]:
    """Takes the first filled rows."""
    return opening((row for row in rows if row.is_filled), request, lambda row: ",".join(row.cells))


def opening(rows: Iterator[_Row], request: Request, text: Callable[[_Row], str]) -> list[_Row]:
    """Takes the first rows. Once one has a wanted name, a few more are enough if they are long."""
    names = [name.casefold() for name in (request.label, *(request.columns or ())[:3]) if name]
    taken, total = [], 0
    for row in itertools.islice(rows, _OPENING_ROWS):
        taken.append(row)
        line = text(row).casefold()
        if total or any(name in line for name in names):
            total += min(len(line), _OPENING_CHARACTERS // _FEWEST_OPENING_ROWS + 1)
        if total > _OPENING_CHARACTERS:
            break
    return taken


def sheet_from_rows(
    name: str,
    rows: Iterator[Row],
    request: Request,
    *,
    assume_point: bool = True,
    absent: str | None = None,
) -> Sheet:
    """Skips titles and empty columns, and refuses any other cell without a header.

    `absent` stands for the cells after the end of a short row.
    """
    ahead, rows = itertools.tee(rows)
    first = opening_rows(ahead, request)
    if not first:
        raise ShiftaxError(f"{name} is empty.")
    limits.check_size(name, columns=len(first[0].cells))
    match, position = best_header(first, request)
    header, data = first[position], first[position + 1 :]
    names = [tidy(cell) for cell in header.cells]
    if not match.known_names and _looks_like_data(names) and not _is_axis(names, data, request):
        raise ShiftaxError(
            f"{name} has no header: row {header.number} holds numbers, which could be data. "
            "Add a first row that names the columns with words."
        )
    for title in first[:position]:
        filled = [cell for cell in title.cells if cell.strip()]
        if len(filled) >= match.filled_cells and _looks_like_data(filled):
            raise ShiftaxError(
                f"{name}, row {title.number} looks like data, and is above the header, row "
                f"{header.number}. Move it below the header, or remove it."
            )
    # Qualtrics writes the questions below the names, and then a row of ids.
    last = next((row for row in data[:2] if any(map(is_import_id, row.cells))), header)
    notes = [] if last is header else ["The further header rows of Qualtrics were passed over."]
    before = next(column for column, name in enumerate(names) if name) - 1
    if before >= 0 and any("".join(row.cells[before : before + 1]).strip() for row in data):
        names[before] = "Unnamed: 0"  # Row names, as pandas calls them.
    named = [*filter(None, names)]
    below = itertools.dropwhile(lambda row: row.number <= last.number, rows)
    blocks = _blocks(name, _records(below, len(names), len(named) == 1), names, absent)
    return Sheet(name, named, blocks, is_text=True, assume_point=assume_point, notes=notes)


def is_import_id(cell: str) -> bool:
    return cell.startswith(('{"ImportId":', "{'ImportId':"))


def _records(rows: Iterator[Row], width: int, is_one_column: bool) -> Iterator[Row]:
    """Keeps the empty rows that count, so that no row changes its place."""
    empty: list[int] = []
    for row in rows:
        if row.is_filled or row.is_record:
            yield from (Row(number, [""] * width) for number in empty)
            empty.clear()
            yield row if row.is_filled else Row(row.number, [""] * width)
        elif row.is_record is None or is_one_column:
            empty.append(row.number)


def _is_axis(header: list[str], data: Sequence[Row], request: Request) -> bool:
    """Whether a row of numbers names the columns, as the wavelengths of spectra do.

    Such names rise or fall throughout, as the data below them do not.
    """

    def numbers(cells: list[str]) -> np.ndarray:
        values = numerals.read([cell for cell in cells if NUMBER_LIKE.fullmatch(cell)])
        return values[~np.isnan(values)]

    def is_ordered(values: np.ndarray) -> bool:
        return len(values) > 2 and abs(np.sign(np.diff(values)).sum()) == len(values) - 1

    if not data or not is_ordered(names := numbers(header)):
        return False
    if any(map(NUMBER_LIKE.fullmatch, request.columns or ())):  # Then it must match the source's.
        return True
    if len(names) > _ORDERED_BY_CHANCE and not is_ordered(numbers(data[0].cells)):
        return True
    below = np.concatenate([numbers(row.cells) for row in data])
    return bool(names.min() > 10 * np.abs(below).max(initial=0))


def _looks_like_data(header: list[str]) -> bool:
    names = [*filter(None, header)]
    counts_up = names == [str(number) for number in range(len(names))]
    numbered_by_pandas = counts_up and (len(names) > _COUNT_BY_CHANCE or not header[0])
    numbers = sum(bool(NUMBER_LIKE.fullmatch(name)) for name in names)
    return 2 * numbers >= len(names) and not numbered_by_pandas


def _blocks(
    name: str, rows: Iterator[Row], names: list[str], absent: str | None
) -> Iterator[pd.DataFrame]:
    width = len(names)
    named = [column for column in range(width) if names[column]]
    unnamed = [column for column in range(width) if not names[column]]
    while batch := list(itertools.islice(rows, limits.rows_in_a_block(width))):
        cells = np.full((len(batch), width), absent, object)
        for index, row in enumerate(batch):
            for column in itertools.chain(unnamed, range(width, len(row.cells))):
                if column < len(row.cells) and row.cells[column].strip():
                    raise ShiftaxError(
                        f"{name}, row {row.number}, column {column + 1}: "
                        f"{shown(row.cells[column])} has no name above it in the header.\n"
                        "Name the column, or look for a stray separator in this row."
                    )
            cells[index, : len(row.cells)] = row.cells[:width]
        cells = cells[:, named] if unnamed else cells
        yield pd.DataFrame(cells, [row.number for row in batch], dtype=object, copy=False)
