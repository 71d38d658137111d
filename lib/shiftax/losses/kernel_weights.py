"""The kernel weights β of MK-MMD that give the most powerful test."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import as_float, matmul
from shiftax.losses.batches import (
    WeightedRows,
    check_two_rows,
    checked,
    checked_batches,
    normalized,
    on_common_origin,
    weighted_covariance,
)
from shiftax.losses.estimators import paired_rows, quadruple_statistics
from shiftax.losses.mmd_kernels import NUM_SCALES, KernelMixture, checked_bandwidth, kernel_scale

MAX_KERNELS = 16  # The solver tries all 2ᵏ − 1 subsets of the kernels.


def learn_kernel_weights(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bandwidth: ArrayLike | str | None = None,
    kernel: str = "gaussian",
    ridge: ArrayLike = 1e-3,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> jax.Array:
    """The `kernel_weights` of `mk_mmd` that best tell these two batches apart.

    Takes the mean and the covariance of the five kernels' linear-time statistics, as Gretton et
    al., "Optimal Kernel Choice for Large-Scale Two-Sample Tests", NeurIPS 2012, do, and hands them
    to `solve_kernel_weights`. Those statistics pair consecutive rows, so shuffle sorted data.

    >>> x = jax.random.normal(jax.random.key(0), (64, 2))
    >>> beta = learn_kernel_weights(x[:32], x[32:] + 2)
    >>> print(beta.shape, f"{beta.sum():.2f}")
    (5,) 1.00

    Args:
        x: Features, [n, d], with at least two rows.
        y: Features, [m, d], likewise.
        kernel: "gaussian" or "laplacian".
        ridge: As in `solve_kernel_weights`. The other arguments are as in `mmd`.

    Returns:
        β, [5], non-negative and summing to 1. No gradient flows through it.
    """
    batches = checked_batches(x, y, x_weights, y_weights)
    check_two_rows(*batches, "learning kernel weights")
    check_choice("`kernel`", kernel, ("gaussian", "laplacian"))
    return _learn(*batches, *checked_bandwidth(bandwidth), kernel, checked("ridge", ridge))


@partial(jax.jit, static_argnames=("rule", "kernel"))
def _learn(
    x: WeightedRows,
    y: WeightedRows,
    rule: str,
    bandwidth: jax.Array | None,
    kernel: str,
    ridge: jax.Array,
) -> jax.Array:
    x, y = on_common_origin(*paired_rows(x, y))
    mixture = KernelMixture(kernel, kernel_scale(x, y, rule, bandwidth), jnp.ones(NUM_SCALES))
    statistics, shares = quadruple_statistics(mixture, x, y)
    return _solve(matmul(shares, statistics), weighted_covariance(statistics, shares), ridge)


def solve_kernel_weights(
    discrepancies: ArrayLike, covariance: ArrayLike, *, ridge: ArrayLike = 1e-3
) -> jax.Array:
    """Minimises βᵀ(Q + ridge·I)β subject to dᵀβ = 1 and β ≥ 0, then scales β to sum to 1.

    The quadratic programme of Gretton et al., "Optimal Kernel Choice for Large-Scale Two-Sample
    Tests", NeurIPS 2012, solved exactly. When no discrepancy is positive, or one is NaN, it has
    no solution, and the weights are equal.

    >>> print(solve_kernel_weights([1.0, 0.0], [[1.0, 0.0], [0.0, 1.0]]))
    [1. 0.]

    Args:
        discrepancies: d, each kernel's MMD², [k], for at most 16 kernels.
        covariance: Q, the covariance of the kernels' statistics, [k, k].
        ridge: Keeps the problem well posed; positive, and may be traced.

    Returns:
        β, [k]. No gradient flows through it.
    """
    discrepancies = checked("discrepancies", discrepancies, "kernels")
    count = len(discrepancies)
    if count > MAX_KERNELS:
        raise ShiftaxError(f"`discrepancies` has {count} kernels. Use at most {MAX_KERNELS}.")
    covariance = checked("covariance", covariance, count, count)
    return _solve(as_float(discrepancies), as_float(covariance), checked("ridge", ridge))


@jax.jit
def _solve(discrepancies: jax.Array, covariance: jax.Array, ridge: jax.Array) -> jax.Array:
    """Solves the programme on every subset of the kernels, and keeps the best solution.

    Five kernels have only 31 subsets, and unlike an iterative solver this cannot fail to converge.
    """
    discrepancies, covariance, ridge = jax.lax.stop_gradient((discrepancies, covariance, ridge))
    count = len(discrepancies)
    identity = jnp.eye(count, dtype=covariance.dtype)
    quadratic = covariance + ridge.astype(covariance.dtype) * identity

    def best_on(support: jax.Array) -> tuple[jax.Array, jax.Array]:
        system = jnp.where(support[:, None] & support, quadratic, identity)
        # Clipping makes every candidate feasible, and leaves the optimal one as it is.
        beta = normalized(jnp.maximum(jnp.linalg.solve(system, support * discrepancies), 0))
        power = matmul(discrepancies, beta) / jnp.sqrt(matmul(beta, matmul(quadratic, beta)))
        return beta, jnp.where(power > 0, power, 0)

    supports = (np.arange(1, 2**count)[:, None] >> np.arange(count)) % 2 == 1
    candidates, powers = jax.vmap(best_on)(jnp.asarray(supports))
    return jnp.where(jnp.max(powers) > 0, candidates[jnp.argmax(powers)], 1 / count)
