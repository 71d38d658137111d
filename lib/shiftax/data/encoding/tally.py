"""What the encoder took each column for, and what it had to make up, in words."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from shiftax.data.encoding import missing
from shiftax.data.encoding.categories import may_be_named
from shiftax.data.encoding.encoder import Encoder
from shiftax.data.encoding.kinds import Vocabulary
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.sheet import listed, shown

_COLUMNS_LISTED = 6
_ROWS_TO_NAME = 5
_NAMES_KEPT = 10_000  # Of new categories, so that a stream of any length fits in memory.


def taken_for(encoder: Encoder, columns: Sequence[str]) -> dict[str, list[str]]:
    """The names of the columns of each kind, by its title. Those of no kind have the title ""."""
    titles = dict.fromkeys(encoder.numbers.tolist(), "Signals" if encoder.signals else "Numbers")
    titles |= {part.column: part.title for part in sorted(encoder.parts, key=lambda one: one.title)}
    names: dict[str, list[str]] = {title: [] for title in titles.values()}
    for column, name in enumerate(columns):
        names.setdefault(titles.get(column, ""), []).append(name)
    return names


def on_codes(table: Table, entries: Sequence[str]) -> list[str]:
    """A sentence on the codes for "missing" that were found, and not declared."""
    columns = collections.defaultdict(list)
    for name, code in map(missing.split, entries):
        columns[code].append(name)
    if not columns:
        return []
    named = "; ".join(f"{shown(code)} in {listed(names)}" for code, names in columns.items())
    option = table.option("as_is", missing.split(entries[0])[0])
    return [f"Read as missing: {named}. If a column's values are real, fit with {option}."]


class Tally:
    """Counts the blanks, codes and unknown categories of a table, which may come in pieces."""

    def __init__(self, encoder: Encoder, name: str, *tables: Table):
        self._encoder, self._name = encoder, name
        self.rows = self._empty_rows = 0
        self._blanks: collections.Counter[str] = collections.Counter()
        self._new: dict[str, collections.Counter[str]] = {}
        self._codes: dict[str, None] = {}
        self._on_codes: list[str] = []
        for table in tables:
            self.add(table)

    def add(self, table: Table) -> None:
        self.rows += len(table)
        self._codes |= dict.fromkeys(self._encoder.new_codes(table))
        self._on_codes = on_codes(table, [*self._codes])
        table = self._encoder.without_codes(table)
        is_missing = table.is_missing()
        is_empty = is_missing.all(axis=1)
        self._empty_rows += int(is_empty.sum())
        counts = is_missing.sum(axis=0) - is_empty.sum()
        used = {*self._encoder.numbers.tolist(), *(part.column for part in self._encoder.parts)}
        for column in np.flatnonzero(counts).tolist():
            if column in used:
                self._blanks[table.columns[column]] += int(counts[column])
        for part in self._encoder.parts:
            if isinstance(part, Vocabulary) and (new := part.new_in(table)):
                seen = self._new.setdefault(table.columns[part.column], collections.Counter())
                for name, count in new.items():
                    seen[name if name in seen or len(seen) < _NAMES_KEPT else "…"] += count

    def filled(self) -> list[str]:
        """A sentence each on the blank cells and the empty rows, if there were any."""
        notes = []
        if self._blanks:
            cells = _counted(self._blanks.total(), "missing value")
            notes.append(f"Filled {cells} in {self._name}: {_by_column(self._blanks)}.")
        if self._empty_rows:
            rows = _counted(self._empty_rows, "row")
            notes.append(f"Passed over {rows} of {self._name} with no value in any feature.")
        return notes

    def unknown(self) -> list[str]:
        """A sentence for each column with unknown categories. It names only the common ones."""
        notes = []
        for column, counts in self._new.items():
            rows = pd.Series(dict(counts.most_common()))
            is_common = may_be_named(rows) & (rows >= max(_ROWS_TO_NAME, self.rows / 20))
            names = f" ({listed([*rows.index[is_common]])})" if is_common.any() else ""
            notes.append(
                f"In {counts.total():,} of {self.rows:,} rows of {self._name}, {shown(column)} has "
                f"a category that the source lacks or seldom has{names}, which counts as unknown."
            )
        return notes

    def surprises(self) -> list[str]:
        """The warnings on new rows: codes and categories that the fit did not meet."""
        return [*self._on_codes, *self.unknown()]

    def lost_columns(self) -> list[str]:
        """The warnings on columns that say little or nothing of these rows."""
        warnings = [
            f"{sentence} Spell the categories alike, or leave the column out."
            for counts, sentence in zip(self._new.values(), self.unknown(), strict=True)
            if 2 * counts.total() > self.rows
        ]
        filled_rows = self.rows - self._empty_rows
        if empty := [name for name, count in self._blanks.items() if count == filled_rows]:
            warnings.append(
                f"There are no values of {listed(empty)} in {self._name}. Check that nothing was "
                "lost, or leave the column out."
            )
        return warnings


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _by_column(counts: Mapping[str, int]) -> str:
    most = collections.Counter(counts).most_common(_COLUMNS_LISTED)
    rest = f", and the rest in {len(counts) - len(most):,} more" if len(counts) > len(most) else ""
    return ", ".join(f"{count:,} in {shown(name)}" for name, count in most) + rest
