"""From two tables, and what the user knows of them, to the problem that the methods take."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax.api import knowledge
from shiftax.api.tasks import Task
from shiftax.data.table import Table
from shiftax.data.tabular.sheet import listed, name_key
from shiftax.encoding import missing
from shiftax.encoding.domains import encode
from shiftax.encoding.encoder import Encoder
from shiftax.encoding.kinds import Declared
from shiftax.errors import ShiftaxError
from shiftax.problem import Problem


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A problem, with what ties it to the user's columns and labels.

    Attributes:
      problem: What the methods take.
      task: What is predicted.
      source, target: The tables, with only their features, and with codes for "missing" blank.
      inputs: The source's columns as they were read, those that were left out among them.
      encoder: From tables to the problem's rows.
      notes, warnings: As `Model` has them.
    """

    problem: Problem
    task: Task
    source: Table
    target: Table
    inputs: tuple[str, ...]
    encoder: Encoder
    notes: list[str]
    warnings: list[str]

    def with_labels(self, target_y: np.ndarray, warnings: Sequence[str]) -> "Prepared":
        """Hands over target labels to learn from, as `Task.to_learn` gives them."""
        problem, notes = self.problem.replace(target_y=target_y), list(self.notes)
        if count := np.count_nonzero(problem.is_labelled * problem.target_weights):
            notes.append(f"The fit learned from the labels of {count:,} of the target's rows.")
        problem = problem if problem.is_labelled.any() else self.problem
        return dataclasses.replace(
            self, problem=problem, notes=notes, warnings=[*self.warnings, *warnings]
        )


def read_task(
    source: Table, task: str | None, declared: Declared, *, label: str, name: str
) -> Task:
    """The source's labels under what the user declared of their column, which is named `label`."""
    entries = map(missing.split, declared.missing)
    codes = [code for column, code in entries if name_key(column) == name_key(label)]
    as_is = name_key(label) in map(name_key, declared.as_is)
    return Task.of(source, task, name=name, label=label, codes=codes, as_is=as_is)


def prepare(
    source: Table,
    target: Table,
    *,
    task: str | None = None,
    declared: Declared = Declared(),
    label: str = "label",
    ignore: Sequence[str] = (),
    sample_weight: Any = None,
    source_domains: Any = None,
    target_shares: Any = None,
    metric: str = "accuracy",
) -> Prepared:
    """Checks and encodes both tables. All that needs the user is raised at once.

    `label` and `ignore` are what the tables were read with. The rest are as `adapt` takes them.
    """
    domains = knowledge.domains(source_domains, len(source))
    known, problems = None, []
    try:
        name = source.name if source.is_file else "source_y"
        to_predict = read_task(source, task, declared, label=label, name=name)
        known = np.where(to_predict.weights > 0, to_predict.y, to_predict.unknown)
    except ShiftaxError as error:
        problems.append(error)
    encoded = encode(
        source,
        target,
        labels=known,
        domains=domains,
        declared=_of_features(declared, label),
        problems=problems,
    )
    if to_predict.classes is None and (target_shares is not None or metric != "accuracy"):
        raise ShiftaxError(
            "target_shares and metric are for classes, and the task is regression. "
            "Leave them out, or set the task to classification."
        )
    given = knowledge.weights(sample_weight, to_predict.y)
    weights = encoded.source_weights * to_predict.weights * (1 if given is None else given)
    classes = np.asarray(to_predict.classes)
    problem = Problem.of(
        encoded.source_x,
        to_predict.y,
        encoded.target_x,
        num_classes=to_predict.num_classes,
        source_weights=weights,
        source_domains=domains,
        target_weights=encoded.target_weights,
        target_shares=knowledge.shares(target_shares, classes, to_predict.y, weights),
        metric=metric,
    )
    notes = [*to_predict.notes, *encoded.notes, *dict.fromkeys(source.notes + target.notes)]
    warnings = [*source.warnings, *target.warnings, *to_predict.warnings, *encoded.warnings]
    carried = {*map(name_key, [*source.carried.columns, *target.carried.columns])}
    if unmatched := [name for name in ignore if name_key(name) not in carried]:
        warnings.append(f"Neither table has a column {listed(unmatched)} to ignore.")
    tables = encoded.source, encoded.target
    return Prepared(problem, to_predict, *tables, source.columns, encoded.encoder, notes, warnings)


def _of_features(declared: Declared, label: str) -> Declared:
    """Without what it says of the labels."""
    key = name_key(label)
    return dataclasses.replace(
        declared,
        missing=[one for one in declared.missing if name_key(missing.split(one)[0]) != key],
        as_is=[name for name in declared.as_is if name_key(name) != key],
    )
