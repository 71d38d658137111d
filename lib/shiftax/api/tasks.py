"""Whether the labels are classes or amounts, and each domain's labels in that form."""

import dataclasses
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from shiftax.api import labels
from shiftax.data.table import Table
from shiftax.data.tabular import cells
from shiftax.data.tabular.sheet import shown
from shiftax.encoding import odd_rows
from shiftax.errors import ShiftaxError, ShiftaxWarning, check_choice

TASKS = ("classification", "regression")

# Ratings in half stars have fewer values than this, and stay classes.
_MANY_VALUES = 20
# Lower than for features, as a squared error feels one wild label more.
_WILD_FACTOR = 10


@dataclasses.dataclass(frozen=True)
class Task:
    """What is predicted.

    Attributes:
      classes: The source's distinct labels, or None for regression.
      y: The source's labels: int32 positions in `classes`, or float64.
      weights: 0 for a wild label, and otherwise 1.
      notes: A sentence for the summary, if regression was inferred.
    """

    classes: np.ndarray | None
    y: np.ndarray
    weights: np.ndarray
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(source: Table, task: str | None, *, name: str) -> "Task":
        """`task` is one of TASKS, or None to infer it. Messages call the labels `name`."""
        check(task)
        given, numbers = np.asarray(source.labels), _numbers(source)
        distinct = np.unique(numbers[~np.isnan(numbers)])
        # A stray word among measurements is a mistake to report, and no reason for classes.
        is_numeric = np.isnan(numbers).mean() <= 0.1
        is_varied = len(distinct) > min(_MANY_VALUES, max(len(source) / 2, 4))
        is_inferred = task is None and is_numeric and is_varied and (distinct % 1).any()
        option = "--task={}" if source.is_file else "task={!r}"
        if task != "regression" and not is_inferred:
            classes, codes = labels.encode(given, rows=len(source), name=name)
            if task is None and is_numeric and _look_like_counts(numbers[~np.isnan(numbers)]):
                _warn(
                    f"The labels of {name} are taken as {len(classes):,} classes, but look like "
                    f"counts. To predict a number, use {option.format('regression')}; to keep "
                    f"classes without this warning, {option.format('classification')}."
                )
            return Task(classes, codes, np.ones(len(source)))

        def place(row: int) -> str:
            return source.place(row) if source.is_file else f"Row {row} of {name}"

        if (is_blank := pd.isna(given)).any():
            row = int(is_blank.argmax())
            raise ShiftaxError(f"{place(row)} has no label. Every source row needs one.")
        _check_numbers(given, numbers, place)
        if len(distinct) == 1:
            raise ShiftaxError(
                f"Every label of {name} is {distinct[0]:.15g}, so there is nothing to learn."
            )
        note = (
            f"The labels have fractions and {len(distinct):,} distinct values, so the task is "
            f"regression. For classes, use {option.format('classification')}."
        )
        return Task(None, numbers, _weights(source, numbers, place), (note,) * bool(is_inferred))

    @property
    def num_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)

    @property
    def unknown(self) -> float:
        """What stands for a target row without a label."""
        return np.nan if self.classes is None else -1

    def to_learn(
        self, given: np.ndarray, place: Callable[[int], str], numbers: np.ndarray | None = None
    ) -> np.ndarray:
        """Target labels that were handed over, as `Problem.target_y` holds them."""
        given = np.array([None if _is_blank(label) else label for label in given.tolist()], object)
        if self.classes is not None:
            return labels.handed_over(given, self.classes, place)
        numbers = cells.as_numbers(given) if numbers is None else numbers
        _check_numbers(given, numbers, place)
        sound = self.y[self.weights > 0]
        if (is_far := np.abs(numbers - sound.mean()) > _WILD_FACTOR * np.ptp(sound)).any():
            row = int(is_far.argmax())
            _warn(
                f"{place(row)}: the label {numbers[row]:.15g} is far from all of the source's. "
                "It is used as given, so check it for a typing slip or another unit."
            )
        return numbers

    def to_measure(self, target: Table) -> np.ndarray | None:
        """The target's own labels, as `labels.match` gives them, or numbers with NaN for blanks."""
        if self.classes is not None or target.labels is None:
            return labels.match(target.labels, np.asarray(self.classes), name=target.name)
        numbers = _numbers(target)
        if len(odd := np.flatnonzero(_is_stray(target.labels, numbers))):
            _warn(
                f"{target.place(odd[0])}: the label {shown(target.labels[odd[0]])} is not a number"
                f"{odd_rows.likewise(target, odd)}, so it measures nothing."
            )
        return None if np.isnan(numbers).all() else numbers


def check(task: str | None) -> None:
    if task is not None:
        check_choice("task", task, TASKS)


def _numbers(table: Table) -> np.ndarray:
    if table.label_numbers is not None:
        return table.label_numbers
    return cells.as_numbers(np.asarray(table.labels))


def _is_blank(label: object) -> bool:
    return pd.isna(label) is True or (isinstance(label, str) and not label.strip())


def _is_stray(given: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.isnan(numbers) & pd.notna(given)


def _check_numbers(given: np.ndarray, numbers: np.ndarray, place: Callable[[int], str]) -> None:
    if (is_stray := _is_stray(given, numbers)).any():
        row = int(is_stray.argmax())
        raise ShiftaxError(
            f"{place(row)}: the label {shown(given[row])} is not plainly a finite number, which "
            "regression needs.\nCorrect it, remove the row, or set the task to classification."
        )


def _weights(source: Table, numbers: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    weights = np.ones(len(numbers))
    if len(rows := odd_rows.wild(numbers[:, None], _WILD_FACTOR)[0]):
        weights[rows] = 0
        _warn(
            f"{place(rows[0])}: the label {numbers[rows[0]]:.15g} is far from all others"
            f"{odd_rows.likewise(source, rows)}. Such a row has no say in the fit. Look for a "
            "typing slip, another unit or a code for a missing value."
        )
    return weights


def _look_like_counts(numbers: np.ndarray) -> bool:
    """Many values, which either seldom repeat or grow rarer step by step, as codes do not."""
    counts = np.unique(numbers, return_counts=True)[1]
    if len(counts) <= 10 or counts.max() < 4 * counts.min():
        return len(counts) > max(10, len(numbers) / 2)
    deviations = counts - counts.mean()
    is_smooth = deviations[1:] @ deviations[:-1] > 0.5 * deviations @ deviations
    return bool(is_smooth or (counts == 1).mean() > 0.2)


def _warn(message: str) -> None:
    warnings.warn(message, ShiftaxWarning, stacklevel=3)
