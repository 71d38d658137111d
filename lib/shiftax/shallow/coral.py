"""Correlation alignment (Sun, Feng and Saenko, AAAI 2016)."""

import jax
import jax.numpy as jnp

from shiftax.kernels import as_counts, mean_row, spread
from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.linalg import spectral
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


def covariance_power(
    x: jax.Array, weights: jax.Array, ridge: jax.Array, power: float
) -> maps.Stretch:
    """(I + the rows' covariance / ridge) to the given power."""
    counts = as_counts(weights)
    values, axes = spectral.decompose_scatter(x, counts)
    return maps.Stretch(axes, (1 + values / (jnp.maximum(counts.sum() - 1, 1) * ridge)) ** power)


@on_arrays()
def fit(
    problem: Problem,
    *,
    regularization: Positive = 1.0,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Correlation alignment (Sun et al. 2016): gives the source the target's mean and covariance.

    The source is whitened by its own covariance, and coloured by the target's.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 10, num_classes=2)
    >>> fitted.target_labels.tolist()
    [0, 0, 1, 1]

    The data is given as to `Problem.of`.

    Args:
      regularization: Both covariances get a ridge of this times the source's mean variance. On
        z-scores the default is the paper's identity matrix. Traced.
      classifier: What is trained on the adapted source.
    """
    source = problem.source_x, problem.source_weights
    target = problem.target_x, problem.target_weights
    ridge = regularization * spread(*source) / problem.source_x.shape[1]
    source_map = (
        maps.Translate(-mean_row(*source)),
        covariance_power(*source, ridge, -0.5),
        covariance_power(*target, ridge, 0.5),
        maps.Translate(mean_row(*target)),
    )
    return Fit.train(problem, classifier, source_map, ())
