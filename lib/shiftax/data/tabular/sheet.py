"""What every format is opened as: column names, and blocks of cells not yet checked."""

import dataclasses
import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from shiftax.errors import ShiftaxError


@dataclasses.dataclass(frozen=True)
class Request:
    """Which columns the caller wants, and how. See `tables.read_table`."""

    label: str | None = None
    ignore: Sequence[str] = ()
    columns: Sequence[str] | None = None
    need_labels: bool = False
    encoding: str = "utf-8"
    streaming: bool = False


@dataclasses.dataclass(frozen=True)
class Sheet:
    """An opened table.

    Attributes:
        name: What messages call it.
        header: The columns' names.
        blocks: Runs of rows, whose index holds the row numbers that the user sees.
        is_text: Whether every cell is a string, so that types must be inferred.
        assume_point: Whether 1.234 is a decimal number where nothing else in the table decides.
        carried: Columns to carry along without being asked.
        index: Columns that name the rows, and are features only if asked for by name.
        is_file: Whether messages may suggest command-line options.
    """

    name: str
    header: Sequence[str]
    blocks: Iterable[pd.DataFrame]
    is_text: bool = False
    assume_point: bool = True
    carried: Sequence[str] = ()
    index: Sequence[str] = ()
    is_file: bool = True

    def cell_error(self, row: object, column: int, problem: str) -> ShiftaxError:
        return ShiftaxError(f"{self.name}, row {row}, column {self.header[column]!r}: {problem}")


def positional_names(count: int) -> list[str]:
    """Stands in for the names that an array's columns do not have."""
    return [f"feature {number}" for number in range(1, count + 1)]


def tidy(name: object) -> str:
    """A column's name without padding, and with accents composed in one way."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(names: Sequence[str], most: int = 6) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + rest
