"""From two tables, and what the user knows of them, to the problem that the methods take."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftax.data.encoding import groups, missing, recordings, screening, text
from shiftax.data.encoding.domains import encode
from shiftax.data.encoding.encoder import Encoder
from shiftax.data.encoding.labels import Labels, match
from shiftax.data.encoding.looks import Declared
from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import cells
from shiftax.data.reading.tabular.columns import positions_by_name
from shiftax.data.reading.tabular.frames import unmasked
from shiftax.data.reading.tabular.sheet import listed, name_key, tidy
from shiftax.diagnostics import shifts
from shiftax.errors import ShiftaxError, check_choice
from shiftax.preprocessing.domains import TargetDomains
from shiftax.problem import Problem

_ROWS_FOR_A_PRIOR = 10


class Earlier(NamedTuple):
    """Rows of an earlier target, and their labels as `Problem.target_y` holds them."""

    table: Table
    labels: np.ndarray


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A problem, with what ties it to the user's columns and labels.

    Attributes:
      problem: What the methods take.
      labels: The source's labels, and what is predicted.
      source, target: The tables, with only their features, and with codes for "missing" blank.
      inputs: The source's columns as they were read, those that were left out among them.
      encoder: From tables to the problem's rows.
      notes, warnings: As `Model` has them.
      group: The column of the groups, if there is one.
      target_domains, unaligned_x: What aligned the target's domains, and its rows before that.
    """

    problem: Problem
    labels: Labels
    source: Table
    target: Table
    inputs: tuple[str, ...]
    encoder: Encoder
    notes: list[str]
    warnings: list[str]
    group: str | None = None
    target_domains: TargetDomains | None = None
    unaligned_x: np.ndarray | None = None

    def with_target_domains(self, names: np.ndarray | None) -> "Prepared":
        """Aligns the target's domains with each other, if it has several."""
        x = self.problem.target_x
        numbers = x.shape[1] if self.encoder.images else len(self.encoder.numbers)
        if names is None or not (aligned := TargetDomains.fit(self.problem, names, numbers)):
            return self
        return dataclasses.replace(
            self,
            problem=self.problem.replace(target_x=aligned(x, names, self.problem.target_blanks)),
            notes=[*self.notes, f"The target's {len(aligned.names):,} domains were aligned apart."],
            target_domains=aligned,
            unaligned_x=x,
        )

    def with_labels(
        self, labels: Labels, target_y: np.ndarray, warnings: Sequence[str]
    ) -> "Prepared":
        """Hands over target labels to learn from. `labels` may have gained their new classes."""
        problem, notes = self.problem.replace(target_y=target_y), list(self.notes)
        if labels.classes is not None and labels.num_classes != problem.num_classes:
            shares = problem.target_shares
            if shares is not None:  # A new class gets its share of the labels, drawn towards 0.
                old = match(np.asarray(self.labels.classes), labels.classes)
                given = target_y[target_y >= 0]
                counts = np.bincount(given, minlength=len(labels.classes))
                shares = counts / (len(given) + _ROWS_FOR_A_PRIOR)
                shares[old] = 0
                shares[old] = problem.target_shares * (1 - shares.sum())
            problem = problem.replace(
                source_y=labels.y, num_classes=labels.num_classes, target_shares=shares
            )
        if count := np.count_nonzero(problem.is_labelled * problem.target_weights):
            notes.append(f"The fit learned from the labels of {count:,} of the target's rows.")
        problem = problem if problem.is_labelled.any() else problem.replace(target_y=None)
        return dataclasses.replace(
            self, problem=problem, labels=labels, notes=notes, warnings=[*self.warnings, *warnings]
        )

    def with_earlier(self, earlier: Sequence[Earlier]) -> "Prepared":
        """Puts labelled rows of earlier targets after this target's own, in the problem alone.

        Those of a file in which some column has moved say little of this target, and would spoil
        its estimate. They join the source instead, as a domain of their own.
        """
        problem, notes = self.problem, list(self.notes)
        for table, labels in earlier:
            x = self.encoder(table)
            x = x if self.target_domains is None else self.target_domains(x, None, None)
            pair = Problem.of(x, np.zeros(len(x)), self.problem.target_x, num_classes=None)
            is_moved = shifts.measure(pair).is_moved.any()
            problem = problem.with_rows("source" if is_moved else "target", x, labels)
            reason = "differ from it, and joined the source" if is_moved else "are like its own"
            notes.append(
                f"The fit learned from {len(x):,} labelled rows of another target. They {reason}."
            )
        return dataclasses.replace(self, problem=problem, notes=notes)


