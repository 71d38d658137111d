"""The Optax optimizer that a `Training` describes, with its per-layer rates and frozen layers.

It updates a pair: the network's parameters, and the objective's heads. A layer inside another is
named "outer/inner".

A transformation that needs them gets Optax's extra arguments `value`, `grad` and `value_fn`, or
`grad_fn`, or `obj_fn`. Without `opaque_mode`, `optax.contrib.sam` alternates between steps up and
steps down, so make `steps` a multiple of its `sync_period`.
"""

import operator
from collections.abc import Callable, Iterable, Mapping

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util
from jax.typing import ArrayLike

from shiftax.deep.checks import is_traced
from shiftax.deep.objective import Heads
from shiftax.deep.training import Training
from shiftax.errors import ShiftaxError
from shiftax.models.network import Params

Trainable = tuple[Params, Heads]

_UNSCALED = ""


def optimizer(training: Training, progress: jax.Array) -> optax.GradientTransformationExtraArgs:
    """Builds the optimizer for the step at `progress`, which is step / steps."""
    # Optax gets the rate and not the schedule, which would add a count to the checkpointed state.
    rate = _learning_rate(training, progress)
    factors = optax.chain(
        optax.masked(optax.scale(training.bias_rate), _is_bias),
        scale_by_layer(dict(training.layer_rates)),
    )
    chosen = training.optimizer
    if isinstance(chosen, str):
        return optax.chain(_named_optimizer(training, rate), factors)
    if not isinstance(chosen, optax.GradientTransformation):
        chosen = chosen(rate)
    return optax.chain(chosen, factors)


def _learning_rate(training: Training, progress: jax.Array) -> jax.Array:
    schedules = {
        # Optax has no inverse decay, which is the schedule of DAN and DANN.
        "inverse": lambda t: (1 + training.decay_rate * t) ** -jnp.asarray(training.decay_power),
        "constant": optax.constant_schedule(1.0),
        "cosine": optax.cosine_decay_schedule(1.0, decay_steps=1),
        "linear": optax.linear_schedule(1.0, 0.0, transition_steps=1),
    }
    rate = training.learning_rate * schedules[training.schedule](progress)
    # Optax's warm-up needs a static length, and `warmup` may be traced.
    done = progress + 1 / training.steps
    return rate * done / jnp.maximum(done, training.warmup)


def _named_optimizer(training: Training, rate: jax.Array) -> optax.GradientTransformation:
    def is_not_bias(params: optax.Params) -> optax.Params:
        return jax.tree.map(operator.not_, _is_bias(params))

    mask = None if training.decay_biases else is_not_bias
    momentum, decay = training.momentum, training.weight_decay
    if training.optimizer == "adamw":
        return optax.adamw(rate, momentum, weight_decay=decay, mask=mask)
    optimizers = {
        "sgd": optax.sgd(rate, momentum),
        "adam": optax.adam(rate, momentum),
        "rmsprop": optax.rmsprop(rate, momentum=momentum),
    }
    return optax.chain(optax.add_decayed_weights(decay, mask), optimizers[str(training.optimizer)])


def _is_bias(params: optax.Params) -> optax.Params:
    bias = (jax.tree_util.DictKey("bias"),)
    return jax.tree.map_with_path(lambda path, _: path[-1:] == bias, params)


def scale_by_layer(factors: Mapping[str, ArrayLike]) -> optax.GradientTransformation:
    """Multiplies each of the network's updates by the factor of its innermost named layer."""

    def label(path: tuple, _: jax.Array) -> str:
        return next((name for name in _layers(path) if name in factors), _UNSCALED)

    def labels(trainable: Trainable) -> tuple:
        params, _ = trainable
        return traverse_util.path_aware_map(label, params), _UNSCALED

    scales = {name: optax.scale(factor) for name, factor in factors.items()}
    return optax.partition(scales | {_UNSCALED: optax.identity()}, labels)


def update(
    chosen: optax.GradientTransformationExtraArgs,
    gradients: Trainable,
    state: optax.OptState,
    params: Trainable,
    value: jax.Array,
    value_fn: Callable[[Trainable], jax.Array],
) -> tuple:
    """Calls `chosen.update` with the first set of extra arguments that it accepts.

    Optax cannot be asked which a chain needs, and some transformations refuse any other.
    """
    of_value = {"value": value, "grad": gradients, "value_fn": value_fn}  # For a line search.
    of_gradient = {"grad_fn": lambda other, _=None: jax.grad(value_fn)(other)}  # For SAM.
    refusals = []
    for extra in (of_value, of_gradient, of_value | of_gradient, {"obj_fn": value_fn}):
        try:
            return chosen.update(gradients, state, params, **extra)
        except (TypeError, ValueError) as error:
            refusals.append(error)
    raise ShiftaxError(
        f"The optimizer's update failed ({refusals[0]}). The extra arguments that it can get are "
        "value, grad, value_fn, grad_fn and obj_fn."
    ) from refusals[0]


def holds_tracers(training: Training, params: Trainable) -> bool:
    """Whether a user's optimizer was made from a value that `jax.vmap` is sweeping."""
    if isinstance(training.optimizer, str):
        return False

    def first_update(params: Trainable, loss: jax.Array) -> tuple:
        chosen = optimizer(training, loss)
        return update(chosen, params, chosen.init(params), params, loss, lambda _: loss)

    return is_traced(jax.make_jaxpr(first_update)(params, jnp.float32(0)).consts)


def split_frozen(params: Params, names: Iterable[str]) -> tuple[Params, Params]:
    """Splits the parameters into those to train and those of the named, frozen layers."""
    # `optax.freeze` would keep them among the differentiated, and so the checkpointed, `params`.
    flat = traverse_util.flatten_dict(params)
    frozen = {path: flat[path] for path in flat if set(_layers(path)) & set(names)}
    trained = {path: flat[path] for path in flat if path not in frozen}
    return traverse_util.unflatten_dict(trained), traverse_util.unflatten_dict(frozen)


def join_frozen(trained: Params, frozen: Params) -> Params:
    """Undoes `split_frozen`."""
    flat = traverse_util.flatten_dict(trained) | traverse_util.flatten_dict(frozen)
    return traverse_util.unflatten_dict(flat)


def check_layers(setting: str, names: Iterable[str], params: Params) -> None:
    """Refuses a name in `setting` that is no layer of the network."""
    known = {layer for path in traverse_util.flatten_dict(params) for layer in _layers(path)}
    for name in names:
        if name not in known:
            parent = name.rpartition("/")[0]
            beside = [layer for layer in known if layer.rpartition("/")[0] == parent]
            listed = sorted(beside or (layer for layer in known if "/" not in layer))
            raise ShiftaxError(
                f"{setting} names the layer {name!r}, which the network lacks. "
                f"It has: {', '.join(listed)}."
            )


def _layers(path: tuple) -> list[str]:
    """The names that cover a parameter, innermost first: a/b/kernel, a/b, a."""
    return ["/".join(map(str, path[:end])) for end in range(len(path), 0, -1)]
