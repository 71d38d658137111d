"""From two tables, and what the user knows of them, to the problem that the methods take."""

import dataclasses
from typing import Any

import numpy as np

from shiftax.api import knowledge
from shiftax.api.tasks import Task
from shiftax.data.table import Table
from shiftax.encoding.domains import encode
from shiftax.encoding.encoder import Encoder
from shiftax.encoding.kinds import Declared
from shiftax.errors import ShiftaxError
from shiftax.problem import Problem


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A problem, with what ties it to the user's columns and labels. See `Model`."""

    problem: Problem
    classes: np.ndarray | None
    columns: tuple[str, ...]
    encoder: Encoder
    notes: list[str]


def prepare(
    source: Table,
    target: Table,
    task: Task,
    *,
    declared: Declared = Declared(),
    sample_weight: Any = None,
    source_domains: Any = None,
    target_y: np.ndarray | None = None,
    target_shares: Any = None,
    metric: str = "accuracy",
) -> Prepared:
    """`target_y` is as `Task.to_learn` gives it. The rest are as `adapt` takes them."""
    if task.classes is None and (target_shares is not None or metric != "accuracy"):
        raise ShiftaxError(
            "target_shares and metric are for classes, and the task is regression. "
            "Leave them out, or set the task to classification."
        )
    given = knowledge.weights(sample_weight, task.y)
    domains = knowledge.domains(source_domains, len(source))
    encoded = encode(source, target, labels=task.y, domains=domains, declared=declared)
    weights = encoded.source_weights * task.weights * (1 if given is None else given)
    problem = Problem.of(
        encoded.source_x,
        task.y,
        encoded.target_x,
        num_classes=task.num_classes,
        source_weights=weights,
        source_domains=domains,
        target_weights=encoded.target_weights,
        target_y=target_y,
        target_shares=knowledge.shares(target_shares, np.asarray(task.classes), task.y, weights),
        metric=metric,
    )
    notes = [*task.notes, *encoded.notes]
    if count := np.count_nonzero(problem.is_labelled * problem.target_weights):
        notes.append(f"The fit learned from the labels of {count:,} of the target's rows.")
    if not problem.is_labelled.any():
        problem = problem.replace(target_y=None)
    return Prepared(problem, task.classes, source.columns, encoded.encoder, notes)
