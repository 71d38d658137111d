"""A column of categories as a bounded number of columns of 0 and 1.

A category gets an indicator column if it has 2% of the source's rows, and at least two. In a source
of over 2,500 rows, it needs 50 rows and 0.5%. Rarer categories share one indicator, and a column of
the table gives at most 24. The reason is that the methods scale each column, which would turn a
rare category's rows into outliers.

A category that the source lacks gets the source's mean, which favours no class. A model does not
list the rare categories, so it takes a new one for rare as far as the target's unlisted ones were.
Spellings of a category are merged unless the labels or the other columns tell them apart.
``merge_spellings`` merges them regardless, and ``as_is`` keeps them apart.

A category that may be a person's is stored as a short digest, and not by name. That applies to an
e-mail address, and to a category of under 20 rows in a column that has over 12.
"""

import dataclasses
import hashlib
from typing import ClassVar

import numpy as np
import pandas as pd

from shiftax.data.encoding import evidence, missing, spellings
from shiftax.data.encoding.looks import FEW_VALUES, Column, Options
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.columns import positions_by_name
from shiftax.data.reading.tabular.numerals import pair_as_number
from shiftax.data.reading.tabular.sheet import number_text, tidy

MAX_WIDTH = 24
_BLANK = ""


def spelled(table: Table, column: int) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct cells, and those as text. 1 and 1.0 are the same."""
    word_codes, words = pd.factorize(table.words_in(column))
    lengths = 0 if table.padded is None else table.padded[:, column]
    # A complex number holds both the value and the length, so that 042 and 42 stay apart.
    number_codes, pairs = pd.factorize(table.x[:, column] + 1j * lengths)
    numbers = (number_text(pair.real).zfill(int(pair.imag)) for pair in pairs.tolist())
    cells = [*map(tidy, words), *numbers, _BLANK]
    codes = np.where(number_codes < 0, word_codes, number_codes + len(words))
    return codes % len(cells), cells


def spelled_by_name(table: Table, name: str | None) -> tuple[np.ndarray, list[str]] | None:
    """As `spelled`, for a feature or a carried column. None if the table has neither."""
    if not name:
        return None
    if found := positions_by_name(table.columns, [name]):
        return spelled(table, found[name])
    if not (found := positions_by_name([*table.carried.columns], [name])):
        return None
    codes, cells = pd.factorize(table.carried.iloc[:, found[name]])
    return codes % (len(cells) + 1), [*map(tidy, cells), _BLANK]


def count(table: Table, column: int) -> pd.Series:
    """The number of rows of each distinct cell, the commonest first. "" is a blank."""
    codes, cells = spelled(table, column)
    return _largest_first(pd.Series(np.bincount(codes, minlength=len(cells)), cells))


def _largest_first(counts: pd.Series) -> pd.Series:
    counts = counts.groupby(level=0).sum()
    return counts[counts > 0].sort_values(ascending=False, kind="stable")


def merged_spellings(source: Table, column: int, labels: np.ndarray | None) -> dict[str, str]:
    """The spellings that are one category, since neither labels nor features tell them apart.

    Without labels, all are merged.
    """
    codes, cells = spelled(source, column)

    def are_apart(variant: str, usual: str) -> bool:
        first, second = ((np.array(cells, object) == name)[codes] for name in (variant, usual))
        if labels is None:
            return False
        if evidence.predicts(first[first | second], labels[first | second]):
            return True
        if first.sum() < missing.fewest_rows(len(source)):  # It would get no column of its own.
            return False
        others = [name for name in source.columns if name != source.columns[column]]
        # The category may matter only together with another column.
        table = source.select([*others, ""])
        table.x[:, -1] = labels
        return evidence.separation(table, first, second) > 0

    return spellings.merged(count(source, column).to_dict(), are_apart)


def are_codes(source: Table, column: int, labels: np.ndarray) -> bool:
    """Whether a column of numbers has two, such as 042 and 42, that the rows show to be apart."""
    if source.padded is None or not (source.padded[:, column] > 1).any():
        return False
    cells = count(source, column).index
    variants = cells.map(spellings.normalised).duplicated().sum() if len(cells) <= MAX_WIDTH else 0
    return bool(variants and variants > len(merged_spellings(source, column, labels)))


def may_be_named(counts: pd.Series) -> pd.Series:
    """An address may be a person's, and so may one of many values that has few rows."""
    is_common = counts >= (1 if len(counts) <= FEW_VALUES else evidence.FEWEST_ROWS)
    return is_common & np.array(["@" not in name for name in counts.index], bool)


