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

from shiftax import models, programs, tuning
from shiftax.api import review
from shiftax.errors import ShiftaxError
from shiftax.reporting import plots, training_plots
from shiftax.reporting.progress import progress_bar
from shiftax.runner import evaluation, plan, suites
from shiftax.runner.monitor import TrainingMonitor
from shiftax.runner.plan import Experiment, Run
from shiftax.runner.workdir import Workdir
from shiftax.shallow.score import Selection
from shiftax.tuning import auto
from shiftax.tuning.recipes import Pipeline, Recipe, Vote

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
        programs.make_room()
        recipe = plan.recipe(self.experiment, run)
        task = self._task(run, recipe)
        data = (task.source.x, task.source.y, task.target.x)
        context: dict[str, Any] = {"num_classes": task.num_classes, "seed": run.seed}
        start = time.perf_counter()
        notes: dict[str, Any] = {}
        predictor: Pipeline | Vote
        if recipe is None:
            predictor, ranking, _ = auto.choose(*data, **context)
            notes["chosen"] = ranking[0]["candidate"]
        elif recipe.method.is_deep:
            predictor = self._train(run, recipe, task)
        else:
            predictor = recipe.fit(*data, **context)
            if isinstance(selection := predictor.fitted.details, Selection):
                review.check_selection(selection, task.source.y, np.arange(task.num_classes))
                notes = evaluation.selection_figures(selection, task)
        scores = evaluation.accuracies(predictor.predict_proba(task.target.x), task)
        seconds = round(time.perf_counter() - start, 2)
        return {**scores, "classifier": _classifier(recipe), "seconds": seconds, **notes}

    def _train(self, run: Run, recipe: Recipe, task: suites.Task) -> Pipeline:
        folder = self.workdir.training_folder(run)
        scaling, source_x, target_x = recipe.scale(task.source.x, task.target.x)

        def evaluate(fitted: Any) -> dict[str, float]:
            probabilities = recipe.method.predict_proba(fitted, target_x)
            return evaluation.accuracies(np.asarray(probabilities), task)

        with progress_bar(f"{run.task} {run.method} seed {run.seed}") as report:
            monitor = TrainingMonitor(
                folder,
                progress=report,
                evaluate=evaluate,
                evaluations=self.experiment.evaluations,
                checkpoint_every=self.experiment.checkpoint_seconds,
            )
            fitted = recipe.method.fit(
                source_x,
                task.source.y,
                target_x,
                num_classes=task.num_classes,
                seed=run.seed,
                network=self._network(task.num_classes),
                monitor=monitor,
                **recipe.settings,
            )
        pipeline = Pipeline(scaling, fitted, recipe.method)
        if run.seed == self.experiment.seeds[0] and jax.process_index() == 0:
            training_plots.plot_curves(monitor.metrics_path, folder / "curves.png")
            view = plots.adapted_view(pipeline.transform, task.source.x, task.target.x)
            plots.save(plots.domains({f"{run.task}, {run.method}": view}), folder / "features.png")
        return pipeline

    def _sweep(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        recipe_of: Callable[[Run], Any] = functools.partial(plan.recipe, self.experiment)
        recipe = recipe_of(runs[0])
        task = self._task(runs[0], recipe)
        _, source_x, target_x = recipe.scale(task.source.x, task.target.x)
        members = [{**recipe_of(run).settings, "seed": run.seed} for run in runs]
        outcomes = tuning.sweep(
            recipe.method.name,
            source_x,
            task.source.y,
            target_x,
            num_classes=task.num_classes,
            members=members,
            network=self._network(task.num_classes) if recipe.method.is_deep else None,
        )
        run_of = {id(member): run for member, run in zip(members, runs, strict=True)}
        for member, probabilities, diverged in outcomes:
            run = run_of[id(member)]
            scores: dict[str, Any] = evaluation.accuracies(probabilities, task)
            scores = dict.fromkeys(scores, "") if diverged else scores
            yield run, {**scores, "classifier": _classifier(recipe_of(run)), "diverged": diverged}


def _classifier(recipe: Recipe | None) -> str:
    return "vote" if recipe is None else recipe.settings.get("classifier", "network")
