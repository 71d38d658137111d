"""The one training loop."""

import contextlib
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax import models
from shiftax.deep import placement, streaming
from shiftax.deep.fitted import Fitted
from shiftax.deep.monitor import Monitor
from shiftax.deep.objectives import Objective
from shiftax.deep.step import Problem, State, as_fitted, initial_state, train_step
from shiftax.deep.training import Training
from shiftax.errors import ShiftaxError

_DEFAULT_TRAINING = Training()


def fit(
    source_x: Any,
    source_y: ArrayLike,
    target_x: Any,
    *,
    num_classes: int,
    objective: Objective,
    seed: ArrayLike,
    network: models.Network | None = None,
    training: Training = _DEFAULT_TRAINING,
    monitor: Monitor | None = None,
) -> Fitted:
    """Trains a network on the labelled source and the unlabelled target.

    Without a monitor it is pure: `jax.jit` and `jax.vmap` work over the seed, the arrays and any
    float in `objective` or `training`. Called outside those, it splits each batch over the devices.

    Args:
        source_x: [n, ...], an array, or any object with `len`, `shape` and `dtype` that gives rows
            for an array of row numbers. uint8 is scaled to [0, 1].
        source_y: [n], labels from 0 to num_classes − 1.
        target_x: [m, ...], like `source_x`.
        num_classes: number of classes.
        objective: the method and its settings, such as `OBJECTIVES["dan"](mmd_weight=0.5)`.
        seed: an integer, which decides the initial weights, the batches and all noise.
        network: from `models.from_linen` or `models.from_nnx`; by default a `models.DenseHead`.
        training: the number of steps, the optimizer and the augmentation.
        monitor: shows progress and stops a run that diverges; a subclass may log and resume.

    Returns:
        The network after the last step.
    """
    _check_shapes(source_x, source_y, target_x)
    # Python's floats and arrays of any precision then share one compiled program.
    objective, training = jax.tree.map(_as_float32, (objective, training))
    problem = Problem(
        network or models.from_linen(models.DenseHead(num_classes)),
        objective,
        training,
        jnp.asarray(seed % 2**32 if isinstance(seed, int) else seed, jnp.uint32),
        jnp.asarray(source_y, jnp.int32),
        len(target_x),
        num_classes,
    )
    state = initial_state(problem, tuple(source_x.shape[1:]))
    problem = dataclasses.replace(problem, network=problem.network.without_pretrained())
    domains = (source_x, target_x) if objective.adapts else (source_x,)
    if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((problem, state, domains))):
        if monitor is None:
            return as_fitted(problem, _run_from_python(problem, state, domains, None))
        state = monitor.start(state)
        with contextlib.closing(monitor):
            return as_fitted(problem, _run_from_python(problem, state, domains, monitor))
    if monitor is not None or any(map(streaming.is_lazy, domains)):
        raise ShiftaxError(
            "Under jax.jit or jax.vmap, fit can neither call a monitor nor read rows lazily. "
            "Pass arrays, and monitor=None."
        )
    return as_fitted(problem, _run_compiled(problem, state, domains))


def _as_float32(value: Any) -> Any:
    return value.astype(jnp.float32) if isinstance(value, jax.Array) else np.float32(value)


def _check_shapes(source_x: Any, source_y: ArrayLike, target_x: Any) -> None:
    if not len(source_x) or not len(target_x):
        raise ShiftaxError("The source or the target has no rows. Each needs at least one.")
    if np.shape(source_y) != (len(source_x),):
        raise ShiftaxError(
            f"The source has {len(source_x)} rows, but its labels have shape "
            f"{np.shape(source_y)}. Pass one label for each row."
        )
    if source_x.shape[1:] != target_x.shape[1:]:
        raise ShiftaxError(
            f"A source row has shape {source_x.shape[1:]} and a target row {target_x.shape[1:]}. "
            "Bring them to one shape."
        )


@jax.jit
def _run_compiled(problem: Problem, state: State, domains: tuple) -> State:
    """Every step in one program, which a trace needs: it would unroll a Python loop."""
    return jax.lax.fori_loop(
        0, problem.training.steps, lambda _, state: train_step(problem, state, domains)[0], state
    )


def _run_from_python(
    problem: Problem, state: State, domains: tuple, monitor: Monitor | None
) -> State:
    """One call for each step. On CPU, convolutions are many times slower in a compiled loop."""
    first_step = int(state.step)
    sharding = placement.batch_sharding(problem.training.batch_size)
    problem = dataclasses.replace(problem, batch_sharding=sharding)
    problem, state = placement.replicate((problem, state), sharding)
    streamed = any(map(streaming.should_stream, domains))
    if streamed:
        feed = streaming.batches(problem, domains, first_step)
    else:
        resident = placement.replicate(domains, sharding)
        feed = (resident for _ in range(first_step, problem.training.steps))
    previous_loss = None
    with contextlib.closing(feed):
        for step, rows in enumerate(feed, start=first_step + 1):
            state, terms = train_step(problem, state, rows, gathered=streamed)
            # One queued step keeps the device busy; more would only pile up batches.
            jax.block_until_ready(previous_loss)
            previous_loss = terms["loss"]
            if monitor is not None:
                monitor.after_step(step, problem, state, terms)
    return state if sharding is None else jax.device_put(placement.local_copy(state))
