"""Makes an experiment's runs: singly, or a task's sweep at a time.

Jobs may share a work folder at the same time, if its file system supports locks. Each gets the same
command with `--jobs=N` and its own `--job`, counted from 0. Runs are dealt to the jobs in turn, and
one method's sweep on one task goes to one job. A killed job can be started again, with any
`--jobs`. The last job to finish writes the tables, which equal those of a single process.
`--status` runs nothing: it prints the figures that lack no seed, and the missing runs with the job
of each.

On several hosts, each starts the same command with `--coordinator=HOST:PORT`, `--num_processes=N`
and its own `--process_id`. Deep runs then share each batch, and the first host writes the folder.

A sweep runs through `shiftax.tuning`, in vmapped chunks. Each chunk's results are written as it
ends, so a killed sweep loses only its current chunks. With `select`, they are written once the
members have all been scored.
"""

import dataclasses
import functools
import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax.experimental import multihost_utils

from shiftax.benchmarks import evaluation, experiments, selection
from shiftax.benchmarks.evaluation import Measured
from shiftax.benchmarks.experiments import Experiment, Run
from shiftax.benchmarks.tasks import Origin, Task
from shiftax.benchmarks.workdir import Workdir
from shiftax.data.encoding import preparing
from shiftax.errors import ShiftaxError, warn
from shiftax.methods.config import MethodConfig
from shiftax.model import fitting
from shiftax.problem import Problem
from shiftax.runtime.progress import progress_bar
from shiftax.shallow import heads
from shiftax.tuning import sweeps

# The usual baseline rejects a row whose greatest probability is under this.
_PLAIN_THRESHOLD = 0.5
_NO_ROW_REJECTS = (
    "The target has classes that the source lacks, and no row rejects any, so every "
    "H-score will be 0. Set `unknown` to mixture or threshold."
)


class Status(NamedTuple):
    """The results that a work folder holds, if any, and the job of each run that it lacks."""

    results: pd.DataFrame | None
    missing: dict[Run, int]


def status(experiment: Experiment, folder: Path, jobs: int = 1) -> Status:
    runs, workdir = experiments.runs(experiment), Workdir(folder, experiment)
    finished = [*itertools.compress(runs, workdir.finished(runs))]
    missing = _jobs_of(runs, jobs)
    for run in finished:
        del missing[run]
    return Status(workdir.results(finished) if finished else None, missing)


def _jobs_of(runs: list[Run], jobs: int) -> dict[Run, int]:
    """Which job makes each run. They are dealt in turn, and a sweep of one task goes whole."""
    turns: dict[tuple, int] = {}
    return {run: turns.setdefault(run[:3] if run.swept else run, len(turns)) % jobs for run in runs}


def execute(
    experiment: Experiment, folder: Path, data_dir: Path | None, *, job: int = 0, jobs: int = 1
) -> Status | None:
    """Makes this job's runs that the folder lacks. The first host gets the folder's `status`."""
    runs = experiments.runs(experiment)
    workdir = Workdir(folder, experiment)
    is_first_host = jax.process_index() == 0
    finished = np.array(workdir.finished(runs))
    if jax.process_count() > 1:
        from shiftax.deep import placement  # It loads Flax.

        placement.wait_for_hosts()
        finished = multihost_utils.broadcast_one_to_all(finished)
    if is_first_host:
        workdir.write_config()
    rejects = any("unknown" in experiments.options(experiment, run) for run in runs)
    if experiment.has_unknown and not rejects:
        warn([_NO_ROW_REJECTS])

    backbone = None if experiment.network == "backbone" else experiment.backbone
    origin = Origin(data_dir, backbone, experiment.weights, experiment.network == "last_stage")
    runner = _Runner(experiment, workdir, origin)
    own = [run for run, its_job in _jobs_of(runs, jobs).items() if its_job == job]
    missing = set(own) - set(itertools.compress(runs, finished))
    with progress_bar("Runs") as report:
        report(len(own) - len(missing), len(own))
        for _, group in itertools.groupby(own, key=lambda run: run[:3]):
            members = list(group)
            wanted = [run for run in members if run in missing]
            if wanted and "agreement" in experiment.select:
                wanted = members  # A member's agreement is with all the others.
            for run, measured in runner.measure(wanted):
                if is_first_host:
                    workdir.add(run, measured)
                missing.discard(run)
                report(len(own) - len(missing), len(own))
    return status(experiment, folder, jobs) if is_first_host else None


