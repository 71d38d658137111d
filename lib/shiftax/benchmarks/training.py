"""A run of a deep method: its network, its monitor and its plots. Importing it loads Flax."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from shiftax import models
from shiftax.benchmarks import evaluation, plots
from shiftax.benchmarks.experiments import FINE_TUNED, Experiment, Run
from shiftax.benchmarks.monitor import TrainingMonitor
from shiftax.benchmarks.tasks import Task
from shiftax.deep import Fitted
from shiftax.methods.config import MethodConfig
from shiftax.methods.networks import NetworkFit
from shiftax.model import fitting
from shiftax.models.adapters import as_network
from shiftax.problem import Problem
from shiftax.report import views
from shiftax.runtime import files, memory
from shiftax.runtime.progress import progress_bar


def network(experiment: Experiment, row: str, num_classes: int | None) -> models.Network:
    """The row's own network, or else the experiment's."""
    own = experiment.rows.get(row, {}).get("network")
    chosen, outputs = experiment.network if own is None else own, num_classes or 1
    if not isinstance(chosen, str):
        return as_network(chosen, outputs)
    if chosen in FINE_TUNED:
        return models.pretrained(
            str(experiment.backbone),
            num_classes=outputs,
            weights=experiment.weights,
            dtype=jnp.bfloat16 if experiment.bfloat16 else jnp.float32,
            last_stage=chosen == "last_stage",
        )
    modules = {"digits": models.DigitNetwork, "signals": models.SignalNetwork}
    return models.from_linen(modules.get(chosen, models.DenseHead)(outputs))


def train(
    experiment: Experiment,
    run: Run,
    config: MethodConfig,
    task: Task,
    problem: Problem,
    *,
    fit: Callable[..., fitting.Result],
    folder: Path,
) -> fitting.Result:
    """Calls `fit` with a monitor that logs to the folder, and resumes from it."""
    memory.keep_freed_blocks()
    target_x = config.scale(problem)[1].target_x
    mean, spread = fitting.label_scale(problem)
    is_first_host = jax.process_index() == 0

    def evaluate(fitted: Fitted) -> dict[str, float]:
        outputs = np.asarray(NetworkFit(fitted).predict(target_x))
        return evaluation.score(mean + spread * outputs, task)

    # Two jobs that make the same run would otherwise mix their logs and checkpoints.
    with files.locked(folder) if is_first_host else contextlib.nullcontext():
        with progress_bar(f"{run.task} {run.method} seed {run.seed}") as report:
            monitor = TrainingMonitor(
                folder,
                progress=report,
                evaluate=evaluate,
                evaluations=experiment.evaluations,
                checkpoint_every=experiment.checkpoint_seconds,
            )
            result = fit(config, monitor=monitor)
        if run.seed == experiment.seeds[0] and is_first_host:
            plots.plot_curves(monitor.metrics_path, folder / "curves.png")
            view = views.adapted_view(
                result.predictor.transform, problem.source_x, problem.target_x
            )
            plots.save(plots.domains({f"{run.task}, {run.method}": view}), folder / "features.png")
    return result
