"""Principal components of the two domains pooled."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.shallow import maps, spectral
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, train_on_map, transform

__all__ = ["fit", "predict_proba", "transform"]


@functools.partial(jax.jit, static_argnames=("num_classes", "dim", "unit_length"))
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    dim: int,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Classifies on the leading `dim` components, with rows at unit length if asked."""
    data = source_x, _, target_x = as_arrays(source_x, source_y, target_x)
    pooled = jnp.concatenate([source_x, target_x])
    axes = spectral.decompose_scatter(pooled).leading_axes(dim)
    feature_map = (maps.Translate(-jnp.mean(pooled, axis=0)), maps.Project(axes))
    return train_on_map(
        feature_map, *data, num_classes=num_classes, classifier=classifier, unit_length=unit_length
    )
