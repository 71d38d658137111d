"""Turns a config into the runs that it asks for, refusing mistakes before any work is done.

A run is one row of the config, on one task, with one seed and, in a sweep, one member. A row is a
method with its settings. `Experiment` lists the config's keys.

A setting comes from the first of these that has it: the sweep, the row's `by_task`, the row, the
config, and the method's default. A row skips the suites whose labels it does not suit. A method
that needs classes skips regression, and so does a row that has a `metric`, `target_shares` or
`unknown` of its own, or a `classifier` and no `regressor`. A row with only a `regressor` skips
classification.

A config may hold Python objects: a `methods.Method` or a `deep.Objective` in `methods` or as a
row's `method`, an Optax optimiser as `optimizer`, and a network. A method object in `methods` goes
by its name, which for an objective is its class's, in the tables and in `--config.methods`. A sweep
takes only numbers and names, so each object to compare needs a row of its own.
"""

import dataclasses
import numbers
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple

import numpy as np

from shiftax import methods, tuning
from shiftax.benchmarks import folders, selection, suites
from shiftax.benchmarks.evaluation import MEASURES
from shiftax.benchmarks.tasks import DOMAINS, PROTOCOLS, Suite
from shiftax.ensemble import auto  # noqa: F401 (it adds itself to the table of methods)
from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import METRICS
from shiftax.settings import Values, as_tuple

FINE_TUNED = ("backbone", "last_stage")
NETWORKS = ("none", "dense", "digits", "signals", *FINE_TUNED)
SELECTION = ("suites", "tasks", "methods", "seeds")
_LISTS = (*SELECTION, "also_show", "select")
# The keys that may be of another type than their default.
_TYPES: dict[str, type | UnionType] = {
    "network": object,
    "backbone": str | None,
    "weights": str | None,
    "checkpoint_seconds": int | float,
}
# What a row may say of the problem, beside its method's settings.
_OPTIONS = {
    "target_shares": ("source", "equal", "actual"),
    "metric": METRICS,
    "unknown": ("mixture", "threshold"),
}
_HEADS = ("classifier", "regressor")


