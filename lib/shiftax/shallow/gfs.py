"""Geodesic flow sampling (Gopalan, Li and Chellappa, ICCV 2011)."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError
from shiftax.shallow import geodesic, maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, train_on_map, transform

__all__ = ["fit", "predict_proba", "transform"]


@functools.partial(jax.jit, static_argnames=("num_classes", "dim", "points", "unit_length"))
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    dim: int,
    points: int = 8,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Joins the projections on `points` subspaces of size `dim`, from source to target."""
    data = source_x, _, target_x = as_arrays(source_x, source_y, target_x)
    if points < 2:
        raise ShiftaxError(f"points must be at least 2, for the two ends, not {points}.")
    path = geodesic.between_domains(source_x, target_x, dim)
    subspaces = [path.at(point / (points - 1)) for point in range(points)]
    feature_map = (maps.Project(jnp.concatenate(subspaces, axis=1) / points**0.5),)
    return train_on_map(
        feature_map, *data, num_classes=num_classes, classifier=classifier, unit_length=unit_length
    )
