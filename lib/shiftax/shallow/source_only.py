"""No adaptation: the baseline that every method has to beat."""

import functools

import jax
from jax.typing import ArrayLike

from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, train_on_map, transform

__all__ = ["fit", "predict_proba", "transform"]


@functools.partial(jax.jit, static_argnames="num_classes")
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Trains the classifier on the source as it is, and labels the target."""
    data = as_arrays(source_x, source_y, target_x)
    return train_on_map((), *data, num_classes=num_classes, classifier=classifier)
