"""No adaptation: the baseline that every method has to beat."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.shallow.classifiers import Classifier, LogisticRegression, class_balanced
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    balance_classes: bool = False,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Trains the classifier on the source as it is, with equal weight on each class if asked."""
    source_x, source_y, target_x = as_arrays(source_x, source_y, target_x)
    # Compiled in parts, so that cross-validation reuses the classifier's program.
    weights = jnp.ones(len(source_y), source_x.dtype)
    if balance_classes:
        weights = jax.jit(class_balanced, static_argnums=2)(source_y, weights, num_classes)
    trained = classifier.fit(source_x, source_y, num_classes=num_classes, weights=weights)
    return Fit((), (), trained, jax.jit(type(trained).predict)(trained, target_x))
