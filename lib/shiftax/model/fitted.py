"""A fitted model: it labels new rows, and is saved and loaded.

The default model is a small network. Saved or pickled, it holds no row, no row's label, no rare
category, no piece of a text and no path. It does hold the following:

* The names of the columns, the classes and common categories, and each column's mean, median,
  deviation and range. Of a domain with under 20 rows, those statistics say much about each row.
* A short digest of each encoded category that is an address, or has few rows among many
  categories. That shows whether a guessed name is one of them.
* Weights and axes. They give away what any trained network does, such as what is typical of a
  class, or whether a given row was probably in the training data.
* The hash buckets of runs of characters that occur in several texts. They show whether a guessed
  phrase probably occurs, and which words go together.

This is no differential privacy. A named method's weights get no noise. One with a
nearest-neighbour, kernel or tree head, and `graph`, is made of training rows, and warns of that
when it is saved.
"""

import dataclasses
import numbers
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shiftax.data.encoding import groups, outliers, preparing, recordings
from shiftax.data.encoding.encoder import Encoder
from shiftax.data.encoding.tally import Tally
from shiftax.data.reading import tables
from shiftax.data.reading.table import Cutting, Table
from shiftax.data.reading.tabular.sheet import listed
from shiftax.diagnostics import active_learning, monitoring
from shiftax.diagnostics.calibration import Calibrated
from shiftax.diagnostics.class_shares import Shares
from shiftax.diagnostics.drift import Drift, Summary
from shiftax.diagnostics.evidence import COVERAGE, Estimate
from shiftax.ensemble.method import Ranked
from shiftax.errors import ShiftaxError, warn
from shiftax.kernels import as_float
from shiftax.methods.predictors import Predictor, cast
from shiftax.model import serialization
from shiftax.preprocessing.domains import TargetDomains

# These hold rows, or could confirm a guess at one. They are neither saved nor pickled.
_UNSAVED = {"warnings", "_teacher", "_labelled"}


class Reading(TypedDict, total=False):
    """How a fit read its input, so that new rows are read alike. The keys are a `Reader`'s."""

    label: str
    ignore: list[str]
    domain: str | None
    backbone: str | None
    weights_sha256: str | None
    white: float | None


