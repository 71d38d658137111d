"""Where `fit` and `predict` write: checked before the work, and replaced only after it."""

import contextlib
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from shiftax import files
from shiftax.api.model import Encoded, Model
from shiftax.data.predictions import write_predictions
from shiftax.errors import ShiftaxError

# A file's name need not be valid Unicode, and it is copied to the predictions.
TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}


def check_writable(path: Path, *, flag: str, inputs: Iterable[Path]) -> None:
    """Refuses a file that could not be written, or must not be. It leaves nothing behind."""

    def refusal(cause: object) -> ShiftaxError:
        return ShiftaxError(f"Cannot write {path} ({cause}). Choose another {flag}.")

    try:
        if path.exists() and not path.is_file():
            raise refusal("it is not a plain file")
        if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
            raise refusal("it is also an input")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise refusal(error.strerror) from error


@contextlib.contextmanager
def replacing_text(path: Path) -> Iterator[TextIO]:
    with files.replacing(path.resolve()) as draft, draft.open("w", **TEXT) as stream:
        yield stream


def write_rows(
    stream: TextIO,
    model: Model,
    x: np.ndarray,
    outputs: np.ndarray,
    carried: pd.DataFrame,
    *,
    header: bool = True,
) -> None:
    """Writes the model's `outputs` on the encoded rows `x`. A full disk shows here."""
    results: dict[str, Iterable[object]]
    if model.classes is None:
        low, high = model.predict_interval(Encoded(x))
        columns = {"prediction": outputs[:, 0], "low": low, "high": high}
        results = {name: map(_rounded, values, high - low) for name, values in columns.items()}
    else:
        confidence = (f"{value:.6g}" for value in outputs.max(axis=1))
        results = {"prediction": model.classes[outputs.argmax(axis=1)], "confidence": confidence}
    write_predictions(stream, results, carried, header=header)
    stream.flush()


def _rounded(value: float, width: float) -> str:
    """With more digits for a value that is far from zero beside its interval's width."""
    digits = 6 + int(math.log10(max(abs(value) / width, 1))) if width > 0 else 15
    return f"{value:.{min(digits, 17)}g}"
