"""The training loop that every deep method shares.

Each batch is sampled with replacement, and depends only on the seed and the step number. So the
rows may be sorted by class, and a domain may be smaller than a batch. Arrays of up to 1 GiB stay on
the device. If either domain is a larger NumPy array, or is lazy, both are streamed, two batches
ahead of the step.

Each batch is split over the largest number of visible devices that divides `batch_size`. The losses
and batch normalisation cover the whole batch. On several hosts `batch_size` must be a multiple of
the number of devices; each host reads only its shard of a streamed batch, only the first writes
files, and they wait up to an hour for one that starts late.
"""

import contextlib
import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax import models
from shiftax.deep import checks, label_shift, optimizers, placement, sampling
from shiftax.deep.fitted import Fitted, activations
from shiftax.deep.monitor import Monitor
from shiftax.deep.objective import Objective, components, updated, with_state
from shiftax.deep.sampling import Domains, WeightedSampler
from shiftax.deep.state import Setup, State, as_fitted, initial_state
from shiftax.deep.step import draw_rows, train_step
from shiftax.deep.training import Optimizer, Training
from shiftax.errors import ShiftaxError
from shiftax.models.adapters import NetworkLike, as_network
from shiftax.problem import Rows
from shiftax.runtime import jit_cache

_DEFAULT_TRAINING = Training()


def fit(
    source_x: Rows | None,
    source_y: ArrayLike | None,
    target_x: Rows,
    *,
    num_classes: int | None,
    objective: Objective,
    seed: ArrayLike,
    network: "NetworkLike | None" = None,
    training: Training = _DEFAULT_TRAINING,
    monitor: Monitor | None = None,
    optimizer: Optimizer | None = None,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
    source_domains: ArrayLike | None = None,
) -> Fitted:
    """Trains a network on the labelled source and the unlabelled target.

    Without a monitor it is pure: `jax.jit` and `jax.vmap` work over the seed, the arrays and any
    float in `objective`, `training` or `optimizer`. Called outside those, it splits each batch over
    the devices.

    Args:
        source_x: [n, ...], an array, or any object with `len`, `shape` and `dtype` that gives rows
            for an array of row numbers. uint8 is scaled to [0, 1]. For "shot" and "tent" it may
            be None.
        source_y: [n], labels from 0 to num_classes − 1, or numbers in regression.
        target_x: [m, ...], like `source_x`.
        num_classes: number of classes, or None for regression.
        objective: the method and its settings, such as `OBJECTIVES["dan"](mmd_weight=0.5)`.
        seed: an integer, which decides the initial weights, the batches and all noise.
        network: a `models.Network`, a Linen or NNX module, or a class or function that builds one
            from the number of outputs; by default `models.DenseHead`.
        training: the number of steps, the optimizer and the augmentation.
        monitor: shows progress and stops a run that diverges; a subclass may log and resume.
        optimizer: such as `optax.adam(1e-3)`, in place of `training.optimizer`.
        source_weights: [n], sampling weights. A row of weight 0 is never read.
        target_weights: [m], likewise.
        source_domains: [n], each source row's domain, from 0, for the objective to read.

    Returns:
        The network after the last step.
    """
    jit_cache.check_not_forked()
    objective = checks.checked_objective(objective)
    checks.check_task(objective, num_classes, has_source=source_x is not None)
    checks.check_shapes(source_x, source_y, target_x)
    checks.check_weights("target_weights", target_weights, len(target_x))
    network = as_network(models.DenseHead if network is None else network, num_classes or 1)
    source_sampler = target_sampler = WeightedSampler.of(len(target_x), target_weights)
    labels, label_scale, source_shares = None, None, None
    if source_x is not None:
        checks.check_weights("source_weights", source_weights, len(source_x))
        if source_domains is not None and np.shape(source_domains) != (len(source_x),):
            raise ShiftaxError("source_domains must hold one whole number for each source row.")
        checks.check_labels(source_y, source_weights, num_classes)
        labels, label_scale = _encode_labels(source_y, source_weights, num_classes)
        parts = (objective, *components(objective))
        if objective.adapts and any(part.reweight_classes for part in parts):
            if num_classes is None:
                raise ShiftaxError("reweight_classes is for classes, and this is regression.")
            source_weights, source_shares = label_shift.balanced(
                labels, source_weights, num_classes
            )
        source_sampler = WeightedSampler.of(len(source_x), source_weights)
    elif network.pretrained is None:
        raise ShiftaxError(
            "With no source, the network must be trained already. Pass fitted.as_network(), "
            "an NNX module, or from_linen(module, variables=...)."
        )
    if optimizer is not None:
        training = dataclasses.replace(training, optimizer=optimizer)
    # Python's floats and arrays of any precision then share one compiled program.
    objective, training = jax.tree.map(_as_float32, (objective, training))
    setup = Setup(
        network,
        objective,
        training,
        jnp.asarray(seed % 2**32 if isinstance(seed, int) else seed, jnp.uint32),
        labels,
        label_scale,
        source_sampler,
        target_sampler,
        num_classes,
        tuple(target_x.shape[1:]),
        source_domains=None if source_domains is None else jnp.asarray(source_domains, jnp.int32),
        source_shares=source_shares,
    )
    return _train(setup, (source_x, target_x if objective.adapts else None), monitor)


