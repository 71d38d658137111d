"""A user's table, with each cell read as a number, a word or a blank."""

import dataclasses
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular import arrays, cells
from shiftax.data.reading.tabular.windows import Windows, joined
from shiftax.errors import ShiftaxError

# The fields of a `Table` that are indexed by row, unless they are None.
_BY_ROW = ("x", "labels", "label_numbers", "origins", "rows", "windows", "padded", "images")


@dataclasses.dataclass(frozen=True)
class Cutting:
    """How a table of samples becomes a table of windows.

    Attributes:
        window: A window's length, in the units of `time`.
        time: The column of the times. None counts the rows.
        columns: All the columns that were read, in the source's order.
        channels: Those of them that are the signal.
        keys: Carried columns that tell recordings apart.
        samples: Each window is resampled to about this many. 0 leaves them as they are.
    """

    window: float
    time: str | None
    columns: tuple[str, ...]
    channels: tuple[str, ...]
    keys: tuple[str, ...]
    samples: int = 0


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows in the order in which they were given. `shiftax.data.encoding` turns them into numbers.

    Attributes:
        columns: The features' names; "feature 1", "feature 2" and so on for a bare array.
        x: Float64, [rows, features]. NaN where a cell is missing or holds a word.
        labels: The labels as given, or None if no row has one. Where only some rows have one,
            an object array with None for the others.
        carried: The ignored columns, as given.
        origins: What messages call the table that each row came from.
        rows: What they call each row in it.
        words: For each column that has any, by position: the cells that are neither numbers nor
            missing, and None for the others.
        categorical: The positions of the columns whose type says that they hold categories.
        label_numbers: The labels read as the features are, with NaN for what is not a number.
        is_file: Whether messages may suggest command-line options.
        left_out: For each column that is no feature although the user did not say so, the reason.
        notes: What was assumed in reading, in sentences that hold no path and no cell.
        warnings: What was passed over in reading.
        windows: Of a signal. The columns are then its channels, and `x` holds their root mean
            squares.
        padded: The length of each number that is written with leading zeros, such as the code 042,
            and 0 for other cells, [rows, features].
        images: Bytes, or floats from 0 to 1, [rows, height, width, channels]. The one column is
            then "image", and `x` holds each image's mean brightness.
        cutting: What made the `windows`, if they were cut from recordings. They are then in the
            order of time.
    """

    columns: tuple[str, ...]
    x: np.ndarray
    labels: np.ndarray | None
    carried: pd.DataFrame
    origins: np.ndarray
    rows: np.ndarray
    words: Mapping[int, np.ndarray] = dataclasses.field(default_factory=dict)
    categorical: frozenset[int] = frozenset()
    label_numbers: np.ndarray | None = None
    is_file: bool = True
    left_out: Mapping[str, str] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    windows: Windows | None = None
    padded: np.ndarray | None = None
    images: np.ndarray | None = None
    cutting: Cutting | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def name(self) -> str:
        return " + ".join(pd.unique(self.origins))

    def place(self, position: int, column: int | None = None) -> str:
        """Where the user finds a row or a cell."""
        row = f"{self.origins[position]}, row {self.rows[position]}"
        return row if column is None else f"{row}, column {self.columns[column]!r}"

    def option(self, name: str, *columns: str) -> str:
        """The flag or the keyword that names some columns, as it is typed."""
        if not self.is_file:
            return f"{name}={list(columns)!r}"
        quoted = [
            '"' + one.replace('"', '""') + '"' if "," in one or one.startswith('"') else one
            for one in columns
        ]
        return f"--{name}={shlex.quote(','.join(quoted))}"

    def leave_out(self, column: int) -> str:
        """A remedy, for messages."""
        return f"leave the column out with {self.option('ignore', self.columns[column])}"

    def is_missing(self) -> np.ndarray:
        """Which cells hold neither a number nor a word, [rows, features]."""
        blank = np.isnan(self.x)
        for column, words in self.words.items():
            blank[:, column] &= pd.isna(words)
        return blank

    def is_missing_in(self, column: int) -> np.ndarray:
        return np.isnan(self.x[:, column]) & pd.isna(self.words_in(column))

    def is_empty(self) -> np.ndarray:
        """Which rows have no value in any feature, [rows]."""
        return np.asarray(self.is_missing().all(axis=1))

    def words_in(self, column: int) -> np.ndarray:
        return self.words[column] if column in self.words else np.full(len(self), None)

    def without_void_rows(self) -> "Table":
        """A source less its rows that have neither a label nor a value."""
        if self.labels is None or not (is_void := pd.isna(self.labels)).any():
            return self
        is_void &= self.is_empty()
        return self if is_void.all() else self.take(~is_void)

    def select(self, columns: Sequence[str]) -> "Table":
        """The table of these features. One that it lacks is all blank."""
        if tuple(columns) == self.columns:
            return self
        old = pd.Index(self.columns).get_indexer(columns)
        return dataclasses.replace(
            self,
            columns=tuple(columns),
            x=np.where(old < 0, np.nan, self.x.take(old, axis=1)),
            words={new: self.words[at] for new, at in enumerate(old) if at in self.words},
            categorical=frozenset(new for new, at in enumerate(old) if at in self.categorical),
            windows=None if self.windows is None else self.windows.of_channels(old),
            padded=None if self.padded is None else self.padded.take(old, axis=1),
        )

    def with_samples(self, samples: np.ndarray) -> "Table":
        """The table of a signal with other values in the place of `windows.samples`."""
        assert self.windows is not None
        windows = Windows(samples, self.windows.lengths).trimmed()
        return dataclasses.replace(self, x=windows.levels(), windows=windows)

    def carrying(self, name: str, values: np.ndarray) -> "Table":
        """With one more carried column."""
        return dataclasses.replace(self, carried=self.carried.assign(**{name: values}))

    def with_cells(self, x: np.ndarray, words: Mapping[int, np.ndarray]) -> "Table":
        """The table with other numbers and words. A column that has no word left is of numbers."""
        words = {column: cells for column, cells in words.items() if pd.notna(cells).any()}
        return dataclasses.replace(self, x=x, words=words)

    def take(self, rows: np.ndarray | slice) -> "Table":
        fields = {name: getattr(self, name) for name in _BY_ROW}
        taken = {name: values[rows] for name, values in fields.items() if values is not None}
        words = {column: words[rows] for column, words in self.words.items()}
        return dataclasses.replace(self, carried=self.carried.iloc[rows], words=words, **taken)


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of tables that have the same features. Only carried columns in all are kept."""
    first = tables[0]
    if len(tables) == 1:
        return first
    carried = [table.carried for table in tables]
    if not all(frame.columns.equals(first.carried.columns) for frame in carried):
        carried = [frame.loc[:, ~frame.columns.duplicated()] for frame in carried]
    with_words = sorted({column for table in tables for column in table.words})
    signals = [table.windows for table in tables if table.windows]
    return dataclasses.replace(
        first,
        x=np.concatenate([table.x for table in tables]),
        labels=_stacked_labels(tables),
        carried=pd.concat(carried, join="inner", ignore_index=True),
        origins=np.concatenate([table.origins for table in tables]),
        rows=np.concatenate([table.rows for table in tables]),
        words={at: np.concatenate([table.words_in(at) for table in tables]) for at in with_words},
        categorical=frozenset().union(*(table.categorical for table in tables)),
        label_numbers=_stacked_if_all([table.label_numbers for table in tables]),
        left_out={name: why for table in tables for name, why in table.left_out.items()},
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        warnings=tuple(dict.fromkeys(warning for table in tables for warning in table.warnings)),
        windows=None if first.windows is None else joined(signals),
        padded=_stacked_if_all([table.padded for table in tables]),
        images=_stacked_images(tables),
    )


