"""The settings that every deep method shares, and the optimizer that they describe."""

from collections.abc import Iterable
from typing import Any

import jax
import optax
from flax import traverse_util

from shiftax.deep import schedules
from shiftax.errors import ShiftaxError, check_choice
from shiftax.pytrees import pytree, static


@pytree
class Training:
    """How to train. The floats are traced, so `jax.vmap` can sweep them.

    Attributes:
        steps: number of updates.
        batch_size: rows from each domain in a step, over all devices together.
        learning_rate: the first step's rate for SGD.
        momentum: of SGD.
        weight_decay: times each weight, added to its gradient.
        decay_rate: the learning rate falls as (1 + decay_rate·step/steps)^−decay_power.
        decay_power: see `decay_rate`.
        layer_rates: pairs of a layer and its factor on the learning rate. A layer inside another
            is named as "outer/inner", and the innermost name counts.
        frozen: layers that are not trained.
        augmentation: for images: "none", "scale_shift" or "crop_flip".
        max_log_scale: "scale_shift" scales each axis by up to exp(±max_log_scale).
        max_shift: "scale_shift" moves each axis by up to this many pixels.
        max_slant: "scale_shift" shears by up to this many pixels sideways for each pixel down.
        crop_size: side of the squares of "crop_flip". Prediction takes the central one.
    """

    steps: int = static(default=1500)
    batch_size: int = static(default=64)
    learning_rate: float = 0.01
    momentum: float = 0.9
    weight_decay: float = 5e-4
    decay_rate: float = 10.0
    decay_power: float = 0.75
    layer_rates: tuple[tuple[str, float], ...] = static(default=())
    frozen: tuple[str, ...] = static(default=())
    augmentation: str = static(default="none")
    max_log_scale: float = 0.3
    max_shift: float = 2.0
    max_slant: float = 0.0
    crop_size: int = static(default=224)

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "crop_size"):
            if getattr(self, name) < 1:
                raise ShiftaxError(f"{name} is {getattr(self, name)}. Make it 1 or more.")
        check_choice("augmentation", self.augmentation, ("none", "scale_shift", "crop_flip"))


def split_frozen(params: dict[str, Any], training: Training) -> tuple[dict, dict]:
    """The parameters to train and the frozen ones, each as a nested dict."""
    flat = traverse_util.flatten_dict(params)
    for setting, names in ("frozen", training.frozen), ("layer_rates", dict(training.layer_rates)):
        for name in names:
            _check_layer(setting, name, flat)
    frozen = {path: flat[path] for path in flat if set(_layers(path)) & set(training.frozen)}
    trained = {path: flat[path] for path in flat if path not in frozen}
    return traverse_util.unflatten_dict(trained), traverse_util.unflatten_dict(frozen)


def join_frozen(trained: dict[str, Any], frozen: dict[str, Any]) -> dict[str, Any]:
    """Undoes `split_frozen`."""
    flat = traverse_util.flatten_dict(trained) | traverse_util.flatten_dict(frozen)
    return traverse_util.unflatten_dict(flat)


def optimizer(training: Training, progress: jax.Array) -> optax.GradientTransformation:
    """This step's SGD, for the pair of the network's parameters and the objective's own."""
    rate = training.learning_rate * schedules.inverse_decay(
        progress, training.decay_rate, training.decay_power
    )
    factors = dict(training.layer_rates)

    def scale_layer(path: tuple, update: jax.Array) -> jax.Array:
        return update * next((factors[name] for name in _layers(path) if name in factors), 1)

    def scale_layers(updates: tuple, _: Any) -> tuple:
        network, heads = updates
        return traverse_util.path_aware_map(scale_layer, network), heads

    return optax.chain(
        optax.add_decayed_weights(training.weight_decay),
        optax.sgd(rate, training.momentum),
        optax.stateless(scale_layers),
    )


def _layers(path: tuple) -> list[str]:
    """The names that cover a parameter, innermost first: a/b/kernel, a/b, a."""
    return ["/".join(map(str, path[:end])) for end in range(len(path), 0, -1)]


def _check_layer(setting: str, name: str, paths: Iterable[tuple]) -> None:
    known = {layer for path in paths for layer in _layers(path)}
    if name not in known:
        parent = name.rpartition("/")[0]
        beside = [layer for layer in known if layer.rpartition("/")[0] == parent]
        listed = sorted(beside or (layer for layer in known if "/" not in layer))
        raise ShiftaxError(
            f"{setting} names the layer {name!r}, which the network lacks. "
            f"It has: {', '.join(listed)}."
        )
