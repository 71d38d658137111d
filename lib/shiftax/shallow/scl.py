"""Structural correspondence learning (Blitzer, McDonald and Pereira, EMNLP 2006)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.kernels import matmul, mean_row
from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, LinearSVM
from shiftax.shallow.linalg import spectral
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


class Pivots(NamedTuple):
    columns: jax.Array


def _presence(x: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Which cells exceed their column's median, and the share that do in each column."""
    order = jnp.argsort(x, axis=0)
    middle = jnp.argmax(jnp.cumsum(weights[order], axis=0) >= jnp.sum(weights) / 2, axis=0)
    columns = jnp.arange(x.shape[1])
    present = (x > x[order[middle, columns], columns]).astype(x.dtype)
    # Summed before the division, so that equal counts tie exactly.
    return present, matmul(weights, present) / jnp.sum(weights)


@on_arrays("dim", "pivots", "unit_length")
def fit(
    problem: Problem,
    *,
    dim: int,
    pivots: int = 100,
    regularization: Positive = 1.0,
    unit_length: bool = False,
    classifier: Classifier = LinearSVM(),
) -> Fit:
    """Structural correspondence (Blitzer et al. 2006): appends what predicts common features.

    A feature is present where it exceeds its domain's median. For sparse counts that means
    "not zero", and it stays so after z-scores.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.1, num_classes=2, dim=1)
    >>> transform(fitted, source).shape
    (4, 3)

    The data is given as to `Problem.of`.

    Args:
      dim: How many directions are appended: those that best predict the pivots.
      pivots: How many features, at most half of all, are predicted from the others. They are those
        most often present in both domains.
      regularization: The ridge of that regression, over the mean scatter of a feature. Traced.
      unit_length: Whether to scale the adapted rows to length 1.
      classifier: What is trained on the adapted source.

    Returns:
      A `Fit` whose `details` holds the pivots' `columns`.
    """
    if min(dim, pivots) < 1:
        raise ShiftaxError(f"dim and pivots must be at least 1, not {dim} and {pivots}.")
    pooled, weights = problem.pooled()
    columns = pooled.shape[1]
    in_source, source_shares = _presence(problem.source_x, problem.source_weights)
    in_target, target_shares = _presence(problem.target_x, problem.target_weights)
    frequency = jnp.minimum(source_shares, target_shares)
    chosen = jax.lax.top_k(frequency, max(min(pivots, columns // 2), 1))[1]

    others = pooled.at[:, chosen].set(0)
    others = others - mean_row(others, weights)
    values, axes = spectral.decompose_scatter(others, weights)
    ridge = regularization * jnp.sum(values) / columns
    covariance = matmul(others.T * weights, jnp.concatenate([in_source, in_target])[:, chosen])
    inverse = jnp.where(values > 0, 1 / (values + ridge), 0)
    predictors = matmul(axes * inverse, matmul(axes.T, covariance))

    directions, strengths, _ = jnp.linalg.svd(predictors, full_matrices=False)
    real = strengths > jnp.sqrt(jnp.finfo(strengths.dtype).eps) * strengths[0]
    steps = (maps.Append((directions * real)[:, :dim]), *maps.unit_rows_if(unit_length))
    return Fit.train(problem, classifier, steps, details=Pivots(chosen))
