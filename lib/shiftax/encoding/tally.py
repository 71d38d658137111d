"""What the encoder took each column for, and what it had to make up, in words."""

import collections
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from shiftax.data.table import Table
from shiftax.data.tabular.sheet import listed, shown
from shiftax.encoding import missing
from shiftax.encoding.categories import Categories
from shiftax.encoding.encoder import Encoder
from shiftax.errors import ShiftaxWarning

_COLUMNS_LISTED = 6
_NAMES_KEPT = 10_000  # Of new categories, so that a stream of any length fits in memory.


def taken_for(encoder: Encoder, columns: Sequence[str]) -> dict[str, list[str]]:
    """The names of the columns of each kind."""
    kinds = dict.fromkeys(encoder.numbers.tolist(), "numbers")
    for part in encoder.parts:
        kinds[part.column] = "categories" if isinstance(part, Categories) else "text"
    names: dict[str, list[str]] = {"numbers": [], "categories": [], "text": [], "empty": []}
    for column, name in enumerate(columns):
        names[kinds.get(column, "empty")].append(name)
    return {kind: found for kind, found in names.items() if found}


class Tally:
    """Counts the blanks and the new categories of a table, which may come in pieces."""

    def __init__(self, encoder: Encoder, *tables: Table):
        self._encoder = encoder
        self.name, self.rows = "", 0
        self.blanks: collections.Counter[str] = collections.Counter()
        self.new: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for table in tables:
            self.add(table)

    def add(self, table: Table) -> None:
        table = missing.without_codes(table, self._encoder.codes)
        self.name, self.rows = table.name, self.rows + len(table)
        counts = missing.is_missing(table).sum(axis=0)
        used = {*self._encoder.numbers.tolist(), *(part.column for part in self._encoder.parts)}
        for column in np.flatnonzero(counts).tolist():
            if column in used:
                self.blanks[table.columns[column]] += int(counts[column])
        for part in self._encoder.parts:
            if isinstance(part, Categories) and (new := part.new_in(table)):
                seen = self.new[table.columns[part.column]]
                for name, count in new.items():
                    seen[name if name in seen or len(seen) < _NAMES_KEPT else "…"] += count

    def filled(self) -> list[str]:
        """A sentence, if there were blanks."""
        if not self.blanks:
            return []
        cells = f"{self.blanks.total():,} missing value{'s' * (self.blanks.total() > 1)}"
        return [f"Filled {cells} in {self.name}: {_by_column(self.blanks)}."]

    def unknown(self) -> list[str]:
        """A sentence for each column with new categories."""
        return [
            f"In {counts.total():,} of {self.rows:,} rows of {self.name}, {shown(column)} has a "
            f"category that the source lacks ({listed(list(counts))}), which counts as unknown."
            for column, counts in self.new.items()
        ]

    def warn_of_new_categories(self) -> None:
        for sentence in self.unknown():
            _warn(sentence)

    def warn_of_lost_columns(self) -> None:
        """Of those that say little or nothing of these rows."""
        for column, sentence in zip(self.new, self.unknown(), strict=True):
            if 2 * self.new[column].total() > self.rows:
                _warn(f"{sentence} Spell the categories alike, or leave the column out.")
        if empty := [name for name, count in self.blanks.items() if count == self.rows]:
            _warn(
                f"{self.name} has no values in {listed(empty)}, on which the model may rely. "
                "Leave such a column out, unless later rows will have it."
            )


def _by_column(counts: Mapping[str, int]) -> str:
    most = collections.Counter(counts).most_common(_COLUMNS_LISTED)
    rest = f", and the rest in {len(counts) - len(most):,} more" if len(counts) > len(most) else ""
    return ", ".join(f"{count:,} in {shown(name)}" for name, count in most) + rest


def _warn(message: str) -> None:
    warnings.warn(message, ShiftaxWarning, stacklevel=3)
