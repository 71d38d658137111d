"""Missing values: the codes that stand for them, and when being missing is worth a column."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shiftax.encoding import kinds
from shiftax.encoding.outliers import sample_rows
from shiftax.io.table import Table
from shiftax.io.tabular.numerals import NumeralReader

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
    x, words = cells(table).copy(), dict(table.words)
    names, texts = zip(*map(split, codes), strict=True)
    named = [*filter(None, names)]
    positions = dict(zip(named, kinds.find(table, named, flag="missing"), strict=True))
    for name, code, number in zip(names, texts, as_numbers(texts), strict=True):
        with np.errstate(over="ignore"):
            single = float(np.float32(number))
        for column in [positions[name]] if name else range(len(table.columns)):
            x[(x[:, column] == number) | (x[:, column] == single), column] = np.nan
            if column in words:
                words[column] = np.where(words[column] == code, np.array(None), words[column])
    words = {column: cells for column, cells in words.items() if pd.notna(cells).any()}
    if table.windows is None:
        return dataclasses.replace(table, x=x, words=words)
    return table.with_samples(x)


def cells(table: Table) -> np.ndarray:
    """The numbers among which a code may be, by column. Of signals, those are all the samples."""
    return table.x if table.windows is None else table.windows.samples


def codes_in_signals(domains: Sequence[np.ndarray]) -> list[tuple[int, float]]:
    """The channel and the value of each code among the domains' samples.

    Only a customary number far below all others is one. A signal may well rest at 0, or saturate.
    """
    low = np.fmin.reduce([np.fmin.reduce(x) for x in domains])
    found = []
    for channel in np.flatnonzero(np.isin(low, _CUSTOMARY) & (low <= -99)).tolist():
        samples = np.concatenate([x[:, channel] for x in domains]).astype(np.float64)
        others = samples[samples > low[channel]]
        if len(others) and others.min() - low[channel] > np.ptp(others):
            found.append((channel, float(low[channel])))
    return found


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


def code_limits(x: np.ndarray) -> np.ndarray:
    """From true values [n, d], the limits [2, d] past which even one customary number is a code.

    That is one range below the column, or three above it; ten if it has a long tail, as real
    amounts do. The limits are rounded outward, so that they give away nobody's value.
    """
    low, high, is_light = _extent(x)
    with np.errstate(all="ignore"):
        span = np.where(high > low, high - low, np.nan)
        below = np.where(low >= 0, 0, np.fmin(low - span, 2 * low))
        above = high + np.where(is_light, 3, 10) * span
        unit = 10 ** (np.floor(np.log10(np.fmax(span, -below))) - 1)
        below, above = np.floor(below / unit) * unit, np.ceil(above / unit) * unit
    # −9 and 99 are too often real to be judged from one cell.
    above = np.where(np.isnan(above), np.inf, np.maximum(above, 990))
    return np.array([np.fmin(below, -98), above])


def is_code(x: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Which cells of x [n, d] are customary numbers past the `code_limits`."""
    is_far = (x < limits[0]) | (x > limits[1])
    if is_far.any():
        is_far[is_far] = np.isin(x[is_far], _CUSTOMARY)
    return is_far


def find_codes(domains: Sequence[np.ndarray]) -> list[tuple[int, float]]:
    """The column and the value of each code in the domains' matrices, which may hold NaN."""
    low, high = (ends.reduce([ends.reduce(x) for x in domains]) for ends in (np.fmin, np.fmax))
    columns = np.flatnonzero(np.isin(low, _CUSTOMARY) | np.isin(high, _CUSTOMARY))
    x = np.concatenate([x[:, columns] for x in domains])
    found = [(int(columns[at]), code) for at, code in _customary_codes(x)] if len(columns) else []

    is_narrow = len(low) <= _MOST_COLUMNS
    may_have = (low % 1 == 0) & (low <= (0 if is_narrow else -99))
    may_have[[column for column, code in found if code == low[column]]] = False
    for column in np.flatnonzero(may_have).tolist():
        parts = [x[:, column][~np.isnan(x[:, column])] for x in domains]
        found += [(column, code) for code in _other_codes(parts, is_narrow)]
    # Who writes −999 in one column writes it in all, also where an outlier hides the gap.
    for code in {code for _, code in found if code < -99}:
        found += [(column, code) for column in np.flatnonzero(low == code).tolist()]
    return sorted(set(found))


def _customary_codes(x: np.ndarray) -> list[tuple[int, float]]:
    is_customary = np.isin(x, _CUSTOMARY)
    others = np.where(is_customary, np.nan, x)
    limits, (low, high, is_light) = code_limits(others), _extent(others)
    has_enough = (np.sum(~np.isnan(others), axis=0) >= _MANY_VALUES) & (high > low)
    found = []
    for code in np.unique(x[is_customary]).tolist():
        counts = np.sum(x == code, axis=0)
        # A code that repeats needs a smaller gap, in units of the range.
        needed = np.select([(code < 0) & (low >= 0), code <= -99, is_light], [0, 0.1, 3], 10)
        is_apart = has_enough & (np.maximum(low - code, code - high) > needed * (high - low))
        is_far = (code < limits[0]) | (code > limits[1])
        is_found = (is_far & (counts > 0)) | (is_apart & (counts >= 3))
        found += [(column, code) for column in np.flatnonzero(is_found).tolist()]
    return found


def _extent(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's least and greatest value, and whether its tails are light."""
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    sample = np.sort(x[sample_rows(*x.shape)], axis=0)  # NaN comes last.
    counts, columns = np.sum(~np.isnan(sample), axis=0), np.arange(x.shape[1])
    quartiles = sample[counts // 4, columns], sample[3 * counts // 4, columns]
    is_light = high / _LIGHT_TAILS - low / _LIGHT_TAILS <= quartiles[1] - quartiles[0]
    return low, high, is_light & (counts >= _MANY_VALUES)


def _other_codes(domains: list[np.ndarray], is_narrow: bool) -> list[float]:
    """A column's least value, if it is a whole number that repeats and stands apart.

    A 0 can be a true amount, so it is a code only if one domain never has it.
    """
    values = np.concatenate(domains)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _MANY_VALUES or counts[0] < 5:
        return []
    least, low, high = float(distinct[0]), distinct[1], distinct[-1]
    middle_half = np.ptp(np.percentile(values[values > least], [25, 75]))
    is_apart = is_narrow and low - least > max(middle_half, 3 * (distinct[2] - low))
    if least == 0:
        is_found = is_apart and any(len(x) >= _MANY_VALUES and x.all() for x in domains)
    elif any(len(x) and (x == least).all() for x in domains):  # One site's longitude, say.
        is_found = False
    else:
        is_found = low - least > 3 * (high - low) or (is_apart and low >= 0)
    return [least] if is_found else []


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
