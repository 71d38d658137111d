"""Makes an experiment's runs: singly, or a task's sweep at a time."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.experimental import multihost_utils

from shiftax import deep, models
from shiftax.api import review
from shiftax.errors import ShiftaxError
from shiftax.reporting import plots, training_plots
from shiftax.reporting.progress import progress_bar
from shiftax.runner import evaluation, plan, suites
from shiftax.runner.monitor import TrainingMonitor
from shiftax.runner.plan import Experiment, Run
from shiftax.runner.workdir import Workdir
from shiftax.shallow import heads
from shiftax.tuning import sweeps
from shiftax.tuning.auto import Choice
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
        finished = multihost_utils.broadcast_one_to_all(finished)
    if is_first_host:
        workdir.write_config()

    backbone = None if experiment.network == "backbone" else experiment.backbone
    runner = _Runner(experiment, workdir, suites.Origin(data_dir, backbone, experiment.weights))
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
    origin: suites.Origin

    def measure(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        """The runs share a task and a row of the config."""
        if not runs[0].swept:
            yield from ((run, self._single(run)) for run in runs)
        elif suites.SUITES[runs[0].suite].draws_rows:
            for _, same_data in itertools.groupby(runs, key=lambda run: run.seed):
                yield from self._sweep(list(same_data))
        else:
            yield from self._sweep(runs)

    def _task(self, run: Run, recipe: Recipe | None) -> suites.Task:
        task = suites.load_task(run.suite, run.task, self.origin, seed=run.seed)
        takes_images = recipe and recipe.method.is_deep and not recipe.preprocessing
        if takes_images or len(task.source.x.shape) == 2:
            return task
        if not isinstance(task.source.x, np.ndarray):
            raise ShiftaxError(
                f"{run.method} cannot run on images with network='backbone'. "
                "Use a deep method with preprocessing=(), or network='dense'."
            )
        source, target = (one._replace(x=one.x.reshape(len(one.x), -1)) for one in task[:2])
        return task._replace(source=source, target=target)

    @functools.cache  # noqa: B019 (a runner lasts as long as its experiment)
    def _network(self, num_classes: int) -> models.Network:
        if self.experiment.network == "backbone":
            return models.pretrained(
                self.experiment.backbone,
                num_classes=num_classes,
                weights=self.experiment.weights,
                dtype=jnp.bfloat16 if self.experiment.bfloat16 else jnp.float32,
            )
        module = models.DigitNetwork if self.experiment.network == "digits" else models.DenseHead
        return models.from_linen(module(num_classes))

    def _single(self, run: Run) -> Measured:
        recipe = plan.recipe(self.experiment, run)
        task, asked = self._task(run, recipe), Plan(run.method, run.seed, recipe)
        start = time.perf_counter()
        if recipe and recipe.method.is_deep:
            choice = self._train(run, asked, recipe, task)
        else:
            choice = asked.fit(task.problem)
        review.check_kept(choice.kept, task.problem, np.arange(task.num_classes))
        scores = evaluation.accuracies(choice.vote.predict(task.target.x), task)
        seconds, notes = (
            round(time.perf_counter() - start, 2),
            evaluation.method_figures(choice, task),
        )
        return {**scores, "classifier": _classifier(recipe), "seconds": seconds, **notes}

    def _train(self, run: Run, asked: Plan, recipe: Recipe, task: suites.Task) -> Choice:
        folder = self.workdir.training_folder(run)
        target_x = recipe.scale(task.problem)[1].target_x

        def evaluate(fitted: Any) -> dict[str, float]:
            probabilities = deep.predict_proba(fitted, target_x)
            return evaluation.accuracies(np.asarray(probabilities), task)

        with progress_bar(f"{run.task} {run.method} seed {run.seed}") as report:
            monitor = TrainingMonitor(
                folder,
                progress=report,
                evaluate=evaluate,
                evaluations=self.experiment.evaluations,
                checkpoint_every=self.experiment.checkpoint_seconds,
            )
            choice = asked.fit(
                task.problem, network=self._network(task.num_classes), monitor=monitor
            )
        if run.seed == self.experiment.seeds[0] and jax.process_index() == 0:
            training_plots.plot_curves(monitor.metrics_path, folder / "curves.png")
            view = plots.adapted_view(choice.vote.transform, task.source.x, task.target.x)
            plots.save(plots.domains({f"{run.task}, {run.method}": view}), folder / "features.png")
        return choice

    def _sweep(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        recipe_of: Callable[[Run], Any] = functools.partial(plan.recipe, self.experiment)
        recipe = recipe_of(runs[0])
        task = self._task(runs[0], recipe)
        members = [{**recipe_of(run).settings, "seed": run.seed} for run in runs]
        network = self._network(task.num_classes) if recipe.method.is_deep else None
        outcomes = sweeps.sweep_problem(
            recipe.method, recipe.scale(task.problem)[1], members, network
        )
        run_of = {id(member): run for member, run in zip(members, runs, strict=True)}
        for member, probabilities, diverged in outcomes:
            run = run_of[id(member)]
            scores: dict[str, Any] = evaluation.accuracies(probabilities, task)
            scores = dict.fromkeys(scores, "") if diverged else scores
            yield run, {**scores, "classifier": _classifier(recipe_of(run)), "diverged": diverged}


def _classifier(recipe: Recipe | None) -> str:
    return "vote" if recipe is None else heads.name_of(recipe.settings.get("classifier", "network"))
