"""Principal components of the two domains pooled."""

from typing import Unpack

from jax.typing import ArrayLike

from shiftax.kernels import mean_row
from shiftax.problem import Known
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.linalg import spectral
from shiftax.shallow.stages import Fit, as_problem, jit_fit, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@jit_fit("dim", "unit_length")
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int | None,
    dim: int,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
    **known: Unpack[Known],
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
    problem = as_problem(
        source_x, source_y, target_x, num_classes, source_weights, target_weights, **known
    )
    pooled = problem.pooled()
    axes = spectral.decompose_scatter(*pooled).leading_axes(dim)
    steps = (maps.Translate(-mean_row(*pooled)), maps.Project(axes))
    return Fit.train(problem, classifier, steps + maps.unit_rows_if(unit_length))
