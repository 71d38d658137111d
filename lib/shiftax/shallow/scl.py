"""Structural correspondence learning (Blitzer, McDonald and Pereira, EMNLP 2006)."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError
from shiftax.kernels import matmul
from shiftax.shallow import maps, spectral
from shiftax.shallow.classifiers import Classifier, LinearSVM
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, train_on_map, transform

__all__ = ["fit", "predict_proba", "transform"]


class Pivots(NamedTuple):
    columns: jax.Array


@functools.partial(jax.jit, static_argnames=("num_classes", "dim", "pivots", "unit_length"))
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    dim: int,
    pivots: int = 100,
    regularization: ArrayLike = 1.0,
    unit_length: bool = False,
    classifier: Classifier = LinearSVM(),
) -> Fit:
    """Appends the `dim` directions that best predict the features common to both domains.

    A feature is present where it exceeds its domain's median. For sparse counts that means
    "not zero", and it stays so after z-scores. The `pivots` features (at most half of all) that
    are most often present in both domains are predicted from the others by ridge regression,
    with a ridge of `regularization` times the mean scatter of a feature.

    The `details` of the result hold the pivots' `columns`.
    """
    data = source_x, _, target_x = as_arrays(source_x, source_y, target_x)
    if min(dim, pivots) < 1:
        raise ShiftaxError(f"dim and pivots must be at least 1, not {dim} and {pivots}.")
    columns = source_x.shape[1]
    present = [x > jnp.median(x, axis=0) for x in (source_x, target_x)]
    frequency = jnp.minimum(*(jnp.mean(is_present, axis=0) for is_present in present))
    chosen = jax.lax.top_k(frequency, max(min(pivots, columns // 2), 1))[1]

    others = jnp.concatenate([source_x, target_x]).at[:, chosen].set(0)
    others = others - jnp.mean(others, axis=0)
    values, axes = spectral.decompose_scatter(others)
    ridge = regularization * jnp.sum(values) / columns
    covariance = matmul(others.T, jnp.concatenate(present)[:, chosen].astype(others.dtype))
    inverse = jnp.where(values > 0, 1 / (values + ridge), 0)
    predictors = matmul(axes * inverse, matmul(axes.T, covariance))

    directions, strengths, _ = jnp.linalg.svd(predictors, full_matrices=False)
    real = strengths > jnp.sqrt(jnp.finfo(strengths.dtype).eps) * strengths[0]
    feature_map = (maps.Append((directions * real)[:, :dim]),)
    fitted = train_on_map(
        feature_map, *data, num_classes=num_classes, classifier=classifier, unit_length=unit_length
    )
    return dataclasses.replace(fitted, details=Pivots(chosen))
