"""A fitted model: it labels new rows, and is saved and loaded."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from shiftax.api import storage
from shiftax.data import tables
from shiftax.errors import ShiftaxError
from shiftax.tuning.votes import Vote


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """What `adapt` and `load` return. New rows are taken to come from the target domain.

    Attributes:
      method: The name that `adapt` was given.
      classes: The source's distinct labels, sorted. They order the columns of `predict_proba`.
      columns: The features' names.
      ranking: A dict for each candidate that was tried, best first: its description as
        `candidate`, its `weight` in the prediction, and its label-free scores.
      reasons: Why, in sentences.
      details: Arrays that are particular to a named method, such as the rows that `score` kept.
    """

    method: str
    classes: np.ndarray
    columns: tuple[str, ...] = dataclasses.field(repr=False)
    ranking: list[dict[str, Any]] = dataclasses.field(repr=False)
    reasons: list[str] = dataclasses.field(repr=False)
    details: dict[str, np.ndarray] = dataclasses.field(repr=False)
    _vote: Vote = dataclasses.field(repr=False)
    # How `shiftax fit` read its files, for `shiftax predict` to read new ones alike. Plain JSON.
    _reading: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)

    def predict(self, x: Any) -> np.ndarray:
        """The label of each row of an array or DataFrame."""
        return self.classes[self.predict_proba(x).argmax(axis=1)]

    def predict_proba(self, x: Any) -> np.ndarray:
        """[n, classes]. Each row sums to 1, but is an uncalibrated confidence."""
        return finite(self._vote.predict(self._rows(x)), name="x")

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        """The adapted features of rows from the given domain, "source" or "target"."""
        return finite(self._vote.transform(self._rows(x), domain=domain), name="x")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model to a folder. One that is there already is replaced only on success."""
        fields = {name.lstrip("_"): value for name, value in vars(self).items()}
        storage.write(Path(folder).expanduser(), fields)

    def _rows(self, x: Any) -> np.ndarray:
        return tables.from_frame(x, name="x", columns=self.columns).x


def load(folder: str | os.PathLike[str]) -> Model:
    """Opens a model that `Model.save` or `shiftax fit` wrote. It runs no code from the folder."""
    names = [field.name.lstrip("_") for field in dataclasses.fields(Model)]
    return Model(*storage.read(Path(folder).expanduser(), names))


def finite(result: np.ndarray, *, name: str, rows_before: int = 0) -> np.ndarray:
    """Passes a model's output on, unless a row overflowed."""
    if not (is_finite := np.isfinite(result).all(axis=1)).all():
        raise ShiftaxError(
            f"{name}: sample {rows_before + np.argmin(is_finite) + 1} (counting from 1) is too far "
            "from the fitted data to compute with.\n"
            "Check it for a value in another unit, or a code for 'missing'."
        )
    return result
