"""What every format is opened as: column names, and blocks of cells not yet checked."""

import contextlib
import dataclasses
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular.numerals import NUMBER_LIKE
from shiftax.data.reading.tabular.windows import Windows
from shiftax.errors import ShiftaxError


@dataclasses.dataclass(frozen=True)
class Request:
    """Which columns the caller wants, and how.

    Attributes:
        label: The name of the label column, which is never a feature.
        ignore: Columns that are carried along, and are not features.
        columns: The source's columns, to be taken in this order. By default, all other columns.
        need_labels: Whether the table is a labelled source, in which an empty row means nothing.
        encoding: Of a text file. By default it is detected.
        streaming: Whether the table is read piece by piece, and so may be of any length.
        left_out: Those of `columns` that are no features. They are carried, and may be absent.
        is_partial: Whether some of `columns` may be absent, for the caller to judge.
    """

    label: str | None = None
    ignore: Sequence[str] = ()
    columns: Sequence[str] | None = None
    need_labels: bool = False
    encoding: str | None = None
    streaming: bool = False
    left_out: Sequence[str] = ()
    is_partial: bool = False

    @property
    def is_to_fit(self) -> bool:
        """Whether the table is a source or a target, and not new rows for a fitted model."""
        return self.columns is None or self.need_labels or self.is_partial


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
        notes, warnings: What the reader assumed, and what it passed over, as in `Table`.
        windows: Of a signal, as in `Table`. There is then one block.
        images: As in `Table`, and likewise in one block.
    """

    name: str
    header: Sequence[str]
    blocks: Iterable[pd.DataFrame]
    is_text: bool = False
    assume_point: bool = True
    carried: Sequence[str] = ()
    index: Sequence[str] = ()
    is_file: bool = True
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    windows: Windows | None = None
    images: np.ndarray | None = None

    def cell_error(self, row: object, column: int, problem: str) -> ShiftaxError:
        return ShiftaxError(f"{self.name}, row {row}, column {self.header[column]!r}: {problem}")


def positional_names(count: int) -> list[str]:
    """Stands in for the names that an array's columns do not have."""
    return [f"feature {number}" for number in range(1, count + 1)]


def tidy(name: object) -> str:
    """A column's name without padding, and with accents composed in one way."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def name_key(name: object) -> str:
    """The same for all ways to write a column's name: `Mass` and `mass`, `400` and `400.0`."""
    text = tidy(name).casefold()
    if NUMBER_LIKE.fullmatch(text):
        with contextlib.suppress(ValueError):
            return number_text(float(text.replace(",", ".")))
    return text


def number_text(number: float) -> str:
    """A whole number in full, and a fraction to the seven digits that single precision keeps."""
    return f"{number:.{17 if number.is_integer() else 7}g}"


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(names: Sequence[str], most: int = 6) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + rest
