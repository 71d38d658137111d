"""A folder of the user's own as a suite: for each domain a table, or a folder or list of images.

A folder is a suite if it holds two domains or more. A domain is a labelled table, feature file or
array of images, a folder with a folder of images for each class, or a list file. List files take
precedence over tables, and tables over folders. By default the tasks are all ordered pairs.

A list file is a `.txt` file with a line `path label` for each image, as TLlib has for Office-Home,
VisDA and DomainNet. The lists lie in the suite's folder or in its `image_list/`. Their paths start
from the list's folder, or else from the folder above it.

Tables are read and encoded as `shiftax fit` does it, afresh for each task. The target's labels only
score the predictions, and a row with a blank label is not scored. The config's `reading` takes the
keys `task`, `label`, `ignore`, `encoding`, `backbone` (for text and arrays of images), `group`,
`time`, `window`, `missing`, `as_is`, `merge_spellings`, `resample`, `numbers`, `categories` and
`text`, which mean what the flags of `shiftax fit` do. Without `task`, the first task's source
decides between classification and regression for the whole suite.

A file `index.json` can give each folder beside it its own `tasks` and those same keys. Other keys
are ignored, and `reading` wins over the index. Naming the folder that holds the index runs all the
suites in it::

    {
      "hospitals": {"tasks": ["north->south"], "label": "outcome", "ignore": ["id"]},
      "sensors": {"task": "regression"}
    }
"""

import dataclasses
import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax.api.reading import Reader
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.benchmarks.tasks import Domains, Origin, Suite, Task
from shiftax.data.encoding import labels, recordings, signals
from shiftax.data.encoding.images import PIXELS
from shiftax.data.encoding.looks import Declared
from shiftax.data.encoding.preparing import prepare, read_labels
from shiftax.data.reading import images, tables
from shiftax.data.reading.table import Table
from shiftax.errors import ShiftaxError, check_choice, warn
from shiftax.runtime.progress import progress_bar
from shiftax.settings import Values, as_tuple

INDEX = "index.json"
_DECLARED = tuple(field.name for field in dataclasses.fields(Declared))
# As the flags of `shiftax fit`.
OPTIONS = ("task", "label", "ignore", "encoding", "backbone", "group", "time", "window", *_DECLARED)
_NOT_DOMAINS = ("readme", "license", "licence", "__macosx", "__pycache__")


def index(folder: Path) -> dict[str, Values]:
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


def suite(folder: Path, options: Values) -> Suite:
    """`options` win over what the index beside the folder says of it."""
    entry = {**index(folder.absolute().parent).get(folder.absolute().name, {}), **options}
    paths = _domains(folder)
    every = Suite.of(str(folder), paths, lambda s, t, at, _: photographs(paths[s], paths[t], at))
    tasks = tuple(dict.fromkeys(as_tuple(entry.get("tasks", every.tasks))))
    if not tasks:
        raise ShiftaxError(f"The index gives {folder} no tasks. Name some, or leave `tasks` out.")
    for task in tasks:
        if not every.has(task):
            check_choice(f"A task of {folder}", task, every.tasks)
    of_images = dataclasses.replace(every, tasks=tasks, files=tuple(paths.values()))
    source, target = (paths[names[0]] for names in every.names(tasks[0]))
    if not tables.is_table(source) or images.is_list(source):
        return of_images

    reader, declared = _reading(entry)
    labels.check(kind := entry.get("task"))
    if kind is None:  # Decided once, so that all of a suite's tasks are of one kind.
        table = reader.both([source], target)[0]
        found = read_labels(table, None, declared, label=reader.label, name=table.name)
        warn(found.warnings)
        kind = labels.TASKS[found.classes is None]
    return dataclasses.replace(
        of_images,
        read=lambda s, t, *_: _tables(paths[s], paths[t], reader),
        regresses=kind == "regression",
        make_task=functools.partial(_prepared, kind, declared, reader),
    )


def _reading(entry: Values) -> tuple[Reader, Declared]:
    """A number stands for the column of that name, and a lone name for a list of one."""
    names = {key: str(entry[key]) for key in entry.keys() & {"label", "encoding", "group", "time"}}
    lists = {key: [*map(str, as_tuple(entry.get(key, ())))] for key in ("ignore", *_DECLARED)}
    given: Values = names | lists | {key: entry.get(key) for key in ("window", "resample")}
    recordings.check(given.get("time"), given["window"])
    of_reader = {key: given[key] for key in given.keys() - _DECLARED}
    declared = Declared(**{key: given[key] for key in _DECLARED})
    return Reader(column_backbone=entry.get("backbone"), **of_reader), declared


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


def _domain(table: Table) -> Domain:
    labels = np.full(len(table), None) if table.labels is None else table.labels
    return Domain(table, pd.factorize(labels, sort=True)[0])


def _prepared(kind: str, declared: Declared, reader: Reader, domains: Domains, raw: bool) -> Task:
    """Encodes the tables as `shiftax fit` does."""
    source, target, _, source_domains, test = domains
    if (scored := (test or target).x).labels is None:
        raise ShiftaxError(
            f"{scored.name} has no labels in a column {reader.label!r}, so nothing can be "
            "measured on it. To label it, use `shiftax fit`."
        )
    prepared = prepare(
        source.x,
        target.x,
        task=kind,
        declared=declared,
        label=reader.label,
        ignore=reader.ignore,
        group=reader.group,
        source_domains=source_domains,
        backbone=PIXELS if raw and source.x.images is not None else reader.column_backbone,
    )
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
    return Domains(_images(source, origin), _images(target, origin))


@functools.lru_cache(maxsize=6)
def _images(path: Path, origin: Origin) -> Domain:
    folder = images.read_list(path) if path.is_file() else images.scan(path, labelled=True)
    warn(folder.warnings)
    if origin.backbone is None:
        return Domain(images.ImageRows(folder.paths, size=256), np.array(folder.labels))
    with progress_bar(f"Embedding {path.name}") as report:
        from shiftax.data.reading.embedding import cached, embed  # It loads Flax.

        read = functools.partial(cached, lower_stages=True) if origin.lower_stages else embed
        x = read(folder.paths, backbone=origin.backbone, weights=origin.weights, progress=report)
    return Domain(x, np.array(folder.labels))