def _as_float32(value: jax.Array | float) -> ArrayLike:
    return value.astype(jnp.float32) if isinstance(value, jax.Array) else np.float32(value)


def _encode_labels(y: Any, weights: Any, num_classes: int | None) -> tuple[jax.Array, dict | None]:
    """Casts classes to integers, or standardises regression labels and returns their scale."""
    if num_classes is not None:
        return jnp.asarray(y, jnp.int32), None
    arrays: Any = jnp if checks.is_traced((y, weights)) else np  # NumPy keeps float64's digits.
    weights = arrays.ones(len(y)) if weights is None else arrays.asarray(weights)
    y = arrays.where(weights > 0, arrays.asarray(y), 0)
    mean = arrays.average(y, weights=weights)
    spread = arrays.sqrt(arrays.average((y - mean) ** 2, weights=weights))
    scores = (y - mean) / arrays.where(spread > 0, spread, 1)
    return jnp.float32(scores), {"mean": jnp.float32(mean), "spread": jnp.float32(spread)}


def _train(setup: Setup, domains: Domains, monitor: Monitor | None) -> Fitted:
    state = initial_state(setup)
    setup = dataclasses.replace(setup, network=setup.network.without_pretrained())
    if checks.is_traced((setup, state, domains)) or optimizers.holds_tracers(
        setup.training, (state.params, state.heads)
    ):
        if monitor is not None or any(map(sampling.is_lazy, domains)):
            raise ShiftaxError(
                "Under jax.jit or jax.vmap, fit can neither call a monitor nor read rows lazily. "
                "Pass arrays, and monitor=None."
            )
        return as_fitted(setup, _run_compiled(setup, state, domains))
    placement.wait_for_hosts()
    if monitor is None:
        return as_fitted(setup, _run_from_python(setup, state, domains, None))
    state = monitor.start(state)
    with contextlib.closing(monitor):
        return as_fitted(setup, _run_from_python(setup, state, domains, monitor))


@jax.jit
def _run_compiled(setup: Setup, state: State, domains: Domains) -> State:
    """Runs all the steps in one compiled loop, since a trace would unroll a Python loop."""

    def step(number: jax.Array, state: State) -> State:
        if every := setup.objective.target_pass_every:
            with_pass = functools.partial(_after_target_pass, setup, domains[1])
            state = jax.lax.cond(number % every == 0, with_pass, lambda same: same, state)
        return train_step(setup, state, domains)[0]

    return jax.lax.fori_loop(0, setup.training.steps, step, state)


def _after_target_pass(setup: Setup, target_x: Any, state: State) -> State:
    """Runs the network on the whole target, and lets the objective update its state."""
    numbers, weights = setup.target_sampler.every_row(jax.random.key(setup.seed))
    rows = numbers if isinstance(target_x, jax.Array) else np.asarray(numbers)
    target = activations(as_fitted(setup, state), target_x, "target", ("hidden", "logits"), rows)
    heads = with_state(state.heads, state.objective_state)
    changed = setup.objective.after_target_pass(heads, target | {"weights": weights}, state.step)
    # A step donates its state, so no two entries may share a buffer.
    changed = jax.tree.map(jnp.copy, changed)
    return state._replace(objective_state=updated(state.objective_state, changed))


def _run_from_python(
    setup: Setup, state: State, domains: Domains, monitor: Monitor | None
) -> State:
    """Calls the step from Python. On CPU, convolutions are much slower in a compiled loop."""
    first_step, every = int(state.step), setup.objective.target_pass_every
    after_target_pass = functools.partial(_after_target_pass, setup, domains[1])
    sharding = placement.batch_sharding(setup.training.batch_size)
    setup = dataclasses.replace(setup, batch_sharding=sharding)
    setup, state = placement.replicate((setup, state), sharding)
    streamed = any(map(sampling.should_stream, domains))
    steps = range(first_step, setup.training.steps)
    if streamed:
        row_numbers = (placement.local_copy(draw_rows(setup, np.int32(step))) for step in steps)
        feed = sampling.stream(domains, row_numbers, sharding)
    else:
        resident = placement.replicate(domains, sharding)
        feed = (resident for _ in steps)
    previous_loss = None
    with contextlib.closing(feed):
        for step, rows in enumerate(feed, start=first_step + 1):
            if every and (step - 1) % every == 0:
                state = after_target_pass(jax.device_put(placement.local_copy(state)))
                state = placement.replicate(state, sharding)
            state, terms = train_step(setup, state, rows, gathered=streamed)
            # One queued step keeps the device busy; more would only pile up batches.
            jax.block_until_ready(previous_loss)
            previous_loss = terms["loss"]
            if monitor is not None:
                monitor.after_step(step, setup, state, terms)
    return state if sharding is None else jax.device_put(placement.local_copy(state))
