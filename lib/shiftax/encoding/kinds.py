"""What each column is taken for: numbers, categories, free text, ids or dates."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from shiftax.errors import ShiftaxError
from shiftax.io.table import Table
from shiftax.io.tabular.columns import positions_by_name
from shiftax.io.tabular.numerals import AMBIGUOUS, PAIR, NumeralReader
from shiftax.io.tabular.sheet import listed, shown

# "letters" is text whose digits are passed over, since they number the rows.
Kind = Literal["numbers", "categories", "text", "letters", "empty", "ids", "dates", "units"]

# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces. Each character counts as a word.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]")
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
_AS_FEATURE: dict[Kind, Kind] = {"ids": "text", "dates": "categories"}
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


def declared_kinds(source: Table, declared: Declared) -> dict[int, Kind]:
    named: dict[int, Kind] = {}
    for kind in ("numbers", "categories", "text"):
        for column in find(source, getattr(declared, kind), flag=kind):
            if named.setdefault(column, kind) != kind:
                name, both = shown(source.columns[column]), (named[column], kind)
                options = " and ".join(_option(source, one) for one in both)
                raise ShiftaxError(f"{name} is in both {options}. Choose one.")
    return named


def decide(source: Table, declared: Declared) -> list[Kind]:
    """The kind of each of the source's columns by its looks, which the target's then follow."""
    named, as_is = declared_kinds(source, declared), find(source, declared.as_is, flag="as_is")
    kinds: list[Kind] = []
    for column, is_blank in enumerate(np.isnan(source.x).all(axis=0)):
        if is_blank and column not in source.words:
            kinds.append("empty")
        elif column in named:
            kinds.append(named[column])
        elif column in source.categorical:
            kinds.append("categories")
        elif column in source.words:
            kind = _kind_of_words(source, column)
            if column in as_is:
                kind = _AS_FEATURE.get(kind, kind)
            kinds.append(kind)
        else:
            kinds.append("numbers")
    return kinds


def find(table: Table, names: Sequence[str], *, flag: str) -> list[int]:
    found = positions_by_name(table.columns, list(dict.fromkeys(names))) if names else {}
    if absent := [name for name in names if name not in found]:
        raise ShiftaxError(
            f"{_option(table, flag)} names {listed(absent)}, which is not a feature. "
            f"The features are {listed(table.columns)}."
        )
    return [found[name] for name in names]


def is_date(word: str) -> bool:
    """Whether a cell names a day, and not only a time of day or a duration."""
    return bool(_DATE.fullmatch(word) and not _DURATION.fullmatch(word))


def _option(table: Table, name: str) -> str:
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
    words = {column: cells for column, cells in words.items() if pd.notna(cells).any()}
    return dataclasses.replace(table, x=x, words=words)


def _as_number(word: str) -> float:
    """1:58:28 as seconds, <0.05 as half the detection limit, and >90 as 90. NaN for other words."""
    if found := _DURATION.fullmatch(word):
        parts = [float(part.replace(",", ".")) for part in found.groups("0")]
        return float(np.dot(parts, [86400, 3600, 60, 1]))
    if found := _CENSORED.fullmatch(word):
        limit = NumeralReader(assume_point=True).read([found[2]])[0]
        return min(limit, limit / 2) if found[1] in "<≤" else limit
    return np.nan


def with_units(table: Table, column: int) -> ShiftaxError:
    """The error for a column of the kind "units"."""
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
    remedy += f", name it in {_option(table, 'missing')}, fit with {as_categories}"
    return ShiftaxError(
        f"{table.place(row, column)}: {shown(word)} is not a finite number.\n"
        f"{remedy}, or {table.leave_out(column)}."
    )


def _kind_of_words(source: Table, column: int) -> Kind:
    counts = pd.Series(source.words[column], dtype=object).value_counts().sort_index()
    numbers = source.x[:, column][~np.isnan(source.x[:, column])]
    # A few values such as 1:10 or <30 are dilutions or age groups.
    are_many = len(numbers) or len(counts) > FEW_VALUES or counts.index[0].count(":") == 2
    if are_many and all(
        _MISSING.fullmatch(one) or not np.isnan(_as_number(one)) for one in counts.index
    ):
        return "numbers"
    if len(numbers) >= counts.sum() or len(np.unique(numbers)) > len(counts):
        return "numbers"  # With a stray word, which is refused.
    sample = counts.iloc[:: -(-len(counts) // _CELLS_LOOKED_AT)]

    def are_mostly(pattern: re.Pattern[str]) -> bool:
        is_match = [bool(pattern.fullmatch(word[:100])) for word in sample.index]
        return bool(2 * sample[is_match].sum() > sample.sum())

    # The share of cells that occur once is the chance that a new row holds a new value.
    are_unique = 2 * (counts == 1).sum() > counts.sum() + len(numbers)
    if are_mostly(AMBIGUOUS) or (are_many and are_mostly(_DURATION)):
        return "numbers"
    if are_mostly(_DATE) and not are_mostly(_DURATION):
        return "dates"
    are_measures = are_mostly(_MEASURE) and (are_unique or len(counts) > FEW_VALUES)
    if are_measures or (are_mostly(_AMOUNT) and not are_mostly(_VERSION)):
        return "units"
    if (are_unique or len(counts) > 100) and _is_prose(sample.index):
        return "text"
    return "ids" if are_unique else "categories"


def _is_prose(cells: Sequence[str]) -> bool:
    """Names are short or capitalised, and ids, paths and addresses on the web have no spaces."""
    pieces = [piece for cell in cells for piece in cell[:500].split()]
    unspaced = sum(len(_UNSPACED.findall(cell[:500])) for cell in cells)
    length = (len(pieces) + unspaced) / len(cells)
    capitalised = np.mean([piece.lstrip('("')[:1].isupper() or piece.isdigit() for piece in pieces])
    return length >= 4.5 or (length >= 2.5 and bool(capitalised < 0.7) and unspaced < len(pieces))
