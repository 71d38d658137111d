"""Whether the labels are classes or amounts, and each domain's labels in that form."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from shiftax.api import labels
from shiftax.data.table import Table
from shiftax.data.tabular import cells
from shiftax.data.tabular.sheet import listed, shown
from shiftax.encoding import missing, odd_rows, spellings
from shiftax.errors import ShiftaxError, check_choice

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
      weights: 0 where the label is wild or a code for "missing", and otherwise 1.
      codes: The labels that were declared or found to mean "missing".
      as_is: Whether the labels are taken as written, so that no further code is looked for.
      notes: Sentences for the summary on what was inferred.
      warnings: On what is suspect.
    """

    classes: np.ndarray | None
    y: np.ndarray
    weights: np.ndarray
    codes: tuple[str, ...] = ()
    as_is: bool = False
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @staticmethod
    def of(
        source: Table,
        task: str | None,
        *,
        name: str,
        label: str = "label",
        codes: Sequence[str] = (),
        as_is: bool = False,
    ) -> "Task":
        """Reads the source's labels.

        Args:
          source: The table with its labels.
          task: One of TASKS, or None to infer it.
          name: What messages call the labels.
          label: What options call their column.
          codes: Labels that the user says mean "missing".
          as_is: Whether to look for no other code, and to keep spellings apart.
        """
        check(task)
        given = np.full(len(source), None) if source.labels is None else source.labels
        numbers = _numbers(source)

        def place(row: int) -> str:
            return source.place(row) if source.is_file else f"Row {row} of {name}"

        _check_filled(source, given, place)
        is_code = _is_among(given, numbers, codes)
        # A stray word among measurements is a mistake to report, and no reason for classes.
        is_numeric = np.sum(np.isnan(numbers) & ~is_code) <= 0.1 * len(numbers)
        sound = numbers[~np.isnan(numbers) & ~is_code]
        found = [] if as_is or not is_numeric or not len(sound) else _codes_among(sound)
        sound = sound[~np.isin(sound, found)]
        is_inferred = task is None and is_numeric and _look_like_amounts(sound)
        is_regression = task == "regression" or is_inferred
        # A class may well be numbered 99 or −1.
        found = [code for code in found if is_regression or code <= -99]
        codes = (*codes, *(missing.split(missing.entry("", code))[1] for code in found))
        is_code |= np.isin(numbers, found)
        if is_code.all():
            raise ShiftaxError(f"Every label of {name} is a code for a missing value.")

        overrule, notes, warnings = source.option("as_is", label), [], []
        option = "--task={}" if source.is_file else "task={!r}"
        weights = 1.0 - is_code
        if is_code.any():
            notes.append(
                f"Left out {is_code.sum():,} of the source's rows, whose label is {listed(codes)}, "
                "a code for a missing value."
                + (f" If it is real, give {overrule}." if found else "")
            )
        if is_regression:
            classes, y = None, _amounts(given, numbers, is_code, place, name)
            warnings = _weigh_wild_labels(source, np.where(is_code, np.nan, y), weights, place)
        else:
            kept = given[~is_code]
            kept, changes = (kept, {}) if as_is else labels.respelled(kept, is_text=source.is_file)
            y = np.zeros(len(given), np.int32)
            classes, y[~is_code] = labels.encode(kept, name=name)
            if changes:
                notes.append(
                    f"Spellings of one class are merged: {spellings.described(changes)}. "
                    f"To keep them apart, give {overrule}."
                )
            if task is None and is_numeric and _look_like_counts(sound):
                warnings.append(
                    f"The labels of {name} are taken as {len(classes):,} classes, but look like "
                    f"counts. To predict a number, use {option.format('regression')}; to keep "
                    f"classes without this warning, {option.format('classification')}."
                )
        if is_inferred:
            notes.append(
                f"The labels are numbers with {len(np.unique(sound)):,} distinct values, so the "
                f"task is regression. For classes, use {option.format('classification')}."
            )
        return Task(classes, y, weights, codes, as_is, tuple(notes), tuple(warnings))

    @property
    def num_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)

    @property
    def unknown(self) -> float:
        """What stands for a row without a label."""
        return np.nan if self.classes is None else -1

    def to_learn(
        self, given: np.ndarray, place: Callable[[int], str], numbers: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[str]]:
        """Target labels that were handed over, as `Problem.target_y` holds them; and warnings."""
        given = np.array([None if _is_blank(label) else label for label in given.tolist()], object)
        numbers = cells.as_numbers(given) if numbers is None else numbers
        given, numbers = self._without_codes(given, numbers)
        if self.classes is not None:
            return labels.handed_over(given, self.classes, place)
        _check_numbers(given, numbers, place)
        sound = self.y[self.weights > 0]
        is_far = np.abs(numbers - sound.mean()) > _WILD_FACTOR * np.ptp(sound)
        return numbers, [
            f"{place(row)}: the label {numbers[row]:.15g} is far from all of the source's. "
            "It is used as given, so check it for a typing slip or another unit."
            for row in np.flatnonzero(is_far)[:1].tolist()
        ]

    def to_measure(self, target: Table) -> tuple[np.ndarray | None, list[str]]:
        """The target's own labels, or None if none is of use; and warnings.

        Classes are as `labels.match` gives them, and numbers have NaN for blanks.
        """
        if target.labels is None:
            return None, []
        given, numbers = self._without_codes(target.labels, _numbers(target))
        if self.classes is None:
            odd = np.flatnonzero(_is_stray(given, numbers))
            return None if np.isnan(numbers).all() else numbers, [
                f"{target.place(row)}: the label {shown(given[row])} is not a number"
                f"{odd_rows.likewise(target, odd)}, so it measures nothing."
                for row in odd[:1]
            ]
        codes = labels.match(given, self.classes)
        is_any_known = ((codes >= 0) & (codes < len(self.classes))).any()
        warnings = []
        if unknown := [*map(str, pd.unique(given[codes == len(self.classes)]))]:
            outcome = "Those rows count as errors" if is_any_known else "Accuracy is not measured"
            warnings.append(
                f"{target.name} has labels that the source lacks: {listed(unknown)}. {outcome}."
            )
        return codes if is_any_known else None, warnings

    def _without_codes(self, given: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        """Target labels, as given and as numbers, with the codes for "missing" made blank."""
        is_code = _is_among(given, numbers, self.codes)
        sound = self.y[self.weights > 0] if self.classes is None else cells.as_numbers(self.classes)
        if not self.as_is and not np.isnan(sound).any():
            is_far = missing.is_code(numbers, sound.min(), sound.max())
            is_code |= is_far & ((numbers < 0) | (self.classes is None))
        if not is_code.any():
            return given, numbers
        return np.where(is_code, np.array(None), given), np.where(is_code, np.nan, numbers)


def check(task: str | None) -> None:
    if task is not None:
        check_choice("task", task, TASKS)


def _numbers(table: Table) -> np.ndarray:
    if table.label_numbers is not None:
        return table.label_numbers
    return cells.as_numbers(np.asarray(table.labels).reshape(-1))


def _is_blank(label: object) -> bool:
    return pd.isna(label) is True or (isinstance(label, str) and not label.strip())


def _is_stray(given: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.isnan(numbers) & pd.notna(given)


def _is_among(given: np.ndarray, numbers: np.ndarray, codes: Sequence[str]) -> np.ndarray:
    if not codes:
        return np.zeros(len(given), bool)
    values = missing.as_numbers(codes)
    with np.errstate(over="ignore"):
        return np.isin(given.astype(str), codes) | np.isin(numbers, [*values, *values.astype("f")])


def _codes_among(numbers: np.ndarray) -> list[float]:
    return [code for _, code in missing.find_codes([numbers[:, None]])]


def _check_filled(source: Table, given: np.ndarray, place: Callable[[int], str]) -> None:
    if len(rows := np.flatnonzero(pd.isna(given))):
        is_units = rows[0] == 0 and 0 in source.words and np.isnan(source.x[0]).all()
        raise ShiftaxError(
            f"{place(rows[0])} has no label{odd_rows.likewise(source, rows)}. Fill it in, or move "
            "the row to the target." + ("\nIf it is a row of units, delete it." if is_units else "")
        )


def _check_numbers(given: np.ndarray, numbers: np.ndarray, place: Callable[[int], str]) -> None:
    if (is_stray := _is_stray(given, numbers)).any():
        row = int(is_stray.argmax())
        raise ShiftaxError(
            f"{place(row)}: the label {shown(given[row])} is not plainly a finite number, which "
            "regression needs.\nCorrect it, remove the row, or set the task to classification."
        )


def _amounts(
    given: np.ndarray,
    numbers: np.ndarray,
    is_code: np.ndarray,
    place: Callable[[int], str],
    name: str,
) -> np.ndarray:
    """The labels as finite numbers. A code, whose row gets no weight, becomes another's label."""
    _check_numbers(given, np.where(is_code, 0, numbers), place)
    sound = numbers[~is_code]
    if not np.ptp(sound):
        raise ShiftaxError(
            f"Every label of {name} is {sound[0]:.15g}, so there is nothing to learn."
        )
    return np.where(is_code, sound[0], numbers)


def _weigh_wild_labels(
    source: Table, numbers: np.ndarray, weights: np.ndarray, place: Callable[[int], str]
) -> list[str]:
    """Sets the weights of wild labels to 0, and gives a warning if there are any."""
    rows = odd_rows.wild(numbers[:, None], _WILD_FACTOR)[0]
    weights[rows] = 0
    return [
        f"{place(row)}: the label {numbers[row]:.15g} is far from all others"
        f"{odd_rows.likewise(source, rows)}. Such a row has no say in the fit. Look for a "
        "typing slip, another unit or a code for a missing value."
        for row in rows[:1]
    ]


def _look_like_amounts(numbers: np.ndarray) -> bool:
    """Many values with fractions; or whole ones, such as prices, too seldom repeated for classes.

    Whole numbers that leave few gaps are numbered classes or ids.
    """
    distinct = np.unique(numbers)
    if (distinct % 1).any():
        return len(distinct) > min(_MANY_VALUES, max(len(numbers) / 2, 4))
    is_varied = len(distinct) > max(_MANY_VALUES, len(numbers) / 3)
    return is_varied and bool(np.ptp(distinct) > 1.5 * len(distinct))


def _look_like_counts(numbers: np.ndarray) -> bool:
    """Many values, which either seldom repeat or grow rarer step by step, as codes do not."""
    counts = np.unique(numbers, return_counts=True)[1]
    if len(counts) <= 10 or counts.max() < 4 * counts.min():
        return len(counts) > max(10, len(numbers) / 2)
    deviations = counts - counts.mean()
    is_smooth = deviations[1:] @ deviations[:-1] > 0.5 * deviations @ deviations
    return bool(is_smooth or (counts == 1).mean() > 0.2)
