"""Picks parameters by the name of their layer, where "outer/inner" is a layer inside another."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
from flax import traverse_util

from shiftax.errors import ShiftaxError

Params = dict[str, Any]


def split_frozen(params: Params, names: Iterable[str]) -> tuple[Params, Params]:
    """The parameters to train, and those of the named layers."""
    flat = traverse_util.flatten_dict(params)
    frozen = {path: flat[path] for path in flat if set(_layers(path)) & set(names)}
    trained = {path: flat[path] for path in flat if path not in frozen}
    return traverse_util.unflatten_dict(trained), traverse_util.unflatten_dict(frozen)


def join_frozen(trained: Params, frozen: Params) -> Params:
    """Undoes `split_frozen`."""
    flat = traverse_util.flatten_dict(trained) | traverse_util.flatten_dict(frozen)
    return traverse_util.unflatten_dict(flat)


def scaled(updates: Params, factors: Mapping[str, Any]) -> Params:
    """Multiplies each update by the factor of the innermost layer that has one."""

    def scale(path: tuple, update: jax.Array) -> jax.Array:
        return update * next((factors[name] for name in _layers(path) if name in factors), 1)

    return dict(traverse_util.path_aware_map(scale, updates))


def map_biases(function: Callable[[bool, Any], Any], tree: Any) -> Any:
    """Calls `function(is_bias, leaf)` on each leaf."""
    bias = (jax.tree_util.DictKey("bias"),)
    return jax.tree.map_with_path(lambda path, leaf: function(path[-1:] == bias, leaf), tree)


def check_layers(setting: str, names: Iterable[str], params: Params) -> None:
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
