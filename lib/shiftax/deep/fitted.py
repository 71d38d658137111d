"""A trained network, and prediction with it."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from shiftax.deep import inputs
from shiftax.errors import check_choice
from shiftax.models import Network
from shiftax.pytrees import pytree, static

_VALUES_PER_BATCH = 2**20
_ROWS_PER_BATCH = (16, 4096)


@pytree
class Fitted:
    """The result of `fit`. For a network with no state, `Fitted(network, params)` rebuilds it.

    Attributes:
        network: without its pretrained values, which are now in `params`.
        params: the network's parameters, as a nested dict.
        source_state: its other variables, such as batch-norm statistics, on the source.
        target_state: the same on the target; the source's if the method does not adapt.
        crop_size: side of the central square that prediction takes, if it was trained on crops.
    """

    network: Network
    params: dict[str, Any]
    source_state: dict[str, Any] | None = None
    target_state: dict[str, Any] | None = None
    crop_size: int | None = static(default=None)


def predict_proba(fitted: Fitted, x: Any, *, domain: str = "target") -> jax.Array:
    """Class probabilities [n, classes]. `domain` picks the batch-norm statistics."""
    return _in_batches(fitted, x, domain, hidden=False)


def transform(fitted: Fitted, x: Any, *, domain: str = "target") -> jax.Array:
    """The last hidden layer [n, d]. `domain` picks the batch-norm statistics."""
    return _in_batches(fitted, x, domain, hidden=True)


def _in_batches(fitted: Fitted, x: Any, domain: str, hidden: bool) -> jax.Array:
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
    state = fitted.target_state if domain == "target" else fitted.source_state
    activations, _ = fitted.network.activations(
        {"params": fitted.params, **(state or {})},
        inputs.for_prediction(x, fitted.crop_size),
        jax.random.key(0),  # Outside training, a network should draw nothing from it.
        training=False,
    )
    return activations["hidden"] if hidden else jax.nn.softmax(activations["logits"])
