"""What stays the same through a run, what changes, and how that starts and ends."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import NamedSharding

from shiftax.deep import inputs, layers, sampling
from shiftax.deep.fitted import Fitted
from shiftax.deep.objective import Batch, Objective
from shiftax.deep.optimizers import optimizer
from shiftax.deep.teachers import teacher_of
from shiftax.deep.training import Training
from shiftax.errors import ShiftaxError
from shiftax.models import Network
from shiftax.pytrees import pytree, static


@pytree
class Setup:
    """What stays the same through a run, but for the rows themselves."""

    network: Network
    objective: Objective
    training: Training
    seed: jax.Array
    source_labels: jax.Array | None
    label_scale: dict[str, jax.Array] | None
    lotteries: tuple[sampling.Lottery, sampling.Lottery]
    num_classes: int | None = static()
    row_shape: tuple[int, ...] = static()
    batch_sharding: NamedSharding | None = static(default=None)

    @property
    def num_target_rows(self) -> int:
        return self.lotteries[1].num_rows

    def labels(self, rows: jax.Array) -> Any:
        return None if self.source_labels is None else self.source_labels[rows]


class State(NamedTuple):
    """All that changes in a run. A checkpoint is its leaves in order, so new fields go last."""

    step: jax.Array
    params: dict[str, Any]
    frozen_params: dict[str, Any]
    heads: dict[str, Any]
    source_state: dict[str, Any]
    target_state: dict[str, Any]
    optimizer_state: optax.OptState
    teacher_memory: Any
    objective_state: dict[str, Any]


@jax.jit
def initial_state(setup: Setup) -> State:
    """The state before the first step."""
    objective, training = setup.objective, setup.training
    network_key, heads_key = jax.random.split(jax.random.fold_in(jax.random.key(setup.seed), 0))
    # Only the shapes of this batch matter: the compiler drops the pass through the network.
    x = inputs.for_training(network_key, jnp.zeros((2, *setup.row_shape)), training)
    variables = setup.network.initial_variables(network_key, x)
    activations, _ = setup.network.activations(variables, x, network_key, training=False)
    logits = activations["logits"]
    _check_outputs(logits.shape[1], setup.num_classes)
    progress = jnp.zeros((), jnp.float32)
    labels = setup.labels(jnp.zeros(len(x), jnp.int32))
    batch = Batch(activations, activations, labels, logits, progress)

    params = variables.pop("params")
    layers.check_layers("frozen", training.frozen, params)
    layers.check_layers("layer_rates", dict(training.layer_rates), params)
    layers.check_layers("A setting of the objective", objective.held_layers(batch), params)
    params, frozen_params = layers.split_frozen(params, training.frozen)
    heads = objective.init_heads(heads_key, batch)
    state = State(
        step=jnp.zeros((), jnp.int32),
        params=params,
        frozen_params=frozen_params,
        heads=heads,
        source_state=variables,
        target_state=variables,
        optimizer_state=optimizer(training, progress).init((params, heads)),
        teacher_memory=teacher_of(objective).init_memory(
            params, setup.num_target_rows, logits.shape[1]
        ),
        objective_state=objective.init_state(jax.random.fold_in(heads_key, 1), batch),
    )
    return jax.tree.map(jnp.copy, state)  # A step cannot donate one buffer twice.


def _check_outputs(outputs: int, num_classes: int | None) -> None:
    if num_classes is None and outputs != 1:
        raise ShiftaxError(f"The network gives {outputs} outputs. For regression, give it one.")
    if num_classes is not None and outputs != num_classes:
        raise ShiftaxError(
            f"The network gives {outputs} logits, but there are {num_classes} "
            "classes. Give its last layer one output for each class."
        )


def as_fitted(setup: Setup, state: State) -> Fitted:
    """The part of the state that prediction needs."""
    training = setup.training
    return Fitted(
        setup.network,
        layers.join_frozen(state.params, state.frozen_params),
        state.source_state,
        state.target_state,
        training.crop_size if training.augmentation == "crop_flip" else None,
        setup.label_scale,
        setup.row_shape,
    )
