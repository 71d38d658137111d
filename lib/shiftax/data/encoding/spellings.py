"""When two spellings of a label or a category may mean the same: `cat` and `Cat`, `1` and `1.0`."""

import collections
import decimal
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular.sheet import shown

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?")
_WHOLE_NUMBER = re.compile(r"[+-]?\d+(\.0*)?")
_GENOTYPE = re.compile(r"(([a-z])\2)+")
_BOOLEANS = {"true": "1", "false": "0"}
# Those between two digits count, or "1_11" would be "11_1".
_SEPARATORS = re.compile(r"(?<![\d\s_])[\s_]+|[\s_]+(?![\d\s_])|(?<=[^\W\d])-(?=[^\W\d])")
_LISTED = 6
_Value = TypeVar("_Value")


def normalised(value: object) -> str:
    """The value without what people vary: letter case, spacing, and the form of a whole number.

    Case is kept in a single letter and in a genotype such as `AaBb`. The sections `1.1` and `1.10`
    stay apart too.
    """
    text = unicodedata.normalize("NFKC", _text(value)).strip()
    text = text.removeprefix("'").removesuffix(".") or text
    if _WHOLE_NUMBER.fullmatch(number := _BOOLEANS.get(text.lower(), text)):
        return by_value(number)
    text = _SEPARATORS.sub("", text) or text
    letters = "".join(filter(str.isalpha, text.casefold()))
    return text if len(letters) == 1 or _GENOTYPE.fullmatch(letters) else text.casefold()


def by_value(text: str) -> str:
    """A number in one form, and other text as it is. A float would confuse long codes."""
    if not _NUMBER.fullmatch(text):
        return text
    return str(decimal.Decimal(text).normalize(decimal.Context(prec=1000)))


def _loosest(value: object) -> str:
    return by_value(normalised(value)).casefold()


def merged(
    counts: Mapping[_Value, int], are_apart: Callable[[_Value, _Value], bool]
) -> dict[_Value, _Value]:
    """Maps each value to a commoner spelling, if it has one from which it is not `are_apart`."""
    kept: dict[str, list[_Value]] = collections.defaultdict(list)
    changes = {}
    for value in sorted(counts, key=lambda value: (-counts[value], len(str(value)), str(value))):
        alike = kept[normalised(value)]
        if (usual := next((one for one in alike if not are_apart(value, one)), None)) is None:
            alike.append(value)
        else:
            changes[value] = usual
    return changes


def described(changes: Mapping[_Value, _Value]) -> str:
    pairs = [f"{shown(old)} as {shown(new)}" for old, new in list(changes.items())[:_LISTED]]
    return ", ".join(pairs) + (" and more" if len(changes) > _LISTED else "")


def matches(values: Iterable[object], known: Sequence[object] | np.ndarray) -> list[list[int]]:
    """For each value, the positions of the `known` ones that it spells.

    It is looked for as written, then `normalised`, and then in any letter case or by its value.
    """
    keys = (_text, normalised, _loosest)
    tables: list[dict[str, list[int]]] = []

    def find(value: object) -> list[int]:
        for step, key in enumerate(keys):
            if step == len(tables):  # Most values are found as written, and need no more tables.
                tables.append(collections.defaultdict(list))
                for position, one in enumerate(known):
                    tables[step][key(one)].append(position)
            if found := tables[step].get(key(value)):
                return found
        return []

    return [find(value) for value in values]


def _text(value: object) -> str:
    value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value
    return unicodedata.normalize("NFC", str(value))
