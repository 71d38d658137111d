"""Missing values: the codes that stand for them, and when being missing is worth a column.

A number is a suspected code if it is customary, as −999 and 98 are, and lies far outside its
column, as `code_limits` defines. A least value such as −1 is a suspect too if it occurs over three
times and stands apart from the others.

A suspect is missing if its rows' labels are like the others', or if only the target has it. If its
rows' labels differ, it is filled like a blank and gets an indicator column, so that a model can
still learn that 999 is a price. A negative code that is over twice as common in the target as in
the source is always missing.

A 0 is a suspect only if one domain lacks it. If the target has it and the source does not, it is
kept with a warning, since it may be a true amount. In a signal, only a customary number of −99 or
less that lies far below all other samples is a code.

A model remembers the fit's codes. In new rows it also takes a far customary number for a code, with
a warning, so a column with a real 999 that the fit lacks needs ``as_is``. The option ``missing``
declares further codes, as ``CODE`` for all features or as ``COLUMN=CODE``.

Being missing gets an indicator column only if at least 5% of the source's rows, and five rows, are
missing and as many are not, and if it is at most twice as common in one domain as in the other.
Otherwise the indicator would tell of the domain, and not of the label.
"""

from collections.abc import Sequence

import numpy as np

from shiftax.data.encoding import looks
from shiftax.data.encoding.evidence import FEWEST_ROWS
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import numerals
from shiftax.data.reading.tabular.sheet import number_text

# What surveys, instruments and databases customarily write for "missing".
_SIZES = [
    *(int(digit * length) for digit in "789" for length in range(2, 10)),
    *(97, 98, 997, 998, 9997, 9998, 99.9, 999.9, 9999.9, 99.99, 999.99, 9999.99, 999.25, 32767),
]
_CUSTOMARY = np.r_[_SIZES, np.negative(_SIZES), -7, -8, -9, -32768, 65535, -(2**31), 2**31 - 1]
# A table in single precision holds −999.9 as another number.
_CUSTOMARY = np.union1d(_CUSTOMARY, _CUSTOMARY[_CUSTOMARY % 1 > 0].astype(np.float32))
# Shorter codes are too often real to be judged from one cell.
_SHORT_CODES = np.array([[-98.5], [990]])
# A short code must occur this often.
_REPEATS = 3
# More columns are counts or pixels, whose least value is a true floor such as log(0 + 1).
_MOST_COLUMNS = 128


def without_codes(table: Table, codes: Sequence[str]) -> Table:
    """Blanks each CODE in all columns, and each COLUMN=CODE in its own."""
    if not codes:
        return table
    x, words = cells(table).copy(), dict(table.words)
    names, texts = zip(*map(split, codes), strict=True)
    named = [*filter(None, names)]
    positions = dict(zip(named, looks.find(table, named, flag="missing"), strict=True))
    for name, code, number in zip(names, texts, numerals.read(texts), strict=True):
        with np.errstate(over="ignore"):
            single = float(np.float32(number))
        for column in [positions[name]] if name else range(len(table.columns)):
            x[(x[:, column] == number) | (x[:, column] == single), column] = np.nan
            if column in words:
                words[column] = np.where(words[column] == code, np.array(None), words[column])
    return table.with_cells(x, words) if table.windows is None else table.with_samples(x)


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


def entry(column: str, code: float | str) -> str:
    """As COLUMN=CODE. A number from a table in single precision gets its short form."""
    return f"{column}={code if isinstance(code, str) else number_text(code)}"


def code_limits(x: np.ndarray, least: np.ndarray = _SHORT_CODES) -> np.ndarray:
    """From true values [n, d], the limits [2, d] past which a customary number is a code.

    That is one range below the column, or three above it, and past `least`. The limits are rounded
    outward, so that they give away nobody's value.
    """
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    with np.errstate(all="ignore"):
        span = np.where(high > low, high - low, np.nan)
        below, above = np.where(low >= 0, 0, np.fmin(low - span, 2 * low)), high + 3 * span
        unit = 10 ** (np.floor(np.log10(np.fmax(span, -below))) - 1)
        below, above = np.floor(below / unit) * unit, np.ceil(above / unit) * unit
    above = np.where(np.isnan(above), np.inf, np.maximum(above, least[1]))
    return np.array([np.fmin(below, least[0]), above])


def is_code(x: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Which cells of x [n, d] are customary numbers past the `code_limits`."""
    is_far = (x < limits[0]) | (x > limits[1])
    if is_far.any():
        is_far[is_far] = np.isin(x[is_far], _CUSTOMARY)
    return is_far


def find_codes(domains: Sequence[np.ndarray]) -> list[tuple[int, float]]:
    """The column and the value of each suspected code in the domains' matrices, the source's first.

    It is a customary number past the `code_limits`, or a least value that repeats and stands apart.
    """
    low, high = (ends.reduce([ends.reduce(x) for x in domains]) for ends in (np.fmin, np.fmax))
    may_be_least = (low % 1 == 0) & (low <= (0 if len(low) <= _MOST_COLUMNS else -99))
    found: list[tuple[int, float]] = []
    for column in np.flatnonzero(may_be_least | np.isin([low, high], _CUSTOMARY).any(axis=0)):
        parts = [x[:, column][~np.isnan(x[:, column])] for x in domains]
        distinct, counts = np.unique(np.concatenate(parts), return_counts=True)
        is_other = ~np.isin(distinct, _CUSTOMARY)
        others, cells = np.r_[distinct[is_other], np.nan][:, None], distinct[:, None]
        is_found = is_code(cells, code_limits(others))[:, 0]
        if counts[is_other].sum() >= FEWEST_ROWS and is_other.sum() > 1:
            is_far = is_code(cells, code_limits(others, np.zeros(2)))[:, 0]
            is_found |= is_far & (counts >= _REPEATS)
        if may_be_least[column] and counts[0] > _REPEATS and len(distinct) > FEWEST_ROWS:
            is_found[0] |= _stands_apart(parts, *distinct[:3])
        found += [(int(column), code) for code in distinct[is_found].tolist()]
    # Who writes −999 in one column writes it in all, also where an outlier hides the gap.
    for code in {code for _, code in found if code < -99}:
        found += [(column, code) for column in np.flatnonzero(low == code).tolist()]
    return sorted(set(found))


def _stands_apart(domains: list[np.ndarray], least: float, low: float, next_low: float) -> bool:
    """A least value of 0 can be a true amount, so it counts only if a domain lacks it."""
    values = np.concatenate(domains)
    quartiles = np.percentile(values[values > least], [25, 75])
    is_apart = low - least > max(np.ptp(quartiles), 3 * (next_low - low))
    if least == 0:
        return is_apart and any(len(x) >= FEWEST_ROWS and x.all() for x in domains)
    is_constant = any(len(x) and (x == least).all() for x in domains)  # A site's longitude, say.
    return is_apart and not is_constant and (low >= 0 or low - least > 3 * (values.max() - low))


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
