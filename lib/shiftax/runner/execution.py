"""Makes an experiment's runs: singly, or a task's sweep at a time."""

import contextlib
import dataclasses
import functools
import itertools
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.experimental import multihost_utils

from shiftax import files, models
from shiftax.api import knowledge, review
from shiftax.deep import placement
from shiftax.errors import ShiftaxError, warn
from shiftax.methods.networks import NetworkFit
from shiftax.models.adapters import as_network
from shiftax.reporting import plots, training_plots, views
from shiftax.reporting.progress import progress_bar
from shiftax.runner import evaluation, plan
from shiftax.runner.monitor import TrainingMonitor
from shiftax.runner.plan import Experiment, Run
from shiftax.runner.tasks import Origin, Task
from shiftax.runner.workdir import Workdir
from shiftax.shallow import heads
from shiftax.tuning import choices, sweeps
from shiftax.tuning.choices import Choice
from shiftax.tuning.plans import Plan
from shiftax.tuning.recipes import Recipe

Measured = Mapping[str, Any]


def execute(experiment: Experiment, folder: Path, data_dir: Path | None) -> pd.DataFrame | None:
    """Makes the runs that the folder lacks. The first host gets the results of all of them."""
    runs = plan.runs(experiment)
    workdir = Workdir(folder, experiment)
    is_first_host = jax.process_index() == 0
    finished = np.array(workdir.finished(runs))
    if jax.process_count() > 1:
        placement.wait_for_hosts()
        finished = multihost_utils.broadcast_one_to_all(finished)
    if is_first_host:
        workdir.write_config()

    backbone = None if experiment.network == "backbone" else experiment.backbone
    origin = Origin(data_dir, backbone, experiment.weights, experiment.network == "last_stage")
    runner = _Runner(experiment, workdir, origin)
    done = int(finished.sum())
    with progress_bar("Runs") as report:
        report(done, len(runs))
        remaining = itertools.compress(runs, ~finished)
        for _, alike in itertools.groupby(remaining, key=lambda run: run[:3]):
            for run, measured in runner.measure(list(alike)):
                if is_first_host:
                    workdir.add(run, measured)
                done += 1
                report(done, len(runs))
    return workdir.results(runs) if is_first_host else None