class EncodedRows(NamedTuple):
    """Rows that have been through the model's encoder, and which of their cells were blank."""

    x: np.ndarray
    blanks: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "EncodedRows":
        """Those that a mask marks."""
        return self if rows.all() else jax.tree.map(lambda values: values[rows], self)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """What `adapt` and `load` return. New rows are taken to come from the target domain.

    Attributes:
      method: The name that `adapt` was given.
      classes: The distinct labels of the source and of `target_y`, sorted. They order the columns
        of `predict_proba`. None for regression.
      columns: The features' names. Columns that were left out are not among them.
      ranking: A dict for each member of an ensemble, or for the one method, best first: its
        description as `candidate`, its `weight`, and its score on held-out source rows.
      reasons: Why, in sentences.
      details: Arrays that are particular to a named method, such as the rows that `score` kept.
      notes: What each column was taken for, and what was left out or filled in, in sentences.
      warnings: Those of the fit. They quote paths and cells, so they are not saved or pickled.
      estimate: How well the target is probably labelled: its `value` lies between `low` and
        `high` with a chance of 90%. None for a model that was saved in format 1.
      shares: Each class's share of the target, likewise as `value`, `low` and `high`, [C]. None
        for regression, and for a model of format 1 or 2.
      importance: For each of the `columns`, how much the predictions on the target depend on it,
        as shares that sum to 1. It reads no label. None for a model of format 1 to 3.
    """

    method: str
    classes: Any
    columns: tuple[str, ...] = dataclasses.field(repr=False)
    ranking: list[Ranked] = dataclasses.field(repr=False)
    reasons: list[str] = dataclasses.field(repr=False)
    details: dict[str, np.ndarray] = dataclasses.field(repr=False)
    _predictor: Calibrated = dataclasses.field(repr=False)
    _encoder: Encoder = dataclasses.field(repr=False)
    _summary: Summary = dataclasses.field(repr=False)
    _reading: Reading = dataclasses.field(default_factory=Reading, repr=False)
    notes: list[str] = dataclasses.field(default_factory=list, repr=False)
    estimate: Estimate | None = None
    # The `fingerprints` of the target rows that it learned labels for. They would confirm a
    # guess at a row's cells, so they are neither saved nor pickled.
    _labelled: np.ndarray | tuple[()] = dataclasses.field(default=(), repr=False)
    # The `columns` and those that were left out, in the source's order.
    _inputs: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    shares: Shares | None = dataclasses.field(default=None, repr=False)
    _target_domains: TargetDomains | None = dataclasses.field(default=None, repr=False)
    # The ensemble, which chooses rows to label better than its student. It holds rows, so it is
    # neither saved nor pickled.
    _teacher: Predictor | None = dataclasses.field(default=None, repr=False)
    warnings: list[str] = dataclasses.field(default_factory=list, repr=False)
    importance: dict[str, float] | None = dataclasses.field(default=None, repr=False)
    _cutting: Cutting | None = dataclasses.field(default=None, repr=False)
    _group: str | None = dataclasses.field(default=None, repr=False)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "warnings": [], "_teacher": None, "_labelled": ()}

    def predict(
        self, x: ArrayLike, *, allow_drift: bool = False, target_domains: ArrayLike | None = None
    ) -> np.ndarray:
        """The label of each row of an array or DataFrame: a class, or a regression output.

        A batch is refused, unless `allow_drift`, if columns that the model relies on are stuck or
        have left their range. If the fit had `target_domains`, give each row's here too, or else
        the nearest is assumed.
        """
        outputs = self._predicted(self._rows(self._table(x), target_domains), allow_drift)
        if self.classes is None:
            return outputs[:, 0]
        return self.classes[self._predictor.decide(outputs)]

    def predict_proba(
        self, x: ArrayLike, *, allow_drift: bool = False, target_domains: ArrayLike | None = None
    ) -> np.ndarray:
        """Calibrated probabilities, [n, classes]. They are the same whatever the fit's `metric`."""
        if self.classes is None:
            raise ShiftaxError("This model does regression, and has no classes. Use predict.")
        return self._predicted(self._rows(self._table(x), target_domains), allow_drift)

    def drift(self, x: ArrayLike, *, target_domains: ArrayLike | None = None) -> Drift:
        """How far some rows are from the fitted target, and what accuracy to expect of them."""
        if self._summary.is_empty:
            raise ShiftaxError("This model holds no statistics of its target. Fit it again.")
        table = self._table(x)
        rows = self._rows(table, target_domains)
        outputs, is_outlier = self._outputs(rows)
        drift = self._drift(self._totals(rows, outputs, groups.of_rows(table, self._group)))
        return drift._replace(out_of_range=self._out_of_range(rows), outliers=is_outlier)

    def encode(self, x: ArrayLike, *, target_domains: ArrayLike | None = None) -> np.ndarray:
        """The float array [n, d + 1] that `apply` takes, made on the host.

        Its last column is the variance that the row's blanks add, and is 0 if there are none.
        A table of numbers without blanks is otherwise only cast, so a server can append a 0 to its
        rows. The exception is a column whose mean is over 10,000 standard deviations from 0, which
        has its mean subtracted to survive float32.
        """
        rows, blanks = self._rows(self._table(x), target_domains)
        return cast(np.c_[rows - self._origin, np.resize(self._predictor.lost(blanks), len(rows))])

    def apply(self, rows: jax.typing.ArrayLike) -> jax.Array:
        """Probabilities [n, C], or predictions [n], as a pure JAX function of encoded rows.

        It works under `jit`, `vmap`, `grad` and `jax.export`, and takes a single row too. It
        cannot refuse rows, so check them with `drift`. A model that ends in a scikit-learn
        estimator cannot be traced. Some named methods, such as those with a nearest-neighbour head,
        must be exported for a fixed number of rows. With `metric="balanced_accuracy"`, `predict`
        may choose another class than the likeliest here.
        """
        rows, width = as_float(rows), len(self._origin) + 1
        if rows.shape[-1:] != (width,):
            raise ShiftaxError(f"apply takes encode's rows of {width} values, not {rows.shape}.")
        flat, lost = rows[..., :-1].reshape(-1, width - 1), rows[..., -1].reshape(-1)
        flat, is_outlier = self._summary.checked(flat, self._origin)
        outputs = self._predictor.apply(flat, self._origin, jnp.maximum(lost, 0))
        if self.classes is None:
            return outputs.reshape(rows.shape[:-1])
        outputs = self._summary.doubted(outputs, is_outlier)
        return outputs.reshape(*rows.shape[:-1], len(self.classes))

    def transform(self, x: ArrayLike, *, domain: str = "target") -> np.ndarray:
        """The adapted features of rows from the given domain, "source" or "target"."""
        rows = self._rows(self._table(x), None, domain)
        return finite(self._predictor.transform(rows.x, domain=domain), name="x")

    def predict_interval(
        self,
        x: ArrayLike,
        coverage: float = 0.9,
        *,
        allow_drift: bool = False,
        target_domains: ArrayLike | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For regression, the low and the high ends of intervals that hold that share of labels.

        They follow the level of the prediction, and widen where members disagree or cells are
        blank. Without target labels, `coverage` is only an aim.
        """
        if self.classes is not None:
            raise ShiftaxError("This model predicts classes, and not a number. Use predict_proba.")
        if not isinstance(coverage, numbers.Real) or not 0 < float(coverage) < 1:
            raise ShiftaxError(f"coverage must lie between 0 and 1, as in 0.9, not {coverage!r}.")
        rows = self._rows(self._table(x), target_domains)
        return self._interval(rows, self._predicted(rows, allow_drift)[:, 0], coverage)

    def rows_to_label(
        self, target_x: ArrayLike, count: int = 20, *, target_domains: ArrayLike | None = None
    ) -> np.ndarray:
        """The positions of up to `count` rows to label: the centre of each cluster.

        Each is of another group, if there are enough. Copies and outliers are left out. So are the
        rows whose labels the model has learned, unless it has since been saved or pickled.
        """
        if not isinstance(count, numbers.Integral) or count < 1:
            raise ShiftaxError(f"count must be a whole number from 1 up, not {count!r}.")
        table = self._table(target_x)
        rows = self._rows(table, target_domains)
        return self._to_label(rows.x, groups.of_rows(table, self._group), count)

    def windows(self, x: ArrayLike) -> pd.DataFrame:
        """For a model that was fitted with `window`: the `start` and `end` of each window of `x`.

        The other methods give a row for each of these, in this order. Ids and ignored columns are
        those of a window's first sample.
        """
        if self._cutting is None:
            raise ShiftaxError("This model was fitted without `window`, so it cuts no recordings.")
        return self._table(x).carried

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model to a folder. One that is there already is replaced only on success."""
        fields = {key.lstrip("_"): one for key, one in vars(self).items() if key not in _UNSAVED}
        if serialization.write(Path(folder).expanduser(), fields) & serialization.HOLD_ROWS:
            message = (
                f"This {self.method} model holds training rows, or values from them, which can be "
                "read back. Share it only as you would the data. The default method's holds none."
            )
            warn([message])

    def _to_label(self, x: np.ndarray, in_groups: np.ndarray | None, count: int = 20) -> np.ndarray:
        is_known = np.zeros(len(x), bool)
        if len(self._labelled):
            is_known = np.isin(fingerprints(x), self._labelled)
        barred = outliers.find(x)[0]
        predictor = self._teacher or self._predictor.predictor
        return active_learning.rows_to_label(predictor, x, count, is_known, barred, in_groups)

    def _predicted(self, rows: EncodedRows, allow_drift: bool) -> np.ndarray:
        if not allow_drift:
            self._check_drift(rows, "x", "allow_drift=True")
        outputs, is_outlier = self._outputs(rows)
        finite(outputs, name="x")
        if is_outlier.any():
            message = (
                f"{is_outlier.sum():,} of {len(outputs):,} rows are far outside the fitted data, "
                "so the model can say little of them. model.drift(x).outliers marks them."
            )
            warn([message], stacklevel=3)
        return outputs

    def _outputs(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        """The outputs [n, C] or [n, 1] that a user gets, and which rows are outliers."""
        x, is_outlier = self._summary.checked(rows.x)
        outputs = self._predictor.predict(x, rows.blanks)
        return self._summary.doubted(outputs, is_outlier), is_outlier

    def _interval(
        self, rows: EncodedRows, predictions: np.ndarray, coverage: float
    ) -> tuple[np.ndarray, np.ndarray]:
        x, is_outlier = self._summary.checked(rows.x)
        lost = self._predictor.lost(rows.blanks) + self._summary.added_variance * is_outlier
        return self._predictor.interval(x, predictions, coverage, lost)

    def _totals(
        self, rows: EncodedRows, outputs: np.ndarray, in_groups: np.ndarray | None = None
    ) -> monitoring.Totals:
        confidences = outputs.max(axis=1)
        if self.classes is None:
            low, high = self._interval(rows, outputs[:, 0], COVERAGE)
            confidences = high - low
        return monitoring.Totals.of(self._summary, rows.x, confidences, in_groups)

    def _drift(self, totals: monitoring.Totals) -> Drift:
        """All but what it says of single rows and of refusing them."""
        distances = totals.distances(self._summary)
        names = pd.Series([self.columns[column] for column, _ in self._encoder.pieces])
        # Categories and text count by their furthest piece.
        by_column = pd.Series(distances).groupby(names, sort=False).max()
        importance = 1 if self.importance is None else names.map(self.importance)
        weights = importance / names.map(names.value_counts())
        weighted = monitoring.weighted_drift(totals, self._summary, weights.to_numpy())
        fitted = self.estimate
        expected = fitted and monitoring.expected(fitted, self._summary, totals, weighted)
        overall = float(np.sqrt(np.mean(np.square(by_column))))
        return Drift(overall, by_column.to_dict(), [], np.zeros(0, bool), weighted, expected)

    def _out_of_range(self, rows: EncodedRows) -> list[str]:
        places = self._summary.refused_for(rows.x, rows.blanks).tolist()
        pieces = self._encoder.pieces if places else []
        return [*dict.fromkeys(self.columns[pieces[place][0]] for place in places)]

    def _check_drift(self, rows: EncodedRows, name: str, option: str) -> None:
        if columns := self._out_of_range(rows):
            raise ShiftaxError(
                f"{name}: the model relies on {listed(columns)}, where these rows are stuck at one "
                "value, or mostly unlike those that it was fitted to.\nCheck for other units, "
                "swapped columns or another language, fit again with these rows as the target, or "
                f"give {option}."
            )

    @property
    def _origin(self) -> np.ndarray:
        return np.resize(self._summary.origin, len(self._encoder.pieces))

    def _table(self, x: ArrayLike) -> Table:
        ignore = self._reading.get("ignore", ())
        table = tables.from_frame(x, name="x", ignore=ignore, **self._wanted())
        if self._cutting is None:
            return table
        return recordings.cut(table, self._cutting, self._encoder.codes)

    def _rows(
        self, table: Table, target_domains: ArrayLike | None, domain: str = "target"
    ) -> EncodedRows:
        rows = self._encoded(self._encoder.without_codes(table), domain, target_domains)
        warn([*table.warnings, *Tally(self._encoder, "x", table).surprises()], stacklevel=3)
        return rows

    def _encoded(
        self, table: Table, domain: str = "target", target_domains: ArrayLike | None = None
    ) -> EncodedRows:
        """Takes a table whose codes for "missing" are blank."""
        x, blanks = self._encoder(table, domain=domain), self._encoder.blanks(table)
        if self._target_domains and domain == "target":
            names = preparing.domain_names(target_domains, table, self._reading.get("domain"))
            x = self._target_domains(x, names, blanks)
        return EncodedRows(x, blanks)

    def _wanted(self) -> dict[str, Any]:
        """The columns to read from new rows, as fields of a `Request`."""
        inputs, features = self._inputs, set(self.columns)
        if self._cutting:
            inputs = self._cutting.columns
            features |= {str(self._cutting.time)}
        return {"columns": inputs, "left_out": [name for name in inputs if name not in features]}


def load(folder: str | os.PathLike[str], *, network: object = None) -> Model:
    """Opens a model that `Model.save` or `shiftax fit` wrote. It runs no code from the folder.

    So a model with a network of your own needs that module again, as `network`.
    """
    fields = serialization.read(Path(folder).expanduser(), network)
    names = {field.name.lstrip("_"): field.name for field in dataclasses.fields(Model)}
    return Model(**{name: fields[key] for key, name in names.items() if key in fields})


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
