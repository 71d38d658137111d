"""How large a table may be.

- A table may have 5,000,000 rows, which in a text file are lines, and 50,000 columns.
- It may have 250,000,000 cells, both as read and once encoded. The samples of a signal count as
  cells.
- One window of a signal may have 250,000 values.
- An ARFF or svmlight file, an unpacked ``.xlsx`` or ``.npz`` file, and an array of images may take
  2.5 GB.
- A line of a text file may take 20 MB, and a cell of it 131,072 characters.
- A label may have 1,000 characters.

``shiftax predict`` reads delimited text, Parquet and workbooks piece by piece, so the limits on
rows and cells do not bind it there.
"""

import zipfile
from pathlib import Path

import numpy as np

from shiftax.errors import ShiftaxError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 250_000_000
MAX_UNPACKED_BYTES = 2_500_000_000
MAX_LINE_BYTES = 20_000_000
MAX_LABEL_LENGTH = 1_000
MAX_VALUES_IN_A_WINDOW = 250_000
CELLS_IN_A_BLOCK = 500_000
ROWS_IN_A_BLOCK = 50_000  # One cell of text becomes over a hundred numbers.


def check_size(name: str, *, rows: int = 0, columns: int, cells: int = 0) -> None:
    for count, limit, unit in [
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (cells or rows * columns, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            remedy = "Use fewer features" if unit == "columns" else "Use a sample of the rows"
            raise ShiftaxError(f"{name} is past the limit of {limit:,} {unit}. {remedy}.")


def check_windows(name: str, lengths: np.ndarray, channels: int) -> None:
    if lengths.max() * channels > MAX_VALUES_IN_A_WINDOW:
        raise ShiftaxError(
            f"{name} is past the limit of {MAX_VALUES_IN_A_WINDOW:,} values in a window. "
            "Cut the signal into shorter windows, or resample it."
        )
    check_size(name, rows=len(lengths), columns=channels, cells=lengths.sum() * channels)


def check_unpacked_size(path: Path) -> None:
    """Refuses a zip archive (xlsx or npz) by its directory, before anything is unpacked."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(path, sum(member.file_size for member in archive.infolist()))


def check_bytes(path: Path | str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise ShiftaxError(
            f"{path} is past the limit of {MAX_UNPACKED_BYTES:,} bytes when unpacked. "
            "Use a sample of the rows."
        )


def rows_in_a_block(columns: int) -> int:
    return min(max(1, CELLS_IN_A_BLOCK // max(1, columns)), ROWS_IN_A_BLOCK)
