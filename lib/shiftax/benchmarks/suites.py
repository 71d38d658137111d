"""The suites that experiments run on, by name: the benchmarks, and folders of the user's own."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from shiftax.benchmarks import folders
from shiftax.benchmarks.datasets import archives, digits, downloads, matrices, tfds_images
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.benchmarks.tasks import Domains, Origin, Suite, pairs, rows
from shiftax.errors import ShiftaxError, check_choice

SKEWED = "_skewed"
# Groups of suites that are not downloaded. docs/data.md says where each table comes from.
IN_DATA_FOLDER = {
    "tables": "Real tables, mostly with a change of instrument or subject",
    "more_tables": "More of those",
    "natural_shifts": "Real tables with a change of population",
}


def find(
    name: str, data_dir: Path | None = None, options: Mapping[str, Any] | None = None
) -> dict[str, Suite]:
    """The suite of that name or path, or all that a folder's index names.

    A folder is looked for from the current one, and then in the data folder. `options` say how
    its tables are read.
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
        key + SKEWED: dataclasses.replace(folders.skewed(suite), tasks=folders.tasks_to_skew(suite))
        for key, suite in found.items()
    }
    if not any(suite.tasks for suite in found.values()):
        raise ShiftaxError(f"{folder} has no task with classes and enough rows to be skewed.")
    return {key: suite for key, suite in found.items() if suite.tasks}


def _matrices(dataset: str, source: str, target: str, origin: Origin, _: Any) -> Domains:
    load = functools.partial(matrices.load_domain, dataset, data_dir=origin.data_dir)
    return Domains(load(source), load(target))


def _photographs(
    archive: archives.Archive, source: str, target: str, origin: Origin, _: Any
) -> Domains:
    folder = functools.partial(archive.folder, data_dir=origin.data_dir)
    return folders.photographs(folder(source), folder(target), origin)


def _digits(source: str, target: str, origin: Origin, random: np.random.Generator) -> Domains:
    """A name may end in @split. Two sets of the user's own keep the source's size and colour."""
    (source, _, source_split), (target, _, target_split) = (
        n.partition("@") for n in (source, target)
    )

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


def _digits_rgb(source: str, target: str, origin: Origin, _: Any) -> Domains:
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
    name: Suite(
        benchmark.summary,
        pairs(*benchmark.domains),
        functools.partial(_matrices, name),
        draws_rows=False,
        is_open=True,
        domains=benchmark.domains,
    )
    for name, benchmark in matrices.BENCHMARKS.items()
} | {
    archive.name: Suite(
        summary,
        pairs(*archive.digests),
        functools.partial(_photographs, archive),
        draws_rows=False,
        is_open=True,
        domains=tuple(archive.digests),
    )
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
            folders.skewed(suite, rarest=0.1),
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
    "digits_rgb": Suite(
        "MNIST, USPS, SVHN and MNIST-M as 28×28 images in colour",
        pairs(*digits.NAMES),
        _digits_rgb,
        draws_rows=False,
        is_open=True,
        domains=digits.NAMES,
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
