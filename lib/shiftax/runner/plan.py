"""Turns a config into the runs that it asks for, refusing mistakes before any work is done."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from shiftax import methods, tuning
from shiftax.errors import ShiftaxError, check_choice
from shiftax.runner.evaluation import MEASURES
from shiftax.runner.suites import SUITES
from shiftax.settings import as_tuple
from shiftax.tuning.recipes import Recipe

NETWORKS = ("none", "dense", "digits", "backbone")
SELECTION = ("suites", "tasks", "methods", "seeds")
_LISTS = (*SELECTION, "also_show")
_AUTO_TAKES_NONE = "auto chooses its own settings, so it takes none and has no sweep."


class Run(NamedTuple):
    """One row of results.csv. `swept` holds a sweep's values as (name, value) pairs."""

    suite: str
    task: str
    method: str
    seed: int
    swept: tuple[tuple[str, Any], ...] = ()


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A config's keys, which docs/experiments.md describes. Any other key goes in `shared`."""

    suites: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    seeds: tuple[int, ...] = (0,)
    rows: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    sweep: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    draws: int = 0
    published: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    also_show: tuple[str, ...] = ()
    network: str = "none"
    backbone: str = "resnet50"
    weights: str | None = None
    bfloat16: bool = False
    evaluations: int = 5
    checkpoint_seconds: float = 60.0
    shared: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def read(config: Mapping[str, Any]) -> Experiment:
    blank = vars(Experiment())
    own = {key: value for key, value in config.items() if key in blank and key != "shared"}
    if isinstance(own.get("sweep"), Mapping) and "seed" in own["sweep"]:
        own["sweep"] = dict(own["sweep"])
        own["seeds"] = own["sweep"].pop("seed")
    own |= {key: tuple(dict.fromkeys(as_tuple(own[key]))) for key in _LISTS if key in own}
    experiment = Experiment(**own, shared={key: config[key] for key in config if key not in own})
    for key, value in own.items():
        kind = type(blank[key])
        if not isinstance(value, {float: int | float, type(None): str | None}.get(kind, kind)):
            raise ShiftaxError(f"config.{key} cannot be {value!r}. See docs/experiments.md.")
    for key in ("suites", "methods", "seeds"):
        if not getattr(experiment, key):
            raise ShiftaxError(f"config.{key} is empty. Name at least one.")
    if not all(type(seed) is int and 0 <= seed < 2**32 for seed in experiment.seeds):
        raise ShiftaxError(f"config.seeds must be whole numbers from 0 up, not {own['seeds']}.")
    check_choice("config.network", experiment.network, NETWORKS)
    for suite in experiment.suites:
        check_choice("config.suites", suite, SUITES)
    if experiment.draws < 0 or (experiment.draws and not experiment.sweep):
        raise ShiftaxError("config.draws is a count of random members, and needs a config.sweep.")
    for measure in experiment.also_show:
        check_choice("config.also_show", measure, MEASURES)
    _check_rows(experiment)
    for row, figures in experiment.published.items():
        _check_by_task(experiment, f"published.{row}", figures, numbers.Real, "a number")
    return experiment


def _check_by_task(experiment: Experiment, key: str, section: Any, kind: type, what: str) -> None:
    if not isinstance(section, Mapping) or not all(isinstance(x, kind) for x in section.values()):
        raise ShiftaxError(f"config.{key} must give {what} for each task.")
    if not any(SUITES[suite].is_open for suite in experiment.suites):
        known = dict.fromkeys(task for suite in SUITES.values() for task in suite.tasks)
        for task in section:
            check_choice(f"A task in config.{key}", task, known)


def _check_rows(experiment: Experiment) -> None:
    known = dict.fromkeys([*vars(experiment), "preprocessing"])
    del known["shared"]
    for name, row in experiment.rows.items():
        if not isinstance(row, Mapping):
            raise ShiftaxError(f"config.rows.{name} must hold settings, as in rows.{name}.dim=30.")
        check_choice(
            f"The method of the row {name}", row.get("method", name), (*methods.names(), "auto")
        )
        by_task = row.get("by_task", {})
        _check_by_task(experiment, f"rows.{name}.by_task", by_task, Mapping, "settings")
    for name in experiment.methods:
        check_choice(
            "config.methods", name, dict.fromkeys([*experiment.rows, *methods.names(), "auto"])
        )
    # Any method's setting is in order, as `methods` may have been narrowed to rows without it.
    for method in methods.every():
        known |= dict.fromkeys(method.defaults)
    for key in experiment.shared:
        check_choice("A key of the config", key, known)


def _method(experiment: Experiment, row: str) -> methods.Method | None:
    name = experiment.rows.get(row, {}).get("method", row)
    return None if name == "auto" else methods.get(name, prefer_deep=experiment.network != "none")


def recipe(experiment: Experiment, run: Run) -> Recipe | None:
    """The run's recipe; None for `auto`. A sweep's values win, then the task's, then the row's."""
    method = _method(experiment, run.method)
    row = dict(experiment.rows.get(run.method, {}))
    row.pop("method", None)
    row |= row.pop("by_task", {}).get(run.task, {})
    if method is None:
        if row or run.swept:
            raise ShiftaxError(_AUTO_TAKES_NONE)
        return None
    steps = row.pop("preprocessing", experiment.shared.get("preprocessing"))
    shared = {key: value for key, value in experiment.shared.items() if key in method.defaults}
    return Recipe.of(method, steps, **shared | row | dict(run.swept))


def _tasks(experiment: Experiment) -> list[tuple[str, str]]:
    chosen = [
        (suite, task)
        for suite in experiment.suites
        for task in experiment.tasks or SUITES[suite].tasks
        if task in SUITES[suite].tasks or (SUITES[suite].is_open and str(task).count("->") == 1)
    ]
    known = [task for suite in experiment.suites for task in SUITES[suite].tasks]
    for task in set(experiment.tasks) - {task for _, task in chosen}:
        if str(task).endswith("-"):
            raise ShiftaxError(f"The shell cut the task {task!r} at its '>'. Put it in quotes.")
        check_choice("config.tasks", task, dict.fromkeys(known))
    return chosen


def _members(experiment: Experiment, row: str) -> list[tuple]:
    """A row sweeps the settings that its method has; a baseline with none of them runs once."""
    values = {name: as_tuple(options) for name, options in experiment.sweep.items()}
    if not all(values.values()):
        raise ShiftaxError("A setting in config.sweep has no values.")
    method = _method(experiment, row)
    values = {
        name: tuple(Recipe.of(method, **{name: option}).settings[name] for option in values[name])
        for name in values
        if method and name in method.defaults
    }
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
        names = [name for method in choices if method for name in method.defaults]
        if not names:
            raise ShiftaxError(_AUTO_TAKES_NONE)
        check_choice("A setting in config.sweep", name, dict.fromkeys(names))
    planned = [
        Run(suite, task, row, seed, member)
        for suite, task in _tasks(experiment)
        for row in experiment.methods
        for seed in experiment.seeds
        for member in members[row]
    ]
    for run in planned:
        recipe(experiment, run)
    return planned
