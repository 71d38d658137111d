"""A folder of the user's own as a suite: for each domain a table, or a folder or list of images."""

import dataclasses
import functools
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftax.api.reading import Reader
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.benchmarks.tasks import Domains, Origin, Suite, Task, pairs, rows
from shiftax.data.encoding import labels, recordings, signals
from shiftax.data.encoding.images import PIXELS
from shiftax.data.encoding.looks import Declared
from shiftax.data.encoding.preparing import prepare, read_labels
from shiftax.data.reading import images, tables
from shiftax.errors import ShiftaxError, check_choice, warn
from shiftax.runtime.progress import progress_bar
from shiftax.settings import as_tuple

INDEX = "index.json"
_DECLARED = tuple(field.name for field in dataclasses.fields(Declared))
# As the flags of `shiftax fit`.
OPTIONS = ("task", "label", "ignore", "encoding", "backbone", "group", "time", "window", *_DECLARED)
_NOT_DOMAINS = ("readme", "license", "licence", "__macosx", "__pycache__")

_SKEWED_TASKS = 2
_RAREST_SHARE = 0.15
_FEWEST_SKEWED_ROWS = 60


def index(folder: Path) -> dict[str, dict[str, Any]]:
    """What the folder's index, if it has one, says of each suite inside it."""
    if not (path := folder / INDEX).is_file():
        return {}
    form = 'Write it as {"FOLDER": {"tasks": ["a->b"]}}, beside the folders that it names.'
    try:
        entries = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ShiftaxError(f"{path} is not JSON ({error}). {form}") from error
    if not isinstance(entries, dict) or not all(isinstance(one, dict) for one in entries.values()):
        raise ShiftaxError(f"{path} is not an index of suites. {form}")
    return entries


def suite(folder: Path, options: Mapping[str, Any]) -> Suite:
    """`options` win over what the index beside the folder says of it."""
    entry = index(folder.absolute().parent).get(folder.absolute().name, {}) | dict(options)
    paths = _domains(folder)
    tasks = tuple(dict.fromkeys(as_tuple(entry.get("tasks", pairs(*paths)))))
    if not tasks:
        raise ShiftaxError(f"The index gives {folder} no tasks. Name some, or leave `tasks` out.")
    common: dict[str, Any] = {"draws_rows": False, "is_open": True, "domains": tuple(paths)}
    common |= {"summary": str(folder), "tasks": tasks, "files": tuple(paths.values())}
    of_images = Suite(
        read=lambda s, t, origin, _: photographs(paths[s], paths[t], origin), **common
    )
    for task in tasks:
        if not dataclasses.replace(of_images, tasks=()).has(task):
            check_choice(f"A task of {folder}", task, pairs(*paths))
    first = [paths[names[0]] for names in of_images.names(tasks[0])]
    if not tables.is_table(first[0]) or images.is_list(first[0]):
        return of_images

    lists: dict[str, Any] = {
        key: [*map(str, as_tuple(entry.get(key, ())))] for key in ("ignore", *_DECLARED)
    }
    named = entry.keys() & {"label", "encoding", "group", "time"}
    names: dict[str, Any] = {key: str(entry[key]) for key in named} | {
        "window": entry.get("window")
    }
    recordings.check(names.get("time"), names["window"])
    reader = Reader(ignore=lists.pop("ignore"), column_backbone=entry.get("backbone"), **names)
    lists["resample"] = entry.get("resample")
    declared = Declared(**lists)
    labels.check(kind := entry.get("task"))
    if kind is None:  # Decided once, so that all of a suite's tasks are of one kind.
        table = reader.both(first[:1], first[1])[0]
        found = read_labels(table, None, declared, label=reader.label, name=table.name)
        warn(found.warnings)
        kind = labels.TASKS[found.classes is None]
    return Suite(
        read=lambda s, t, *_: _tables(paths[s], paths[t], reader),
        regresses=kind == "regression",
        make_task=functools.partial(_prepared, kind, declared, reader),
        make_raw_task=functools.partial(_prepared, kind, declared, reader, raw=True),
        **common,
    )


