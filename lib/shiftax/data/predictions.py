"""Writes predictions as CSV that a spreadsheet will not run."""

import re
from collections.abc import Iterable
from typing import TextIO

import pandas as pd

from shiftax.data.tabular.numerals import NUMBER_LIKE

_OWN_COLUMNS = ("prediction", "confidence")
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_predictions(
    stream: TextIO,
    predictions: Iterable[object],
    confidence: Iterable[float],
    carried: pd.DataFrame,
    *,
    header: bool,
) -> None:
    """Writes the columns `prediction`, `confidence` and then the carried ones."""
    if header:
        names = [f"input_{name}" if name in _OWN_COLUMNS else name for name in carried.columns]
        stream.write(_line([*_OWN_COLUMNS, *names]))
    rounded = (f"{value:.6g}" for value in confidence)
    rows = zip(predictions, rounded, *(column for _, column in carried.items()), strict=True)
    stream.writelines(map(_line, rows))


def _line(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\n"


def _cell(value: object) -> str:
    text = "" if pd.isna(value) is True else str(value)
    if _FORMULA.match(text) and not NUMBER_LIKE.fullmatch(text):
        text = "'" + text
    # The csv module would not quote semicolons and tabs, at which spreadsheets may split too.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