class Run(NamedTuple):
    """One row of results.csv. `swept` holds a sweep's values as (name, value) pairs."""

    suite: str
    task: str
    method: str
    seed: int
    swept: tuple[tuple[str, object], ...] = ()


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A config's keys.

    Attributes:
      suites: Names from `shiftax list`, or folders of the user's own.
      tasks: Such as `caltech->amazon`. By default each suite's own, usually all ordered pairs.
      methods: Methods, by name or as objects, or names in `rows`.
      seeds: There is a run for each. The seed also draws the rows of the suites that sample them.
      rows: Each row's own settings, by its name. `method` says which method it is, if the name does
        not, and `by_task` maps a task to further settings. A row may have its own `network`, but
        it cannot name one if the config or the row fine-tunes, since all rows read images alike.
      sweep: For each swept setting, its values. They form a grid, which runs for every seed. A
        method that has none of these settings runs once, as a baseline.
      draws: If above 0, this many random members take the grid's place. Floats are drawn between
        the least and the greatest value given, log-uniformly if both are above 0.
      select: The scorers that each pick a member of the sweep without target labels.
      protocol: `closed`, `partial`, `open` or `universal`. It says which classes each domain keeps.
      classes: Two lists of classes, `source` and `target`, which then decide the protocol. The
        source needs at least two classes, and at least one class must be in both lists.
      baseline: The row that the others are compared with. By default it is `source_only`, or else
        the first.
      published: Accuracies to print beside the measured ones, by row and then by task.
      also_show: More columns of results.csv to print as tables. With `estimate`, each run outside a
        sweep also estimates its performance, which takes a single method a few more fits.
      max_rows: If above 0, a domain with more rows keeps this many, drawn by the seed.
      reading: How the user's own tables are read.
      network: For deep methods: `dense`, `digits`, `signals`, or `backbone` or `last_stage` to
        fine-tune. It may also be a module, or a class or function that builds one from the number
        of outputs. With any network but `none`, `source_only` trains that network, and the
        logistic baseline is the row `{"method": "source_only", "network": "none"}`.
      backbone: The frozen network that turns images into rows, or the one to fine-tune. With None
        the images stay images, 256 pixels wide.
      weights: A safetensors file, in place of the backbone's download.
      bfloat16: Whether a fine-tuned backbone computes in bfloat16.
      evaluations: How many times a deep run logs its score on the target.
      checkpoint_seconds: The time between a deep run's checkpoints.
      shared: All other keys of the config, each of which a row may also have. `preprocessing`, and
        a setting such as `dim` or `steps`, goes to every method that has it. `classifier` and
        `regressor` give the head, as a name or a scikit-learn estimator. `metric` is as in `adapt`.
        `target_shares` is `source`, `equal`, or `actual`, which counts the target's labels.
        `unknown` makes a row reject unknown classes: `mixture` uses the detector of `adapt`, and
        `threshold` rejects a sample whose greatest probability is under 0.5. A swept row cannot
        have `unknown`.
      found: Not a key. It holds the suites that `suites` stands for, by name.
    """

    suites: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    seeds: tuple[int, ...] = (0,)
    rows: Mapping[str, Values] = dataclasses.field(default_factory=dict)
    sweep: Mapping[str, object] = dataclasses.field(default_factory=dict)
    draws: int = 0
    select: tuple[str, ...] = ()
    protocol: str = "closed"
    classes: Mapping[str, object] = dataclasses.field(default_factory=dict)
    baseline: str = ""
    published: Mapping[str, Mapping[str, float]] = dataclasses.field(default_factory=dict)
    also_show: tuple[str, ...] = ()
    max_rows: int = 0
    reading: Values = dataclasses.field(default_factory=dict)
    network: Any = "none"
    backbone: str | None = "resnet50"
    weights: str | None = None
    bfloat16: bool = False
    evaluations: int = 5
    checkpoint_seconds: float = 60.0
    shared: Values = dataclasses.field(default_factory=dict)
    found: Mapping[str, Suite] = dataclasses.field(default_factory=dict)

    @property
    def has_unknown(self) -> bool:
        """Whether the target has classes that the source lacks."""
        return self.protocol in ("open", "universal")

    def config(self) -> dict[str, object]:
        own = {key: value for key, value in vars(self).items() if key not in ("shared", "found")}
        return own | dict(self.shared)


def read(config: Values, data_dir: Path | None = None) -> Experiment:
    """Checks a config, and finds its suites."""
    experiment = _parsed(config)
    _check_plain_keys(experiment)
    found: dict[str, Suite] = {}
    for name in experiment.suites:
        found |= suites.find(str(name), data_dir, experiment.reading)
    protocol = _protocol_of(experiment) if experiment.classes else experiment.protocol
    experiment = dataclasses.replace(experiment, found=found, protocol=protocol)

    needs_classes = experiment.select or experiment.classes or protocol != "closed"
    if needs_classes and any(suite.regresses for suite in found.values()):
        raise ShiftaxError("config.select and config.protocol are for classes, and not regression.")
    _check_rows(experiment)
    if experiment.baseline:
        _check_method("config.baseline", experiment.baseline, *experiment.rows)
    for row, figures in experiment.published.items():
        _check_by_task(experiment, f"published.{row}", figures, numbers.Real, "a number")
    return experiment


def _parsed(config: Values) -> Experiment:
    """Brings each key to one form, and checks its type."""
    defaults = Experiment().config()
    own = {key: value for key, value in config.items() if key in defaults}
    shared = {key: value for key, value in config.items() if key not in defaults}
    if "methods" in own and isinstance(rows := own.get("rows", {}), Mapping):
        own["methods"], own["rows"] = _named(as_tuple(own["methods"]), rows)
    if isinstance(own.get("sweep"), Mapping) and "seed" in own["sweep"]:
        own["sweep"] = dict(own["sweep"])
        own["seeds"] = own["sweep"].pop("seed")
    for key in own.keys() & _LISTS:
        own[key] = tuple(dict.fromkeys(as_tuple(own[key])))
    for key, value in own.items():
        if not isinstance(value, _TYPES.get(key, type(defaults[key]))):
            raise ShiftaxError(f"config.{key} cannot be {value!r}. See docs/experiments.md.")
    return Experiment(**own, shared=shared)


def _check_plain_keys(experiment: Experiment) -> None:
    """Those that can be checked without the suites or the methods."""
    for key in ("suites", "methods", "seeds"):
        if not getattr(experiment, key):
            raise ShiftaxError(f"config.{key} is empty. Name at least one.")
    if not all(type(seed) is int and 0 <= seed < 2**32 for seed in experiment.seeds):
        raise ShiftaxError(f"config.seeds must be whole numbers from 0 up, not {experiment.seeds}.")
    if not (callable(experiment.network) or hasattr(experiment.network, "init")):
        check_choice("config.network, if not a function,", experiment.network, NETWORKS)
    if experiment.network in FINE_TUNED and experiment.backbone is None:
        raise ShiftaxError(
            f"config.network={experiment.network!r} needs a config.backbone to fine-tune."
        )
    if experiment.max_rows < 0 or experiment.max_rows == 1:
        raise ShiftaxError("config.max_rows is a count of rows from 2 up, or 0 for all of them.")
    if experiment.draws < 0 or (experiment.draws and not experiment.sweep):
        raise ShiftaxError("config.draws is a count of random members, and needs a config.sweep.")
    check_choice("config.protocol", experiment.protocol, PROTOCOLS)
    for what, values, choices in [
        ("A key of config.reading", experiment.reading, folders.OPTIONS),
        ("config.select", experiment.select, selection.SCORERS),
        ("config.also_show", experiment.also_show, MEASURES),
    ]:
        for value in values:
            check_choice(what, value, choices)
    if experiment.select and not experiment.sweep:
        raise ShiftaxError("config.select picks a member of a sweep, and needs a config.sweep.")


def _protocol_of(experiment: Experiment) -> str:
    """The protocol that the lists in `classes` make."""
    if experiment.classes.keys() != {"source", "target"}:
        raise ShiftaxError("config.classes must hold two lists of classes: source and target.")
    source, target = ({*map(str, as_tuple(experiment.classes[key]))} for key in DOMAINS)
    if len(source) < 2 or not source & target:
        raise ShiftaxError(
            "config.classes needs two classes or more in the source, and one in both domains."
        )
    names = ("closed", "partial") if target <= source else ("open", "universal")
    protocol = names[0] if source <= target else names[1]
    if experiment.protocol not in ("closed", protocol):
        raise ShiftaxError(
            f"config.protocol is {experiment.protocol!r}, but config.classes makes it {protocol!r}."
        )
    return protocol


def _named(entries: tuple, rows: Values) -> tuple[tuple, Values]:
    """A method or an objective that stands among the names becomes a row under its own name."""
    names, rows = [], dict(rows)
    for entry in entries:
        names.append(name := entry if isinstance(entry, str) else registry.get(entry).name)
        if name is not entry and isinstance(row := rows.get(name, {}), Mapping):
            if "method" in row or name in names[:-1]:
                raise ShiftaxError(
                    f"config.methods has two methods named {name}. Give each a row of its own, "
                    "as in config.rows = {'mine': {'method': ...}}, and list the rows' names."
                )
            rows[name] = {**row, "method": entry}
    return tuple(names), rows


def _check_by_task(
    experiment: Experiment, key: str, section: object, kind: type, what: str
) -> None:
    if not isinstance(section, Mapping) or not all(isinstance(x, kind) for x in section.values()):
        raise ShiftaxError(f"config.{key} must give {what} for each task.")
    every = [*experiment.found.values(), *suites.SUITES.values()]
    for task in section:
        if not any(suite.has(task) for suite in experiment.found.values()):
            known = dict.fromkeys(task for suite in every for task in suite.tasks)
            check_choice(f"A task in config.{key}", task, known)


def _check_method(what: str, name: str, *rows: str) -> None:
    if name not in (*rows, *registry.SHALLOW):  # The other names take Flax, which is slow to load.
        check_choice(what, name, dict.fromkeys([*rows, *registry.names()]))


def _check_rows(experiment: Experiment) -> None:
    known = dict.fromkeys([*Experiment().config(), "preprocessing", *_HEADS, *_OPTIONS])
    for name, row in experiment.rows.items():
        if not isinstance(row, Mapping):
            raise ShiftaxError(f"config.rows.{name} must hold settings, as in rows.{name}.dim=30.")
        if isinstance(method := row.get("method", name), str):
            _check_method(f"The method of the row {name}", method)
        else:
            known |= dict.fromkeys(registry.get(method).defaults)
        by_task = row.get("by_task", {})
        _check_by_task(experiment, f"rows.{name}.by_task", by_task, Mapping, "settings")
        if any("network" in one for one in by_task.values()):
            raise ShiftaxError(f"config.rows.{name} can have only one network for all its tasks.")
        if isinstance(network := row.get("network"), str):
            if network in FINE_TUNED or experiment.network in FINE_TUNED:
                raise ShiftaxError(
                    f"config.rows.{name}.network cannot be {network!r}, since all rows read the "
                    "images alike. Fine-tune in a config of its own, with config.network."
                )
            check_choice(f"config.rows.{name}.network", network, NETWORKS)
    for name in experiment.methods:
        _check_method("config.methods", name, *experiment.rows)
    # A setting of any method is allowed, as `methods` may be narrowed to rows without it.
    shallow = {key for method in registry.SHALLOW.values() for key in method.defaults}
    for key in experiment.shared:
        if key not in known and key not in shallow:
            others = [name for method in registry.every() for name in method.defaults]
            check_choice("A key of the config", key, known | dict.fromkeys(others))


def _method(experiment: Experiment, row: str) -> methods.Method:
    own = experiment.rows.get(row, {})
    has_network = own.get("network", experiment.network) not in ("none", None)
    return registry.get(own.get("method", row), prefer_deep=has_network)


def _shared_settings(method: methods.Method) -> list[str]:
    """What the whole config, or a sweep, can set. An ensemble takes only its own row's head."""
    return [] if method.fit is None else [*method.settings]


