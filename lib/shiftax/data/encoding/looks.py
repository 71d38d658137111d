"""How a column looks: the kinds that become numbers or are suspect, and what the user declares.

In a column of numbers, a duration such as ``1:58:28`` or ``4:35`` is read as seconds. A censored
value such as ``<0.05`` is read as half its limit, and one such as ``>90`` as its limit. A column
that holds only up to 12 distinct values such as ``1:10`` or ``<30`` is categories, since those may
be dilutions or age groups.

Among numbers, a dash, ``missing``, ``unknown``, ``n.a.``, and Stata's ``.`` and ``.a`` to ``.z``
are missing values, in any letter case. ``none`` and ``nil`` are not, since they may mean 0.

The kinds that have an encoding of their own are in `categories` and `text`. `kinds` lists them all.
"""

import dataclasses
import functools
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import numerals
from shiftax.data.reading.tabular.columns import positions_by_name
from shiftax.data.reading.tabular.numerals import AMBIGUOUS, PAIR
from shiftax.data.reading.tabular.sheet import listed, shown
from shiftax.errors import ShiftaxError

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_DATE = re.compile(
    r"(\w+,? )?(\d\d?([-/.]) ?\d\d?\3 ?(\d\d){1,2}|\d{4}[-/.] ?\d\d?[-/.] ?\d\d?"
    r"|(19|20)\d\d[-/](0?\d|1[012])|(0?\d|1[012])[-/](19|20)\d\d|0\d/\d\d|1[012]/[12]\d"
    r"|(19|20)\d\d[- ]?(Q[1-4]|[WM]\d\d)|Q[1-4][-/ ](19|20)\d\d|\d{8}T\d{4,6}|\d\d?:\d\d(:\d\d)?"
    rf"|\d\d?(\.|st|nd|rd|th)?[-/ ]?{_MONTH}\.?([-/ ,]*\d{{2,4}})?"
    rf"|{_MONTH}\.?[-/ ]\d{{1,4}}(,? \d{{4}})?)"
    r"([ ,T.+][-+\d :.,]*([AP]M|Z|UTC|GMT)?)?",
    re.IGNORECASE,
)
_DURATION = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_CENSORED = re.compile(r"([<≤>≥])=? ?([-−]?[\d.,]+(?:[eE][-+]?\d+)?)")
_VERSION = re.compile(r"(?!\d{1,3}(\.\d{3})+$)\d+(\.\d+){2,}")
_AMOUNT = re.compile(r"[-+−(]?[$€£¥₹]? ?[-−]?\d[\d.,' \u00a0]* ?[$€£¥₹%)]?-?|#.*[!?]|[-+]?inf\w*")
_MEASURE = re.compile(r"[-+−]?\d[\d.,]* ?[^\d\s]{1,8}|[A-Z]{3} ?\d+[.,][\d.,]+")
# "36 months" and "60 months" are categories, but more such values than this are measurements.
FEW_VALUES = 12
_CELLS_LOOKED_AT = 1000
# Among numbers, in any letter case. "none" and "nil" are not here, since they may mean 0.
_MISSING = re.compile(r"--?|[–—]|\.[a-z_]?|missing|unknown|n/?a|n\.a\.|nan", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Declared:
    """What the user says of the columns, by name.

    Attributes:
      numbers, categories, text: Features of that kind, whatever they look like.
      missing: Codes for a missing value, as CODE or COLUMN=CODE.
      as_is: Columns to take as written. They are not left out, no code is looked for in them, and
        their spellings stay apart.
      merge_spellings: Columns whose spellings are merged, whatever the rows say of them.
      resample: Whether windows of different lengths in the two domains last equally long.
    """

    numbers: Sequence[str] = ()
    categories: Sequence[str] = ()
    text: Sequence[str] = ()
    missing: Sequence[str] = ()
    as_is: Sequence[str] = ()
    merge_spellings: Sequence[str] = ()
    resample: bool | None = None


@dataclasses.dataclass(frozen=True)
class Column:
    """One of the source's columns, with what the kinds need in order to recognise it."""

    table: Table
    position: int

    @property
    def name(self) -> str:
        return self.table.columns[self.position]

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """Its cells that are numbers."""
        values = self.table.x[:, self.position]
        return values[~np.isnan(values)]

    @functools.cached_property
    def counts(self) -> pd.Series:
        """How often each of its other cells occurs. Blanks are in neither."""
        words = pd.Series(self.table.words_in(self.position), dtype=object)
        return words.value_counts().sort_index()

    @property
    def has_words(self) -> bool:
        return self.position in self.table.words

    @property
    def sample(self) -> pd.Series:
        """The `counts` of a bounded number of the words."""
        return self.counts.iloc[:: max(-(-len(self.counts) // _CELLS_LOOKED_AT), 1)]

    @property
    def seldom_repeats(self) -> bool:
        """Whether a new row would probably hold a new word: most cells occur only once."""
        return bool(2 * (self.counts == 1).sum() > self.counts.sum() + len(self.numbers))

    def is_mostly(self, pattern: re.Pattern[str]) -> bool:
        """Whether over half of its words match as a whole."""
        if not self.has_words:
            return False
        is_match = [bool(pattern.fullmatch(word[:100])) for word in self.sample.index]
        return bool(2 * self.sample[is_match].sum() > self.sample.sum())


@dataclasses.dataclass(frozen=True)
class Options:
    """What a kind may want to know when it is fitted to a column.

    Attributes:
      spellings: The column's other spellings of a value, and the one that each is merged with.
      is_alone: Whether the table has no other kind of feature.
    """

    spellings: dict[str, str]
    is_alone: bool


class Empty:
    """No row of the source has a value, so it is left out."""

    @staticmethod
    def recognises(column: Column) -> bool:
        return not (column.has_words or len(column.numbers))


class Numbers:
    """Numbers, durations and censored values. A few stray words among them are refused later."""

    @staticmethod
    def recognises(column: Column) -> bool:
        if not column.has_words:
            return True
        words, numbers = column.counts, column.numbers
        if len(numbers) >= words.sum() or len(np.unique(numbers)) > len(words):
            return True
        # A few values such as 1:10 or <30 are dilutions or age groups.
        are_many = len(numbers) > 0 or len(words) > FEW_VALUES or words.index[0].count(":") == 2
        are_read = (_MISSING.fullmatch(one) or not np.isnan(_as_number(one)) for one in words.index)
        if are_many and (all(are_read) or column.is_mostly(_DURATION)):
            return True
        return column.is_mostly(AMBIGUOUS)


class Dates:
    """Dates or times. They are left out, unless `screening` shows them to be categories."""

    @staticmethod
    def recognises(column: Column) -> bool:
        return column.is_mostly(_DATE) and not column.is_mostly(_DURATION)


class Units:
    """Numbers with units or signs, such as $5 or 7 kg. The user is asked."""

    @staticmethod
    def recognises(column: Column) -> bool:
        are_many = column.seldom_repeats or len(column.counts) > FEW_VALUES
        are_amounts = column.is_mostly(_AMOUNT) and not column.is_mostly(_VERSION)
        return are_amounts or (are_many and column.is_mostly(_MEASURE))


class Ids:
    """Words that seldom repeat. They are left out, unless `screening` finds them telling."""

    @staticmethod
    def recognises(column: Column) -> bool:
        return column.seldom_repeats


def find(table: Table, names: Sequence[str], *, flag: str) -> list[int]:
    found = positions_by_name(table.columns, list(dict.fromkeys(names))) if names else {}
    if absent := [name for name in names if name not in found]:
        raise ShiftaxError(
            f"{option_name(table, flag)} names {listed(absent)}, which is not a feature. "
            f"The features are {listed(table.columns)}."
        )
    return [found[name] for name in names]


def is_date(word: str) -> bool:
    """Whether a cell names a day, and not only a time of day or a duration."""
    return bool(_DATE.fullmatch(word) and not _DURATION.fullmatch(word))


def option_name(table: Table, name: str) -> str:
    return f"--{name}" if table.is_file else f"{name}="


def words_for_missing(table: Table) -> list[tuple[int, str]]:
    """The column and the text of each word that would mean "missing" among numbers."""
    return [
        (column, word)
        for column, words in table.words.items()
        for word in pd.unique(words)
        if word is not None and _MISSING.fullmatch(word)
    ]


def with_numbers_read(table: Table, columns: Collection[int]) -> Table:
    """Turns the durations and the censored values in these columns into numbers."""
    if not (columns := table.words.keys() & columns):
        return table
    x, words = table.x.copy(), dict(table.words)
    for column in columns:
        codes, distinct = pd.factorize(words[column])
        numbers = np.array([*map(_as_number, distinct), np.nan])[codes]
        x[:, column] = np.fmax(x[:, column], numbers)
        words[column] = np.where(np.isnan(numbers), words[column], np.array(None))
    return table.with_cells(x, words)


def _as_number(word: str) -> float:
    """1:58:28 as seconds, <0.05 as half the detection limit, and >90 as 90. NaN for other words."""
    if found := _DURATION.fullmatch(word):
        parts = [float(part.replace(",", ".")) for part in found.groups("0")]
        return float(np.dot(parts, [86400, 3600, 60, 1]))
    if found := _CENSORED.fullmatch(word):
        limit = numerals.read([found[2]])[0]
        return min(limit, limit / 2) if found[1] in "<≤" else limit
    return np.nan


def with_units(table: Table, column: int) -> ShiftaxError:
    """The error for a column of `Units`."""
    row = int(pd.notna(table.words[column]).argmax())
    return ShiftaxError(
        f"{table.place(row, column)}: {shown(table.words[column][row])} is not a number, and the "
        "column seems to hold numbers with units or signs.\nWrite plain numbers, use "
        f"{table.option('categories', table.columns[column])}, or {table.leave_out(column)}."
    )


def stray_word(table: Table, column: int) -> ShiftaxError:
    """The error for the first word in a column of numbers."""
    row = int(pd.notna(table.words[column]).argmax())
    word = table.words[column][row]
    if AMBIGUOUS.match(word.replace("−", "-")):
        return ShiftaxError(
            f"{table.place(row, column)}: {shown(word)} is ambiguous: its mark may separate "
            "decimals or thousands.\n"
            "Save the file with commas between cells, decimal points and no thousands separators."
        )
    remedy = "It may list two choices. Correct the cell" if PAIR.match(word) else "Correct the cell"
    if row == 0 and len(table) > 1 and len(table.words) > 1 and np.isnan(table.x[0]).all():
        remedy = "If this is a row of units, delete it. Otherwise correct the cell"
    as_categories = table.option("categories", table.columns[column])
    remedy += f", name it in {option_name(table, 'missing')}, fit with {as_categories}"
    return ShiftaxError(
        f"{table.place(row, column)}: {shown(word)} is not a finite number.\n"
        f"{remedy}, or {table.leave_out(column)}."
    )
