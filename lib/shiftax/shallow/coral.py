"""Correlation alignment (Sun, Feng and Saenko, AAAI 2016)."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.shallow import maps, spectral
from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@functools.partial(jax.jit, static_argnames="num_classes")
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    regularization: ArrayLike = 1.0,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Gives the source the target's mean and covariance, and leaves the target as it is.

    Both covariances get a ridge of `regularization` times the source's mean variance. On z-scores
    the default is the paper's identity matrix.
    """
    source_x, source_y, target_x = as_arrays(source_x, source_y, target_x)
    variance = jnp.mean(jnp.var(source_x, axis=0))
    ridge = regularization * jnp.where(variance > 0, variance, 1)

    def covariance_power(x: jax.Array, power: float) -> maps.Stretch:
        values, axes = spectral.decompose_scatter(x)
        return maps.Stretch(axes, (1 + values / (max(len(x) - 1, 1) * ridge)) ** power)

    source_map = (
        maps.Translate(-jnp.mean(source_x, axis=0)),
        covariance_power(source_x, -0.5),
        covariance_power(target_x, 0.5),
        maps.Translate(jnp.mean(target_x, axis=0)),
    )
    trained = classifier.fit(maps.apply(source_map, source_x), source_y, num_classes=num_classes)
    return Fit(source_map, (), trained, trained.predict(target_x))
