"""The report on new rows: how far they have drifted, and the accuracy, expected or measured."""

from collections.abc import Sequence

import numpy as np

from shiftax.data.encoding import groups
from shiftax.data.encoding.labels import Labels
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular.sheet import shown
from shiftax.diagnostics.drift import Drift
from shiftax.diagnostics.monitoring import LITTLE_DRIFT, MUCH_DRIFT, Totals
from shiftax.model.fitted import EncodedRows, Model
from shiftax.preprocessing import MIN_ROWS
from shiftax.report import page
from shiftax.report.answers import METRICS, Answer, figure

_COLUMNS_NAMED, _COLUMNS_LISTED = 3, 10


class Checkup:
    """Adds up a file that may come in pieces. It keeps no row."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name = model, name
        self._totals: Totals | None = None
        self.warnings: list[str] = []
        # For each class, and last for those that the model lacks: its predictions, labels and hits.
        self._counts = np.zeros((3, 1 if model.classes is None else len(model.classes) + 1), int)
        self._squared_errors = 0.0

    def add(self, table: Table, rows: EncodedRows, outputs: np.ndarray) -> None:
        model, is_filled = self._model, ~table.is_empty()
        if is_filled.any() and not model._summary.is_empty:
            in_groups = groups.of_rows(table.take(is_filled), model._group)
            totals = model._totals(rows.take(is_filled), outputs[is_filled], in_groups)
            self._totals = totals.plus(self._totals)
        usual = model._predictor.label_mean + model._predictor.label_spread * np.array([-3, 3])
        truth, warnings = Labels(model.classes, usual, np.ones(2)).to_measure(table)
        self.warnings = self.warnings or warnings
        if model.classes is None:
            errors = (outputs[:, 0] - (np.nan if truth is None else truth))[is_filled]
            self._counts[:2, 0] += len(errors), np.count_nonzero(~np.isnan(errors))
            self._squared_errors += np.nansum(np.square(errors))
            return
        predicted = model._predictor.decide(outputs)[is_filled]
        truth = np.full(len(predicted), -1) if truth is None else truth[is_filled]
        counted = predicted, truth[truth >= 0], truth[truth == predicted]
        self._counts += [np.bincount(one, minlength=self._counts.shape[1]) for one in counted]

    def answers(self) -> list[Answer]:
        if self._totals is None:
            detail = "No row has a value."
            if self._model._summary.is_empty:
                detail = "This model is too old to tell. Fit it again."
            return [Answer("Drift", "Not checked", detail), *self._measured()]
        drift = self._model._drift(self._totals)
        return [self._on_drift(self._totals, drift), *self._expected(drift), *self._measured()]

    def as_html(self, notes: Sequence[str], warnings: Sequence[str]) -> str:
        model, totals = self._model, self._totals
        return page.rendered(
            "checkup.html",
            name=self._name,
            answers=self.answers(),
            notes=notes,
            warnings=warnings,
            moved=[] if totals is None else self._moved(model._drift(totals))[:_COLUMNS_LISTED],
            classes=[] if model.classes is None else [*map(str, model.classes)],
            shares=model.shares,
            counts=self._counts,
        )

    def _moved(self, drift: Drift) -> list[tuple[str, float, float]]:
        """Each column's name, distance and importance, by how much its move matters."""
        importance = self._model.importance or dict.fromkeys(drift.columns, 1 / len(drift.columns))
        columns = [(name, distance, importance[name]) for name, distance in drift.columns.items()]
        return sorted(columns, key=lambda column: -(column[1] ** 2) * column[2])

    def _on_drift(self, totals: Totals, drift: Drift) -> Answer:
        detail = (
            f"In the columns that matter, the means are {drift.weighted:.2f} standard deviations "
            "from the fitted target's, beyond chance."
        )
        rows = f"in these {totals.rows:,} rows"
        headline = f"Little {rows}"
        if totals.rows < MIN_ROWS:
            headline, detail = "Too few rows to tell", f"That takes {MIN_ROWS}."
        elif drift.weighted >= LITTLE_DRIFT:
            headline = f"Much {rows}" if drift.weighted > MUCH_DRIFT else f"Some {rows}"
            moved = [one for one in self._moved(drift)[:_COLUMNS_NAMED] if one[1] >= LITTLE_DRIFT]
            named = ", ".join(f"{shown(name)} by {distance:.2g}" for name, distance, _ in moved)
            detail += f" The moves that matter most: {named}."
            detail += " Fit again with this file as the target."
        if totals.outliers:
            detail += f" Rows marked as outliers: {totals.outliers:,}."
        return Answer("Drift", headline, detail)

    def _expected(self, drift: Drift) -> list[Answer]:
        if (expected := drift.expected) is None or (fitted := self._model.estimate) is None:
            return []
        value, low, high, before = (
            figure(one, expected.metric, is_estimate=True)
            for one in (expected.value, expected.low, expected.high, fitted.value)
        )
        guess = f"{value}, between {low} and {high}"
        if drift.weighted > MUCH_DRIFT:
            headline = "Cannot be told after so much drift"
            detail = f"Without labels the guess is {guess}."
            detail += " It may be far worse, so label some rows."
        else:
            headline = f"{_named(expected.metric)} probably {guess}"
            detail = f"This reads no label. For the fitted target it was {before}."
        return [Answer("Expected", headline, detail)]

    def _measured(self) -> list[Answer]:
        _, labels, hits = self._counts
        if not labels.any():
            return []
        count = "one label" if labels.sum() == 1 else f"{labels.sum():,} labels"
        detail = f"That is on the file's {count}. If they are many, and the fit did not see them, "
        detail += "trust this over the expected figure."
        if self._model.classes is None:
            rmse = figure(np.sqrt(self._squared_errors / labels.sum()), "rmse")
            return [Answer("Measured", f"RMSE {rmse}", detail)]
        plain = figure(hits.sum() / labels.sum(), "accuracy")
        balanced = figure(float(np.mean(hits[labels > 0] / labels[labels > 0])), "accuracy")
        return [Answer("Measured", f"Accuracy {plain}, and balanced accuracy {balanced}", detail)]


def _named(metric: str) -> str:
    return METRICS[metric][0].upper() + METRICS[metric][1:]