def _domains(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise ShiftaxError(f"{folder} is not a folder. Correct {folder.parent / INDEX}.")
    visible = [
        path
        for path in sorted(folder.iterdir())
        if not path.name.startswith((".", "~$")) and path.stem.lower() not in _NOT_DOMAINS
    ]
    lists = [*visible, *sorted(folder.glob("image_list/[!.]*"))]
    named = [(path.stem, path) for path in lists if images.is_list(path)]
    named = named or [
        (path.name[: -len(end)], path) for path in visible if (end := tables.suffix(path))
    ]
    named = named or [(path.name, path) for path in visible if path.is_dir()]
    paths: dict[str, Path] = {}
    for name, path in named:
        if paths.setdefault(name, path) != path:
            raise ShiftaxError(f"{paths[name]} and {path} are both the domain {name}. Move one.")
    if len(paths) < 2:
        raise ShiftaxError(
            f"{folder} needs two domains or more: a labelled table or a list file for each, "
            "or a folder with a folder of images for each class."
        )
    return paths


def _tables(source_path: Path, target_path: Path, reader: Reader) -> Domains:
    """Each domain's `x` is still its table, so that a draw of rows comes before the encoding."""
    source, _, target = reader.both([source_path], target_path)
    return Domains(_domain(source), _domain(target))


def _domain(table: Any) -> Domain:
    labels = np.full(len(table), None) if table.labels is None else table.labels
    return Domain(table, pd.factorize(labels, sort=True)[0])


def _prepared(
    kind: str,
    declared: Declared,
    reader: Reader,
    source: Any,
    target: Any,
    _: None,
    source_domains: np.ndarray,
    test: Any = None,
    *,
    raw: bool = False,
) -> Task:
    if (scored := (test or target).x).labels is None:
        raise ShiftaxError(
            f"{scored.name} has no labels in a column {reader.label!r}, so nothing can be "
            "measured on it. To label it, use `shiftax fit`."
        )
    known: dict[str, Any] = {
        "label": reader.label,
        "ignore": reader.ignore,
        "group": reader.group,
        "source_domains": source_domains,
        "backbone": PIXELS if raw and source.x.images is not None else reader.column_backbone,
    }
    prepared = prepare(source.x, target.x, task=kind, declared=declared, **known)
    truth, warnings = prepared.labels.to_measure(scored)
    if truth is None:
        raise ShiftaxError(f"No label of {scored.name} is like {source.x.name}'s. Match them.")
    # A run has no summary, so what it decided for the user is said among its warnings.
    decided = [note for note in prepared.notes if "as_is" in note]
    warn([*prepared.warnings, *warnings, *(f"{source.x.name}: {note}" for note in decided)])
    tables = [prepared.source, prepared.target]
    if test is not None:
        tables.append(prepared.encoder.without_codes(scored.select(prepared.source.columns)))
    problem, classes = prepared.problem, prepared.labels.classes
    if raw and prepared.encoder.signals:
        windows = map(prepared.encoder.sampling, tables, ("source", "target", "target"))
        source_x, target_x, *test_x = signals.standardised([*windows])
        problem = problem.replace(
            source_x=source_x, target_x=target_x, source_blanks=None, target_blanks=None, views=()
        )
    else:
        test_x = [*map(prepared.encoder, tables[2:])]
    if test is None:
        return Task(problem, truth, classes=classes)
    return Task(problem, target.y, classes=classes).with_test(test_x[0], truth)


def photographs(source: Path, target: Path, origin: Origin) -> Domains:
    return Domains(Domain(*_images(source, origin)), Domain(*_images(target, origin)))


@functools.lru_cache(maxsize=6)
def _images(path: Path, origin: Origin) -> tuple[Any, np.ndarray]:
    folder = images.read_list(path) if path.is_file() else images.scan(path, labelled=True)
    warn(folder.warnings)
    if origin.backbone is None:
        return images.ImageRows(folder.paths, size=256), np.array(folder.labels)
    with progress_bar(f"Embedding {path.name}") as report:
        from shiftax.data.reading.embedding import cached, embed  # It loads Flax.

        read: Any = functools.partial(cached, lower_stages=True) if origin.lower_stages else embed
        x = read(folder.paths, backbone=origin.backbone, weights=origin.weights, progress=report)
    return x, np.array(folder.labels)


def skewed(plain: Suite, *, rarest: float = _RAREST_SHARE) -> Suite:
    """The suite with rare and missing classes in each target.

    In an order that the seed draws, the classes keep from all their rows down to the share
    `rarest`, and the last fifth of them keep none.
    """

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


def tasks_to_skew(plain: Suite) -> tuple[str, ...]:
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