def _row(experiment: Experiment, run: Run) -> Values:
    row = dict(experiment.rows.get(run.method, {}))
    row.pop("method", None)
    if isinstance(row.get("network"), str):  # A run builds the network that it names.
        del row["network"]
    by_task = row.pop("by_task", {})
    return row | dict(by_task.get(run.task, {}))


def options(experiment: Experiment, run: Run) -> dict[str, Any]:
    """The `target_shares`, `metric` and `unknown` of a run, if its problem has classes."""
    given = {**experiment.shared, **_row(experiment, run)}
    known = {key: given[key] for key in _OPTIONS if given.get(key) is not None}
    for key, value in known.items():
        check_choice(key, value, _OPTIONS[key])
    if "unknown" in known and run.swept:
        raise ShiftaxError(f"{run.method} has `unknown`, so it takes no sweep. Use rows instead.")
    return {} if experiment.found[run.suite].regresses else known


def _suits(experiment: Experiment, run: Run) -> bool:
    """A row that is meant only for classes skips a regression suite, and the other way round."""
    row, method = _row(experiment, run), _method(experiment, run.method)
    if not experiment.found[run.suite].regresses:
        return "classifier" in row or "regressor" not in row
    has_only_a_classifier = "classifier" in row and "regressor" not in row
    return method.regresses and not has_only_a_classifier and row.keys().isdisjoint(_OPTIONS)