def _stored_names(counts: pd.Series, common: int) -> list[str]:
    """The first `common` names, with a short digest in place of each that may be a person's."""
    names = counts.index[:common]
    forms = names.map(spellings.normalised)
    digests = [*map(_digest, names.where(forms.duplicated(), forms))]
    is_plain = may_be_named(counts).to_numpy()[:common] | (names == _BLANK)
    return np.where(is_plain, names, digests).tolist()


def _first(matches: list[list[int]]) -> np.ndarray:
    return np.array([(found or [-1])[0] for found in matches], int)


def _digest(name: str) -> str:
    return "#" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]


@dataclasses.dataclass(frozen=True)
class Categories:
    """Common categories get a column each, and rare ones share one.

    Attributes:
      column: The position in the table.
      known: The `_stored_names` of the categories with a column of their own, and "" for a blank.
      choices: For each of them, its row of `vectors`.
      vectors: [choices, width]. The last stands for any other category. It is the rare ones' as far
        as the target's others were the source's rare ones, and otherwise the source's mean.
      pieces: What each output column stands for.
      unnamed: The row of `vectors` for the source's rare categories.
    """

    title: ClassVar[str] = "Categories"
    column: int
    known: tuple[str, ...]
    choices: np.ndarray
    vectors: np.ndarray
    pieces: tuple[str, ...]
    unnamed: int = -1

    @staticmethod
    def recognises(column: Column) -> bool:
        """Any words that repeat, which is what no other kind has claimed."""
        return column.has_words

    @classmethod
    def fit(cls, source: Table, target: Table, column: int, options: Options) -> "Categories":
        counts = _largest_first(count(source, column).rename(options.spellings))
        if not missing.is_alike(source.is_missing_in(column), target.is_missing_in(column)):
            counts = counts.drop(_BLANK, errors="ignore")
        fewest = missing.fewest_rows(len(source))
        common = min(int((counts >= fewest).sum()), MAX_WIDTH - 1)
        known = _stored_names(counts, common)
        pieces = [name or "missing" for name in known]
        if counts.iloc[common:].sum() >= fewest:
            pieces.append("rare values")
        rows = np.bincount(np.minimum(np.arange(len(counts)), common), counts)[: len(pieces)]
        vectors = np.vstack([np.eye(len(pieces)), *[rows / max(rows.sum(), 1)] * 2])
        later = count(target, column).drop(_BLANK, errors="ignore")
        found = _first(spellings.matches(later.index, counts.index))
        if rare := later[found >= common].sum():
            weights = rare, later[found < 0].sum()
            vectors[-1] = np.average(vectors[[common, -1]], axis=0, weights=weights)
        width = len(pieces) if len(pieces) > 2 else max(len(pieces) - 1, 0)  # Two need but one.
        names, choices = (*known, _BLANK), np.r_[np.arange(common), -2]
        return Categories(column, names, choices, vectors[:, :width], tuple(pieces[:width]), common)

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        codes, cells = spelled(table, self.column)
        positions = self._positions(cells)
        choices = np.append(self.choices, -1)[positions]
        if domain == "source":
            choices[(positions < 0) & np.array([cell != _BLANK for cell in cells])] = self.unnamed
        return self.vectors[choices[codes]]

    def new_in(self, table: Table) -> dict[str, int]:
        """The categories that count as unknown, with their numbers of rows."""
        if "rare values" in self.pieces and self.vectors[-1, -1] > 0.5:
            return {}  # Any other is taken for one of the rare ones.
        counts = count(table, self.column).drop(_BLANK, errors="ignore")
        return counts[self._positions(list(counts.index)) < 0].to_dict()

    def respelled(self, table: Table) -> dict[str, str]:
        """The table's other spellings of the categories that are named."""
        cells = [cell for cell in count(table, self.column).index if cell]
        pairs = zip(cells, spellings.matches(cells, self.known), strict=True)
        return {cell: self.known[at[0]] for cell, at in pairs if at and cell != self.known[at[0]]}

    def _positions(self, cells: list[str]) -> np.ndarray:
        """Among the known categories, in any spelling, or else −1."""
        positions = _first(spellings.matches(cells, self.known))
        stored = {pair_as_number(name): at for at, name in enumerate(self.known)}
        for row in np.flatnonzero(positions < 0):  # New rows may have read 2,7 as 2.7.
            cell = cells[row]
            forms = pair_as_number(cell), _digest(cell), _digest(spellings.normalised(cell))
            positions[row] = next((stored[form] for form in forms if form in stored), -1)
        return positions
