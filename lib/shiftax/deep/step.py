"""The one train step, and the state that it advances."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import NamedSharding

from shiftax.deep import inputs, teachers
from shiftax.deep.fitted import Fitted
from shiftax.deep.objectives import Batch, Objective
from shiftax.deep.training import Training, join_frozen, optimizer, split_frozen
from shiftax.errors import ShiftaxError
from shiftax.models import Network
from shiftax.pytrees import pytree, static


@pytree
class Problem:
    """What stays the same through a run, but for the rows themselves."""

    network: Network
    objective: Objective
    training: Training
    seed: jax.Array
    source_labels: jax.Array
    num_target_rows: int = static()
    num_classes: int = static()
    batch_sharding: NamedSharding | None = static(default=None)


class State(NamedTuple):
    """All that changes in a run. With the problem, it decides every later step."""

    step: jax.Array
    params: dict[str, Any]
    frozen_params: dict[str, Any]
    heads: dict[str, Any]
    source_state: dict[str, Any]
    target_state: dict[str, Any]
    optimizer_state: optax.OptState
    teacher_memory: Any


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


def draw_rows(problem: Problem, step: jax.Array) -> jax.Array:
    """Row numbers [2, batch_size] in the source and the target, uniform and independent."""
    sizes = jnp.array([[len(problem.source_labels)], [problem.num_target_rows]])
    shape = (2, problem.training.batch_size)
    return jax.random.randint(_keys(problem.seed, step).rows, shape, 0, sizes, jnp.int32)


@functools.partial(jax.jit, static_argnames="row_shape")
def initial_state(problem: Problem, row_shape: tuple[int, ...]) -> State:
    """The state before the first step."""
    network_key, heads_key = jax.random.split(jax.random.fold_in(jax.random.key(problem.seed), 0))
    # Only the shapes of this batch matter: the compiler drops the pass through the network.
    x = inputs.for_training(network_key, jnp.zeros((2, *row_shape)), problem.training)
    variables = problem.network.initial_variables(network_key, x)
    activations, _ = problem.network.activations(variables, x, network_key, training=False)
    logits = activations["logits"]
    if logits.shape[1] != problem.num_classes:
        raise ShiftaxError(
            f"The network gives {logits.shape[1]} logits, but there are {problem.num_classes} "
            "classes. Give its last layer one output for each class."
        )
    progress = jnp.zeros((), jnp.float32)
    batch = Batch(activations, activations, jnp.zeros(len(x), jnp.int32), logits, progress)
    heads = problem.objective.init_heads(heads_key, batch)
    params, frozen_params = split_frozen(variables.pop("params"), problem.training)
    return State(
        step=jnp.zeros((), jnp.int32),
        params=params,
        frozen_params=frozen_params,
        heads=heads,
        source_state=variables,
        target_state=jax.tree.map(jnp.copy, variables),
        optimizer_state=optimizer(problem.training, progress).init((params, heads)),
        teacher_memory=teachers.initial_memory(
            problem.objective, params, problem.num_target_rows, problem.num_classes
        ),
    )


@functools.partial(jax.jit, static_argnames="gathered", donate_argnames="state")
def train_step(
    problem: Problem, state: State, domains: tuple[jax.Array, ...], *, gathered: bool = False
) -> tuple[State, dict[str, jax.Array]]:
    """Makes one update, and gives the loss and its terms before that update.

    `domains` holds the source's rows and, if the objective adapts, the target's: all of them, or
    if `gathered` only those of `draw_rows` for this step.
    """
    rows = draw_rows(problem, state.step)
    if not gathered:
        domains = tuple(x[drawn] for x, drawn in zip(domains, rows, strict=False))
    if problem.batch_sharding is not None:
        domains = jax.lax.with_sharding_constraint(domains, problem.batch_sharding)
    progress = state.step.astype(jnp.float32) / problem.training.steps
    trained = (state.params, state.heads)
    gradients, (state, terms) = jax.grad(_loss, has_aux=True)(
        trained, problem, state, domains, rows, progress
    )
    updates, optimizer_state = optimizer(problem.training, progress).update(
        gradients, state.optimizer_state, trained
    )
    params, heads = optax.apply_updates(trained, updates)
    state = state._replace(
        step=state.step + 1, params=params, heads=heads, optimizer_state=optimizer_state
    )
    if problem.batch_sharding is not None:
        return jax.lax.with_sharding_constraint(
            (state, terms), problem.batch_sharding.update(spec=jax.P())
        )
    return state, terms


def _loss(
    trained: tuple[dict, dict],
    problem: Problem,
    state: State,
    domains: tuple[jax.Array, ...],
    rows: jax.Array,
    progress: jax.Array,
) -> tuple[jax.Array, tuple[State, dict[str, jax.Array]]]:
    params, heads = trained
    keys = _keys(problem.seed, state.step)

    def forward(params: dict, network_state: dict, x: jax.Array, *keys: jax.Array) -> tuple:
        variables = {"params": join_frozen(params, state.frozen_params), **network_state}
        x = inputs.for_training(keys[0], x, problem.training)
        return problem.network.activations(variables, x, keys[1], training=True)

    def second_pass(params: dict) -> jax.Array:
        noise = keys.teacher_augmentation, keys.teacher_network
        return forward(params, state.target_state, domains[1], *noise)[0]["logits"]

    # The domains take separate passes, so that each has its own batch-norm statistics.
    source, source_state = forward(
        params, state.source_state, domains[0], keys.source_augmentation, keys.source_network
    )
    target, target_state = source, source_state
    if problem.objective.adapts:
        target, target_state = forward(
            params, state.target_state, domains[1], keys.target_augmentation, keys.target_network
        )
    probabilities, memory = teachers.teach(
        problem.objective,
        state.teacher_memory,
        params=params,
        rows=rows[1],
        student_logits=target["logits"],
        second_pass=second_pass,
    )
    batch = Batch(source, target, problem.source_labels[rows[0]], probabilities, progress)
    terms = problem.objective.terms(heads, batch)
    loss = jnp.asarray(sum(term.weight * term.value for term in terms.values()))
    values = {name: term.value for name, term in terms.items()} | {"loss": loss}
    return loss, (
        state._replace(source_state=source_state, target_state=target_state, teacher_memory=memory),
        values,
    )


def as_fitted(problem: Problem, state: State) -> Fitted:
    """The part of the state that prediction needs."""
    training = problem.training
    return Fitted(
        problem.network,
        join_frozen(state.params, state.frozen_params),
        state.source_state,
        state.target_state,
        training.crop_size if training.augmentation == "crop_flip" else None,
    )
