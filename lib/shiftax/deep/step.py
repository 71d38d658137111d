"""The train step that every deep method shares."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from shiftax.deep import inputs, label_shift, optimizers, sampling
from shiftax.deep.objective import Batch, updated, with_state
from shiftax.deep.optimizers import Trainable
from shiftax.deep.sampling import Domains
from shiftax.deep.state import Setup, State
from shiftax.deep.teachers import teacher_of
from shiftax.errors import ShiftaxError
from shiftax.models.network import Activations, Params, Variables


class _Keys(NamedTuple):
    rows: jax.Array
    source_augmentation: jax.Array
    source_network: jax.Array
    target_augmentation: jax.Array
    target_network: jax.Array
    teacher_augmentation: jax.Array
    teacher_network: jax.Array


def _keys(seed: jax.Array, step: jax.Array) -> _Keys:
    key = jax.random.fold_in(jax.random.key(seed), step + 1)  # 0 is for the initial values.
    return _Keys(*jax.random.split(key, len(_Keys._fields)))


def _progress(setup: Setup, state: State) -> jax.Array:
    return state.step.astype(jnp.float32) / setup.training.steps


@jax.jit
def draw_rows(setup: Setup, step: jax.Array) -> jax.Array:
    """Draws this step's row numbers [2, batch_size], for the source and the target."""
    samplers = (setup.source_sampler, setup.target_sampler)
    return sampling.draw(_keys(setup.seed, step).rows, samplers, setup.training.batch_size)


@functools.partial(jax.jit, static_argnames="gathered", donate_argnames="state")
def train_step(
    setup: Setup, state: State, domains: Domains, *, gathered: bool = False
) -> tuple[State, dict[str, jax.Array]]:
    """Makes one update, and gives the loss, its terms and the metrics before that update.

    `domains` holds the source's rows and the target's, or None for one that is not read: all of
    them, or if `gathered` only those of `draw_rows` for this step.
    """
    rows = draw_rows(setup, state.step)
    if not gathered:
        domains = tuple(x if x is None else x[i] for x, i in zip(domains, rows, strict=True))
    if setup.batch_sharding is not None:
        domains = jax.lax.with_sharding_constraint(domains, setup.batch_sharding)
    trained = (state.params, state.heads)
    loss = functools.partial(_loss, setup, state, domains, rows)
    gradients, (state, held, values) = jax.grad(loss, has_aux=True)(trained)
    updates, optimizer_state = optimizers.update(
        optimizers.optimizer(setup.training, _progress(setup, state)),
        gradients,
        state.optimizer_state,
        trained,
        values["loss"],
        lambda other: loss(other)[0],
    )
    for name, is_held in held.items():
        hold = optimizers.scale_by_layer({name: jnp.logical_not(is_held)})
        updates, _ = hold.update(updates, hold.init(trained))
    params, heads = optax.apply_updates(trained, updates)
    state = state._replace(
        step=state.step + 1, params=params, heads=heads, optimizer_state=optimizer_state
    )
    if setup.batch_sharding is not None:
        return jax.lax.with_sharding_constraint(
            (state, values), setup.batch_sharding.update(spec=jax.P())
        )
    return state, values


def _loss(
    setup: Setup, state: State, domains: Domains, rows: jax.Array, trained: Trainable
) -> tuple[jax.Array, tuple[State, dict[str, Any], dict[str, jax.Array]]]:
    objective, (params, heads) = setup.objective, trained
    state, batch = _forward_pass(setup, state, params, domains, rows)
    if setup.source_shares is not None:
        batch = label_shift.resampled(batch, setup.source_shares)
    heads = with_state(heads, state.objective_state)
    terms = objective.terms(heads, batch)
    for name, term in terms.items():
        if not isinstance(term, tuple) or jnp.ndim(term[1]):
            raise ShiftaxError(f"The term {name!r} must be a deep.Term(weight, value) of scalars.")
    loss = jnp.asarray(sum(weight * value for weight, value in terms.values()))
    values = {name: value for name, (_, value) in terms.items()} | {"loss": loss}
    objective_state = updated(state.objective_state, objective.next_state(heads, batch))
    state = state._replace(objective_state=objective_state)
    held = objective.held_layers(batch)
    return loss, (state, held, objective.metrics(heads, batch) | values)


def _forward_pass(
    setup: Setup, state: State, params: Params, domains: Domains, rows: jax.Array
) -> tuple[State, Batch]:
    """Applies the network and the teacher, and updates the running state of both."""
    source_x: Any
    target_x: Any
    (source_x, target_x), keys, training = domains, _keys(setup.seed, state.step), setup.training

    def apply(
        params: Params, network_state: Variables, x: jax.Array, key: jax.Array
    ) -> tuple[Activations, Variables]:
        variables = {"params": optimizers.join_frozen(params, state.frozen_params), **network_state}
        return setup.network.activations(variables, x, key, training=True)

    def forward(
        params: Params, network_state: Variables, x: jax.Array, *keys: jax.Array
    ) -> tuple[Activations, Variables]:
        return apply(params, network_state, inputs.for_training(keys[0], x, training), keys[1])

    def second_pass(params: Params) -> jax.Array:
        if training.augment_teacher:
            x = inputs.for_training(keys.teacher_augmentation, target_x, training)
        else:
            x = inputs.for_prediction(target_x, training.prediction_crop, training.standardize)
        return apply(params, state.target_state, x, keys.teacher_network)[0]["logits"]

    # The domains take separate passes, so that each is normalised by its own batch's statistics.
    is_shared = training.share_statistics or target_x is None
    source, source_state = None, state.source_state
    if source_x is not None:
        noise = keys.source_augmentation, keys.source_network
        source, source_state = forward(params, source_state, source_x, *noise)
    target, target_state = source, source_state if is_shared else state.target_state
    if target_x is not None:
        noise = keys.target_augmentation, keys.target_network
        target, target_state = forward(params, target_state, target_x, *noise)
    activations: Any = (source or target, target)

    student = jax.lax.stop_gradient((params, rows[1], activations[1]["logits"]))
    teacher = teacher_of(setup.objective)
    probabilities, memory = teacher.teach(state.teacher_memory, *student, second_pass)
    state = state._replace(
        source_state=target_state if is_shared else source_state,
        target_state=target_state,
        teacher_memory=memory,
    )

    def own_view(x: jax.Array, key: jax.Array, params: Params = params) -> Activations:
        return forward(params, target_state, x, *jax.random.split(key))[0]

    target_x = source_x if target_x is None else target_x
    return state, Batch(
        source=activations[0],
        target=activations[1],
        source_labels=setup.labels(rows[0]),
        teacher_probabilities=probabilities,
        progress=_progress(setup, state),
        source_inputs=inputs.scaled(target_x if source_x is None else source_x),
        target_inputs=inputs.scaled(target_x),
        source_rows=rows[0],
        target_rows=rows[1],
        source_domains=setup.domains(rows[0]),
        key=jax.random.fold_in(keys.rows, 1),
        params=params,
        forward=own_view,
        source_size=setup.source_size,
        target_size=setup.target_sampler.num_rows,
    )
