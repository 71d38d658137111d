"""Maximum mean discrepancy, with one kernel or five."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.kernels import matmul
from shiftax.losses.arguments import checked
from shiftax.losses.bandwidth import checked_bandwidth, kernel_scale
from shiftax.losses.batches import Batch, checked_batches, on_common_origin
from shiftax.losses.estimators import (
    check_two_rows,
    paired_rows,
    quadratic_estimate,
    quadruple_statistics,
)
from shiftax.losses.mixture import KERNELS, NUM_SCALES, Mixture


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
    x: Batch,
    y: Batch,
    kernel_weights: ArrayLike,
    bandwidth: ArrayLike | str | None,
    estimator: str,
    kernel: str,
) -> jax.Array:
    check_choice("`estimator`", estimator, ("biased", "unbiased", "linear"))
    check_choice("`kernel`", kernel, KERNELS)
    if estimator != "biased":
        check_two_rows(x, y, f"the {estimator} estimator")
    return _estimate(x, y, kernel_weights, *checked_bandwidth(bandwidth), estimator, kernel)


@partial(jax.jit, static_argnames=("rule", "estimator", "kernel"))
def _estimate(
    x: Batch,
    y: Batch,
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
    mixture = Mixture(kernel, scale, kernel_weights.astype(scale.dtype))
    if estimator == "linear":
        statistics, shares = quadruple_statistics(mixture, x, y)
        return jnp.sum(matmul(shares, statistics) * mixture.weights)
    a, b = x.shares[:, None], y.shares[:, None]
    return quadratic_estimate(mixture, x.rows, a, y.rows, b, unbiased=estimator == "unbiased")
