"""What a suite and a task are, wherever their rows come from.

The task `amazon->webcam` has one source and a target. `amazon+webcam->dslr` has several sources:
a scaling by domain treats each apart, and an objective sees each row's `source_domains`. In
`real->clipart_train->clipart_test` the third domain is a test split. Only the test split is scored,
and no fit reads it.

A protocol cuts the sorted classes into thirds, of which the last takes any remainder. That needs a
source with six classes or more.

=========== ================== ======================== ==============
Protocol    Source             Target                   Main measure
=========== ================== ======================== ==============
`closed`    All classes        All classes              Accuracy
`partial`   All classes        First third              Accuracy
`open`      First third        First and last thirds    H-score
`universal` First two thirds   First and last thirds    H-score
=========== ================== ======================== ==============

The config's `classes` may list each domain's classes instead. A class goes by its folder's name or
its label, and in the benchmarks of matrices and digits by its number from 0. For tables, only a
class that the source's file has can be listed. Lists, and every protocol but `closed`, need a label
on every target row, and cannot be combined with a test split.
"""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.data.reading.images import ImageRows
from shiftax.data.reading.table import Table, stacked
from shiftax.data.reading.tabular.columns import lacking
from shiftax.errors import ShiftaxError, check_choice
from shiftax.problem import Problem, Rows
from shiftax.settings import Values, as_tuple

# The thirds that the source and the target keep. For Office-31 they are 0–9, 10–19 and 20–30.
PROTOCOLS = {
    "closed": ((0, 1, 2), (0, 1, 2)),
    "partial": ((0, 1, 2), (0,)),
    "open": ((0,), (0, 2)),
    "universal": ((0, 1), (0, 2)),
}
DOMAINS = ("source", "target")


class Origin(NamedTuple):
    """Where data comes from, and how images become rows: with no backbone they stay images.

    With `lower_stages` they become the maps that the backbone's last stage reads.
    """

    data_dir: Path | None = None
    backbone: str | None = None
    weights: str | None = None
    lower_stages: bool = False


class Domains(NamedTuple):
    """A task's rows as they were read.

    Attributes:
      source, target: Their labels are classes from 0, or the classes' names.
      clean: Marks the uncorrupted rows of a polluted source.
      source_domains: Of several sources, each row's.
      test: A split of the target that is scored in its place, and that training never sees.
    """

    source: Domain
    target: Domain
    clean: np.ndarray | None = None
    source_domains: np.ndarray | None = None
    test: Domain | None = None


