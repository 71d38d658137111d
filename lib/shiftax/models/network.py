"""What the train step needs of a model, and adapters for Linen and NNX modules."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util

from shiftax.errors import ShiftaxError
from shiftax.pytrees import pytree, static

Variables = dict[str, Any]


@pytree
class Network:
    """A pure init/apply pair. As a pytree, its only leaves are the pretrained values.

    Attributes:
        init: `init(key, x)` gives the variables: "params", and any other collections (the state).
        apply: `apply(variables, x, key, training)` gives the module's output and its new state.
        pretrained: values that take the place of the initial ones of the same name.
    """

    init: Callable[[jax.Array, jax.Array], Variables] = static()
    apply: Callable[[Variables, jax.Array, jax.Array, bool], tuple[Any, Variables]] = static()
    pretrained: Variables | None = None

    def __hash__(self) -> int:
        return hash((self.init, self.apply))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Network)
            and (self.init, self.apply) == (other.init, other.apply)
            and self.pretrained is other.pretrained
        )

    def without_pretrained(self) -> "Network":
        return dataclasses.replace(self, pretrained=None)

    def initial_variables(self, key: jax.Array, x: jax.Array) -> Variables:
        """The result of `init`, with the pretrained values laid over it."""
        initial = traverse_util.flatten_dict(self.init(key, x))
        for path, value in traverse_util.flatten_dict(self.pretrained or {}).items():
            name = "/".join(map(str, path))
            if path not in initial:
                raise ShiftaxError(
                    f"The network has no variable {name}. Nest the pretrained values as the "
                    "module's own, under 'params' and its other collections."
                )
            if jnp.shape(value) != initial[path].shape:
                raise ShiftaxError(
                    f"The pretrained {name} has shape {jnp.shape(value)}, but the network needs "
                    f"{initial[path].shape}. Leave it out to train that layer afresh."
                )
            initial[path] = jnp.asarray(value, initial[path].dtype)
        return traverse_util.unflatten_dict(initial)

    def activations(
        self, variables: Variables, x: jax.Array, key: jax.Array, *, training: bool
    ) -> tuple[dict[str, jax.Array], Variables]:
        """Each named activation as float32 [n, d], in order from input to logits, and the state.

        "hidden" names the last one before the logits, unless the module uses that name itself.
        """
        output, state = self.apply(variables, x, key, training)
        named = dict(output) if isinstance(output, Mapping) else {"logits": output}
        if "logits" not in named:
            raise ShiftaxError(
                f"The network returns {', '.join(named)} but no 'logits'. Add that entry."
            )
        hidden = [value for value in named.values() if value is not named["logits"]]
        named.setdefault("hidden", hidden[-1] if hidden else named["logits"])
        rows = {
            name: jax.lax.collapse(value, 1).astype(jnp.float32) for name, value in named.items()
        }
        return rows, state


def from_linen(module: nn.Module, *, variables: Variables | None = None) -> Network:
    """Wraps a Linen module whose `__call__(x, *, training)` gives logits or named activations.

    Args:
        module: returns logits [n, classes], or a dict of activations that includes "logits".
        variables: pretrained values for some or all of its variables, such as {"params": ...}.
    """
    try:
        init, apply = _linen_pair(module)
    except TypeError:  # A field such as a list cannot be hashed, so this module is not shared.
        init, apply = _linen_pair.__wrapped__(module)
    return Network(init, apply, variables)


@functools.lru_cache(maxsize=64)  # Equal modules get the same pair, and so share compiled code.
def _linen_pair(module: nn.Module) -> tuple[Callable, Callable]:
    def init(key: jax.Array, x: jax.Array) -> Variables:
        return nn.meta.unbox(module.init(key, x, training=False))

    def apply(variables: Variables, x: jax.Array, key: jax.Array, training: bool) -> Any:
        state = [name for name in variables if name != "params"]
        # Flax draws any stream that it is not given, such as "dropout", from "params".
        return module.apply(variables, x, training=training, rngs={"params": key}, mutable=state)

    return init, apply


def from_nnx(module: Any) -> Network:
    """Wraps an NNX module, called as in `from_linen`. Training starts from a copy of its values."""
    from flax import nnx

    def split(model: nnx.Module) -> Any:
        return nnx.split(model, nnx.Param, nnx.RngState, ...)

    graph, params, streams, state = split(module)
    variables = {"params": nnx.to_pure_dict(params), "state": nnx.to_pure_dict(state)}
    shapes = jax.eval_shape(lambda tree: tree, variables)
    stream_leaves, stream_structure = jax.tree.flatten(nnx.to_pure_dict(streams))

    def init(key: jax.Array, x: jax.Array) -> Variables:
        return jax.tree.map(jnp.zeros_like, shapes)

    def apply(variables: Variables, x: jax.Array, key: jax.Array, training: bool) -> Any:
        reseeded = jax.tree.unflatten(
            stream_structure,
            [
                jax.random.split(jax.random.fold_in(key, index), leaf.shape)
                if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
                else jnp.zeros_like(leaf)
                for index, leaf in enumerate(stream_leaves)
            ],
        )
        model = nnx.merge(graph, *variables.values(), reseeded, copy=True)
        output = model(x, training=training)
        *_, new_state = split(model)
        return output, {"state": nnx.to_pure_dict(new_state)} if new_state else {}

    return Network(init, apply, variables)
