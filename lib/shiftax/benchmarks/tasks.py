"""What a suite and a task are, wherever their rows come from."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.io.table import Table
from shiftax.problem import Problem


class Origin(NamedTuple):
    """Where data comes from, and how images become rows: with no backbone they stay images.

    With `lower_stages` they become the maps that the backbone's last stage reads.
    """

    data_dir: Path | None = None
    backbone: str | None = None
    weights: str | None = None
    lower_stages: bool = False


class Domains(NamedTuple):
    """A task's rows as they were read. `clean` marks the uncorrupted rows of a polluted source."""

    source: Domain
    target: Domain
    clean: np.ndarray | None = None


class Task(NamedTuple):
    """A method gets the problem. `truth`, the target's labels, and `clean` only evaluate.

    In `truth` a blank is −1, or NaN in regression, and C or more is a class that the source lacks.
    `classes` are the labels that a user's own files give the classes.
    """

    problem: Problem
    truth: np.ndarray
    clean: np.ndarray | None = None
    classes: np.ndarray | None = None

    @staticmethod
    def of(source: Domain, target: Domain, clean: np.ndarray | None = None) -> "Task":
        problem = Problem.of(source.x, source.y, target.x, num_classes=int(source.y.max()) + 1)
        return Task(problem, target.y, clean)

    def with_labels(self, rows: np.ndarray) -> "Task":
        """Hands over the labels of these target rows, which then no longer evaluate.

        The problem gains any class of theirs that the source lacks.
        """
        classes = self.problem.num_classes
        blank = -1 if classes else np.nan
        is_given = np.isin(np.arange(len(self.truth)), rows)
        problem = self.problem.replace(target_y=np.where(is_given, self.truth, blank))
        if not problem.is_labelled.any():
            problem = self.problem
        elif classes:
            problem = problem.replace(num_classes=max(classes, int(problem.target_y.max()) + 1))
        return self._replace(problem=problem, truth=np.where(is_given, blank, self.truth))

    @property
    def actual_shares(self) -> np.ndarray:
        """The share that each of the source's classes has among the target's rows of them."""
        counts = (self.truth[:, None] == np.arange(self.problem.num_classes or 0)).sum(axis=0)
        return counts / counts.sum()


@dataclasses.dataclass(frozen=True, eq=False)
class Suite:
    """Tasks that are reported together.

    Attributes:
      summary: One line.
      tasks: Those that it runs by default.
      read: `read(source, target, origin, random)` gives a task's rows.
      draws_rows: Whether those depend on the seed.
      is_open: Whether a task may pair any of `domains`, or any names at all if that is empty.
      domains: See `is_open`.
      regresses: Whether its tasks are regression.
      make_task: `make_task(*domains)` turns the rows into a task.
      files: The user's own files or folders that it reads.
    """

    summary: str
    tasks: tuple[str, ...]
    read: Callable[[str, str, Origin, np.random.Generator], Domains]
    draws_rows: bool = True
    is_open: bool = False
    domains: tuple[str, ...] = ()
    regresses: bool = False
    make_task: Callable[..., Task] = Task.of
    files: tuple[Path, ...] = ()

    def has(self, task: str) -> bool:
        names = str(task).split("->")
        is_pair = len(names) == 2 and set(names) <= set(self.domains or names)
        return task in self.tasks or (self.is_open and is_pair)

    def load(
        self, task: str, origin: Origin = Origin(), *, seed: int, max_rows: int | None = None
    ) -> Task:
        """A domain with more than `max_rows` rows keeps that many, drawn by the seed."""
        names, random = task.split("->"), np.random.default_rng(seed)
        source, target, clean = self.read(names[0], names[1], origin, random)
        if max_rows and len(source.y) > max_rows:
            kept = np.sort(random.permutation(len(source.y))[:max_rows])
            source, clean = rows(source, kept), None if clean is None else clean[kept]
        if max_rows and len(target.y) > max_rows:
            target = rows(target, np.sort(random.permutation(len(target.y))[:max_rows]))
        return self.make_task(source, target, clean)


def pairs(*domains: str) -> tuple[str, ...]:
    return tuple(f"{one}->{other}" for one in domains for other in domains if one != other)


def rows(domain: Domain, kept: np.ndarray) -> Domain:
    x: Any = domain.x
    x = x.take(kept) if isinstance(x, Table) else x[kept]
    return Domain(x, domain.y[kept])
