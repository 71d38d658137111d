"""From labels of any type to the classes 0..C−1."""

import collections
import difflib
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from shiftax.data.tabular import cells, frames
from shiftax.data.tabular.sheet import listed, shown
from shiftax.encoding import spellings
from shiftax.errors import ShiftaxError

MAX_CLASSES = 1000


def as_vector(labels: Any, *, rows: int, name: str) -> np.ndarray:
    """Labels from Python, each in its own type."""
    try:
        labels = frames.unmasked(labels)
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


def respelled(labels: np.ndarray, *, is_text: bool) -> tuple[np.ndarray, dict[Any, Any]]:
    """Gives each class its commonest spelling. Also returns the spellings that were replaced."""
    if labels.dtype.kind not in "OU":
        return labels, {}
    changes = spellings.merged(collections.Counter(labels.tolist()))
    if not changes:
        return labels, {}
    merged = np.fromiter((changes.get(label, label) for label in labels.tolist()), object)
    return np.asarray(cells.typed_labels(merged, is_text=True) if is_text else merged), changes


def encode(labels: np.ndarray, *, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Gives the sorted distinct labels, in their own type, and each row's position among them."""
    codes, _ = pd.factorize(labels, sort=True)
    classes = labels[np.unique(codes, return_index=True)[1]]
    if len(classes) == 1:
        raise ShiftaxError(
            f"{name} has only one class, {classes.tolist()[0]!r}. The source needs at least two."
        )
    if len(classes) > MAX_CLASSES:
        raise ShiftaxError(
            f"{name} has {len(classes):,} distinct labels, past the limit of {MAX_CLASSES:,} "
            "classes.\nIf they are amounts, and not ids, set the task to regression (--task)."
        )
    return classes, codes.astype(np.int32)


def match(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's class, in any spelling or type: −1 if it is blank, and C if there is none."""
    codes, distinct = pd.factorize(labels)
    found = [
        positions[0] if len(positions) == 1 else len(classes)
        for positions in spellings.matches(distinct, classes)
    ]
    return np.array([*found, -1], np.int32)[codes]


def handed_over(
    labels: np.ndarray, classes: np.ndarray, place: Callable[[int], str]
) -> tuple[np.ndarray, list[str]]:
    """The classes of target labels that a person typed, or else −1; and a warning on new ones."""
    codes = match(labels, classes)
    rows = np.flatnonzero(codes == len(classes)).tolist()
    if not rows:
        return codes, []
    forms = [spellings.normalised(label).casefold() for label in classes]
    new = {str(labels[row]): row for row in reversed(rows)}
    for row in sorted(new.values()):
        if (meant := _meant(spellings.normalised(labels[row]).casefold(), forms)) is not None:
            raise ShiftaxError(
                f"{place(row)}: the source has no class {shown(labels[row])}. Did you mean "
                f"{shown(classes[meant])}?\nCorrect it or, if it is a class of its own, blank it."
            )
    warning = (
        f"{place(rows[0])}: the source has no class {listed(sorted(new))}, so the model cannot "
        f"know it. Such labels ({len(rows):,} of {np.sum(codes >= 0):,}) are left out, and the "
        "estimate does not count their rows as errors. Add such rows to the source."
    )
    codes[rows] = -1
    return codes, [warning]


def _meant(form: str, forms: list[str]) -> int | None:
    """The class of which this is a likely slip. Another number is another class."""
    alike = [other for other in forms if re.findall(r"\d+", other) == re.findall(r"\d+", form)]
    close = difflib.get_close_matches(form, alike, n=1, cutoff=0.65)
    return forms.index(close[0]) if close else None
