"""A trained network, and prediction with it."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from shiftax import jit_cache
from shiftax.deep import inputs
from shiftax.deep.sampling import Rows
from shiftax.errors import ShiftaxError, check_choice
from shiftax.models import Network
from shiftax.models.network import Params, Variables
from shiftax.pytrees import pytree, static

if TYPE_CHECKING:
    from flax import nnx

_VALUES_PER_BATCH = 2**20
_ROWS_PER_BATCH = (16, 4096)


@pytree
class Fitted:
    """The result of `fit`. For a network with no state, `Fitted(network, params)` rebuilds it.

    Attributes:
        network: the network, without its pretrained values, which are now in `params`.
        params: the network's parameters, as a nested dict.
        source_state: its other variables, such as batch-norm statistics, on the source.
        target_state: the same on the target; the source's if the method does not adapt.
        crop_size: side of the central square that prediction takes, if it was trained on crops.
        label_scale: in regression, the "mean" and "spread" that undo the labels' z-scoring.
        row_shape: the shape of the rows that it was trained on.
        standardize: whether prediction standardises each image, as training did.
    """

    network: Network
    params: Params
    source_state: Variables | None = None
    target_state: Variables | None = None
    crop_size: int | None = static(default=None)
    label_scale: dict[str, jax.Array] | None = None
    row_shape: tuple[int, ...] | None = static(default=None)
    standardize: bool = static(default=False)

    def variables(self, *, domain: str = "target") -> Variables:
        """The parameters with one domain's statistics, as Linen's `apply` takes them."""
        check_choice("domain", domain, ("source", "target"))
        state = self.target_state if domain == "target" else self.source_state
        return {"params": self.params, **(state or {})}

    def module(self, *, domain: str = "target") -> "nnx.Module":
        """A new copy of the NNX module that was trained, with one domain's statistics."""
        if self.network.unwrap is None:
            raise ShiftaxError("Only an NNX module holds its values. Use fitted.variables().")
        return self.network.unwrap(self.variables(domain=domain))

    def as_network(self, *, domain: str = "target") -> Network:
        """The network with these values as its pretrained ones, to continue training with `fit`."""
        return dataclasses.replace(self.network, pretrained=self.variables(domain=domain))


def predict_proba(fitted: Fitted, x: Rows, *, domain: str = "target") -> jax.Array:
    """Class probabilities [n, classes]. `domain` picks the batch-norm statistics."""
    if fitted.label_scale is not None:
        raise ShiftaxError("This network predicts a number, not classes. Use deep.predict.")
    return _in_batches(fitted, x, domain, hidden=False)


def predict(fitted: Fitted, x: Rows, *, domain: str = "target") -> jax.Array:
    """Predicts each row's most probable class, or its value in regression, [n]."""
    outputs = _in_batches(fitted, x, domain, hidden=False)
    return outputs.argmax(axis=1) if fitted.label_scale is None else outputs[:, 0]


def transform(fitted: Fitted, x: Rows, *, domain: str = "target") -> jax.Array:
    """The last hidden layer [n, d]. `domain` picks the batch-norm statistics."""
    return _in_batches(fitted, x, domain, hidden=True)


def _in_batches(fitted: Fitted, x: Rows, domain: str, hidden: bool) -> jax.Array:
    jit_cache.check_not_forked()
    check_choice("domain", domain, ("source", "target"))
    size = int(np.clip(_VALUES_PER_BATCH // math.prod(x.shape[1:]), *_ROWS_PER_BATCH))
    if len(x) <= size:
        return _forward(fitted, x[np.arange(len(x))], domain, hidden)
    # The last batch starts early enough to be full, so that one compiled program serves all.
    parts = []
    for start in range(0, len(x), size):
        first = min(start, len(x) - size)
        outputs = _forward(fitted, x[np.arange(first, first + size)], domain, hidden)
        parts.append(jax.block_until_ready(outputs)[start - first :])
    return jnp.concatenate(parts)


@functools.partial(jax.jit, static_argnames=("domain", "hidden"))
def _forward(fitted: Fitted, x: jax.Array, domain: str, hidden: bool) -> jax.Array:
    activations, _ = fitted.network.activations(
        fitted.variables(domain=domain),
        inputs.for_prediction(x, fitted.crop_size, fitted.standardize),
        jax.random.key(0),  # Outside training, a network should draw nothing from it.
        training=False,
    )
    if hidden:
        return activations["hidden"]
    if fitted.label_scale is None:
        return jax.nn.softmax(activations["logits"])
    return fitted.label_scale["mean"] + fitted.label_scale["spread"] * activations["logits"]
