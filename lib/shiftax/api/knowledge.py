"""What a user knows of the rows beside their cells, checked and put in a problem's terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shiftax.api import labels
from shiftax.data.tabular.frames import unmasked
from shiftax.errors import ShiftaxError, check_choice

# Survey weights run to millions, and as counts they would swamp every penalty in float32.
_MOST_MEAN_WEIGHT = 100


def weights(sample_weight: Any, source_y: np.ndarray) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        values = np.array(unmasked(sample_weight), np.float64)
    except (TypeError, ValueError) as error:
        raise ShiftaxError(f"sample_weight must hold numbers ({error}).") from error
    _check_length("sample_weight", values, len(source_y))
    if not (is_sound := np.isfinite(values) & (values >= 0)).all():
        row = np.argmin(is_sound)
        raise ShiftaxError(f"Row {row} of sample_weight is {values[row]}. Give 0 or more.")
    if not values.any():
        raise ShiftaxError("Every sample_weight is zero. Some source rows must have weight.")
    return values * min(_MOST_MEAN_WEIGHT / values.mean(), 1)


def domains(source_domains: Any, rows: int) -> np.ndarray | None:
    """Each row's source, numbered in the order in which they first occur."""
    if source_domains is None:
        return None
    values = np.asarray(unmasked(source_domains), object)
    _check_length("source_domains", values, rows)
    codes = pd.factorize(values)[0]
    if (codes < 0).any():
        raise ShiftaxError(
            f"Row {np.argmax(codes < 0)} of source_domains is blank. Name its source."
        )
    return codes.astype(np.int32)


def shares(
    target_shares: Any, classes: np.ndarray, source_y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """From "source", "equal" or {label: share}. Shares may be counts or percentages."""
    if target_shares is None:
        return None
    if isinstance(target_shares, Mapping | pd.Series):
        parts = _by_class(dict(target_shares), classes)
    else:
        check_choice(
            "target_shares, if not {label: share},", str(target_shares), ("source", "equal")
        )
        parts = np.bincount(source_y, weights, len(classes))
        parts = parts if target_shares == "source" else parts > 0
    return parts / parts.sum()


def _by_class(given: dict, classes: np.ndarray) -> np.ndarray:
    codes = labels.match(np.fromiter(given, object), classes)
    codes[codes < 0] = len(classes)
    if unknown := [label for label, code in zip(given, codes, strict=True) if code == len(classes)]:
        check_choice("A label in target_shares", str(unknown[0]), [*map(str, classes)])
    if len(missing := np.setdiff1d(np.arange(len(classes)), codes)):
        raise ShiftaxError(
            f"target_shares lacks the class {str(classes[missing[0]])!r}. "
            "Give each class a share, and 0 to one that the target does not have."
        )
    values = pd.to_numeric(list(given.values()), errors="coerce")
    if not (np.isfinite(values) & (values >= 0)).all() or not values.any():
        raise ShiftaxError("target_shares must hold numbers from 0 up, and not all 0.")
    return np.bincount(codes, values, len(classes))


def _check_length(name: str, values: np.ndarray, rows: int) -> None:
    if values.shape != (rows,):
        raise ShiftaxError(
            f"{name} has the shape {values.shape}. Give one value for each of the {rows} rows."
        )
