"""MMD between the two domains' rows of each class."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.losses.arguments import check_count, checked
from shiftax.losses.bandwidth import checked_bandwidth, kernel_scale
from shiftax.losses.batches import Batch, checked_batches, on_common_origin, without_padding
from shiftax.losses.estimators import quadratic_estimate
from shiftax.losses.mixture import KERNELS, Mixture


def conditional_mmd(
    source_features: ArrayLike,
    source_labels: ArrayLike,
    target_features: ArrayLike,
    target_labels: ArrayLike,
    *,
    num_classes: int,
    bandwidth: ArrayLike | str | None = None,
    estimator: str = "biased",
    kernel: str = "gaussian",
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> jax.Array:
    """The mean over classes c of MMD²(source rows of c, target rows of c).

    With `kernel="linear"` this is the conditional term of Long et al., "Transfer Feature Learning
    with Joint Distribution Adaptation", ICCV 2013, divided by the number of classes. A class that
    is empty in either batch is left out of the mean. So is, under the unbiased estimator, one
    whose weight lies on a single row. With no class left, the value and the gradient are 0.

    >>> source, target = [[0.0], [5.0]], [[1.0], [5.0]]
    >>> loss = conditional_mmd(source, [0, 1], target, [0, 1], num_classes=2, bandwidth=1.0)
    >>> print(f"{loss:.4f}")
    0.3935

    Args:
        source_features: [n, d].
        source_labels: Classes, [n], or class probabilities, [n, num_classes], which weigh the row
            in each class and get no gradient. A class outside 0..num_classes − 1, such as −1,
            puts the row in no class.
        target_features: [m, d].
        target_labels: Pseudo-labels in either form, [m] or [m, num_classes].
        num_classes: The number of classes; static.
        bandwidth: As in `mmd`. A rule reads the whole batches, so the classes share one kernel.
        estimator: "biased" or "unbiased".
        kernel: As in `mmd`.
        source_weights: Row weights, [n], as in `mmd`.
        target_weights: Row weights, [m].
    """
    names = ("source_features", "target_features", "source_weights", "target_weights")
    source, target = checked_batches(
        source_features, target_features, source_weights, target_weights, names
    )
    check_count("num_classes", num_classes)
    check_choice("`estimator`", estimator, ("biased", "unbiased"))
    check_choice("`kernel`", kernel, KERNELS)
    return _conditional_mmd(
        source,
        _checked_labels("source_labels", source_labels, len(source.rows), num_classes),
        target,
        _checked_labels("target_labels", target_labels, len(target.rows), num_classes),
        *checked_bandwidth(bandwidth),
        num_classes=num_classes,
        unbiased=estimator == "unbiased",
        kernel=kernel,
    )


def _checked_labels(name: str, labels: ArrayLike, rows: int, num_classes: int) -> jax.Array:
    labels = jnp.asarray(labels)
    return checked(name, labels, *((rows, num_classes) if labels.ndim == 2 else (rows,)))


@partial(jax.jit, static_argnames=("rule", "num_classes", "unbiased", "kernel"))
def _conditional_mmd(
    source: Batch,
    source_labels: jax.Array,
    target: Batch,
    target_labels: jax.Array,
    rule: str,
    bandwidth: jax.Array | None,
    *,
    num_classes: int,
    unbiased: bool,
    kernel: str,
) -> jax.Array:
    def class_weights(batch: Batch, labels: jax.Array) -> jax.Array:
        if labels.ndim == 1:
            labels = labels[:, None] == jnp.arange(num_classes)
        memberships = jax.lax.stop_gradient(labels.astype(batch.rows.dtype))
        return without_padding(memberships, batch.weights) * batch.shares[:, None]

    source, target = on_common_origin(source, target)
    scale = kernel_scale(source, target, rule, bandwidth)
    mixture = Mixture(kernel, scale, jnp.ones(1, scale.dtype))
    a, b = class_weights(source, source_labels), class_weights(target, target_labels)
    return quadratic_estimate(mixture, source.rows, a, target.rows, b, unbiased=unbiased)
