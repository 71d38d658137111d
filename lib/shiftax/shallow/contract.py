"""What every shallow method returns, and how it labels new rows."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import as_float
from shiftax.pytrees import pytree
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, Trained


@pytree
class Fit:
    """A fitted shallow method.

    Attributes:
      source_map: Takes source rows to the classifier's features.
      target_map: The same for target rows and new rows.
      classifier: The trained classifier.
      target_labels: The predicted class of each target row, [m].
      details: What is particular to the method; its `fit` says what.
    """

    source_map: maps.FeatureMap
    target_map: maps.FeatureMap
    classifier: Trained
    target_labels: jax.Array
    details: Any = None


def as_arrays(
    source_x: ArrayLike, source_y: ArrayLike, target_x: ArrayLike
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Checks shapes at trace time, and brings both domains to one floating type."""
    source, labels, target = as_float(source_x), jnp.asarray(source_y), as_float(target_x)
    for name, x in (("source_x", source), ("target_x", target)):
        if x.ndim != 2 or x.size == 0:
            raise ShiftaxError(f"{name} must be [rows, features] and not empty, not {x.shape}.")
    if source.shape[1] != target.shape[1]:
        raise ShiftaxError(
            f"source_x has {source.shape[1]} features and target_x has {target.shape[1]}."
        )
    if labels.shape != source.shape[:1] or not jnp.issubdtype(labels.dtype, jnp.integer):
        raise ShiftaxError(
            f"source_y must hold {len(source)} integers, one for each source row, "
            f"not {labels.dtype}{list(labels.shape)}."
        )
    dtype = jnp.result_type(source, target)
    return source.astype(dtype), labels.astype(jnp.int32), target.astype(dtype)


def train_on_map(
    feature_map: maps.FeatureMap,
    source_x: jax.Array,
    source_y: jax.Array,
    target_x: jax.Array,
    *,
    num_classes: int,
    classifier: Classifier,
    unit_length: bool = False,
) -> Fit:
    """Ends a method whose one map serves both domains."""
    if unit_length:
        feature_map = (*feature_map, maps.UnitRows())
    trained = classifier.fit(maps.apply(feature_map, source_x), source_y, num_classes=num_classes)
    labels = trained.predict(maps.apply(feature_map, target_x))
    return Fit(feature_map, feature_map, trained, labels)


@functools.partial(jax.jit, static_argnames="domain")
def transform(fitted: Fit, x: ArrayLike, *, domain: str = "target") -> jax.Array:
    """The adapted features of rows x [n, d] from the given domain, "source" or "target"."""
    check_choice("domain", domain, ("source", "target"))
    return maps.apply(fitted.source_map if domain == "source" else fitted.target_map, as_float(x))


@jax.jit
def predict_proba(fitted: Fit, x: ArrayLike) -> jax.Array:
    """Class probabilities [n, C] of target rows x [n, d]: an uncalibrated confidence."""
    return jax.nn.softmax(fitted.classifier.margins(transform(fitted, x)))
