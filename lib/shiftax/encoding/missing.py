"""Codes that the user says stand for a missing value."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftax.data.table import Table
from shiftax.data.tabular.numerals import NumeralReader
from shiftax.encoding import kinds


def without_codes(table: Table, codes: Sequence[str]) -> Table:
    """Blanks each CODE in all columns, and each COLUMN=CODE in its own."""
    if not codes:
        return table
    x, words = table.x.copy(), dict(table.words)
    for entry in codes:
        name, _, code = (part.strip() for part in entry.rpartition("="))
        columns = kinds.find(table, [name], flag="missing") if name else range(len(table.columns))
        (number,) = NumeralReader(assume_point=True).read([code])
        with np.errstate(over="ignore"):
            forms = [number, np.float32(number)]  # A file may hold −999.9 in single precision.
        for column in columns:
            x[np.isin(x[:, column], forms), column] = np.nan
            if column in words:
                words[column] = np.where(words[column] == code, np.array(None), words[column])
    words = {column: cells for column, cells in words.items() if pd.notna(cells).any()}
    return dataclasses.replace(table, x=x, words=words)


def is_missing(table: Table) -> np.ndarray:
    """[rows, features]."""
    blank = np.isnan(table.x)
    for column, words in table.words.items():
        blank[:, column] &= pd.isna(words)
    return blank


def fewest_rows(rows: int) -> int:
    """How many of the rows must have a trait for it to get a column of its own.

    The methods scale each column to unit variance, which would make a rarer trait's few rows
    outliers, and give a classifier a column to memorise them by.
    """
    return max(min(rows // 50, 50), rows // 200, 1 + (rows >= 20))


def is_alike(in_source: np.ndarray, in_target: np.ndarray) -> np.ndarray:
    """For masks of blanks: whether being blank is worth a column.

    Where one domain has far more blanks, they tell of the domain and not of the label.
    """
    shares = np.array([in_source.mean(axis=0), in_target.mean(axis=0)])
    counts = in_source.sum(axis=0)
    is_common = np.minimum(counts, len(in_source) - counts) >= max(len(in_source) // 20, 5)
    rarer = np.minimum(shares, 1 - shares).min(axis=0)
    return is_common & (np.ptp(shares, axis=0) <= rarer)