class Task(NamedTuple):
    """A method gets the problem. `truth`, the target's labels, and `clean` only evaluate.

    In `truth` a blank is −1, or NaN in regression, and C or more is a class that the source lacks.
    `classes` are the labels that a user's own files give the classes. If `has_unknown`, a row of
    such a class is to be rejected as unknown. `names` are those of folders of images, by class.
    """

    problem: Problem
    truth: np.ndarray
    clean: np.ndarray | None = None
    classes: np.ndarray | None = None
    has_unknown: bool = False
    names: Sequence[str] | None = None

    @staticmethod
    def of(
        source: Domain,
        target: Domain,
        clean: np.ndarray | None = None,
        source_domains: np.ndarray | None = None,
        test: Domain | None = None,
    ) -> "Task":
        """Classes that have names are matched by them. Those that the source lacks come last."""
        labels = [source.y, target.y, *([] if test is None else [test.y])]
        names = None
        if source.y.dtype.kind in "UO":
            new = np.setdiff1d(np.concatenate(labels[1:]), source.y)
            names = [*np.unique(source.y), *new]
            labels = [pd.Index(names).get_indexer(one).astype(np.int32) for one in labels]
        count = int(labels[0].max()) + 1
        problem = Problem.of(
            source.x, labels[0], target.x, num_classes=count, source_domains=source_domains
        )
        task = Task(problem, labels[1], clean, names=names)
        return task if test is None else task.with_test(test.x, labels[2])

    def with_test(self, x: Rows, truth: np.ndarray) -> "Task":
        """Only these rows are then scored. They join the target at weight 0, which no fit reads."""
        blank = np.full(len(self.truth), -1 if self.problem.num_classes else np.nan)
        return self._replace(problem=with_idle_rows(self.problem, x), truth=np.r_[blank, truth])

    def with_protocol(self, protocol: str, lists: Values | None = None) -> "Task":
        """Keeps the classes that the protocol, or else the user's own lists, give each domain."""
        if protocol == "closed" and not lists:
            return self
        if (self.truth < 0).any():
            raise ShiftaxError(
                f"protocol={protocol!r} needs every target label, and no test split."
            )
        if lists:
            of_source, of_target = (self._listed(lists[domain], domain) for domain in DOMAINS)
        else:
            of_source, of_target = self._thirds(protocol)
        problem = self.problem
        in_source = np.flatnonzero(np.isin(problem.source_y, of_source))
        in_target = np.flatnonzero(np.isin(self.truth, of_target))
        # The source's classes come first, since any class past them is unknown.
        order = pd.Index(np.r_[of_source, np.setdiff1d(np.arange(self.truth.max() + 1), of_source)])
        source_x, target_x = taken(problem.source_x, in_source), taken(problem.target_x, in_target)
        problem = problem.replace(source_x=None, target_x=None).rows(in_source, in_target)
        source_y = order.get_indexer(problem.source_y).astype(np.int32)
        return Task(
            problem.replace(
                source_x=source_x, source_y=source_y, target_x=target_x, num_classes=len(of_source)
            ),
            order.get_indexer(self.truth[in_target]).astype(np.int32),
            None if self.clean is None else self.clean[in_source],
            None if self.classes is None else self.classes[of_source],
            has_unknown=not np.isin(of_target, of_source).all(),
        )

    def _thirds(self, protocol: str) -> list[np.ndarray]:
        """The classes that each domain keeps."""
        if (size := (self.problem.num_classes or 0) // 3) < 2:
            raise ShiftaxError(
                f"protocol={protocol!r} needs a source with six classes or more, or config.classes."
            )
        if not np.isin(PROTOCOLS[protocol][1], np.minimum(self.truth // size, 2)).all():
            raise ShiftaxError(
                f"protocol={protocol!r} needs target rows of the first {size} classes and, unless "
                "it is partial, of the last third. This target lacks them."
            )
        every = np.arange(self.problem.num_classes or 0), np.arange(self.truth.max() + 1)
        return [
            classes[np.isin(np.minimum(classes // size, 2), thirds)]
            for classes, thirds in zip(every, PROTOCOLS[protocol], strict=True)
        ]

    def _listed(self, wanted: object, domain: str) -> np.ndarray:
        """The numbers of the classes that the user names, which must have rows in that domain."""
        names = self.classes if self.names is None else self.names
        held = np.unique(self.problem.source_y if domain == "source" else self.truth).tolist()
        if names is None:
            by_name = {str(number): number for number in held}
        else:
            by_name = {str(names[number]): number for number in held if number < len(names)}
        # A list file's classes are numbers, padded with zeros so that they sort.
        by_name = {str(int(key)): at for key, at in by_name.items() if key.isdecimal()} | by_name
        for name in as_tuple(wanted):
            check_choice(f"A class in config.classes.{domain}", str(name), by_name)
        return np.unique([by_name[str(name)] for name in as_tuple(wanted)])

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


# Takes the names of a source and a target, and gives their rows.
Read = Callable[[str, str, Origin, np.random.Generator], Domains]


@dataclasses.dataclass(frozen=True, eq=False)
class Suite:
    """Tasks that are reported together.

    Attributes:
      summary: One line.
      tasks: Those that it runs by default.
      read: `read(source, target, origin, random)` gives the rows of one pair of domains.
      draws_rows: Whether those depend on the seed.
      is_open: Whether a task may join any of `domains`, or any names at all if that is empty.
      domains: See `is_open`.
      regresses: Whether its tasks are regression.
      make_task: `make_task(domains, raw)` turns the rows into a task. With `raw` it leaves images
        and windows of a signal as they are, for a network.
      files: The user's own files or folders that it reads.
    """

    summary: str
    tasks: tuple[str, ...]
    read: Read
    draws_rows: bool = True
    is_open: bool = False
    domains: tuple[str, ...] = ()
    regresses: bool = False
    make_task: Callable[[Domains, bool], Task] = lambda domains, raw: Task.of(*domains)
    files: tuple[Path, ...] = ()

    @staticmethod
    def of(summary: str, domains: Collection[str], read: Read) -> "Suite":
        """The suite of all ordered pairs of domains whose rows do not depend on the seed."""
        tasks = pairs(*domains)
        return Suite(summary, tasks, read, draws_rows=False, is_open=True, domains=tuple(domains))

    def has(self, task: str) -> bool:
        sources, targets = self.names(str(task))
        names = {*sources, *targets}
        is_sound = len(targets) in (1, 2) and len(set(sources)) == len(sources) and all(names)
        is_known = not self.domains or names <= {*self.domains}
        return task in self.tasks or (self.is_open and is_sound and is_known)

    def load(
        self,
        task: str,
        origin: Origin = Origin(),
        *,
        seed: int,
        max_rows: int | None = None,
        raw: bool = False,
    ) -> Task:
        """A domain with more than `max_rows` rows keeps that many, drawn by the seed."""
        (sources, targets), random = self.names(task), np.random.default_rng(seed)
        read = [self.read(name, targets[0], origin, random) for name in sources]
        tests = [self.read(sources[0], name, origin, random).target for name in targets[1:]]

        def kept(domain: Domain) -> np.ndarray | None:
            is_long = max_rows and len(domain.y) > max_rows
            return np.sort(random.permutation(len(domain.y))[:max_rows]) if is_long else None

        in_sources = [kept(one.source) for one in read]
        parts = [rows(one.source, places) for one, places in zip(read, in_sources, strict=True)]
        target, *tests = (rows(one, kept(one)) for one in (read[0].target, *tests))
        clean = read[0].clean
        if clean is not None and in_sources[0] is not None:
            clean = clean[in_sources[0]]
        source = Domain(joined([part.x for part in parts]), np.concatenate([p.y for p in parts]))
        domains = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.y) for part in parts])
        return self.make_task(Domains(source, target, clean, domains, *tests), raw)

    def names(self, task: str) -> tuple[list[str], list[str]]:
        """The task's sources, and its target with any test split."""
        source, *targets = task.split("->")
        return [source] if source in self.domains else source.split("+"), targets


def pairs(*domains: str) -> tuple[str, ...]:
    return tuple(f"{one}->{other}" for one, other in itertools.permutations(domains, 2))


def rows(domain: Domain, kept: np.ndarray | None) -> Domain:
    return domain if kept is None else Domain(taken(domain.x, kept), domain.y[kept])


def taken(x: Rows | Table, kept: np.ndarray) -> Any:
    """Some rows of an array, of a table, or of images that stay on disk."""
    return x.take(kept) if isinstance(x, Table | ImageRows) else x[kept]


def joined(parts: Sequence[Any]) -> Any:
    """The rows of several of those, one after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Table):
        for part in parts:
            if absent := [name for name in first.columns if name not in part.columns]:
                raise lacking(part.name, absent, [*part.columns])
        return stacked([part.select(first.columns) for part in parts])
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise ShiftaxError(f"The domains of a task must have rows of one shape, and not {shapes}.")
    if isinstance(first, ImageRows):
        return ImageRows([path for part in parts for path in part.paths], size=first.shape[1])
    return np.concatenate([part[np.arange(len(part))] for part in parts])


def with_idle_rows(problem: Problem, x: Rows) -> Problem:
    """With more target rows, of weight 0, which a fit predicts and never learns from."""
    blanks, groups = problem.target_blanks, problem.target_groups
    return problem.replace(
        target_x=joined([problem.target_x, x]),
        target_weights=np.pad(problem.target_weights, (0, len(x))),
        target_blanks=None if blanks is None else np.pad(blanks, ((0, len(x)), (0, 0))),
        target_groups=None if groups is None else np.pad(groups, (0, len(x))),
    )
