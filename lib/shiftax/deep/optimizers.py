"""The Optax transformation that a `Training` describes."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax

from shiftax.deep import layers, schedules
from shiftax.deep.training import Training


def optimizer(training: Training, progress: jax.Array) -> optax.GradientTransformationExtraArgs:
    """This step's optimizer, for the pair of the network's parameters and the objective's own."""

    def scale(updates: tuple, _: Any) -> tuple:
        network, heads = layers.map_biases(
            lambda is_bias, update: update * training.bias_rate if is_bias else update, updates
        )
        return layers.scaled(network, dict(training.layer_rates)), heads

    chosen = training.optimizer
    if isinstance(chosen, str):
        return optax.chain(_named(training, _rate(training, progress)), optax.stateless(scale))
    if not isinstance(chosen, optax.GradientTransformation):
        chosen = chosen(_rate(training, progress))
    return _with_plain_keys(optax.chain(chosen, optax.stateless(scale)))


def _rate(training: Training, progress: jax.Array) -> jax.Array:
    factor = {
        "inverse": schedules.inverse_decay(progress, training.decay_rate, training.decay_power),
        "constant": jnp.ones_like(progress),
        "cosine": (1 + jnp.cos(jnp.pi * progress)) / 2,
        "linear": 1 - progress,
    }[training.schedule]
    done = progress + 1 / training.steps
    return training.learning_rate * factor * done / jnp.maximum(done, training.warmup)


def _named(training: Training, rate: jax.Array) -> optax.GradientTransformation:
    decayed = functools.partial(layers.map_biases, lambda is_bias, _: not is_bias)
    mask = None if training.decay_biases else decayed
    momentum, decay = training.momentum, training.weight_decay
    if training.optimizer == "adamw":
        return optax.adamw(rate, momentum, weight_decay=decay, mask=mask)
    descents = {
        "sgd": optax.sgd(rate, momentum),
        "adam": optax.adam(rate, momentum),
        "rmsprop": optax.rmsprop(rate, momentum=momentum),
    }
    return optax.chain(optax.add_decayed_weights(decay, mask), descents[str(training.optimizer)])


def _with_plain_keys(
    inner: optax.GradientTransformationExtraArgs,
) -> optax.GradientTransformationExtraArgs:
    """Keeps a noisy optimizer's random keys as integers, which can be copied and saved."""

    def is_key(leaf: Any) -> bool:
        return jnp.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)

    def plain(state: Any) -> Any:
        return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if is_key(leaf) else leaf, state)

    def update(updates: Any, state: Any, params: Any = None, **extra: Any) -> tuple:
        state = jax.tree.map(
            lambda like, leaf: jax.random.wrap_key_data(leaf) if is_key(like) else leaf,
            jax.eval_shape(inner.init, params),
            state,
        )
        updates, state = inner.update(updates, state, params, **extra)
        return updates, plain(state)

    return optax.GradientTransformationExtraArgs(lambda params: plain(inner.init(params)), update)


def holds_tracers(training: Training, params: Any) -> bool:
    """Whether a user's optimizer was made from a value that `jax.vmap` is sweeping."""
    if isinstance(training.optimizer, str):
        return False

    def update(params: Any, loss: jax.Array) -> Any:
        chosen = optimizer(training, loss)
        extra = {"value": loss, "grad": params, "value_fn": lambda _: loss}
        return chosen.update(params, chosen.init(params), params, **extra)

    constants = jax.make_jaxpr(update)(params, jnp.float32(0)).consts
    return any(isinstance(value, jax.core.Tracer) for value in constants)