@dataclasses.dataclass(frozen=True, eq=False)
class _Runner:
    experiment: Experiment
    workdir: Workdir
    origin: Origin

    def measure(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        """The runs share a task and a row of the config."""
        if not any(run.swept for run in runs):
            yield from ((run, self._single(run)) for run in runs)
            return
        for _, same_data in itertools.groupby(runs, key=self._draw):
            yield from self._sweep(list(same_data))

    def _draw(self, run: Run) -> int:
        """The seed of the run's rows, which is the same for all runs if none are drawn."""
        draws = self.experiment.found[run.suite].draws_rows or self.experiment.max_rows
        return run.seed if draws else 0

    @functools.lru_cache(maxsize=4)  # noqa: B019 (a runner lasts as long as its experiment)
    def _loaded(self, suite: str, task: str, seed: int, raw: bool) -> Task:
        load = self.experiment.found[suite].load
        whole = load(task, self.origin, seed=seed, max_rows=self.experiment.max_rows, raw=raw)
        return whole.with_protocol(self.experiment.protocol, self.experiment.classes)

    def _task(self, run: Run, config: MethodConfig) -> Task:
        takes_images = config.method.is_deep and not config.preprocessing
        task = self._loaded(run.suite, run.task, self._draw(run), takes_images)
        problem, options = task.problem, experiments.options(self.experiment, run)
        options.pop("unknown", None)
        if (shares := options.get("target_shares")) == "actual":
            if run.task.count("->") > 1:
                raise ShiftaxError("target_shares='actual' is not for a task with a test split.")
            options["target_shares"] = task.actual_shares
        elif shares:
            classes, labels = np.arange(problem.num_classes or 0), problem.source_y
            options["target_shares"] = preparing.class_shares(
                shares, classes, labels, problem.source_weights
            )
        if not takes_images and len(problem.source_x.shape) > 2:
            if not isinstance(problem.source_x, np.ndarray):
                raise ShiftaxError(
                    f"{run.method} cannot run on images that no frozen backbone turns into rows. "
                    "Use a deep method with preprocessing=(), or network='dense' and a backbone."
                )
            for name in ("source_x", "target_x"):
                options[name] = (x := getattr(problem, name)).reshape(len(x), -1)
        return task._replace(problem=problem.replace(**options))

    @functools.cache  # noqa: B019
    def _network(self, row: str, num_classes: int | None) -> Any:
        from shiftax.benchmarks import training

        return training.network(self.experiment, row, num_classes)

    def _single(self, run: Run) -> Measured:
        config = experiments.method_config(self.experiment, run)
        task = self._task(run, config)
        # The reference models of an estimate take rows, and not images.
        estimate = "estimate" in self.experiment.also_show and len(task.problem.source_x.shape) == 2
        problem, rejection = task.problem, experiments.options(self.experiment, run).get("unknown")
        unknown = problem.num_classes if rejection == "mixture" else None
        if unknown is not None:  # It is one more class, with no row in the source.
            if len(problem.source_x.shape) > 2:
                raise ShiftaxError("unknown='mixture' needs features. Give a frozen backbone.")
            shares = None if problem.target_shares is None else np.r_[problem.target_shares, 0]
            problem = problem.replace(num_classes=unknown + 1, target_shares=shares)
        fit = functools.partial(
            fitting.fit,
            problem=problem,
            seed=run.seed,
            classes=None if unknown else task.classes,
            unknown=unknown,
            estimate=estimate,
        )
        start = time.perf_counter()
        if config.method.is_deep:
            from shiftax.benchmarks import training

            network = self._network(run.method, problem.num_classes)
            config = dataclasses.replace(config, network=network)
            folder = self.workdir.training_folder(run)
            result = training.train(
                self.experiment, run, config, task, problem, fit=fit, folder=folder
            )
        else:
            result = fit(config)
        seconds = round(time.perf_counter() - start, 2)
        warn(result.warnings)
        labels = result.predictor.decide(result.outputs)
        if rejection == "threshold":
            labels[result.outputs.max(axis=1) < _PLAIN_THRESHOLD] = problem.num_classes
        outcome = evaluation.outcome(result.outputs, task, labels)
        outcome["classifier"] = _head(config, task)
        return {**outcome, "seconds": seconds, **evaluation.method_figures(result, task)}

    def _sweep(self, runs: list[Run]) -> Iterator[tuple[Run, Measured]]:
        configs = [experiments.method_config(self.experiment, run) for run in runs]
        method, task = configs[0].method, self._task(runs[0], configs[0])
        members = [
            {**one.settings, "seed": run.seed} for run, one in zip(runs, configs, strict=True)
        ]
        num_classes = task.problem.num_classes
        network = self._network(runs[0].method, num_classes) if method.is_deep else None
        positions = {id(member): position for position, member in enumerate(members)}

        def sweep(problem: Problem) -> Iterator[tuple[int, np.ndarray]]:
            for member, outputs, _ in sweeps.sweep_problem(method, problem, members, network):
                yield positions[id(member)], outputs

        def in_order(problem: Problem) -> np.ndarray:
            found = dict(sweep(problem))
            return np.array([found[position] for position in sorted(found)])

        scaled, scores = configs[0].scale(task.problem)[1], {}
        outcomes: Iterable[tuple[int, np.ndarray]] = sweep(scaled)
        if select := self.experiment.select:
            outcomes = enumerate(every := in_order(scaled))
            scores = {name: selection.scores(name, scaled, every, in_order) for name in select}
        for position, raw in outcomes:
            outputs, labels = fitting.corrected(raw, task.problem)
            outcome = evaluation.outcome(outputs, task, labels)
            outcome["classifier"] = _head(configs[position], task)
            own = {f"{name}_score": round(values[position], 6) for name, values in scores.items()}
            yield runs[position], outcome | own


def _head(config: MethodConfig, task: Task) -> str:
    if config.method.fit is None:
        return "ensemble"
    head = config.suited_to(task.problem).head
    return "network" if head is None else heads.name_of(head)
