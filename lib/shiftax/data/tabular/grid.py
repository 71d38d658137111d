"""Finds the table among rows of text that people laid out: a CSV file or a worksheet."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from shiftax.data.tabular import limits
from shiftax.data.tabular.numerals import NUMBER_LIKE
from shiftax.data.tabular.sheet import Request, Sheet, shown, tidy
from shiftax.errors import ShiftaxError, ShiftaxWarning

OPENING_ROWS = 100  # The header is sought among these.
_COUNT_BY_CHANCE = 3  # A row of data may well be 0,1 or 0,1,2.


class Row(NamedTuple):
    number: int
    cells: list[str]


class HeaderMatch(NamedTuple):
    """How much a row looks like the header. Greater is better."""

    known_names: int
    filled_cells: int


def best_header(rows: Sequence[Row], request: Request) -> tuple[HeaderMatch, int]:
    """Finds the row that names most of the wanted columns, and gives its match and position."""
    names = [request.label or "", *request.ignore, *(request.columns or ())]
    wanted = {tidy(name).casefold() for name in names}

    def match(row: Row) -> HeaderMatch:
        filled = [tidy(cell).casefold() for cell in row.cells if cell.strip()]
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


def filled_rows(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row.cells)))


def sheet_from_rows(
    name: str,
    rows: Iterator[Row],
    request: Request,
    *,
    assume_point: bool = True,
    absent: str | None = None,
) -> Sheet:
    """Skips titles, blank rows and empty columns, and refuses any other cell without a header.

    `absent` stands for the cells after the end of a short row.
    """
    rows = filled_rows(rows)
    opening = [*itertools.islice(rows, 1)]
    if not opening:
        raise ShiftaxError(f"{name} is empty.")
    limits.check_size(name, columns=len(opening[0].cells))
    opening += itertools.islice(rows, OPENING_ROWS - 1)
    match, position = best_header(opening, request)
    header, data = opening[position], opening[position + 1 :]
    names = [tidy(cell) for cell in header.cells]
    if not match.known_names and _looks_like_data(names):
        raise ShiftaxError(
            f"{name} has no header: row {header.number} holds numbers, which could be data. "
            "Add a first row that names the columns with words."
        )
    for title in opening[:position]:
        if any(map(NUMBER_LIKE.fullmatch, title.cells)):
            warnings.warn(
                f"{name}: the rows above the header, row {header.number}, are not read.",
                ShiftaxWarning,
                stacklevel=2,
            )
            break
    before = next(column for column, name in enumerate(names) if name) - 1
    if before >= 0 and any("".join(row.cells[before : before + 1]).strip() for row in data):
        names[before] = "Unnamed: 0"  # Row names, as pandas calls them.
    named = [*filter(None, names)]
    rows = itertools.chain(data, rows)
    blocks = _blocks(name, _with_gaps(rows, len(names)) if len(named) == 1 else rows, names, absent)
    return Sheet(name, named, blocks, is_text=True, assume_point=assume_point)


def _with_gaps(rows: Iterator[Row], width: int) -> Iterator[Row]:
    """In a table of one column, a blank row between others may well be a missing value."""
    expected = None
    for row in rows:
        for number in range(expected or row.number, row.number):
            yield Row(number, [""] * width)
        yield row
        expected = row.number + 1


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
        yield pd.DataFrame(cells[:, named], [row.number for row in batch], dtype=object)