def method_config(experiment: Experiment, run: Run) -> MethodConfig:
    """What the run fits. A sweep's values win, then the task's, then the row's."""
    method = _method(experiment, run.method)
    regresses = experiment.found[run.suite].regresses
    row = _method_settings(_row(experiment, run), regresses)
    shared = _method_settings(experiment.shared, regresses)
    shared_steps = None if method.preprocessing is None else shared.get("preprocessing")
    steps = row.pop("preprocessing", shared_steps)
    shared = {key: shared[key] for key in _shared_settings(method) if key in shared}
    return MethodConfig.of(method, steps, **shared | row | dict(run.swept))


def _method_settings(given: Values, regresses: bool) -> dict[str, Any]:
    """Without the options of the problem, and with the head for these labels as `classifier`."""
    settings = {key: value for key, value in given.items() if key not in (*_OPTIONS, *_HEADS)}
    if (head := "regressor" if regresses else "classifier") in given:
        settings["classifier"] = given[head]
    return settings


def _tasks(experiment: Experiment) -> list[tuple[str, str]]:
    chosen = [
        (name, task)
        for name, suite in experiment.found.items()
        for task in experiment.tasks or suite.tasks
        if suite.has(task)
    ]
    known = [task for suite in experiment.found.values() for task in suite.tasks]
    for task in set(experiment.tasks) - {task for _, task in chosen}:
        if str(task).endswith("-"):
            raise ShiftaxError(f"The shell cut the task {task!r} at its '>'. Put it in quotes.")
        check_choice("config.tasks", task, dict.fromkeys(known))
    return chosen


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or np.isscalar(value)


