"""Principal components of the two domains pooled."""

from shiftax.kernels import mean_row
from shiftax.problem import Problem
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.linalg import spectral
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@on_arrays("dim", "unit_length")
def fit(
    problem: Problem,
    *,
    dim: int,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Principal components of the two domains pooled.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.1, num_classes=2, dim=1)
    >>> transform(fitted, source).shape
    (4, 1)

    The data is given as to `Problem.of`.

    Args:
      dim: How many leading components it predicts from.
      unit_length: Whether to scale the adapted rows to length 1.
      classifier: What is trained on the adapted source.
    """
    pooled = problem.pooled()
    axes = spectral.decompose_scatter(*pooled).leading_axes(dim)
    steps = (maps.Translate(-mean_row(*pooled)), maps.Project(axes))
    return Fit.train(problem, classifier, steps + maps.unit_rows_if(unit_length))
