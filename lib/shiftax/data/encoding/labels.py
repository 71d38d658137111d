"""From the user's labels to classes or regression targets, and the choice between them.

Every source row needs a label, and there may be from 2 to 1,000 classes. In the target any or all
labels may be blank, since they serve only to measure accuracy. A target label that matches no class
gets a warning and counts as an error. If none matches, accuracy is not measured.

Unless ``task`` says otherwise, the task is regression if the labels include fractions and have over
20 distinct values, or fewer in a source of under 40 rows. It is also regression if they are whole
numbers, such as prices, that seldom repeat and leave gaps between them. If such numbers leave few
gaps, the fit asks. Other whole numbers with over ten values are counts if a regression errs less on
held-out rows than a classifier does, and the classifier's errors are near misses.

Spellings such as ``cat`` and ``Cat``, ``1`` and ``1.0``, or ``I-II`` and ``III`` stay apart if the
features tell them apart. They are one class if the features tell only other classes apart, if each
source has its own spelling, or if the rarer one has at most 2% of the rows. Otherwise, or if a
spelling came with one batch of rows, the fit asks. Single letters and genotypes always stay apart.

In regression, a label that is a code for a missing value, or an outlier, leaves its row out of the
fit, unless the features tell those rows from the others. Among classes only a code of −99 or less
does, since a class may well be numbered 99 or −1. The options ``missing``, ``as_is`` and
``merge_spellings`` also take the label column.

Among target labels that are handed over to learn from, one in another letter case, or ``7`` for
``007``, is taken for its class. ``?``, ``unsure``, ``skip`` and the like are no label. One that is
nearly a class's name is refused as a typing slip, unless the label column is ``as_is``. Any other
is learned as a new class, with a warning.
"""

import collections
import dataclasses
import difflib
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from shiftax.data.encoding import evidence, missing, outliers, spellings
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import cells, frames, numerals
from shiftax.data.reading.tabular.sheet import listed, number_text, shown
from shiftax.errors import ShiftaxError, check_choice

MAX_CLASSES = 1000


def as_vector(labels: object, *, rows: int, name: str) -> np.ndarray:
    """Labels from Python, each in its own type."""
    try:
        labels = frames.unmasked(labels)
        values = np.asarray(labels)
        if values.dtype.kind == "T" or (values.dtype.kind in "US" and values is not labels):
            values = np.asarray(labels, object)  # NumPy would turn the 1 of [1, "a"] into text.
        pd.factorize(values.ravel(), sort=True)
    except (TypeError, ValueError) as error:
        raise ShiftaxError(
            f"The labels of {name} cannot be sorted into classes ({error}). "
            "Give each row a single value, and all of one type."
        ) from error
    if values.shape not in ((rows,), (rows, 1)):
        raise ShiftaxError(
            f"{name} has the shape {values.shape}. Give one label for each of the {rows} rows."
        )
    return values.ravel()


