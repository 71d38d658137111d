"""How well a recipe does on source rows that it did not learn from."""

import dataclasses
from typing import NamedTuple

import numpy as np

from shiftax.preprocessing import Scaling
from shiftax.problem import Problem
from shiftax.shallow.trees import Trees
from shiftax.tuning.recipes import Recipe

FOLDS = 3
_TREES_IN_A_FOLD = 24


def folds(labels: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold. Rows are dealt in the order of their labels, so each fold has its share."""
    return np.argsort(np.argsort(labels, kind="stable")) % count


class Validation(NamedTuple):
    """The accuracy or mean squared error, and each row's outputs less the right ones, [n, C]."""

    score: float
    errors: np.ndarray


def on_source(recipe: Recipe, scaled: Problem, *, seed: int) -> Validation:
    """The rows must be as `samples.of` gives them."""
    labels, weights, classes = scaled.source_y, scaled.source_weights, scaled.num_classes
    dealt, outputs = folds(labels, FOLDS), np.zeros((len(labels), classes or 1), np.float32)
    if len(labels) < 2:
        return Validation(float(not classes), outputs)
    if recipe.settings["classifier"] == "trees":
        fewer = {**recipe.settings, "classifier": Trees(seed, _TREES_IN_A_FOLD)}
        recipe = dataclasses.replace(recipe, settings=fewer)
    for fold in np.unique(dealt):
        # Rows of weight 0 keep the shapes, and so the compiled program, of the whole fit.
        part, held = scaled.replace(source_weights=weights * (dealt != fold)), dealt == fold
        if classes and len(left := np.unique(labels[~held])) == 1:  # scikit-learn would refuse.
            outputs[held, left[0]] = 1
            continue
        pipeline = recipe.fit_scaled(Scaling(), part, seed=seed)
        outputs[held] = pipeline.predict_scaled(scaled.source_x[held])
    if not classes:
        errors = outputs - labels[:, None]
        return Validation(float(np.average(errors[:, 0] ** 2, weights=weights)), errors)
    accuracy = float(np.average(outputs.argmax(axis=1) == labels, weights=weights))
    outputs[np.arange(len(labels)), labels] -= 1
    return Validation(accuracy, outputs)
