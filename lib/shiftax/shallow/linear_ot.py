"""The optimal transport map between two Gaussians (Flamary, Lounici and Ferrari 2019)."""

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul, mean_row, spread
from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.coral import covariance_power
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


def monge_map(problem: Problem, ridge: jax.Array) -> maps.Stretch:
    """S^−½ (S^½ T S^½)^½ S^−½, for the covariances S and T with a ridge."""
    pooled, weights = problem.pooled()
    if pooled.shape[1] > len(pooled):  # Across the rows' span the map is the identity.
        span, coordinates = jnp.linalg.qr(pooled.T)
        source_x, target_x = jnp.split(coordinates.T, [len(problem.source_x)])
        within = monge_map(problem.replace(source_x=source_x, target_x=target_x), ridge)
        return maps.Stretch(matmul(span, within.axes), within.factors)
    # Each root is taken over all rows, with the other domain's at weight 0, so it has every axis.
    is_source = jnp.arange(len(pooled)) < len(problem.source_x)
    source, target = (
        covariance_power(pooled, weights * rows, ridge, 0.5) for rows in (is_source, ~is_source)
    )
    # The SVD of S^½ T^½ gives the middle root without squaring the condition number.
    product = source.factors[:, None] * matmul(source.axes.T, target.axes) * target.factors
    left, singular, _ = jnp.linalg.svd(product)
    whitened = left / source.factors[:, None]
    factors, axes = jnp.linalg.eigh(matmul(whitened * singular, whitened.T))
    return maps.Stretch(matmul(source.axes, axes), factors)


@on_arrays()
def fit(
    problem: Problem,
    *,
    regularization: Positive = 0.01,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Linear optimal transport: the least move that gives the source the target's covariance.

    It gets the target's mean too.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 10, num_classes=2)
    >>> fitted.target_labels.tolist()
    [0, 0, 1, 1]

    The data is given as to `Problem.of`.

    Args:
      regularization: Both covariances get a ridge of this times the source's mean variance. Traced.
      classifier: What is trained on the adapted source.
    """
    source = problem.source_x, problem.source_weights
    ridge = regularization * spread(*source) / problem.source_x.shape[1]
    source_map = (
        maps.Translate(-mean_row(*source)),
        monge_map(problem, ridge),
        maps.Translate(mean_row(problem.target_x, problem.target_weights)),
    )
    return Fit.train(problem, classifier, source_map, ())
