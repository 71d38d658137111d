"""Writes predictions as CSV that a spreadsheet will not run."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import TextIO

import pandas as pd

from shiftax.data.tabular.numerals import NUMBER_LIKE
from shiftax.errors import printable

_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_predictions(
    stream: TextIO, results: Mapping[str, Iterable[object]], carried: pd.DataFrame, *, header: bool
) -> None:
    """Writes the named results, and then the carried columns."""
    names = [f"input_{name}" if name in results else name for name in carried.columns]
    rows = zip(*results.values(), *(column for _, column in carried.items()), strict=True)
    lines = map(_line, itertools.chain([[*results, *names]] if header else [], rows))
    stream.writelines(map(printable, lines) if stream.isatty() else lines)


def _line(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\n"


def as_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not NUMBER_LIKE.fullmatch(text) else text


def _cell(value: object) -> str:
    text = as_text("" if pd.isna(value) is True else str(value))
    # The csv module would not quote semicolons and tabs, at which spreadsheets may split too.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