def read_labels(
    source: Table, task: str | None, declared: Declared, *, label: str, **options: Any
) -> Labels:
    """The source's labels under what the user declared of their column, which is named `label`."""
    entries = map(missing.split, declared.missing)
    codes = [code for column, code in entries if name_key(column) == name_key(label)]
    as_is = name_key(label) in map(name_key, declared.as_is)
    merge = name_key(label) in map(name_key, declared.merge_spellings)
    return Labels.of(source, task, label=label, codes=codes, as_is=as_is, merge=merge, **options)


def prepare(
    source: Table,
    target: Table,
    *,
    task: str | None = None,
    declared: Declared = Declared(),
    label: str = "label",
    ignore: Sequence[str] = (),
    sample_weight: object = None,
    source_domains: object = None,
    target_shares: object = None,
    metric: str = "accuracy",
    unknown: object = None,
    backbone: str | None = None,
    group: str | None = None,
) -> Prepared:
    """Checks and encodes both tables. All that needs the user is raised at once.

    `label` and `ignore` are what the tables were read with. `group` is a carried column, or "" for
    none. The rest are as `adapt` takes them.
    """
    if source.images is None and backbone not in (None, *text.BACKBONES):
        raise ShiftaxError(
            f"{source.name} holds no images, so its backbone cannot be {backbone!r}. "
            "The backbone for text is minilm."
        )
    domains = domain_codes(source_domains, len(source))
    known, problems = None, []
    try:
        name = source.name if source.is_file else "source_y"
        labels = read_labels(source, task, declared, label=label, name=name, domains=domains)
        labels = labels.with_unknown(unknown)
        known = np.where(labels.weights > 0, labels.y, labels.unknown)
    except ShiftaxError as error:
        problems.append(error)
        if source.labels is not None:  # They still serve to find the questions on the columns.
            numbers = cells.as_numbers(source.labels)
            known = pd.factorize(source.labels)[0] if np.isnan(numbers).any() else numbers
    hints = recordings.hint(source)
    try:
        encoded = encode(
            source,
            target,
            labels=known,
            domains=domains,
            declared=_of_features(declared, label),
            backbone=backbone,
            problems=problems,
        )
    except ShiftaxError as error:
        raise ShiftaxError(" ".join([str(error), *hints])) from error
    if labels.classes is None and (target_shares is not None or metric != "accuracy"):
        raise ShiftaxError(
            "target_shares and metric are for classes, and the task is regression. "
            "Leave them out, or set the task to classification."
        )
    given = checked_weights(sample_weight, labels.y)
    weights = encoded.source_weights * labels.weights * (1 if given is None else given)
    classes = np.asarray(labels.classes)
    problem = Problem.of(
        encoded.source_x,
        labels.y,
        encoded.target_x,
        num_classes=labels.num_classes,
        source_weights=weights,
        source_domains=domains,
        target_weights=encoded.target_weights,
        target_shares=class_shares(target_shares, classes, labels.y, weights, labels.unknown_class),
        metric=metric,
    ).replace(
        source_blanks=encoded.encoder.blanks(encoded.source),
        target_blanks=encoded.encoder.blanks(encoded.target),
        views=encoded.encoder.views,
        image_shape=encoded.encoder.image_shape,
    )
    if group is None:
        ids = [name for name, why in encoded.source.left_out.items() if why in screening.IDS]
        group = groups.repeated_id(problem.source_x, source, target, ids)
    problem, on_groups = groups.assigned(problem, source, target, group)
    notes = [*labels.notes, *encoded.notes, *on_groups, *dict.fromkeys(source.notes + target.notes)]
    warnings = [*hints, *source.warnings, *target.warnings, *labels.warnings, *encoded.warnings]
    carried = {*map(name_key, [*source.carried.columns, *target.carried.columns])}
    if unmatched := [name for name in ignore if name_key(name) not in carried]:
        warnings.append(f"Neither table has a column {listed(unmatched)} to ignore.")
    tables = encoded.source, encoded.target
    return Prepared(
        problem, labels, *tables, source.columns, encoded.encoder, notes, warnings, group or None
    )


def _of_features(declared: Declared, label: str) -> Declared:
    """Without what it says of the labels."""
    key = name_key(label)
    return dataclasses.replace(
        declared,
        missing=[one for one in declared.missing if name_key(missing.split(one)[0]) != key],
        as_is=[name for name in declared.as_is if name_key(name) != key],
        merge_spellings=[name for name in declared.merge_spellings if name_key(name) != key],
    )


