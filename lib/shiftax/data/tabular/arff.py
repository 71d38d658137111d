"""Weka's ARFF files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax.data.tabular import cells, limits
from shiftax.data.tabular.sheet import Request, Sheet, tidy
from shiftax.errors import ShiftaxError


@contextlib.contextmanager
def open_arff(path: Path, request: Request) -> Iterator[Sheet]:
    """Nominal attributes are categories, even where their values are numbers."""
    from scipy.io import arff

    limits.check_bytes(path, path.stat().st_size)
    try:
        with path.open(encoding=request.encoding) as stream:
            records, attributes = arff.loadarff(stream)
    except (arff.ArffError, NotImplementedError, ValueError, LookupError, StopIteration) as error:
        raise ShiftaxError(
            f"{path} is damaged, or is ARFF that SciPy does not read: sparse rows, strings or "
            f"values outside ASCII ({str(error)[:80]}). Save it as CSV."
        ) from error
    names = attributes.names()
    limits.check_size(str(path), rows=len(records), columns=len(names))
    frame = pd.DataFrame({name: _column(records[name]) for name in names})
    frame.index += 1
    yield Sheet(str(path), [tidy(name) for name in names], [frame])


def _column(values: np.ndarray) -> np.ndarray | pd.Categorical:
    if values.dtype.kind == "S":
        text = np.where(values == b"?", None, np.char.decode(values))  # type: ignore[call-overload]
        typed = cells.typed_labels(text, is_text=True)
        return pd.Categorical(text if typed is None else typed)
    return cells.whole_if_possible(values) if values.dtype.kind == "f" else values.astype(str)
