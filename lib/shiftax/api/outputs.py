"""Where `fit` and `predict` write: checked before the work, and replaced only after it."""

import contextlib
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from shiftax import files
from shiftax.api.model import Model
from shiftax.data.predictions import write_predictions
from shiftax.data.table import Table
from shiftax.errors import ShiftaxError
from shiftax.tuning.evidence import COVERAGE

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
    table: Table,
    *,
    header: bool = True,
    given: np.ndarray | None = None,
) -> None:
    """Writes the model's `outputs` on `x`, the encoded rows of `table`. A full disk shows here.

    A row with no value in any feature keeps its place, with an empty prediction.
    A row that was `given` a label, as `Problem.target_y` holds them, keeps it as a certainty.
    """
    results: dict[str, Iterable[object]]
    if model.classes is None:
        numbers, widths = outputs[:, 0], model._vote.half_widths(x, COVERAGE)
        if given is not None:
            numbers, widths = np.where(np.isnan(given), [numbers, widths], [given, 0 * widths])
        columns = {"prediction": numbers, "low": numbers - widths, "high": numbers + widths}
        results = {name: map(_rounded, values, 2 * widths) for name, values in columns.items()}
    else:
        codes, confidence = outputs.argmax(axis=1), outputs.max(axis=1)
        if given is not None:
            codes, confidence = (
                np.where(given < 0, codes, given),
                np.where(given < 0, confidence, 1),
            )
        results = {
            "prediction": model.classes[codes],
            "confidence": map("{:.6g}".format, confidence),
        }
    is_empty = table.is_empty()
    if given is not None:
        is_empty &= np.isnan(given) if model.classes is None else given < 0
    shown = {
        name: ("" if is_blank else value for value, is_blank in zip(values, is_empty, strict=True))
        for name, values in results.items()
    }
    write_predictions(stream, shown, table.carried, header=header)
    stream.flush()


def _rounded(value: float, width: float) -> str:
    """With more digits for a value that is far from zero beside its interval's width."""
    digits = 6 + int(math.log10(max(abs(value) / width, 1))) if width > 0 else 15
    return f"{value:.{min(digits, 17)}g}"
