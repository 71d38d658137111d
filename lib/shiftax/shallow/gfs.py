"""Geodesic flow sampling (Gopalan, Li and Chellappa, ICCV 2011)."""

import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.problem import Problem
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.linalg import geodesic
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@on_arrays("dim", "points", "unit_length")
def fit(
    problem: Problem,
    *,
    dim: int,
    points: int = 8,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Geodesic flow sampling (Gopalan et al. 2011): subspaces from the source's to the target's.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.1, num_classes=2, dim=1, points=3)
    >>> transform(fitted, source).shape
    (4, 3)

    The data is given as to `Problem.of`.

    Args:
      dim: The size of each subspace.
      points: How many subspaces, counting both ends. The projections on them are joined.
      unit_length: Whether to scale the adapted rows to length 1.
      classifier: What is trained on the adapted source.
    """
    if points < 2:
        raise ShiftaxError(f"points must be at least 2, for the two ends, not {points}.")
    path = geodesic.between_domains(problem, dim)
    subspaces = [path.at(point / (points - 1)) for point in range(points)]
    project = maps.Project(jnp.concatenate(subspaces, axis=1) / points**0.5)
    return Fit.train(problem, classifier, (project, *maps.unit_rows_if(unit_length)))