# Survey weights run to millions, and as counts they would swamp every penalty in float32.
_MOST_MEAN_WEIGHT = 100


def checked_weights(sample_weight: object, source_y: np.ndarray) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        values = np.array(unmasked(sample_weight), np.float64)
    except (TypeError, ValueError) as error:
        raise ShiftaxError(f"sample_weight must hold numbers ({error}).") from error
    check_length("sample_weight", values, len(source_y))
    if not (is_sound := np.isfinite(values) & (values >= 0)).all():
        row = np.argmin(is_sound)
        raise ShiftaxError(f"Row {row} of sample_weight is {values[row]}. Give 0 or more.")
    if not values.any():
        raise ShiftaxError("Every sample_weight is zero. Some source rows must have weight.")
    return values * min(_MOST_MEAN_WEIGHT / values.mean(), 1)


def domain_codes(source_domains: object, rows: int) -> np.ndarray | None:
    """Each row's source, numbered in the order in which they first occur."""
    if source_domains is None:
        return None
    codes = _factorised("source_domains", source_domains, rows)[0]
    if (codes < 0).any():
        raise ShiftaxError(
            f"Row {np.argmax(codes < 0)} of source_domains is blank. Name its source."
        )
    return codes.astype(np.int32)


def domain_names(target_domains: object, table: Table, column: str | None) -> np.ndarray | None:
    """Each target row's domain as text: those that are given, or else the table's own `column`."""
    found = positions_by_name(list(table.carried.columns), [] if column is None else [column])
    if target_domains is None and found:
        target_domains = table.carried.iloc[:, found[str(column)]]
    if target_domains is None:
        return None
    codes, distinct = _factorised("target_domains", target_domains, len(table))
    # A number is one name however it is spelled, since a reader may turn 01 into 1 or 1.0.
    numbers = cells.as_numbers(np.asarray(distinct, object))
    names = (
        tidy(str(name)) if np.isnan(number) else f"{number:.15g}"
        for name, number in zip(distinct, numbers, strict=True)
    )
    return np.array([*names, ""])[codes]


def _factorised(name: str, domains: object, rows: int) -> tuple[np.ndarray, np.ndarray]:
    values = np.asarray(unmasked(domains), object)
    check_length(name, values, rows)
    return pd.factorize(values)


def class_shares(
    target_shares: object,
    classes: np.ndarray,
    source_y: np.ndarray,
    weights: np.ndarray | None,
    unknown: int | None = None,
) -> np.ndarray | None:
    """From "source", "equal" or {label: share}. Shares may be counts or percentages.

    They are those among the known rows, so the class `unknown` gets 0.
    """
    if target_shares is None:
        return None
    if isinstance(target_shares, Mapping | pd.Series):
        given = dict(target_shares)
        if unknown is not None:
            is_other = match(np.fromiter(given, object), classes) != unknown
            given = {**dict(itertools.compress(given.items(), is_other)), classes[unknown]: 0}
        parts = _by_class(given, classes)
    else:
        check_choice(
            "target_shares, if not {label: share},", str(target_shares), ("source", "equal")
        )
        parts = np.bincount(source_y, weights, len(classes))
        parts = parts if target_shares == "source" else parts > 0
    return parts / parts.sum()


def _by_class(given: dict, classes: np.ndarray) -> np.ndarray:
    codes = match(np.fromiter(given, object), classes)
    for label, code in zip(given, codes, strict=True):
        if not 0 <= code < len(classes):
            check_choice("A label in target_shares", str(label), [*map(str, classes)])
    if len(absent := np.setdiff1d(np.arange(len(classes)), codes)):
        raise ShiftaxError(
            f"target_shares lacks the class {str(classes[absent[0]])!r}. "
            "Give each class a share, and 0 to one that the target does not have."
        )
    values = pd.to_numeric(list(given.values()), errors="coerce")
    if not (np.isfinite(values) & (values >= 0)).all() or not values.any():
        raise ShiftaxError("target_shares must hold numbers from 0 up, and not all 0.")
    return np.bincount(codes, values, len(classes))


def check_length(name: str, values: np.ndarray, rows: int) -> None:
    if values.shape != (rows,):
        raise ShiftaxError(
            f"{name} has the shape {values.shape}. Give one value for each of the {rows} rows."
        )
