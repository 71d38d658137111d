"""From labels of any type to the classes 0..C−1."""

import collections
import decimal
import unicodedata
import warnings
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.tabular.sheet import listed
from shiftax.errors import ShiftaxError, ShiftaxWarning

MAX_CLASSES = 1000


def encode(labels: Any, *, rows: int, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Gives the sorted distinct labels, in their own type, and each row's position among them."""
    try:
        values = np.asarray(labels)
        if values.dtype.kind == "T" or (values.dtype.kind in "US" and values is not labels):
            values = np.asarray(labels, object)  # NumPy would turn the 1 of [1, "a"] into text.
        codes, _ = pd.factorize(values.ravel(), sort=True)
    except (TypeError, ValueError) as error:
        raise ShiftaxError(
            f"The labels of {name} cannot be sorted into classes ({error}). "
            "Give each row a single value, and all of one type."
        ) from error
    if values.shape not in ((rows,), (rows, 1)):
        raise ShiftaxError(
            f"{name} has the shape {values.shape}. Give one label for each of the {rows} rows."
        )
    if (codes < 0).any():
        raise ShiftaxError(
            f"Row {np.argmax(codes < 0)} of {name} has no label. Every source row needs one."
        )
    classes = values.ravel()[np.unique(codes, return_index=True)[1]]
    if len(classes) == 1:
        raise ShiftaxError(
            f"{name} has only one class, {classes.tolist()[0]!r}. The source needs at least two."
        )
    if len(classes) > MAX_CLASSES:
        raise ShiftaxError(
            f"{name} has {len(classes):,} distinct labels, past the limit of {MAX_CLASSES:,} "
            "classes. Check that the labels are classes, and not ids or measurements."
        )
    return classes, codes.astype(np.int32)


def match(labels: np.ndarray | None, classes: np.ndarray, *, name: str) -> np.ndarray | None:
    """Each target label's class: −1 if it is blank, and C if the source has no such class.

    Two files may hold one label in different types, so labels match by text, or else by value.
    Gives None if no label matches.
    """
    if labels is None:
        return None
    by_text = {_text(label): code for code, label in enumerate(classes)}
    by_value = collections.defaultdict(list)
    for text, code in by_text.items():
        if (value := _value(text)) is not None:
            by_value[value].append(code)

    def find(text: str) -> int:
        equals = by_value.get(_value(text), [])  # type: ignore[arg-type]
        return by_text.get(text, equals[0] if len(equals) == 1 else len(classes))

    texts = [None if label is None else _text(label) for label in labels]
    found = {text: -1 if text is None else find(text) for text in dict.fromkeys(texts)}
    is_any_known = any(0 <= code < len(classes) for code in found.values())
    if unknown := [str(text) for text, code in found.items() if code == len(classes)]:
        outcome = "Those rows count as errors" if is_any_known else "Accuracy is not measured"
        warnings.warn(
            f"{name} has labels that the source lacks: {listed(unknown)}. {outcome}.",
            ShiftaxWarning,
            stacklevel=2,
        )
    return np.array([found[text] for text in texts]) if is_any_known else None


def _text(label: object) -> str:
    return unicodedata.normalize("NFC", str(label))


def _value(text: str) -> decimal.Decimal | None:
    """A Decimal, because a float would confuse long codes."""
    try:
        value = decimal.Decimal({"true": "1", "false": "0"}.get(text.lower(), text))
    except decimal.InvalidOperation:
        return None
    return value if value.is_finite() else None
