"""Adapters that wrap a Linen or an NNX module as a `Network`.

The module is called on a batch, with the flag `training`, `train` or `deterministic` if it takes
one. Training starts from a copy of an NNX module's values, whatever the seed. For each seed to draw
its own, pass the class, or a function, with the arguments `(outputs, rngs)`. Reuse the network that
`from_linen` or `from_nnx` returns, so that later fits share its compiled step.
"""

import dataclasses
import functools
import inspect
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import flax.linen as nn
import jax
import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.models.network import Network, Variables

if TYPE_CHECKING:
    from flax import nnx

# The callable builds one of the others from the number of outputs.
NetworkLike: TypeAlias = "Network | nn.Module | nnx.Module | Callable[[int], NetworkLike]"


def as_network(given: NetworkLike, num_outputs: int | None = None) -> Network:
    """Wraps a Linen or NNX module as a `Network`, and returns a `Network` unchanged.

    With `num_outputs`, it may also be a class or a function that builds one from that number.
    If that takes `rngs`, as an NNX class does, each seed draws its own initial values.
    """
    if num_outputs and isinstance(given, type | types.FunctionType | functools.partial):
        try:
            builder = given.__init__ if isinstance(given, type) else given  # type: ignore[misc]
            if "rngs" in inspect.signature(builder).parameters:
                return _from_nnx_class(given, num_outputs)
            given = given(num_outputs)
        except TypeError as error:
            raise ShiftaxError(
                f"The network cannot be built from the number of outputs alone ({error}). "
                "Pass an instance of it."
            ) from error
    if isinstance(given, Network):
        return given
    return (
        from_linen(given) if isinstance(given, nn.Module) else from_nnx(cast("nnx.Module", given))
    )


@functools.lru_cache(maxsize=64)  # So that later fits share compiled code.
def _from_nnx_class(build: Callable[..., "nnx.Module"], num_outputs: int) -> Network:
    from flax import nnx

    def built(key: jax.Array) -> Network:
        return from_nnx(build(num_outputs, rngs=nnx.Rngs(key)))

    with jax.ensure_compile_time_eval():  # The cache must hold no tracer.
        template = built(jax.random.key(0))
    return dataclasses.replace(
        template, init=lambda key, x: built(key).pretrained or {}, pretrained=None
    )


def _mode_keywords(module: Any) -> Callable[[bool], dict[str, Any]]:
    """Returns a function from `training` to the keyword, if any, that sets the module's mode."""
    signature = inspect.signature(module.__call__)
    names = [
        name for name in ("training", "train", "deterministic") if name in signature.parameters
    ]
    if not names and any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values()):
        names = ["training"]

    def keywords(training: bool) -> dict[str, bool]:
        return {name: training != (name == "deterministic") for name in names[:1]}

    try:
        signature.bind("x", **keywords(True))
    except TypeError as error:
        raise ShiftaxError(
            f"{type(module).__name__} cannot be called on a batch alone ({error}). "
            "Give it __call__(self, x, *, training)."
        ) from error
    return keywords


def from_linen(module: nn.Module, *, variables: Variables | None = None) -> Network:
    """Wraps a Linen module whose `__call__(x, *, training)` gives logits or named activations.

    The flag may also be called `train` or `deterministic`, or be left out.

    Args:
        module: returns logits [n, classes], or a dict of activations that includes "logits".
        variables: pretrained values for some or all of its variables, such as {"params": ...}.
    """
    if not isinstance(module, nn.Module):
        raise ShiftaxError(
            f"from_linen takes an instance of a Linen module, not {type(module).__name__}. "
            "For an NNX module, use from_nnx."
        )
    try:
        init, apply = _linen_pair(module)
    except TypeError:  # A field such as a list cannot be hashed, so this module is not shared.
        init, apply = _linen_pair.__wrapped__(module)
    return Network(init, apply, variables)


@functools.lru_cache(maxsize=64)  # Equal modules get the same pair, and so share compiled code.
def _linen_pair(module: nn.Module) -> tuple[Callable, Callable]:
    mode = _mode_keywords(module)

    def init(key: jax.Array, x: jax.Array) -> Variables:
        return nn.meta.unbox(module.init(key, x, **mode(False)))

    def apply(variables: Variables, x: jax.Array, key: jax.Array, training: bool) -> tuple:
        state = [name for name in variables if name != "params"]
        # Flax draws any stream that it is not given, such as "dropout", from "params".
        return module.apply(variables, x, rngs={"params": key}, mutable=state, **mode(training))

    return init, apply


def from_nnx(module: "nnx.Module") -> Network:
    """Wraps an NNX module, called as in `from_linen`. Training starts from a copy of its values.

    If its call takes no flag, it is switched with its own `train()` and `eval()`.
    """
    from flax import nnx  # Slow to load, and only these modules need it.

    if not isinstance(module, nnx.Module):
        raise ShiftaxError(
            f"A network must be an instance of a Linen or NNX module, not {type(module).__name__}. "
            "See models.from_linen and models.from_nnx."
        )
    mode = _mode_keywords(module)

    def split(model: nnx.Module) -> tuple:
        return nnx.split(model, nnx.Param, nnx.RngState, ...)

    graph, params, streams, state = split(module)
    variables = {"params": nnx.to_pure_dict(params), "state": nnx.to_pure_dict(state)}
    shapes = jax.eval_shape(lambda tree: tree, variables)
    stream_leaves, stream_structure = jax.tree.flatten(nnx.to_pure_dict(streams))

    def init(key: jax.Array, x: jax.Array) -> Variables:
        return jax.tree.map(jnp.zeros_like, shapes)

    def apply(variables: Variables, x: jax.Array, key: jax.Array, training: bool) -> tuple:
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
        if not mode(training):
            (model.train if training else model.eval)()
        output = model(x, **mode(training))
        *_, new_state = split(model)
        return output, {"state": nnx.to_pure_dict(new_state)} if new_state else {}

    def unwrap(variables: Variables) -> nnx.Module:
        own_streams = jax.tree.unflatten(stream_structure, stream_leaves)
        return nnx.merge(graph, *variables.values(), own_streams, copy=True)

    return Network(init, apply, variables, unwrap)
