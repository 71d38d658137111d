"""A user's table, with each cell read as a number, a word or a blank."""

import dataclasses
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.tabular import cells


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows in the order in which they were given. `shiftax.encoding` turns them into numbers.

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

    def __len__(self) -> int:
        return len(self.x)

    @property
    def name(self) -> str:
        return " + ".join(pd.unique(self.origins))

    def place(self, position: int, column: int | None = None) -> str:
        """Where the user finds a row or a cell."""
        row = f"{self.origins[position]}, row {self.rows[position]}"
        return row if column is None else f"{row}, column {self.columns[column]!r}"

    def flag(self, flag: str, column: int) -> str:
        """The option that names a column, as it is typed."""
        name = self.columns[column]
        if "," in name or name.startswith('"'):
            name = '"' + name.replace('"', '""') + '"'
        return f"--{flag}={shlex.quote(name)}"

    def leave_out(self, column: int) -> str:
        """A remedy, for messages."""
        if self.is_file:
            return f"leave the column out with {self.flag('ignore', column)}"
        return "drop the column"

    def words_in(self, column: int) -> np.ndarray:
        return self.words[column] if column in self.words else np.full(len(self), None)

    def take(self, rows: np.ndarray | slice) -> "Table":
        return dataclasses.replace(
            self,
            x=self.x[rows],
            labels=None if self.labels is None else self.labels[rows],
            label_numbers=None if self.label_numbers is None else self.label_numbers[rows],
            carried=self.carried.iloc[rows],
            origins=self.origins[rows],
            rows=self.rows[rows],
            words={column: words[rows] for column, words in self.words.items()},
        )


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of tables that have the same features. Only carried columns in all are kept."""
    first = tables[0]
    if len(tables) == 1:
        return first
    numbers: list[Any] = [table.label_numbers for table in tables]
    carried = [table.carried for table in tables]
    if not all(frame.columns.equals(first.carried.columns) for frame in carried):
        carried = [frame.loc[:, ~frame.columns.duplicated()] for frame in carried]
    return Table(
        first.columns,
        np.concatenate([table.x for table in tables]),
        _stacked_labels(tables),
        pd.concat(carried, join="inner", ignore_index=True),
        np.concatenate([table.origins for table in tables]),
        np.concatenate([table.rows for table in tables]),
        {
            column: np.concatenate([table.words_in(column) for table in tables])
            for column in sorted({column for table in tables for column in table.words})
        },
        frozenset().union(*(table.categorical for table in tables)),
        None if any(part is None for part in numbers) else np.concatenate(numbers),
        first.is_file,
    )


def _stacked_labels(tables: Sequence[Table]) -> np.ndarray | None:
    """One file's 1 and another's "1" are the same label."""
    parts = [np.full(len(one), None) if one.labels is None else one.labels for one in tables]
    if {part.dtype.kind for part in parts} <= {*"iuf"}:
        return np.concatenate(parts)
    labels = np.concatenate([part.astype(object) for part in parts])
    if any(part.dtype.kind == "U" for part in parts):
        labels = np.array([None if label is None else str(label) for label in labels], object)
    return cells.typed_labels(labels, is_text=False)
