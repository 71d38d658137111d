"""From labels of any type to the classes 0..C−1."""

from typing import Any

import numpy as np
import pandas as pd

from shiftax.errors import ShiftaxError

MAX_CLASSES = 1000


def encode(labels: Any, *, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Gives the sorted distinct labels, in their own type, and each row's position among them."""
    values = np.asarray(labels)
    if values.dtype.kind in "US" and not isinstance(labels, np.ndarray):
        values = np.asarray(labels, object)  # NumPy would turn the 1 of [1, "a"] into text.
    if values.shape not in ((rows,), (rows, 1)):
        raise ShiftaxError(
            f"source_y has the shape {values.shape}. Give one label for each of the {rows} rows."
        )
    values = values.reshape(rows)
    codes, _ = pd.factorize(values, sort=True)
    if (codes < 0).any():
        raise ShiftaxError(
            f"Row {np.argmax(codes < 0)} of source_y has no label. Every source row needs one."
        )
    classes = values[np.unique(codes, return_index=True)[1]]
    if len(classes) == 1:
        raise ShiftaxError(
            f"The source has only one class, {classes.tolist()[0]!r}. It needs at least two."
        )
    if len(classes) > MAX_CLASSES:
        raise ShiftaxError(
            f"The source has {len(classes):,} distinct labels, past the limit of {MAX_CLASSES:,} "
            "classes. Check that the labels are classes, and not ids or measurements."
        )
    return classes, codes.astype(np.int32)