@dataclasses.dataclass(frozen=True, eq=False)
class _Runner:
    experiment: Experiment
    workdir: Workdir
    origin: Origin

    def measure(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        """The runs share a task and a row of the config."""
        if not runs[0].swept:
            yield from ((run, self._single(run)) for run in runs)
            return
        for _, same_data in itertools.groupby(runs, key=self._draw):
            yield from self._sweep(list(same_data))

    def _draw(self, run: Run) -> int:
        """The seed of the run's rows, which is the same for all runs if none are drawn."""
        draws = self.experiment.found[run.suite].draws_rows or self.experiment.max_rows
        return run.seed if draws else 0

    @functools.lru_cache(maxsize=3)  # noqa: B019 (a runner lasts as long as its experiment)
    def _loaded(self, suite: str, task: str, seed: int) -> Task:
        load = self.experiment.found[suite].load
        return load(task, self.origin, seed=seed, max_rows=self.experiment.max_rows)

    def _task(self, run: Run, recipe: Recipe | None) -> Task:
        task = self._loaded(run.suite, run.task, self._draw(run))
        problem, told = task.problem, plan.told(self.experiment, run)
        if (shares := told.get("target_shares")) == "actual":
            told["target_shares"] = task.actual_shares
        elif shares:
            classes, labels = np.arange(problem.num_classes or 0), problem.source_y
            told["target_shares"] = knowledge.shares(
                shares, classes, labels, problem.source_weights
            )
        takes_images = recipe and recipe.method.is_deep and not recipe.preprocessing
        if not takes_images and len(problem.source_x.shape) > 2:
            if not isinstance(problem.source_x, np.ndarray):
                raise ShiftaxError(
                    f"{run.method} cannot run on images that no frozen backbone turns into rows. "
                    "Use a deep method with preprocessing=(), or network='dense' and a backbone."
                )
            for name in ("source_x", "target_x"):
                told[name] = (x := getattr(problem, name)).reshape(len(x), -1)
        return task._replace(problem=problem.replace(**told))

    @functools.cache  # noqa: B019
    def _network(self, num_classes: int | None) -> models.Network:
        chosen, outputs = self.experiment.network, num_classes or 1
        if not isinstance(chosen, str):
            return as_network(chosen, outputs)
        if chosen in plan.FINE_TUNED:
            return models.pretrained(
                str(self.experiment.backbone),
                num_classes=outputs,
                weights=self.experiment.weights,
                dtype=jnp.bfloat16 if self.experiment.bfloat16 else jnp.float32,
                last_stage=chosen == "last_stage",
            )
        module = models.DigitNetwork if chosen == "digits" else models.DenseHead
        return models.from_linen(module(outputs))

    def _single(self, run: Run) -> Measured:
        asked = plan.asked(self.experiment, run)
        task = self._task(run, asked.recipe)
        asked = dataclasses.replace(asked, classes=task.classes)
        warn(asked.recipe.check(task.problem) if asked.recipe else ())
        problem, start = task.problem, time.perf_counter()
        if asked.recipe and asked.recipe.method.is_deep:
            # Two jobs that make the same run would otherwise mix their logs and checkpoints.
            lock = files.locked(self.workdir.training_folder(run))
            with lock if jax.process_index() == 0 else contextlib.nullcontext():
                choice = self._train(run, asked, asked.recipe, task)
        else:
            choice = asked.fit(problem)
        outcome = evaluation.outcome(choice.vote.predict(problem.target_x), task)
        seconds = round(time.perf_counter() - start, 2)
        warn(review.check_kept(choice.kept, problem, np.arange(problem.num_classes or 0)))
        head, notes = _head(asked.recipe, task), evaluation.method_figures(choice, task)
        return {**outcome, "classifier": head, "seconds": seconds, **notes}

    def _train(self, run: Run, asked: Plan, recipe: Recipe, task: Task) -> Choice:
        folder, problem = self.workdir.training_folder(run), task.problem
        target_x = recipe.scale(problem)[1].target_x
        mean, spread = choices.label_scale(problem)

        def evaluate(fitted: Any) -> dict[str, float]:
            outputs = np.asarray(NetworkFit(fitted).predict(target_x))
            return evaluation.score(mean + spread * outputs, task)

        with progress_bar(f"{run.task} {run.method} seed {run.seed}") as report:
            monitor = TrainingMonitor(
                folder,
                progress=report,
                evaluate=evaluate,
                evaluations=self.experiment.evaluations,
                checkpoint_every=self.experiment.checkpoint_seconds,
            )
            choice = asked.fit(problem, network=self._network(problem.num_classes), monitor=monitor)
        if run.seed == self.experiment.seeds[0] and jax.process_index() == 0:
            training_plots.plot_curves(monitor.metrics_path, folder / "curves.png")
            view = views.adapted_view(choice.vote.transform, problem.source_x, problem.target_x)
            plots.save(plots.domains({f"{run.task}, {run.method}": view}), folder / "features.png")
        return choice

    def _sweep(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        recipes: list[Any] = [plan.asked(self.experiment, run).recipe for run in runs]
        method, task = recipes[0].method, self._task(runs[0], recipes[0])
        members = [
            {**one.settings, "seed": run.seed} for run, one in zip(runs, recipes, strict=True)
        ]
        network = self._network(task.problem.num_classes) if method.is_deep else None
        outcomes = sweeps.sweep_problem(method, recipes[0].scale(task.problem)[1], members, network)
        positions = {id(member): position for position, member in enumerate(members)}
        for member, outputs, _ in outcomes:
            position = positions[id(member)]
            head = _head(recipes[position], task)
            yield runs[position], {**evaluation.outcome(outputs, task), "classifier": head}


def _head(recipe: Recipe | None, task: Task) -> str:
    if recipe is None:
        return "vote"
    return heads.name_of(recipe.suited_to(task.problem).settings.get("classifier", "network"))