def _stacked_if_all(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    given = [part for part in parts if part is not None]
    return np.concatenate(given) if len(given) == len(parts) else None


def _stacked_images(tables: Sequence[Table]) -> np.ndarray | None:
    parts = [table.images for table in tables if table.images is not None]
    if not parts:
        return None
    if len(parts) < len(tables) or len({part.shape[1:] for part in parts}) > 1:
        names = " and ".join(table.name for table in tables)
        raise ShiftaxError(f"{names} must all hold images of one shape. Resize them.")
    if len({part.dtype for part in parts}) > 1:
        parts = [part / np.float32(arrays.white(part)) for part in parts]
    return np.concatenate(parts)


def _stacked_labels(tables: Sequence[Table]) -> np.ndarray | None:
    """One file's 1 and another's "1" are the same label."""
    parts = [np.full(len(one), None) if one.labels is None else one.labels for one in tables]
    if {part.dtype.kind for part in parts} <= {*"iuf"}:
        return np.concatenate(parts)
    labels = np.concatenate([part.astype(object) for part in parts])
    if any(part.dtype.kind == "U" for part in parts):
        labels = np.array([None if label is None else str(label) for label in labels], object)
    typed = cells.typed_labels(labels, is_text=False)
    return labels if typed is None and tables[0].labels is not None else typed
