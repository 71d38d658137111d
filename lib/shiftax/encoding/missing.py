"""Missing values: the codes that stand for them, and when being missing is worth a column."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftax.data.table import Table
from shiftax.data.tabular.numerals import NumeralReader
from shiftax.encoding import kinds

_REPEATED_DIGITS = [int(digit * length) for digit in "789" for length in range(3, 10)]
# What surveys, instruments and databases customarily write for "missing".
_CUSTOMARY = np.array(
    [
        *_REPEATED_DIGITS,
        *(-code for code in _REPEATED_DIGITS),
        *(-9, -99, 99, -997, 997, -998, 998, -9997, 9997, -9998, 9998),
        *(-99.9, 99.9, -999.9, 999.9, -9999.9, 9999.9, -99.99, -999.99, -9999.99, -999.25),
        *(-32767, -32768, 32767, 65535, -(2**31), 2**31 - 1),
    ]
)
# A table in single precision holds −999.9 as another number.
_CUSTOMARY = np.union1d(_CUSTOMARY, _CUSTOMARY[_CUSTOMARY % 1 > 0].astype(np.float32))
_MANY_VALUES = 20
# A normal sample's range is about 5 interquartile ranges. Past this, the tails are heavy.
_LIGHT_TAILS = 8
# More columns are counts or pixels, whose least value is a true floor such as log(0 + 1).
_MOST_COLUMNS = 128


def without_codes(table: Table, codes: Sequence[str]) -> Table:
    """Blanks each CODE in all columns, and each COLUMN=CODE in its own."""
    if not codes:
        return table
    x, words = table.x.copy(), dict(table.words)
    names, texts = zip(*map(split, codes), strict=True)
    named = [*filter(None, names)]
    positions = dict(zip(named, kinds.find(table, named, flag="missing"), strict=True))
    for name, code, number in zip(names, texts, as_numbers(texts), strict=True):
        with np.errstate(over="ignore"):
            forms = [number, np.float32(number)]
        for column in [positions[name]] if name else range(len(table.columns)):
            x[np.isin(x[:, column], forms), column] = np.nan
            if column in words:
                words[column] = np.where(words[column] == code, np.array(None), words[column])
    words = {column: cells for column, cells in words.items() if pd.notna(cells).any()}
    return dataclasses.replace(table, x=x, words=words)


def split(entry: str) -> tuple[str, str]:
    """The column, which is "" for all columns, and the code."""
    name, _, code = entry.rpartition("=")
    return name.strip(), code.strip()


def as_numbers(codes: Sequence[str]) -> np.ndarray:
    return NumeralReader(assume_point=True).read(list(codes))


def entry(column: str, code: float | str) -> str:
    """As COLUMN=CODE. A number from a table in single precision gets its short form."""
    if not isinstance(code, str):
        code = f"{code:.{17 if code.is_integer() else 7}g}"
    return f"{column}={code}"


def is_code(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """Which values are codes even if they occur once, where the true ones run from low to high.

    Such a value is customary, and either far below the range, very far above it, or −999 or less
    where nothing else is negative. A positive one needs more, since real amounts have long tails.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        span = high - low
        below = np.where(low >= 0, np.maximum(low - 3 * span, -998.5), low - 3 * span)
        above = np.where(span > 0, high + 10 * span, np.inf)
    is_far = (values < np.minimum(below, -98.5)) | (values > np.maximum(above, 990))
    is_far[is_far] = np.isin(values[is_far], _CUSTOMARY)
    return is_far


def find_codes(domains: Sequence[np.ndarray]) -> list[tuple[int, float]]:
    """The column and the value of each code in the domains' matrices, which may hold NaN."""
    lows = np.array([np.fmin.reduce(x) for x in domains])
    low, high = np.fmin.reduce(lows), np.fmax.reduce([np.fmax.reduce(x) for x in domains])
    is_narrow = len(low) <= _MOST_COLUMNS
    may_have = np.isin(low, _CUSTOMARY) | np.isin(high, _CUSTOMARY)
    may_have |= (low % 1 == 0) & (low <= (0 if is_narrow else -99))
    found = []
    for column in np.flatnonzero(may_have).tolist():
        parts = [x[:, column][~np.isnan(x[:, column])] for x in domains]
        codes = _customary_codes(np.concatenate(parts))
        codes += _other_codes([part[~np.isin(part, codes)] for part in parts], is_narrow)
        found += [(column, code) for code in codes]
    # Who writes −999 in one column writes it in all, also where an outlier hides the gap.
    for code in {code for _, code in found if code < -99}:
        columns = np.flatnonzero(np.any([(x == code).any(axis=0) for x in domains], axis=0))
        found += [(column, code) for column in columns.tolist() if low[column] == code]
    return sorted(set(found))


def _customary_codes(values: np.ndarray) -> list[float]:
    is_customary = np.isin(values, _CUSTOMARY)
    codes, counts = np.unique(values[is_customary], return_counts=True)
    if not len(others := values[~is_customary]):
        return codes[codes < -99].tolist()
    low, high = others.min(), others.max()
    is_found = is_code(codes, low, high)
    if len(others) >= _MANY_VALUES and high > low:  # A code that repeats needs a smaller gap.
        is_light = high - low <= _LIGHT_TAILS * _interquartile_range(others)
        gaps = np.maximum(low - codes, codes - high) / (high - low)
        needed = np.select([(codes < 0) & (low >= 0), codes <= -99, is_light], [0, 0.1, 1], 10)
        is_found |= (counts >= 3) & (gaps > needed)
    return codes[is_found].tolist()


def _other_codes(domains: list[np.ndarray], is_narrow: bool) -> list[float]:
    """A column's least value, if it is a whole number that repeats and stands apart.

    A 0 can be a true amount, so it is a code only if the other domain never has it.
    """
    values = np.concatenate(domains)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _MANY_VALUES or distinct[0] > 0 or distinct[0] % 1 or counts[0] < 5:
        return []
    least, low, high = float(distinct[0]), distinct[1], distinct[-1]
    is_apart = is_narrow and low - least > max(
        _interquartile_range(values[values > least]), 3 * (distinct[2] - low)
    )
    if least == 0:
        is_found = is_apart and any(len(x) >= _MANY_VALUES and x.all() for x in domains)
    elif any(len(x) and (x == least).all() for x in domains):  # One site's longitude, say.
        is_found = False
    else:
        is_found = low - least > 3 * (high - low) or (is_apart and low >= 0)
    return [least] if is_found else []


def _interquartile_range(values: np.ndarray) -> float:
    return float(np.ptp(np.percentile(values, [25, 75])))


def fewest_rows(rows: int) -> int:
    """How many of the rows must have a trait for it to get a column of its own.

    The methods scale each column to unit variance, which would make a rarer trait's few rows
    outliers, and give a classifier a column to memorise them by.
    """
    return max(min(rows // 50, 50), rows // 200, 2)


def is_alike(in_source: np.ndarray, in_target: np.ndarray) -> np.ndarray:
    """For masks of blanks: whether being blank is worth a column.

    Where one domain has far more blanks, they tell of the domain and not of the label.
    """
    shares = np.array([in_source.mean(axis=0), in_target.mean(axis=0)])
    counts = in_source.sum(axis=0)
    is_common = np.minimum(counts, len(in_source) - counts) >= max(len(in_source) // 20, 5)
    rarer = np.minimum(shares, 1 - shares).min(axis=0)
    return is_common & (np.ptp(shares, axis=0) <= rarer)
