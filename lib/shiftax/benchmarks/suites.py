"""The suites that experiments run on, by name: the benchmarks, and folders of the user's own.

A name that is not a benchmark's is a folder. It is looked for from the current folder, and then in
the data folder, which is `--data_dir` or `SHIFTAX_DATA_DIR`. A benchmark that is not in the data
folder is downloaded. In the suite `digits`, a domain may be any prepared TFDS image set.

`NAME_skewed` is a suite with rare and missing classes in each target. In an order that the seed
draws, a fifth of the classes, rounded down, keep no rows, and the others keep a share that falls
geometrically from all of their rows to 15%. A folder's skewed form has its first two tasks, less
any that some order would leave with under 60 target rows. A benchmark's skewed form keeps every
task, and its shares fall to 10%.
"""

import dataclasses
import functools
import zlib
from pathlib import Path

import numpy as np

from shiftax.benchmarks import folders
from shiftax.benchmarks.datasets import archives, digits, downloads, matrices, tfds_images
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.benchmarks.tasks import Domains, Origin, Suite, Task, pairs, rows
from shiftax.errors import ShiftaxError, check_choice
from shiftax.settings import Values

SKEWED = "_skewed"
_SKEWED_TASKS = 2
_RAREST_SHARE = 0.15
_FEWEST_SKEWED_ROWS = 60
# Groups of suites that are not downloaded. docs/data.md says where each table comes from.
IN_DATA_FOLDER = {
    "tables": "Real tables, mostly with a change of instrument or subject",
    "more_tables": "More of those",
    "natural_shifts": "Real tables with a change of population",
}


def find(
    name: str, data_dir: Path | None = None, options: Values | None = None
) -> dict[str, Suite]:
    """The suite of that name or path, or all that a folder's index names.

    `options` say how a folder's tables are read.
    """
    if name in SUITES:
        return {name: SUITES[name]}
    root = downloads.data_folder(data_dir)
    places = [
        (stem, place)
        for stem in filter(None, (name, name.removesuffix(SKEWED)))
        for place in (Path(stem).expanduser(), *([root / stem] if root else []))
        if place.is_dir()
    ]
    if not places:
        try:
            check_choice("config.suites", name, SUITES)
        except ShiftaxError as error:
            where = f"here or in {root}" if root else "here, and no --data_dir is given"
            raise ShiftaxError(f"{error}\nNor is there a folder of that name {where}.") from None
    stem, folder = places[0]
    found = {
        Path(stem, inner).as_posix(): folders.suite(folder / inner, options or {})
        for inner in folders.index(folder) or [""]
    }
    if stem == name:
        return found
    found = {
        key + SKEWED: dataclasses.replace(_skewed(suite), tasks=_tasks_to_skew(suite))
        for key, suite in found.items()
    }
    if not any(suite.tasks for suite in found.values()):
        raise ShiftaxError(f"{folder} has no task with classes and enough rows to be skewed.")
    return {key: suite for key, suite in found.items() if suite.tasks}


def _skewed(plain: Suite, *, rarest: float = _RAREST_SHARE) -> Suite:
    """The suite in whose targets the rarest class that is left keeps the share `rarest`."""

    def read(source: str, target: str, origin: Origin, random: np.random.Generator) -> Domains:
        whole = plain.read(source, target, origin, random)
        # With the seed alone, the same class would be the rare one in every two-class task.
        name = zlib.crc32(f"{source}->{target}".encode())
        random = np.random.default_rng([int(random.integers(2**32)), name])
        codes = _as_codes(whole)
        order = random.permutation(np.unique(codes[codes >= 0]))
        kept = [
            random.permutation(members)[: round(share * len(members))]
            for code, share in zip(order, _kept_shares(len(order), rarest), strict=True)
            for members in [np.flatnonzero(codes == code)]
        ]
        return whole._replace(target=rows(whole.target, np.sort(np.concatenate(kept))))

    return dataclasses.replace(plain, read=read, draws_rows=True, is_open=False)


def _tasks_to_skew(plain: Suite) -> tuple[str, ...]:
    """The first two tasks, less any whose target some draw would leave with too few rows."""

    def is_large(task: str) -> bool:
        sources, targets = plain.names(task)
        codes = _as_codes(plain.read(sources[0], targets[0], Origin(), np.random.default_rng(0)))
        counts = np.sort(np.unique(codes[codes >= 0], return_counts=True)[1])
        return np.round(counts * _kept_shares(len(counts))).sum() >= _FEWEST_SKEWED_ROWS

    return () if plain.regresses else tuple(filter(is_large, plain.tasks[:_SKEWED_TASKS]))