def _members(experiment: Experiment, row: str) -> list[tuple]:
    """A row sweeps the settings that its method has; a baseline with none of them runs once."""
    values = {name: as_tuple(options) for name, options in experiment.sweep.items()}
    if not all(values.values()):
        raise ShiftaxError("A setting in config.sweep has no values.")
    if odd := [name for name in values if not all(map(_is_plain, values[name]))]:
        raise ShiftaxError(
            f"config.sweep.{odd[0]} must hold numbers or names. Give each object a row of its own."
        )
    method = _method(experiment, row)

    def checked(name: str) -> tuple:
        return tuple(MethodConfig.of(method, **{name: one}).settings[name] for one in values[name])

    values = {name: checked(name) for name in values if name in _shared_settings(method)}
    if values and experiment.draws:
        members = tuning.random_draws(experiment.draws, seed=0, **values)
    else:
        members = tuning.grid(**values)
    return list(dict.fromkeys(tuple(member.items()) for member in members))


def runs(experiment: Experiment) -> list[Run]:
    """Every run, in order. Each one's settings have been checked."""
    members = {row: _members(experiment, row) for row in experiment.methods}
    swept = {name for row in members.values() for name, _ in row[0]}
    for name in experiment.sweep.keys() - swept:
        choices = [_method(experiment, row) for row in experiment.methods]
        names = [name for method in choices for name in _shared_settings(method)]
        if not names:
            raise ShiftaxError(f"{choices[0].name} chooses its own settings, so it has no sweep.")
        check_choice("A setting in config.sweep", name, dict.fromkeys(names))
    planned = [
        Run(suite, task, row, seed, member)
        for suite, task in _tasks(experiment)
        for row in experiment.methods
        for seed in experiment.seeds
        for member in members[row]
    ]
    planned = [run for run in planned if _suits(experiment, run)]
    if not planned:
        raise ShiftaxError(
            "No method in config.methods suits these labels. A row with a `classifier`, a "
            "`metric` or `target_shares`, and a method such as jda, needs classes; a row with "
            "only a `regressor` needs numbers. Set the kind with config.reading.task."
        )
    for run in planned:  # These two calls refuse a wrong setting.
        method_config(experiment, run)
        options(experiment, run)
    return planned
