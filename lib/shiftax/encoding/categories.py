"""A column of categories as a bounded number of columns of 0 and 1."""

import dataclasses

import numpy as np
import pandas as pd

from shiftax.encoding import missing, spellings
from shiftax.io.table import Table
from shiftax.io.tabular.numerals import pair_as_number
from shiftax.io.tabular.sheet import tidy

MAX_WIDTH = 24
# A rarer category, such as an e-mail address, may be one person's, so no model holds its name.
FEWEST_ROWS_TO_NAME = 5
_BLANK = ""


def spelled(table: Table, column: int) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct cells, and those as text. 1 and 1.0 are the same."""
    word_codes, words = pd.factorize(table.words_in(column))
    number_codes, numbers = pd.factorize(table.x[:, column])
    cells = [*map(tidy, words), *(f"{number:.{_digits(number)}g}" for number in numbers), _BLANK]
    codes = np.where(number_codes < 0, word_codes, number_codes + len(words))
    return codes % len(cells), cells


def _digits(number: float) -> int:
    """A code such as 0.1 must be the same from a file in single precision."""
    return 17 if number.is_integer() else 7


def count(table: Table, column: int) -> pd.Series:
    """The number of rows of each distinct cell, the commonest first. "" is a blank."""
    codes, cells = spelled(table, column)
    return _largest_first(pd.Series(np.bincount(codes, minlength=len(cells)), cells))


def _largest_first(counts: pd.Series) -> pd.Series:
    counts = counts.groupby(level=0).sum()
    return counts[counts > 0].sort_values(ascending=False, kind="stable")


@dataclasses.dataclass(frozen=True)
class Categories:
    """Common categories get a column each, and rare ones share one.

    Attributes:
      column: The position in the table.
      known: The source's categories, but for the rarest, which count as new. "" is a blank.
      choices: For each of them, its row of `vectors`.
      vectors: [choices, width]. The last is the source's mean, which favours no class. It stands
        for a new category, and for one too rare to learn from.
      pieces: What each output column stands for.
      unnamed: The row of `vectors` for the source's categories that are too rare to be `known`.
    """

    column: int
    known: tuple[str, ...]
    choices: np.ndarray
    vectors: np.ndarray
    pieces: tuple[str, ...]
    unnamed: int = -1

    @staticmethod
    def fit(source: Table, target: Table, column: int, *, as_is: bool) -> "Categories":
        counts = count(source, column)
        if not as_is:
            counts = _largest_first(counts.rename(spellings.merged(counts.to_dict())))
        blanks = [
            pd.isna(one.words_in(column)) & np.isnan(one.x[:, column]) for one in (source, target)
        ]
        if not missing.is_alike(*blanks):
            counts = counts.drop(_BLANK, errors="ignore")
        fewest = missing.fewest_rows(len(source))
        common = min(int((counts >= fewest).sum()), MAX_WIDTH - 1)
        pieces = [name or "missing" for name in counts.index[:common]]
        if counts.iloc[common:].sum() >= fewest:
            pieces.append("rare values")
        choices = np.minimum(np.arange(len(counts)), common)
        rows = np.bincount(choices, counts, len(pieces))[: len(pieces)]
        vectors = np.vstack([np.eye(len(pieces)), rows / max(rows.sum(), 1)])
        width = len(pieces) if len(pieces) > 2 else max(len(pieces) - 1, 0)  # Two need but one.
        in_both = counts + count(target, column).reindex(counts.index, fill_value=0)
        is_named = ((counts >= fewest) | (in_both >= FEWEST_ROWS_TO_NAME)).to_numpy()
        known, choices = tuple(counts.index[is_named]), choices[is_named]
        return Categories(column, known, choices, vectors[:, :width], tuple(pieces[:width]), common)

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        codes, cells = spelled(table, self.column)
        positions = self._positions(cells)
        choices = np.append(self.choices, -1)[positions]
        if domain == "source":
            choices[(positions < 0) & np.array([cell != _BLANK for cell in cells])] = self.unnamed
        return self.vectors[choices[codes]]

    def new_in(self, table: Table) -> dict[str, int]:
        """The categories that the source lacks, with their numbers of rows."""
        counts = count(table, self.column).drop(_BLANK, errors="ignore")
        return counts[self._positions(list(counts.index)) < 0].to_dict()

    def respelled(self, table: Table) -> dict[str, str]:
        """The table's other spellings of the known categories."""
        cells = [cell for cell in count(table, self.column).index if cell]
        pairs = zip(cells, self._positions(cells), strict=True)
        return {cell: self.known[at] for cell, at in pairs if at >= 0 and cell != self.known[at]}

    def _positions(self, cells: list[str]) -> np.ndarray:
        """Among the known categories, in any spelling, or else −1."""
        found = spellings.matches(cells, self.known)
        as_numbers = spellings.matches(
            map(pair_as_number, cells), [*map(pair_as_number, self.known)]
        )
        return np.array([(a or b or [-1])[0] for a, b in zip(found, as_numbers, strict=True)], int)
