"""Geodesic flow sampling (Gopalan, Li and Chellappa, ICCV 2011)."""

import jax.numpy as jnp

from shiftax.errors import ShiftaxError
from shiftax.problem import Problem
from shiftax.shallow import contract, geodesic, maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Method, on_arrays, predict_proba, transform
from shiftax.shallow.stages import Fit

__all__ = ["fit", "predict_proba", "transform"]


def solve(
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


fit = on_arrays(solve, "dim", "points", "unit_length")
METHOD = Method.of(
    "gfs", solve, defaults={"dim": 20}, assumes=(contract.LINEAR_SHIFT,), regresses=True
)
