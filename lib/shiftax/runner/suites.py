"""The tasks that experiments run on: which rows are the source, and which the target."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftax.api.embedding import embed
from shiftax.data import benchmarks, images, office31, pixels, tfds_images
from shiftax.data.benchmarks import Domain
from shiftax.problem import Problem
from shiftax.reporting.progress import progress_bar


class Origin(NamedTuple):
    """Where data comes from, and how images become rows: with no backbone they stay images."""

    data_dir: Path | None
    backbone: str | None = None
    weights: str | None = None


class Task(NamedTuple):
    """`target.y` and `clean`, which marks the sound rows of a polluted source, only evaluate."""

    source: Domain
    target: Domain
    clean: np.ndarray | None = None

    @property
    def num_classes(self) -> int:
        return int(self.source.y.max()) + 1

    @property
    def problem(self) -> Problem:
        return Problem.of(self.source.x, self.source.y, self.target.x, num_classes=self.num_classes)


@dataclasses.dataclass(frozen=True)
class Suite:
    """`load(source, target, origin, random)` gives a task, which may draw its rows by the seed.

    An open suite takes any names of domains.
    """

    summary: str
    tasks: tuple[str, ...]
    load: Callable[[str, str, Origin, np.random.Generator], Task]
    draws_rows: bool = True
    is_open: bool = False


def pairs(*domains: str) -> tuple[str, ...]:
    return tuple(f"{source}->{target}" for source, target in itertools.permutations(domains, 2))


def load_task(suite: str, task: str, origin: Origin, *, seed: int) -> Task:
    source, target = task.split("->")
    return SUITES[suite].load(source, target, origin, np.random.default_rng(seed))


def _rows(domain: Domain, rows: np.ndarray) -> Domain:
    return Domain(domain.x[rows], domain.y[rows])


def _matrices(dataset: str, source: str, target: str, origin: Origin, _: Any) -> Task:
    load = functools.partial(benchmarks.load_domain, dataset, data_dir=origin.data_dir)
    return Task(load(source), load(target))


@functools.lru_cache(maxsize=3)
def _office_domain(name: str, origin: Origin) -> Domain:
    folder = images.scan(office31.office31_folder(name, data_dir=origin.data_dir), labelled=True)
    labels = np.unique(np.array(folder.labels), return_inverse=True)[1].astype(np.int32)
    if origin.backbone is None:
        lazy_rows: Any = pixels.ImageRows(folder.paths, size=256)
        return Domain(lazy_rows, labels)
    with progress_bar(f"Embedding {name}") as report:
        x = embed(folder.paths, backbone=origin.backbone, weights=origin.weights, progress=report)
    return Domain(x, labels)


def _office(source: str, target: str, origin: Origin, _: Any) -> Task:
    return Task(_office_domain(source, origin), _office_domain(target, origin))


def _digits(source: str, target: str, origin: Origin, random: np.random.Generator) -> Task:
    def load(name: str) -> Domain:
        domain = tfds_images.load_images(name, data_dir=origin.data_dir)
        if {source, target} != {"mnist", "usps"}:
            return domain
        return _rows(domain, random.permutation(len(domain.y))[: 2000 if name == "mnist" else 1800])

    return Task(load(source), load(target))


def _imbalanced(source: str, target: str, origin: Origin, random: np.random.Generator) -> Task:
    def load(name: str, *counts: int) -> Domain:
        domain = tfds_images.load_images(name, data_dir=origin.data_dir)
        order = random.permutation(len(domain.y))
        rows = [order[domain.y[order] == digit][:count] for digit, count in enumerate(counts)]
        return _rows(domain, random.permutation(np.concatenate(rows)))

    return Task(load(source, 1000, 100), load(target, 100, 1000))


def _polluted(_: str, __: str, origin: Origin, random: np.random.Generator) -> Task:
    usps, mnist, _clean = _matrices("digits16", "usps", "mnist", origin, random)
    sound, target = (_rows(usps, half) for half in np.split(random.permutation(len(usps.y)), 2))
    count = len(sound.y)
    x = np.concatenate([sound.x, random.permutation(mnist.x)[:count]])
    y = np.concatenate([sound.y, random.integers(10, size=count, dtype=np.int32)])
    return Task(Domain(x, y), target, clean=np.arange(len(y)) < count)


def _skewed(suite: Suite, *arguments: Any) -> Task:
    """In a random order, the target's classes keep from all to a tenth of their rows."""
    task, random = suite.load(*arguments), arguments[-1]
    missing = task.num_classes // 5
    shares = np.concatenate([np.geomspace(1, 0.1, task.num_classes - missing), np.zeros(missing)])
    kept = random.random(len(task.target.y)) < random.permutation(shares)[task.target.y]
    return Task(task.source, _rows(task.target, np.flatnonzero(kept)))


_PLAIN = {
    name: Suite(
        benchmark.summary,
        pairs(*benchmark.domains),
        functools.partial(_matrices, name),
        draws_rows=False,
    )
    for name, benchmark in benchmarks.BENCHMARKS.items()
} | {
    "office31": Suite(
        "Office-31 photographs, 31 classes",
        pairs("amazon", "dslr", "webcam"),
        _office,
        draws_rows=False,
    ),
}
_DIGIT_TASKS = ("svhn->mnist", *pairs("mnist", "usps"))
SUITES = {
    **_PLAIN,
    **{
        f"{name}_skewed": Suite(
            f"{name} with rare and missing classes in the target",
            suite.tasks,
            functools.partial(_skewed, suite),
        )
        for name, suite in _PLAIN.items()
    },
    "digits": Suite(
        "MNIST, USPS, SVHN or any prepared TFDS image set, as grey 28×28 images",
        _DIGIT_TASKS,
        _digits,
        is_open=True,
    ),
    "digits_imbalanced": Suite(
        "The digits 0 and 1: 1000:100 in the source, 100:1000 in the target",
        _DIGIT_TASKS,
        _imbalanced,
    ),
    "polluted": Suite(
        "USPS, from a source that is half MNIST with random labels", ("polluted->usps",), _polluted
    ),
}
