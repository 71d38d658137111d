"""MMD between the joint distributions of several layers."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError
from shiftax.losses.arguments import checked
from shiftax.losses.bandwidth import checked_bandwidth, kernel_scale
from shiftax.losses.batches import checked_batches, on_common_origin
from shiftax.losses.discrepancy import mmd


def joint_mmd(
    x_layers: Sequence[ArrayLike],
    y_layers: Sequence[ArrayLike],
    *,
    bandwidths: Sequence[ArrayLike | str | None] | None = None,
    estimator: str = "biased",
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> jax.Array:
    """Squared MMD with the product of one Gaussian kernel for each layer.

    From Long et al., "Deep Transfer Learning with Joint Adaptation Networks", ICML 2017. Unlike a
    sum of each layer's MMD, it sees a change in how the layers go together, as here:

    >>> x, y = jnp.array([[0.0], [1.0]]), jnp.array([[1.0], [0.0]])
    >>> print(f"{joint_mmd([x, x], [x, y], bandwidths=[1.0, 1.0]):.4f}")
    0.1548

    Args:
        x_layers: A list of activations of the same n rows, each [n, dₗ].
        y_layers: The same layers for the other batch, each [m, dₗ].
        bandwidths: A number or a rule for each layer, as in `mmd`; by default "mean" for all.
        estimator: As in `mmd`.
        x_weights: Row weights, [n], as in `mmd`.
        y_weights: Row weights, [m].
    """
    count = len(x_layers) if isinstance(x_layers, list | tuple) else 0
    bandwidths = [None] * count if bandwidths is None else bandwidths
    lists: dict[str, Sequence] = {
        "x_layers": x_layers,
        "y_layers": y_layers,
        "bandwidths": bandwidths,
    }
    for name, given in lists.items():
        if not (count and isinstance(given, list | tuple) and len(given) == count):
            raise ShiftaxError(f"`{name}` must be a list with one entry for each layer.")
    rows = [len(checked(name, lists[name][0], "rows", "features")) for name in list(lists)[:2]]

    # A product of Gaussians is one Gaussian on the layers side by side, each in its own units.
    scaled = []
    for x, y, bandwidth in zip(x_layers, y_layers, bandwidths, strict=True):
        x, y = checked("x_layers", x, rows[0], "features"), checked("y_layers", y, rows[1], "d")
        names = ("x_layers", "y_layers", "x_weights", "y_weights")
        pair = on_common_origin(*checked_batches(x, y, x_weights, y_weights, names))
        unit = jnp.sqrt(kernel_scale(*pair, *checked_bandwidth(bandwidth)) / 2)
        scaled.append([batch.rows / unit for batch in pair])
    x, y = (jnp.concatenate(layers, axis=1) for layers in zip(*scaled, strict=True))
    return mmd(x, y, bandwidth=1.0, estimator=estimator, x_weights=x_weights, y_weights=y_weights)