def encode(labels: np.ndarray, *, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Gives the sorted distinct labels, in their own type, and each row's position among them."""
    codes, _ = pd.factorize(labels, sort=True)
    classes = labels[np.unique(codes, return_index=True)[1]]
    if len(classes) == 1:
        raise ShiftaxError(
            f"{name} has only one class, {classes.tolist()[0]!r}. The source needs at least two."
        )
    if len(classes) > MAX_CLASSES:
        raise ShiftaxError(
            f"{name} has {len(classes):,} distinct labels, past the limit of {MAX_CLASSES:,} "
            "classes.\nIf they are amounts, and not ids, set the task to regression (--task)."
        )
    return classes, codes.astype(np.int32)


def match(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's class, in any spelling or type: −1 if it is blank, and C if there is none."""
    codes, distinct = pd.factorize(labels)
    found = [
        positions[0] if len(positions) == 1 else len(classes)
        for positions in spellings.matches(distinct, classes)
    ]
    return np.array([*found, -1], np.int32)[codes]


def _in_type_of(classes: np.ndarray, new: Sequence[object]) -> np.ndarray:
    """The classes and then the new labels, in the classes' type where that can hold them."""
    if all(isinstance(label, str) for label in classes.tolist()):
        dtype = object if classes.dtype == object else str
        return np.array([*classes.tolist(), *map(str, new)], dtype)
    if classes.dtype.kind == "M":
        dates = pd.to_datetime(pd.Series(new, dtype=object), errors="coerce", format="mixed")
        if dates.notna().all():
            return np.r_[classes, dates.to_numpy(classes.dtype)]
        return np.fromiter([*pd.Series(classes), *new], object)
    numbers = cells.as_numbers(np.fromiter(new, object))
    if classes.dtype.kind in "iuf" and np.isfinite(numbers).all():
        is_whole = classes.dtype.kind != "f" and not (numbers % 1).any()
        return np.array([*classes.tolist(), *numbers.astype(int if is_whole else float).tolist()])
    return np.fromiter([*classes.tolist(), *new], object)


def _meant(form: str, forms: list[str]) -> int | None:
    """The class of which this is a likely slip. Another number is another class."""
    alike = [other for other in forms if re.findall(r"\d+", other) == re.findall(r"\d+", form)]
    close = difflib.get_close_matches(form, alike, n=1, cutoff=0.65)
    return forms.index(close[0]) if close else None


TASKS = ("classification", "regression")

# Ratings in half stars have fewer values than this, and stay classes.
_MANY_VALUES = 20
# What a person writes in place of a label.
_NO_ANSWER = re.compile(
    r"[-–—?.]+|n/?a|skip(ped)?|un(sure|clear|certain|known)|not sure|do ?n.?t know|idk|tbd", re.I
)
# The `evidence.separation` from which the features tell two sets of rows apart well, and surely.
_WELL_APART, _SURELY_APART = 0.5, 0.85
# Lower than for features, as a squared error feels one outlier more.
_OUTLIER_FACTOR = 10


@dataclasses.dataclass(frozen=True)
class Labels:
    """What is predicted.

    Attributes:
      classes: The distinct labels, or None for regression.
      y: The source's labels: int32 positions in `classes`, or float64.
      weights: 0 where the label is an outlier or a code for "missing", and otherwise 1.
      codes: The labels that were declared or found to mean "missing".
      as_is: Whether the labels are taken as written, so that no further code is looked for.
      notes: Sentences for the summary on what was inferred.
      warnings: On what is suspect.
      for_unknown: The label, among `classes`, of target rows that are like no other class.
    """

    classes: np.ndarray | None
    y: np.ndarray
    weights: np.ndarray
    codes: tuple[str, ...] = ()
    as_is: bool = False
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    for_unknown: object = None

    @staticmethod
    def of(
        source: Table,
        task: str | None,
        *,
        name: str,
        label: str = "label",
        codes: Sequence[str] = (),
        as_is: bool = False,
        merge: bool = False,
        domains: np.ndarray | None = None,
    ) -> "Labels":
        """Reads the source's labels.

        Args:
          source: The table with its labels.
          task: One of TASKS, or None to infer it.
          name: What messages call the labels.
          label: What options call their column.
          codes: Labels that the user says mean "missing".
          as_is: Whether to look for no other code, and to keep spellings apart.
          merge: Whether to merge spellings, whatever the features say of them.
          domains: The domain of each row.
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
        sound = np.where(is_code, np.nan, numbers)
        found = [] if as_is else [code for _, code in missing.find_codes([sound[:, None]])]
        sound[np.isin(sound, found)] = np.nan
        is_inferred = task is None and is_numeric and _are_amounts(source, sound)
        is_regression = task == "regression" or is_inferred
        real = []
        if is_regression:
            real = [code for code in found if _is_real(source, numbers == code, sound, code, label)]
            found = [code for code in found if code not in real]
        else:  # A class may well be numbered 99 or −1.
            found = [code for code in found if code <= -99]
        codes = (*codes, *map(number_text, found))
        is_code |= np.isin(numbers, found)
        if is_code.all():
            raise ShiftaxError(f"Every label of {name} is a code for a missing value.")

        overrule, notes, warnings = source.option("as_is", label), [], []
        weights = 1.0 - is_code
        notes += [
            f"The label {code:.15g} is taken for real, since the features tell its rows. If it "
            f"means 'missing', give {source.option('missing', missing.entry(label, code))}."
            for code in real
        ]
        if is_code.any():
            notes.append(
                f"Left out {is_code.sum():,} of the source's rows, whose label is {listed(codes)}, "
                "a code for a missing value."
                + (f" If it is real, give {overrule}." if found else "")
            )
        if is_regression:
            classes, y = None, _regression_targets(given, numbers, is_code, place, name)
            if not as_is:
                warnings = _drop_outliers(source, np.where(is_code, np.nan, y), weights, place)
        else:
            changes = {} if as_is else _merged_spellings(source, domains, label, merge)
            kept = _respelled(source, given[~is_code], changes, name, overrule)
            y = np.zeros(len(given), np.int32)
            classes, y[~is_code] = encode(kept, name=name)
            if changes:
                notes.append(
                    f"Spellings of one class are merged: {spellings.described(changes)}. "
                    f"To keep them apart, give {overrule}."
                )
        if is_inferred:
            notes.append(
                f"The labels are numbers with {pd.Series(sound).nunique():,} distinct values, so "
                f"the task is regression. For classes, use {_task(source, 'classification')}."
            )
        return Labels(classes, y, weights, codes, as_is, tuple(notes), tuple(warnings))

    @property
    def num_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)

    @property
    def unknown(self) -> float:
        """What stands for a row without a label."""
        return np.nan if self.classes is None else -1

    def with_classes_of(
        self, given: np.ndarray, place: Callable[[int], str], overrule: str
    ) -> tuple["Labels", list[str]]:
        """Adds the new classes among target labels that were handed over, and warns of them.

        One that looks like a slip for a known class is refused, with the remedy `overrule`.
        """
        if self.classes is None:
            return self, []
        given = self._handed_over(given)[0]
        rows = np.flatnonzero(match(given, self.classes) == len(self.classes)).tolist()
        if not rows:
            return self, []
        forms = [spellings.normalised(label).casefold() for label in self.classes]
        first_rows: dict[str, int] = {}
        for row in rows:
            first_rows.setdefault(spellings.normalised(given[row]).casefold(), row)
        for form, row in first_rows.items():
            if not self.as_is and (meant := _meant(form, forms)) is not None:
                raise ShiftaxError(
                    f"{place(row)}: the source has no class {shown(given[row])}. Did you mean "
                    f"{shown(self.classes[meant])}?\nCorrect it or, if it is a class of its own, "
                    f"give {overrule}."
                )
        new = given[[*first_rows.values()]].tolist()
        warning = (
            f"{place(rows[0])}: the source has no class {listed([*map(str, new)])}. The model "
            f"learns it from these {len(rows):,} labelled rows alone."
        )
        return self._with_classes(new), [warning]

    def with_unknown(self, label: object) -> "Labels":
        """Adds the class for target rows that are like no other, unless `label` is None."""
        if label is None:
            return self
        if self.classes is None:
            raise ShiftaxError("unknown is for classes, and the task is regression. Leave it out.")
        if np.asarray(label, object).ndim or _is_blank(label):
            raise ShiftaxError(f"unknown must be one label, such as 'other', not {label!r}.")
        if match(np.array([label], object), self.classes)[0] < len(self.classes):
            raise ShiftaxError(
                f"The source has a class {shown(label)}. Give unknown another label."
            )
        return dataclasses.replace(self._with_classes([label]), for_unknown=label)

    @property
    def unknown_class(self) -> int | None:
        """The position of `for_unknown` among the classes."""
        if self.for_unknown is None or self.classes is None:
            return None
        return int(match(np.array([self.for_unknown], object), self.classes)[0])

    def _with_classes(self, new: Sequence[object]) -> "Labels":
        assert self.classes is not None
        classes, codes = encode(_in_type_of(self.classes, new), name="the source with these labels")
        return dataclasses.replace(self, classes=classes, y=codes[self.y])

    def to_learn(
        self, given: np.ndarray, place: Callable[[int], str], numbers: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[str]]:
        """Target labels as `Problem.target_y` holds them, after `with_classes_of`; and warnings."""
        given, numbers = self._handed_over(given, numbers)
        if self.classes is not None:
            codes = match(given, self.classes)
            if (is_unclear := codes == len(self.classes)).any():
                row = int(is_unclear.argmax())
                raise ShiftaxError(
                    f"{place(row)}: {shown(given[row])} could be more than one class."
                )
            return codes, []
        _check_numbers(given, numbers, place)
        sound = self.y[self.weights > 0]
        is_far = np.abs(numbers - sound.mean()) > _OUTLIER_FACTOR * np.ptp(sound)
        return numbers, [
            f"{place(row)}: the label {numbers[row]:.15g} is far from all of the source's. "
            "It is used as given, so check it for a typing slip or another unit."
            for row in np.flatnonzero(is_far)[:1].tolist()
        ]

    def to_measure(self, target: Table) -> tuple[np.ndarray | None, list[str]]:
        """The target's own labels, or None if none is of use; and warnings.

        Classes are as `match` gives them, and numbers have NaN for blanks.
        """
        if target.labels is None:
            return None, []
        given, numbers = self._without_codes(target.labels, _numbers(target))
        if self.classes is None:
            odd = np.flatnonzero(_is_stray(given, numbers))
            return None if np.isnan(numbers).all() else numbers, [
                f"{target.place(row)}: the label {shown(given[row])} is not a number"
                f"{outliers.likewise(target, odd)}, so it measures nothing."
                for row in odd[:1]
            ]
        codes = match(given, self.classes)
        if (unknown_class := self.unknown_class) is not None:
            codes = np.where(codes == len(self.classes), unknown_class, codes)
        is_any_known = ((codes >= 0) & (codes < len(self.classes))).any()
        warnings = []
        if unknown := [*map(str, pd.unique(given[codes == len(self.classes)]))]:
            outcome = "Those rows count as errors" if is_any_known else "Accuracy is not measured"
            warnings.append(
                f"{target.name} has labels that the source lacks: {listed(unknown)}. {outcome}."
            )
        return codes if is_any_known else None, warnings

    def _handed_over(
        self, given: np.ndarray, numbers: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """With blanks for the codes, and for a word such as "unsure" that is no class."""
        given = np.array([None if _is_blank(label) else label for label in given.tolist()], object)
        found = [isinstance(label, str) and _NO_ANSWER.fullmatch(label.strip()) for label in given]
        words = np.array(found, bool)
        if self.classes is None:
            given[words] = None
        elif not self.as_is:
            given[words & (match(given, self.classes) == len(self.classes))] = None
        return self._without_codes(given, cells.as_numbers(given) if numbers is None else numbers)

    def _without_codes(self, given: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        """Target labels, as given and as numbers, with the codes for "missing" made blank."""
        is_code = _is_among(given, numbers, self.codes)
        sound = self.y[self.weights > 0] if self.classes is None else cells.as_numbers(self.classes)
        if not self.as_is and not np.isnan(sound).any():
            is_far = missing.is_code(numbers[:, None], missing.code_limits(sound[:, None]))[:, 0]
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
    values = numerals.read(codes)
    with np.errstate(over="ignore"):
        return np.isin(given.astype(str), codes) | np.isin(numbers, [*values, *values.astype("f")])


def _task(table: Table, task: str) -> str:
    return f"--task={task}" if table.is_file else f"task={task!r}"


def _is_real(source: Table, rows: np.ndarray, sound: np.ndarray, code: float, label: str) -> bool:
    """Whether a far label is no code for "missing", since its rows differ in their features."""
    if code < 0 <= np.nanmin(sound) or not (apart := evidence.separation(source, rows, ~rows)):
        return False
    if apart < _SURELY_APART:
        raise ShiftaxError(
            f"{source.name}: the label {code:.15g} is far from all others, and may be real or mean "
            f"'missing'.\nIf it is real, give {source.option('as_is', label)}; if not, "
            f"{source.option('missing', missing.entry(label, code))}."
        )
    return True


def _merged_spellings(
    source: Table, domains: np.ndarray | None, label: str, merge: bool
) -> dict[object, object]:
    """The spellings that are one class: the features tell other classes apart, and not these."""
    given = np.asarray(source.labels)
    doubts: dict[object, object] = {}
    if given.dtype.kind not in "OU":
        return {}
    counts = collections.Counter(given.tolist())

    def are_apart(variant: object, usual: object) -> bool:
        first, second = given == variant, given == usual
        if merge or (domains is not None and not np.isin(domains[first], domains[second]).any()):
            return False  # Each source has its own spelling.
        own = evidence.separation(source, first, second)
        if own and _is_batch(first, second):
            doubts[variant] = usual
        if not own and first.sum() <= max(len(given) / 50, 1):  # So few rows cost little.
            return False
        form = spellings.normalised(usual)
        alike = [one for one in counts if spellings.normalised(one) == form]
        others = evidence.separation(source, second, ~pd.Index(given).isin(alike))
        if not own and others < _WELL_APART:
            doubts[variant] = usual
        return own > others / 2

    changes = spellings.merged(counts, are_apart)
    if doubts:
        raise ShiftaxError(
            f"{source.name}: the features cannot tell whether these are spellings of one class: "
            f"{spellings.described(doubts)}.\nIf so, give "
            f"{source.option('merge_spellings', label)}; if not, {source.option('as_is', label)}."
        )
    return changes


def _respelled(
    source: Table, labels: np.ndarray, changes: dict[object, object], name: str, overrule: str
) -> np.ndarray:
    """The labels in their merged spellings, of which at least two must remain."""
    if not changes:
        return labels
    merged = np.fromiter((changes.get(label, label) for label in labels.tolist()), object)
    if len(set(merged)) == 1:
        raise ShiftaxError(
            f"The labels of {name} are spellings of one class: "
            f"{spellings.described(changes)}. To keep them apart, give {overrule}."
        )
    return np.asarray(cells.typed_labels(merged, is_text=True)) if source.is_file else merged


def _is_batch(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether one stretch of the rows has only the first spelling, beside other classes."""
    rows = np.flatnonzero(first)
    stretch = slice(rows[0], rows[-1] + 1)
    return not second[stretch].any() and first[stretch].mean() < 0.9


def _check_filled(source: Table, given: np.ndarray, place: Callable[[int], str]) -> None:
    if len(rows := np.flatnonzero(pd.isna(given))):
        is_units = rows[0] == 0 and 0 in source.words and np.isnan(source.x[0]).all()
        raise ShiftaxError(
            f"{place(rows[0])} has no label{outliers.likewise(source, rows)}. Fill it in, or move "
            "the row to the target." + ("\nIf it is a row of units, delete it." if is_units else "")
        )


def _check_numbers(given: np.ndarray, numbers: np.ndarray, place: Callable[[int], str]) -> None:
    if (is_stray := _is_stray(given, numbers)).any():
        row = int(is_stray.argmax())
        raise ShiftaxError(
            f"{place(row)}: the label {shown(given[row])} is not plainly a finite number, which "
            "regression needs.\nCorrect it, remove the row, or set the task to classification."
        )


def _regression_targets(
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


def _drop_outliers(
    source: Table, numbers: np.ndarray, weights: np.ndarray, place: Callable[[int], str]
) -> list[str]:
    """Sets the weights of outlier labels to 0 with a warning, unless the features explain them."""
    rows = outliers.find(numbers[:, None], _OUTLIER_FACTOR)[0]
    is_far = np.isin(np.arange(len(numbers)), rows)
    if len(rows) and evidence.separation(source, is_far, ~is_far) >= _SURELY_APART:
        return []
    weights[rows] = 0
    return [
        f"{place(row)}: the label {numbers[row]:.15g} is far from all others"
        f"{outliers.likewise(source, rows)}. Such a row has no say in the fit. Look for a "
        "typing slip, another unit or a code for a missing value."
        for row in rows[:1]
    ]


def _are_amounts(source: Table, numbers: np.ndarray) -> bool:
    """Whether labels, with NaN for blanks, are to be predicted as numbers and not as classes.

    Many fractions are, and so are whole numbers such as prices that seldom repeat. Other whole
    numbers are counts if a regression errs less than a classifier, whose errors are near misses.
    """
    is_known = ~np.isnan(numbers)
    distinct, size = np.unique(numbers[is_known]), is_known.sum()
    if (distinct % 1).any():
        return len(distinct) > min(_MANY_VALUES, max(size / 2, 4))
    if len(distinct) > max(_MANY_VALUES, size / 3) and np.ptp(distinct) > 1.5 * len(distinct):
        return True
    if 2 * len(distinct) <= _MANY_VALUES:
        return False
    rows = evidence.sample_of(is_known, columns=len(source.columns))
    values, classes = np.unique(y := numbers[rows], return_inverse=True)
    if size / 2 < len(distinct) <= MAX_CLASSES:
        raise ShiftaxError(
            f"{source.name}: the labels are whole numbers that seldom repeat, so they may be "
            f"counts or classes.\nGive {_task(source, 'regression')} or "
            f"{_task(source, 'classification')}."
        )
    if 2 * len(values) > len(rows):
        return False
    probabilities = evidence.out_of_bag(source, rows, classes)
    errors = np.abs(values[probabilities.argmax(axis=1)] - y)
    if not np.median(errors) or np.abs(probabilities @ values - y).mean() >= errors.mean():
        return False
    # Were the classes numbered arbitrarily, a miss would be as far off as any two are apart.
    return bool(errors[errors > 0].mean() < 0.75 * np.abs(values - values[:, None]).mean())
