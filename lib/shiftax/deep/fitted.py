"""A trained network, and prediction with it."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from shiftax.deep import inputs
from shiftax.errors import ShiftaxError, check_choice
from shiftax.models import Network
from shiftax.models.network import Activations, Params, Variables
from shiftax.problem import Rows
from shiftax.pytrees import pytree, static
from shiftax.runtime import jit_cache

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
    return jax.nn.softmax(activations(fitted, x, domain, ("logits",))["logits"])


def predict(fitted: Fitted, x: Rows, *, domain: str = "target") -> jax.Array:
    """Predicts each row's most probable class, or its value in regression, [n]."""
    logits = activations(fitted, x, domain, ("logits",))["logits"]
    if fitted.label_scale is None:
        return logits.argmax(axis=1)
    return fitted.label_scale["mean"] + fitted.label_scale["spread"] * logits[:, 0]


def transform(fitted: Fitted, x: Rows, *, domain: str = "target") -> jax.Array:
    """The last hidden layer [n, d]. `domain` picks the batch-norm statistics."""
    return activations(fitted, x, domain, ("hidden",))["hidden"]


def activations(
    fitted: Fitted,
    x: Rows,
    domain: str,
    names: tuple[str, ...],
    rows: jax.Array | np.ndarray | None = None,
) -> Activations:
    """The named activations of all of `x`, or of its `rows`, computed a batch at a time."""
    jit_cache.check_not_forked()
    check_choice("domain", domain, ("source", "target"))
    rows = np.arange(len(x)) if rows is None else rows
    size = int(np.clip(_VALUES_PER_BATCH // math.prod(x.shape[1:]), *_ROWS_PER_BATCH))
    if len(rows) <= size:
        return _forward(fitted, x[rows], domain, names)
    # The last batch starts early enough to be full, so that one compiled program serves all.
    parts = []
    for start in range(0, len(rows), size):
        first = min(start, len(rows) - size)
        batch = _forward(fitted, x[rows[first : first + size]], domain, names)
        parts.append({name: jax.block_until_ready(batch[name])[start - first :] for name in names})
    return {name: jnp.concatenate([part[name] for part in parts]) for name in names}


@functools.partial(jax.jit, static_argnames=("domain", "names"))
def _forward(fitted: Fitted, x: jax.Array, domain: str, names: tuple[str, ...]) -> Activations:
    every, _ = fitted.network.activations(
        fitted.variables(domain=domain),
        inputs.for_prediction(x, fitted.crop_size, fitted.standardize),
        jax.random.key(0),  # Outside training, a network should draw nothing from it.
        training=False,
    )
    return {name: every[name] for name in names}
