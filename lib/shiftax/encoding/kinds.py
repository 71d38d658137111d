"""What each column is taken for: numbers, categories or free text. All else is refused."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from shiftax.data.table import Table
from shiftax.data.tabular.columns import positions_by_name
from shiftax.data.tabular.numerals import AMBIGUOUS
from shiftax.data.tabular.sheet import listed, shown
from shiftax.errors import ShiftaxError

Kind = Literal["numbers", "categories", "text", "empty"]

# Chinese and Japanese have no spaces, so there each character counts as a word.
_UNSPACED = re.compile("[\u3040-\u9fff]")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_DATE = re.compile(
    r"(\w+,? |\d+ days? )?(\d{1,4}([-/.]) ?\d\d?\3 ?\d{1,4}"
    r"|(19|20)\d\d[-/](0\d|1[012])|\d\d?:\d\d(:\d\d)?"
    rf"|\d\d?\.?[- ]{_MONTH}\.?([- ,]+\d{{2,4}})?|{_MONTH}\.?[- ]\d{{1,4}}(, \d{{4}})?)"
    r"([ ,T.+][-+\d :.,]*([AP]M|Z|UTC|GMT)?)?",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"[-+−(]?[$€£¥₹]? ?[-−]?\d[\d.,' \u00a0]* ?[$€£¥₹%)]?-?|#.*[!?]|[-+]?inf\w*")
_MEASURE = re.compile(r"[-+−]?\d[\d.,]* ?[^\d\s]{1,8}|[A-Z]{3} ?\d+[.,][\d.,]+")
# "36 months" and "60 months" are categories, but more such values than this are measurements.
_FEW_MEASURES = 12
_CELLS_LOOKED_AT = 1000


@dataclasses.dataclass(frozen=True)
class Declared:
    """What the user says of the columns, by name. `missing` holds CODE or COLUMN=CODE."""

    numbers: Sequence[str] = ()
    categories: Sequence[str] = ()
    text: Sequence[str] = ()
    missing: Sequence[str] = ()


def decide(source: Table, declared: Declared) -> list[Kind]:
    """The kind of each of the source's columns, which the target's then follow."""
    named: dict[int, Kind] = {}
    for kind in ("numbers", "categories", "text"):
        for column in find(source, getattr(declared, kind), flag=kind):
            if named.setdefault(column, kind) != kind:
                name = shown(source.columns[column])
                raise ShiftaxError(f"{name} is in both --{named[column]} and --{kind}. Choose one.")
    kinds: list[Kind] = []
    for column, is_blank in enumerate(np.isnan(source.x).all(axis=0)):
        if is_blank and column not in source.words:
            kinds.append("empty")
        elif column in named:
            kinds.append(named[column])
        elif column in source.categorical:
            kinds.append("categories")
        else:
            kinds.append(_kind_of_words(source, column) if column in source.words else "numbers")
    return kinds


def find(table: Table, names: Sequence[str], *, flag: str) -> list[int]:
    found = positions_by_name(table.columns, list(dict.fromkeys(names))) if names else {}
    if absent := [name for name in names if name not in found]:
        raise ShiftaxError(
            f"--{flag} names {listed(absent)}, which is not a feature. "
            f"The features are {listed(table.columns)}."
        )
    return [found[name] for name in names]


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
    remedy = "Correct the cell"
    if row == 0 and len(table) > 1 and len(table.words) > 1 and np.isnan(table.x[0]).all():
        remedy = "If this is a row of units, delete it. Otherwise correct the cell"
    if table.is_file:
        remedy += f", name it in --missing, fit with {table.flag('categories', column)}"
    else:
        remedy += ', use astype("category")'
    return ShiftaxError(
        f"{table.place(row, column)}: {shown(word)} is not a finite number.\n"
        f"{remedy}, or {table.leave_out(column)}."
    )


def _kind_of_words(source: Table, column: int) -> Kind:
    counts = pd.Series(source.words[column], dtype=object).value_counts().sort_index()
    numbers = source.x[:, column][~np.isnan(source.x[:, column])]
    if len(numbers) >= counts.sum() or len(np.unique(numbers)) > len(counts):
        return "numbers"  # With a stray word, which the encoder refuses.
    sample = counts.iloc[:: -(-len(counts) // _CELLS_LOOKED_AT)]

    def are_mostly(pattern: re.Pattern[str]) -> bool:
        is_match = [bool(pattern.fullmatch(word[:100])) for word in sample.index]
        return bool(2 * sample[is_match].sum() > sample.sum())

    def refusal(holds: str, other_remedy: str) -> ShiftaxError:
        row = int(pd.notna(source.words[column]).argmax())
        return ShiftaxError(
            f"{source.place(row, column)}: {shown(source.words[column][row])} is not a number, and "
            f"the column seems to hold {holds}.\n{other_remedy}, or {source.leave_out(column)}."
        )

    as_categories = source.flag("categories", column) if source.is_file else 'astype("category")'
    # The share of cells that occur once is the chance that a new row holds a new value.
    are_unique = 2 * (counts == 1).sum() > counts.sum() + len(numbers)
    if are_mostly(AMBIGUOUS):
        return "numbers"
    if are_mostly(_DATE):
        remedy = f"Turn them into numbers, such as the month, use {as_categories}"
        raise refusal("dates or times, which are never guessed at", remedy)
    if are_mostly(_AMOUNT) or (
        are_mostly(_MEASURE) and (are_unique or len(counts) > _FEW_MEASURES)
    ):
        raise refusal("numbers with units or signs", f"Write plain numbers, use {as_categories}")
    if (are_unique or len(counts) > 100) and _is_prose(sample.index):
        return "text"
    if are_unique:
        as_text = f" or {source.flag('text', column)}" if source.is_file else ""
        raise refusal("ids or names, as few of its cells repeat", f"Use {as_categories}{as_text}")
    return "categories"


def _is_prose(cells: Sequence[str]) -> bool:
    """Names are short or capitalised, and ids, paths and addresses on the web have no spaces."""
    pieces = [piece for cell in cells for piece in cell[:500].split()]
    unspaced = sum(len(_UNSPACED.findall(cell[:500])) for cell in cells)
    length = (len(pieces) + unspaced) / len(cells)
    capitalised = np.mean([piece.lstrip('("')[:1].isupper() or piece.isdigit() for piece in pieces])
    return length >= 7 or (length >= 2.5 and bool(capitalised < 0.7) and unspaced < len(pieces))
