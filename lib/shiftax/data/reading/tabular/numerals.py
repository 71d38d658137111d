"""Turns text into numbers, with a decimal point or a decimal comma, and without guessing.

- ``0.5``, ``0,5`` and ``5e-1`` are 0.5.
- ``1,234.5``, ``1.234,5``, ``1 234,5`` and ``1'234.5`` are 1234.5.
- ``(12.5)`` and ``12.5-`` are −12.5, as in accounting.
- ``true`` and ``false``, in any letter case, are 1 and 0.
- ``1,234`` is 1.234 if other cells of the table show decimal commas and none shows a decimal point.
  Otherwise it is refused as ambiguous.
- ``1.234`` is 1.234. It is refused as ambiguous if other cells show decimal commas, or if
  semicolons separate the cells and none shows a decimal point.
- ``2,7`` is 2.7. Beside decimal points, or lists such as ``1,3,5``, it may be two choices of a
  multiple-choice question, and is not read as a number.
"""

import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER_LIKE = re.compile(r"\s*[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?\s*")
# One mark before exactly three digits may separate either decimals or thousands.
AMBIGUOUS = re.compile(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
# Two choices of a multiple-choice question, such as 2,7, are written as a decimal number is.
PAIR = re.compile(r"^[1-9]?\d,[1-9]\d?$")
_SPACES = "[ \u00a0\u2009\u202f'’]"
_ACCOUNTING_NEGATIVE = r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$"  # (12.5) and 12.5-
_SPACED = rf"^[+-]?\d{{1,3}}({_SPACES}\d{{3}})+([.,]\d*)?$"


def _numeral(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return (
        rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)$|^[+-]?\d+([{decimal}]\d*)?[eE][+-]?\d+$"
    )


class NumeralReader:
    """Reads one table's cells, block by block, remembering which decimal marks it has met."""

    def __init__(self, *, assume_point: bool):
        self._assume_point = assume_point
        self._marks: set[str] = set()
        self._has_pairs = False

    @property
    def has_only_points(self) -> bool:
        return self._marks == {"."}

    def note_points(self, values: np.ndarray) -> None:
        """Takes account of numbers that came as such, or as programs write them."""
        if (np.abs(values) > np.floor(np.abs(values))).any():
            self._marks.add(".")

    def read(self, cells: Sequence[str] | np.ndarray | pa.Array) -> np.ndarray:
        """Gives float64 for a vector of strings: NaN for what is not surely a number."""
        text = pa.array(cells, pa.large_string())
        if (values := self.read_plain(text)) is not None:
            return values
        return self._as_plain(text).cast(pa.float64()).to_numpy(zero_copy_only=False)

    def read_plain(self, text: pa.Array) -> np.ndarray | None:
        """As `read` if all cells are numbers as programs write them, and otherwise None."""
        if self._assume_point and "," not in self._shown():
            with contextlib.suppress(pa.ArrowInvalid):
                values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
                self.note_points(values)
                return values
        return None

    def _shown(self) -> set[str]:
        """The table's decimal marks. A `PAIR` counts only where no other cell shows one."""
        return self._marks or ({","} if self._has_pairs else set())

    def _as_plain(self, text: pa.Array) -> pa.Array:
        """Rewrites each numeral with a point and no grouping, and everything else as null."""
        text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(text)), "−", "-")
        if (is_wide := matches(text, "[０-９]")).any():  # As East Asian keyboards type them.
            text = pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text)
        text = pc.replace_substring_regex(text, _ACCOUNTING_NEGATIVE, r"-\1\2")
        for word, digit in [("false", "0"), ("true", "1")]:
            text = pc.if_else(pc.equal(text, word), digit, text)
        if (spaced := matches(text, _SPACED)).any():
            text = pc.if_else(spaced, pc.replace_substring_regex(text, _SPACES, ""), text)

        with_point = matches(text, _numeral(".", ","))
        with_comma = matches(text, _numeral(",", "."))
        if (with_point & ~with_comma).any():
            self._marks.add(".")
        is_pair = matches(text, PAIR.pattern)
        self._has_pairs |= bool(is_pair.any())
        if (with_comma & ~with_point & ~is_pair).any():
            self._marks.add(",")
        marks = self._shown() or ({"."} if self._assume_point else set())
        ambiguous = matches(text, AMBIGUOUS.pattern)
        has_comma = matches(text, ",")
        with_point &= ~ambiguous | (~has_comma & (marks == {"."}))
        with_comma &= ~ambiguous | (has_comma & (marks == {","}))

        from_point = pc.replace_substring(text, ",", "")
        from_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
        return pc.if_else(with_point, from_point, pc.if_else(with_comma, from_comma, None))


def read(cells: Sequence[str]) -> np.ndarray:
    """Reads cells that belong to no table, such as an option's values. 1.234 is a fraction."""
    return NumeralReader(assume_point=True).read(list(cells))


def pair_as_number(cell: str) -> str:
    """A `PAIR` as the number for which it is taken in rows that show no decimal point."""
    return f"{float(cell.replace(',', '.')):g}" if PAIR.match(cell) else cell


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)