def _as_codes(domains: Domains) -> np.ndarray:
    """The target's classes as numbers, with −1 for a blank."""
    labels = domains.target.y
    return Task.of(*domains).truth if labels.dtype.kind == "U" else labels


def _kept_shares(classes: int, rarest: float = _RAREST_SHARE) -> np.ndarray:
    missing = classes // 5
    return np.concatenate([np.geomspace(1, rarest, classes - missing), np.zeros(missing)])


def _matrices(dataset: str, source: str, target: str, origin: Origin, _: object) -> Domains:
    load = functools.partial(matrices.load_domain, dataset, data_dir=origin.data_dir)
    return Domains(load(source), load(target))


def _photographs(
    archive: archives.Archive, source: str, target: str, origin: Origin, _: object
) -> Domains:
    folder = functools.partial(archive.folder, data_dir=origin.data_dir)
    return folders.photographs(folder(source), folder(target), origin)


def _digits(source: str, target: str, origin: Origin, random: np.random.Generator) -> Domains:
    """A name may end in @split. Two sets of the user's own keep the source's size and colour."""
    source, _, source_split = source.partition("@")
    target, _, target_split = target.partition("@")

    def load(name: str, split: str, shape: tuple[int, ...] | None) -> Domain:
        domain = tfds_images.load_images(
            name, split=split or None, shape=shape, data_dir=origin.data_dir
        )
        if {source, target} != {"mnist", "usps"} or split:
            return domain
        return rows(domain, random.permutation(len(domain.y))[: 2000 if name == "mnist" else 1800])

    has_digits = source in digits.NAMES or target in digits.NAMES
    first = load(source, source_split, tfds_images.DIGIT_SHAPE if has_digits else None)
    return Domains(first, load(target, target_split, first.x.shape[1:]))


def _digits_rgb(source: str, target: str, origin: Origin, _: object) -> Domains:
    load = functools.partial(tfds_images.load_images, shape=(28, 28, 3), data_dir=origin.data_dir)
    return Domains(load(source), load(target))


def _imbalanced(source: str, target: str, origin: Origin, random: np.random.Generator) -> Domains:
    def load(name: str, *counts: int) -> Domain:
        domain = tfds_images.load_images(name, data_dir=origin.data_dir)
        order = random.permutation(len(domain.y))
        kept = [order[domain.y[order] == digit][:count] for digit, count in enumerate(counts)]
        return rows(domain, random.permutation(np.concatenate(kept)))

    return Domains(load(source, 1000, 100), load(target, 100, 1000))


def _polluted(_: str, __: str, origin: Origin, random: np.random.Generator) -> Domains:
    usps, mnist, *_others = _matrices("digits16", "usps", "mnist", origin, random)
    sound, target = (rows(usps, half) for half in np.split(random.permutation(len(usps.y)), 2))
    count = len(sound.y)
    x = np.concatenate([sound.x, random.permutation(mnist.x)[:count]])
    y = np.concatenate([sound.y, random.integers(10, size=count, dtype=np.int32)])
    return Domains(Domain(x, y), target, clean=np.arange(len(y)) < count)


_PLAIN = {
    name: Suite.of(benchmark.summary, benchmark.storage, functools.partial(_matrices, name))
    for name, benchmark in matrices.BENCHMARKS.items()
} | {
    archive.name: Suite.of(summary, archive.digests, functools.partial(_photographs, archive))
    for archive, summary in [
        (archives.OFFICE31, "Office-31 photographs, 31 classes"),
        (archives.PACS, "PACS: photographs, paintings, cartoons and sketches, 7 classes"),
    ]
}
_DIGIT_TASKS = ("svhn->mnist", *pairs("mnist", "usps"))
SUITES = {
    **_PLAIN,
    **{
        name + SKEWED: dataclasses.replace(
            _skewed(suite, rarest=0.1),
            summary=f"{name} with rare and missing classes in the target",
        )
        for name, suite in _PLAIN.items()
    },
    "digits": Suite(
        "MNIST, USPS and SVHN as grey 28×28 images, or any prepared TFDS image sets",
        _DIGIT_TASKS,
        _digits,
        is_open=True,
    ),
    "digits_rgb": Suite.of(
        "MNIST, USPS, SVHN and MNIST-M as 28×28 images in colour", digits.NAMES, _digits_rgb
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
