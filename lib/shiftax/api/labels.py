"""From labels of any type to the classes 0..C−1."""

import collections
import decimal
import difflib
import re
import unicodedata
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.tabular.sheet import listed, shown
from shiftax.errors import ShiftaxError, ShiftaxWarning

MAX_CLASSES = 1000


def as_vector(labels: Any, *, rows: int, name: str) -> np.ndarray:
    """Labels from Python, each in its own type."""
    try:
        values = np.asarray(labels)
        if values.dtype.kind == "T" or (values.dtype.kind in "US" and values is not labels):
            values = np.asarray(labels, object)  # NumPy would turn the 1 of [1, "a"] into text.
        pd.factorize(values.ravel(), sort=True)
    except (TypeError, ValueError) as error:
        raise ShiftaxError(
            f"The labels of {name} cannot be sorted into classes ({error}). "
            "Give each row a single value, and all of one type."
        ) from error
    if values.shape not in ((rows,), (rows, 1)):
        raise ShiftaxError(
            f"{name} has the shape {values.shape}. Give one label for each of the {rows} rows."
        )
    return values.ravel()


def encode(labels: Any, *, rows: int, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Gives the sorted distinct labels, in their own type, and each row's position among them."""
    values = as_vector(labels, rows=rows, name=name)
    codes, _ = pd.factorize(values, sort=True)
    if (codes < 0).any():
        raise ShiftaxError(
            f"Row {np.argmax(codes < 0)} of {name} has no label. Every source row needs one."
        )
    classes = values[np.unique(codes, return_index=True)[1]]
    if len(classes) == 1:
        raise ShiftaxError(
            f"{name} has only one class, {classes.tolist()[0]!r}. The source needs at least two."
        )
    if len(classes) > MAX_CLASSES:
        raise ShiftaxError(
            f"{name} has {len(classes):,} distinct labels, past the limit of {MAX_CLASSES:,} "
            "classes.\nIf they are amounts, and not ids, set the task to regression (--task)."
        )
    _check_spelling(classes, name)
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
        _warn(f"{name} has labels that the source lacks: {listed(unknown)}. {outcome}.")
    return np.array([found[text] for text in texts]) if is_any_known else None


def handed_over(labels: np.ndarray, classes: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """The classes of target labels that a person typed for the fit to learn from, or else −1."""
    with warnings.catch_warnings(action="ignore"):
        matched = match(labels, classes, name="")
    is_given = pd.notna(labels)
    codes = np.where(is_given, len(classes), -1) if matched is None else matched
    forms = [_loose(label) for label in classes]
    new = collections.defaultdict(list)
    for row in np.flatnonzero(codes == len(classes)).tolist():
        form, codes[row] = _loose(labels[row]), -1
        if forms.count(form) == 1:
            codes[row] = forms.index(form)
        elif (meant := _meant(form, forms)) is not None:
            raise ShiftaxError(
                f"{place(row)}: the source has no class {shown(labels[row])}. Did you mean "
                f"{shown(classes[meant])}?\nCorrect it or, if it is a class of its own, blank it."
            )
        else:
            new[str(labels[row])].append(row)
    if new:
        rows = sorted(row for rows in new.values() for row in rows)
        _warn(
            f"{place(rows[0])}: the source has no class {listed(list(new))}, so the model cannot "
            f"know it. Such labels ({len(rows):,} of {is_given.sum():,}) are left out, and the "
            "estimate does not count their rows as errors. Add such rows to the source."
        )
    return codes.astype(np.int32)


def _meant(form: str, forms: list[str]) -> int | None:
    """The class of which this is a likely slip. Another number is another class."""
    alike = [other for other in forms if re.findall(r"\d+", other) == re.findall(r"\d+", form)]
    close = difflib.get_close_matches(form, alike, n=1, cutoff=0.65)
    return forms.index(close[0]) if close else None


def _check_spelling(classes: np.ndarray, name: str) -> None:
    groups = collections.defaultdict(list)
    for label in classes.tolist():
        groups[_loose(label)].append(label)
    if alike := [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]:
        _warn(
            f"{name} has labels that differ only in spelling: {'; '.join(alike[:6])}. "
            "They are separate classes. If they are one, write them alike."
        )


def _loose(label: object) -> str:
    """Without what people vary: letter case, spacing, and the form of a number."""
    text = unicodedata.normalize("NFKC", str(label)).strip().removeprefix("'").removesuffix(".")
    if (value := _value(text)) is not None and abs(value.adjusted()) < 100:
        return str(value.normalize(decimal.Context(prec=100)))
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", text).casefold()


def _warn(message: str) -> None:
    warnings.warn(message, ShiftaxWarning, stacklevel=3)


def _text(label: object) -> str:
    label = pd.Timestamp(label) if isinstance(label, np.datetime64) else label
    return unicodedata.normalize("NFC", str(label))


def _value(text: str) -> decimal.Decimal | None:
    """A Decimal, because a float would confuse long codes."""
    try:
        value = decimal.Decimal({"true": "1", "false": "0"}.get(text.lower(), text))
    except decimal.InvalidOperation:
        return None
    return value if value.is_finite() else None
