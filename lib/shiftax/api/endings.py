"""Gives a fitted pipeline another ending: plain arrays for a network, or a user's classifier."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.special
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from shiftax import methods
from shiftax.errors import ShiftaxError
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.contract import Fit
from shiftax.shallow.score import Selection
from shiftax.shallow.self_training import TrainingSet
from shiftax.tuning.recipes import Pipeline


def without_flax(pipeline: Pipeline) -> Pipeline:
    """A trained dense head as a feature map and a linear classifier, which save as any other."""
    layers = pipeline.fitted.params
    feature_map = tuple(
        step
        for layer in (layers["fc6"], layers["fc7"])
        for step in (maps.Project(layer["kernel"]), maps.Translate(layer["bias"]), maps.Rectify())
    )
    output = Linear(layers["fc8"]["kernel"], layers["fc8"]["bias"])
    fitted = Fit(feature_map, feature_map, output, target_labels=jnp.zeros(0, jnp.int32))
    return Pipeline(pipeline.scaling, fitted, methods.get("source_only"))


@dataclasses.dataclass(frozen=True)
class WithEstimator(Pipeline):
    """A pipeline's features, classified by a scikit-learn estimator."""

    estimator: Any
    num_classes: int

    def predict_proba(self, x: Any) -> np.ndarray:
        features, seen = self.transform(x), self.estimator.classes_
        probabilities = np.zeros((len(x), self.num_classes))
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, seen] = self.estimator.predict_proba(features)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(features)
            margins = np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins
            probabilities[:, seen] = scipy.special.softmax(margins, axis=1)
        else:
            probabilities[np.arange(len(x)), self.estimator.predict(features)] = 1
        return probabilities


def with_estimator(
    pipeline: Pipeline, estimator: Any, source_x: np.ndarray, y: np.ndarray, target_x: np.ndarray
) -> WithEstimator:
    """Trains a copy of the estimator on the rows that the method's own classifier last saw."""
    num_classes, details = int(y.max()) + 1, pipeline.fitted.details
    x, weights = pipeline.transform(source_x, domain="source"), np.ones(len(y))
    if isinstance(details, Selection):
        weights = np.asarray(details.kept, float)
    elif isinstance(details, TrainingSet):
        x = np.concatenate([x, pipeline.transform(target_x)])
        y, weights = np.asarray(details.labels), np.asarray(details.weights)
    used = weights > 0
    is_weighted = np.ptp(weights[used]) > 0 and has_fit_parameter(estimator, "sample_weight")
    weighting = {"sample_weight": weights[used]} if is_weighted else {}
    trained = clone(estimator).fit(x[used], y[used], **weighting)
    if not hasattr(trained, "classes_"):
        raise ShiftaxError(f"classifier must be a classifier, which {estimator!r} is not.")
    return WithEstimator(pipeline.scaling, pipeline.fitted, pipeline.method, trained, num_classes)
