"""Distances between two batches: MMD and its variants (MK-MMD, conditional, joint), and CORAL."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import matmul
from shiftax.losses.batches import (
    WeightedRows,
    check_count,
    check_two_rows,
    checked,
    checked_batches,
    has_enough_rows,
    on_common_origin,
    weighted_covariance,
    without_padding,
)
from shiftax.losses.estimators import (
    ESTIMATORS,
    paired_rows,
    quadratic_estimate,
    quadruple_statistics,
)
from shiftax.losses.mmd_kernels import (
    KERNELS,
    NUM_SCALES,
    KernelMixture,
    checked_bandwidth,
    kernel_scale,
)


def mmd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bandwidth: ArrayLike | str | None = None,
    estimator: str = "biased",
    kernel: str = "gaussian",
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> jax.Array:
    """Squared maximum mean discrepancy between two batches.

    MMD² = E k(x, x′) + E k(y, y′) − 2·E k(x, y), from Gretton et al., "A Kernel Two-Sample
    Test", JMLR 2012. The value and the gradient take memory linear in the rows.

    >>> print(f"{mmd([[0.0], [0.0]], [[1.0], [1.0], [1.0]], bandwidth=1.0):.4f}")
    0.7869

    Args:
        x: Features, [n, d].
        y: Features, [m, d].
        bandwidth: A positive number, which may be traced and differentiated, or a rule, through
            which no gradient flows. With None or "mean", 2·bandwidth² is the mean squared
            distance between distinct rows of the joint batch. With "median" it is their median
            (among 256 evenly spaced rows of a larger batch), or the mean if the median is 0.
        estimator: "biased" averages over all pairs, and is never negative. "unbiased" leaves out
            each row's pair with itself. "linear" is unbiased and takes linear time: it averages
            k(x,x′) + k(y,y′) − k(x,y′) − k(x′,y) over consecutive pairs of rows, and reads only
            the first 2·⌊min(n, m)/2⌋ rows of each batch, padding aside. The last two can be
            negative, and need two rows a batch.
        kernel: For a Euclidean distance d, "gaussian" is exp(−d²/(2·bandwidth²)) and "laplacian"
            is exp(−d/bandwidth). "linear" is x·y, which compares the means and has no bandwidth.
        x_weights: Non-negative row weights, [n], on any scale. A row of weight 0 counts for
            nothing, even if it holds NaN.
        y_weights: The same for y, [m].

    Returns:
        A float32 scalar, or float64 for float64 features. It is 0, with gradient 0, when the
        weights leave a batch too few rows for the estimator.
    """
    batches = checked_batches(x, y, x_weights, y_weights)
    return _checked_estimate(*batches, np.ones(1), bandwidth, estimator, kernel)


def mk_mmd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bandwidth: ArrayLike | str | None = None,
    kernel_weights: ArrayLike | None = None,
    estimator: str = "biased",
    kernel: str = "gaussian",
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> jax.Array:
    """Squared multi-kernel MMD: `mmd` with the kernel Σⱼ βⱼ·kⱼ.

    kⱼ has 2·bandwidth² multiplied by 2ʲ, for j = −2..2. From Long et al., "Learning Transferable
    Features with Deep Adaptation Networks", ICML 2015, whose code sums the kernels: that is five
    times the default here.

    >>> print(f"{mk_mmd([[0.0]], [[1.0]], bandwidth=1.0):.4f}")
    0.8916

    Args:
        x: Features, [n, d].
        y: Features, [m, d].
        kernel_weights: β, [5], non-negative and narrowest kernel first; 1/5 each by default.
            They are used as given, and may be differentiated. See `learn_kernel_weights`.

    The other arguments and the result are as in `mmd`.
    """
    batches = checked_batches(x, y, x_weights, y_weights)
    if kernel_weights is None:
        kernel_weights = np.full(NUM_SCALES, 1 / NUM_SCALES)
    else:
        kernel_weights = checked("kernel_weights", kernel_weights, NUM_SCALES)
    return _checked_estimate(*batches, kernel_weights, bandwidth, estimator, kernel)


def _checked_estimate(
    x: WeightedRows,
    y: WeightedRows,
    kernel_weights: ArrayLike,
    bandwidth: ArrayLike | str | None,
    estimator: str,
    kernel: str,
) -> jax.Array:
    check_choice("`estimator`", estimator, ESTIMATORS)
    check_choice("`kernel`", kernel, KERNELS)
    if estimator != "biased":
        check_two_rows(x, y, f"the {estimator} estimator")
    return _estimate(x, y, kernel_weights, *checked_bandwidth(bandwidth), estimator, kernel)


@partial(jax.jit, static_argnames=("rule", "estimator", "kernel"))
def _estimate(
    x: WeightedRows,
    y: WeightedRows,
    kernel_weights: jax.Array,
    rule: str,
    bandwidth: jax.Array | None,
    estimator: str,
    kernel: str,
) -> jax.Array:
    if estimator == "linear":
        x, y = paired_rows(x, y)
    x, y = on_common_origin(x, y)
    scale = kernel_scale(x, y, rule, bandwidth)
    mixture = KernelMixture(kernel, scale, kernel_weights.astype(scale.dtype))
    if estimator == "linear":
        statistics, shares = quadruple_statistics(mixture, x, y)
        return jnp.sum(matmul(shares, statistics) * mixture.weights)
    a, b = x.shares[:, None], y.shares[:, None]
    return quadratic_estimate(mixture, x.rows, a, y.rows, b, unbiased=estimator == "unbiased")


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
    source: WeightedRows,
    source_labels: jax.Array,
    target: WeightedRows,
    target_labels: jax.Array,
    rule: str,
    bandwidth: jax.Array | None,
    *,
    num_classes: int,
    unbiased: bool,
    kernel: str,
) -> jax.Array:
    def class_weights(batch: WeightedRows, labels: jax.Array) -> jax.Array:
        if labels.ndim == 1:
            labels = labels[:, None] == jnp.arange(num_classes)
        memberships = jax.lax.stop_gradient(labels.astype(batch.rows.dtype))
        return without_padding(memberships, batch.weights) * batch.shares[:, None]

    source, target = on_common_origin(source, target)
    scale = kernel_scale(source, target, rule, bandwidth)
    mixture = KernelMixture(kernel, scale, jnp.ones(1, scale.dtype))
    a, b = class_weights(source, source_labels), class_weights(target, target_labels)
    return quadratic_estimate(mixture, source.rows, a, target.rows, b, unbiased=unbiased)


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
    lists = {"x_layers": x_layers, "y_layers": y_layers, "bandwidths": bandwidths}
    for name, given in lists.items():
        if not (count and isinstance(given, list | tuple) and len(given) == count):
            raise ShiftaxError(f"`{name}` must be a list with one entry for each layer.")
    n = len(checked("x_layers", x_layers[0], "rows", "features"))
    m = len(checked("y_layers", y_layers[0], "rows", "features"))

    # A product of Gaussians is one Gaussian on the layers side by side, each in its own units.
    scaled = []
    for x, y, bandwidth in zip(x_layers, y_layers, bandwidths, strict=True):
        x, y = checked("x_layers", x, n, "features"), checked("y_layers", y, m, "d")
        names = ("x_layers", "y_layers", "x_weights", "y_weights")
        pair = on_common_origin(*checked_batches(x, y, x_weights, y_weights, names))
        unit = jnp.sqrt(kernel_scale(*pair, *checked_bandwidth(bandwidth)) / 2)
        scaled.append([batch.rows / unit for batch in pair])
    x, y = (jnp.concatenate(layers, axis=1) for layers in zip(*scaled, strict=True))
    return mmd(x, y, bandwidth=1.0, estimator=estimator, x_weights=x_weights, y_weights=y_weights)


def coral(
    x: ArrayLike,
    y: ArrayLike,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> jax.Array:
    """The squared Frobenius distance between two covariances, over 4d².

    From Sun and Saenko, "Deep CORAL", ECCV Workshops 2016. The covariances are the unbiased ones,
    and each is a d × d matrix. The means are not compared.

    >>> print(f"{coral([[0.0], [2.0]], [[5.0], [5.0], [5.0]]):.4f}")
    1.0000

    Args:
        x: Features, [n, d], with at least two rows.
        y: Features, [m, d], likewise.
        x_weights: Row weights, [n], as in `mmd`.
        y_weights: Row weights, [m].

    Returns:
        A scalar. It is 0, with gradient 0, when the weights leave a batch under two rows.
    """
    batches = checked_batches(x, y, x_weights, y_weights)
    check_two_rows(*batches, "a covariance", remedy="Use a larger batch.")
    return _coral(*batches)


@jax.jit
def _coral(x: WeightedRows, y: WeightedRows) -> jax.Array:
    x, y = x.centred_on(x.centre), y.centred_on(y.centre)
    usable = has_enough_rows(x.shares, unbiased=True) & has_enough_rows(y.shares, unbiased=True)
    gap = weighted_covariance(x.rows, x.shares) - weighted_covariance(y.rows, y.shares)
    return jnp.where(usable, jnp.mean(gap**2) / 4, 0)
