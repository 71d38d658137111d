"""Scores of a candidate that need no target labels. Higher is better.

None is safe alone: agreement, for one, fails when most models share a mistake.
"""

import jax
import numpy as np
import scipy

from shiftax.problem import Problem
from shiftax.shallow import reweighting
from shiftax.shallow.classifiers import Classifier
from shiftax.shallow.heads.folds import stratified_folds

__all__ = [
    "agreement",
    "importance_weights",
    "information",
    "reverse_validation",
    "source_validation",
]

_FOLDS = 3


def _predict(
    classifier: Classifier,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    queries: np.ndarray,
    num_classes: int,
) -> np.ndarray:
    trained = classifier.fit(x, y, num_classes=num_classes, weights=weights.astype(x.dtype))
    return np.asarray(jax.jit(type(trained).predict)(trained, queries))


def held_out_hits(
    classifier: Classifier, x: np.ndarray, y: np.ndarray, *, seed: int, balanced: bool = False
) -> np.ndarray:
    """Which rows are predicted right in three stratified folds, trained `balanced` or as given."""
    order = np.argsort(np.random.default_rng(seed).random(len(y)))
    folds = stratified_folds(np.asarray(y)[order], _FOLDS)[np.argsort(order)]
    counts = np.bincount(y)
    weights = counts.mean() / counts[y] if balanced else np.ones(len(y))
    right = np.zeros(len(y), bool)
    for fold in range(_FOLDS):
        predicted = _predict(classifier, x, y, weights * (folds != fold), x, len(counts))
        right |= (folds == fold) & (predicted == y)
    return right


def source_validation(
    classifier: Classifier,
    source_x: np.ndarray,
    source_y: np.ndarray,
    *,
    seed: int,
    weights: np.ndarray | None = None,
) -> float:
    """Accuracy in three stratified folds of the source, as a mean with the given row weights."""
    right = held_out_hits(classifier, source_x, source_y, seed=seed)
    return float(np.average(right, weights=weights))


def importance_weights(source_x: np.ndarray, target_x: np.ndarray) -> np.ndarray:
    """For `source_validation`: each source row's odds of being a target row, with mean 1."""
    problem = Problem.of(source_x, np.zeros(len(source_x)), target_x, num_classes=None)
    return np.array(reweighting.by_classifier(problem.as_floats(), 1.0))


def reverse_validation(
    classifier: Classifier,
    source_x: np.ndarray,
    source_y: np.ndarray,
    target_x: np.ndarray,
    pseudo_labels: np.ndarray,
) -> float:
    """Accuracy on the source of the classifier when trained on the pseudo-labelled target."""
    every_row, num_classes = np.ones(len(target_x)), int(source_y.max()) + 1
    predicted = _predict(classifier, target_x, pseudo_labels, every_row, source_x, num_classes)
    return float(np.mean(predicted == source_y))


def information(probabilities: np.ndarray) -> float:
    """Mutual information between rows and classes, from 0 to 1: sure of each row, and varied.

    >>> information(np.eye(2)), information(np.full((2, 2), 0.5))
    (1.0, 0.0)
    """
    base = probabilities.shape[1]
    overall = scipy.stats.entropy(probabilities.mean(axis=0), base=base)
    return float(overall - scipy.stats.entropy(probabilities, base=base, axis=1).mean())


def agreement(predictions: np.ndarray) -> np.ndarray:
    """Each candidate's mean Cohen's kappa with the others, from labels [candidates, rows]."""
    shares = np.stack([np.bincount(row, minlength=predictions.max() + 1) for row in predictions])
    shares = shares / predictions.shape[1]
    chance = shares @ shares.T
    same = np.stack([np.mean(row == predictions, axis=1) for row in predictions])
    kappas = (same - chance) / np.maximum(1 - chance, 1e-6)
    return np.mean(kappas, axis=1, where=~np.eye(len(kappas), dtype=bool))
