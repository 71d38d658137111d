"""A run's constants and its training state, from initialisation to the `Fitted` result."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import NamedSharding

from shiftax.deep import inputs, optimizers
from shiftax.deep.fitted import Fitted
from shiftax.deep.objective import Batch, Heads, Objective
from shiftax.deep.sampling import WeightedSampler
from shiftax.deep.teachers import Memory, teacher_of
from shiftax.deep.training import Training
from shiftax.errors import ShiftaxError
from shiftax.models import Network
from shiftax.models.network import Params, Variables
from shiftax.pytrees import pytree, static


@pytree
class Setup:
    """The constants of a run. The rows are passed separately, since they may be streamed."""

    network: Network
    objective: Objective
    training: Training
    seed: jax.Array
    source_labels: jax.Array | None
    label_scale: dict[str, jax.Array] | None
    source_sampler: WeightedSampler
    target_sampler: WeightedSampler
    num_classes: int | None = static()
    row_shape: tuple[int, ...] = static()
    batch_sharding: NamedSharding | None = static(default=None)
    source_domains: jax.Array | None = None
    source_shares: jax.Array | None = None  # Of the classes, if the objective reweights them.

    @property
    def source_size(self) -> int:
        return 0 if self.source_labels is None else len(self.source_labels)

    def domains(self, rows: jax.Array) -> jax.Array:
        """The domains of the source's rows at these row numbers."""
        return 0 * rows if self.source_domains is None else self.source_domains[rows]

    def labels(self, rows: jax.Array) -> Any:
        """The source's labels at these row numbers, or None in a fit that has no source."""
        return None if self.source_labels is None else self.source_labels[rows]


class State(NamedTuple):
    """The training state. A checkpoint is its leaves in order, so new fields go last."""

    step: jax.Array
    params: Params
    frozen_params: Params
    heads: Heads
    source_state: Variables
    target_state: Variables
    optimizer_state: optax.OptState
    teacher_memory: Memory
    objective_state: Heads


@jax.jit
def initial_state(setup: Setup) -> State:
    """Initialises the network, the objective, the optimizer and the teacher."""
    objective, training = setup.objective, setup.training
    network_key, heads_key = jax.random.split(jax.random.fold_in(jax.random.key(setup.seed), 0))
    # Only the shapes of this batch matter: the compiler drops the pass through the network.
    raw, rows = jnp.zeros((2, *setup.row_shape), jnp.float32), jnp.zeros(2, jnp.int32)
    x = inputs.for_training(network_key, raw, training)
    variables = setup.network.initial_variables(network_key, x)
    activations, _ = setup.network.activations(variables, x, network_key, training=False)
    logits = activations["logits"]
    _check_outputs(logits.shape[1], setup.num_classes)
    progress = jnp.zeros((), jnp.float32)
    params = variables.pop("params")
    batch = Batch(activations, activations, setup.labels(rows), logits, progress)._replace(
        source_inputs=raw,
        target_inputs=raw,
        source_rows=rows,
        target_rows=rows,
        source_domains=rows,
        key=heads_key,
        params=params,
        forward=lambda x, key, params=None: activations,
        source_size=setup.source_size,
        target_size=setup.target_sampler.num_rows,
    )
    optimizers.check_layers("frozen", training.frozen, params)
    optimizers.check_layers("layer_rates", dict(training.layer_rates), params)
    optimizers.check_layers("A setting of the objective", objective.held_layers(batch), params)
    params, frozen_params = optimizers.split_frozen(params, training.frozen)
    heads = objective.init_heads(heads_key, batch)
    state = State(
        step=jnp.zeros((), jnp.int32),
        params=params,
        frozen_params=frozen_params,
        heads=heads,
        source_state=variables,
        target_state=variables,
        optimizer_state=optimizers.optimizer(training, progress).init((params, heads)),
        teacher_memory=teacher_of(objective).init_memory(
            params, setup.target_sampler.num_rows, logits.shape[1]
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
    """Extracts what prediction needs from the training state."""
    training = setup.training
    return Fitted(
        setup.network,
        optimizers.join_frozen(state.params, state.frozen_params),
        state.source_state,
        state.target_state,
        training.prediction_crop,
        setup.label_scale,
        setup.row_shape,
        training.standardize,
    )
