"""A fitted model: it labels new rows, and is saved and loaded."""

import dataclasses
import numbers
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftax import serialization
from shiftax.diagnostics import active_learning
from shiftax.diagnostics.calibration import Calibrated
from shiftax.diagnostics.evidence import Estimate
from shiftax.encoding import outliers
from shiftax.encoding.encoder import Encoder
from shiftax.encoding.tally import Tally
from shiftax.errors import ShiftaxError, warn
from shiftax.io import tables

# The keys of a saved model, and the attributes that they hold.
_SAVED = {
    **{key: key for key in ("method", "classes", "columns", "ranking", "reasons", "details")},
    **{"notes": "notes", "estimate": "estimate", "predictor": "_predictor", "encoder": "_encoder"},
    **{"reading": "_reading", "inputs": "_inputs", "labelled": "_labelled"},
}


class EncodedRows(NamedTuple):
    """Rows that have been through the model's encoder, and that its methods take as they are."""

    x: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """What `adapt` and `load` return. New rows are taken to come from the target domain.

    Attributes:
      method: The name that `adapt` was given.
      classes: The source's distinct labels, sorted. They order the columns of `predict_proba`.
        None for regression.
      columns: The features' names. Columns that were left out are not among them.
      ranking: A dict for each member of an ensemble, or for the one method, best first: its
        description as `candidate`, its `weight`, and its score on held-out source rows.
      reasons: Why, in sentences.
      details: Arrays that are particular to a named method, such as the rows that `score` kept.
      notes: What each column was taken for, and what was left out or filled in, in sentences.
      warnings: Those of the fit. They quote paths and cells, so they are not saved.
      estimate: How well the target is probably labelled: its `value` lies between `low` and
        `high` with a chance of 90%. None for a model that was saved in format 1.
    """

    method: str
    classes: Any
    columns: tuple[str, ...] = dataclasses.field(repr=False)
    ranking: list[dict[str, Any]] = dataclasses.field(repr=False)
    reasons: list[str] = dataclasses.field(repr=False)
    details: dict[str, np.ndarray] = dataclasses.field(repr=False)
    _predictor: Calibrated = dataclasses.field(repr=False)
    # How the fit read its input, so that new rows are read alike. Plain JSON.
    _reading: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    notes: list[str] = dataclasses.field(default_factory=list, repr=False)
    estimate: Estimate | None = None
    _encoder: Encoder = dataclasses.field(default=None, repr=False)  # type: ignore[assignment]
    # The `fingerprints` of the target rows that it learned labels for.
    _labelled: Any = dataclasses.field(default=(), repr=False)
    # The `columns` and those that were left out, in the source's order.
    _inputs: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    warnings: list[str] = dataclasses.field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        if self._encoder is None:
            object.__setattr__(self, "_encoder", Encoder.for_numbers(len(self.columns)))

    def predict(self, x: Any) -> np.ndarray:
        """The label of each row of an array or DataFrame: a class, or a regression output."""
        outputs = finite(self._predictor.predict(self._rows(x)), name="x")
        return outputs[:, 0] if self.classes is None else self.classes[outputs.argmax(axis=1)]

    def predict_proba(self, x: Any) -> np.ndarray:
        """[n, classes]. On the target, the largest ones average `estimate`'s accuracy."""
        if self.classes is None:
            raise ShiftaxError("This model does regression, and has no classes. Use predict.")
        return finite(self._predictor.predict(self._rows(x)), name="x")

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        """The adapted features of rows from the given domain, "source" or "target"."""
        return finite(self._predictor.transform(self._rows(x, domain), domain=domain), name="x")

    def predict_interval(self, x: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """For regression, the low and the high ends of intervals that hold that share of labels.

        They widen where members disagree. Without target labels, `coverage` is only an aim.
        """
        if self.classes is not None:
            raise ShiftaxError("This model predicts classes, and not a number. Use predict_proba.")
        if not isinstance(coverage, numbers.Real) or not 0 < float(coverage) < 1:
            raise ShiftaxError(f"coverage must lie between 0 and 1, as in 0.9, not {coverage!r}.")
        rows = EncodedRows(self._rows(x))
        middles, widths = self.predict(rows), self._predictor.half_widths(rows.x, coverage)
        return middles - widths, middles + widths

    def rows_to_label(self, target_x: Any, count: int = 20) -> np.ndarray:
        """The positions of up to `count` rows whose labels would teach most, the best first.

        Rows that the model has already learned a label for are left out, and so are copies and
        outliers.
        """
        if not isinstance(count, numbers.Integral) or count < 1:
            raise ShiftaxError(f"count must be a whole number from 1 up, not {count!r}.")
        rows = self._rows(target_x)
        is_known = np.zeros(len(rows), bool)
        if len(self._labelled):
            is_known = np.isin(fingerprints(rows), self._labelled)
        barred = outliers.find(rows)[0]
        return active_learning.rows_to_label(
            self._predictor.predictor, rows, count, is_known, barred
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model to a folder. One that is there already is replaced only on success."""
        fields = {key: getattr(self, attribute) for key, attribute in _SAVED.items()}
        serialization.write(Path(folder).expanduser(), fields)

    def _rows(self, x: Any, domain: str = "target") -> np.ndarray:
        if isinstance(x, EncodedRows):
            return x.x
        ignore = self._reading.get("ignore", ())
        table = tables.from_frame(x, name="x", ignore=ignore, **self._wanted())
        rows = self._encoder(table, domain=domain)
        warn([*table.warnings, *Tally(self._encoder, "x", table).surprises()], stacklevel=3)
        return rows

    def _wanted(self) -> dict[str, Any]:
        """The columns to read from new rows, as fields of a `Request`."""
        inputs, features = self._inputs, set(self.columns)
        return {"columns": inputs, "left_out": [name for name in inputs if name not in features]}


def load(folder: str | os.PathLike[str], *, network: Any = None) -> Model:
    """Opens a model that `Model.save` or `shiftax fit` wrote. It runs no code from the folder.

    So a model with a network of your own needs that module again, as `network`.
    """
    fields = serialization.read(Path(folder).expanduser(), network)
    return Model(**{attribute: fields[key] for key, attribute in _SAVED.items()})


def fingerprints(rows: np.ndarray) -> np.ndarray:
    """A checksum of each encoded row, by which it is recognised wherever it comes in a table."""
    parts = (np.frexp(row.astype(np.float64)) for row in rows)
    # Adding 0 makes −0 into 0.
    rounded = (np.ldexp(np.round(fractions, 12), exponents) + 0.0 for fractions, exponents in parts)
    return np.fromiter(map(zlib.crc32, rounded), np.uint32)


def finite(result: np.ndarray, *, name: str, rows_before: int = 0) -> np.ndarray:
    """Passes a model's output on, unless a row overflowed."""
    if not (is_finite := np.isfinite(result).all(axis=1)).all():
        raise ShiftaxError(
            f"{name}: sample {rows_before + np.argmin(is_finite) + 1} (counting from 1) is too far "
            "from the fitted data to compute with.\n"
            "Check it for a value in another unit, or a code for 'missing'."
        )
    return result
