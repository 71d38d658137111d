"""The interface between a model and the train step."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import traverse_util

from shiftax.errors import ShiftaxError
from shiftax.pytrees import pytree, static

# Nested dicts of arrays, as in Linen. The first keys of `Variables` are its collections, such as
# "params" and "batch_stats", and those of `Params` are the layers.
Variables = dict[str, Any]
Params = dict[str, Any]
Activations = dict[str, jax.Array]
Output = jax.Array | Mapping[str, jax.Array]


@pytree
class Network:
    """A pure init/apply pair. As a pytree, its only leaves are the pretrained values.

    Attributes:
        init: `init(key, x)` gives the variables: "params", and any other collections (the state).
        apply: `apply(variables, x, key, training)` gives the module's output and its new state.
        pretrained: values that take the place of the initial ones of the same name.
        unwrap: for an NNX module, turns variables into a copy of it.
    """

    init: Callable[[jax.Array, jax.Array], Variables] = static()
    apply: Callable[[Variables, jax.Array, jax.Array, bool], tuple[Output, Variables]] = static()
    pretrained: Variables | None = None
    unwrap: Callable[[Variables], Any] | None = static(default=None)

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
        """Calls `init`, and replaces the values for which there are pretrained ones."""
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
    ) -> tuple[Activations, Variables]:
        """Applies the network, and returns its named activations and its new state.

        Each activation is flattened to float32 [n, d]. "hidden" names the last one before the
        logits, unless the module uses that name itself.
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
