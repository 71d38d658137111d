"""No adaptation: the baseline that every method has to beat."""

from shiftax.problem import Problem
from shiftax.shallow.classifiers import Classifier, LogisticRegression, class_balanced
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@on_arrays("balance_classes")
def fit(
    problem: Problem,
    *,
    balance_classes: bool = False,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """No adaptation: trains on the source as it is.

    It is the baseline of every other method, and a drift misleads it:

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 10, num_classes=2)
    >>> fitted.target_labels.tolist()
    [1, 1, 1, 1]

    The data is given as to `Problem.of`.

    Args:
      balance_classes: Whether each class weighs the same in training.
      classifier: What is trained on the source.
    """
    weights = problem.source_weights
    if balance_classes and problem.num_classes:
        weights = class_balanced(problem.source_y, weights, problem.num_classes)
    return Fit.train(problem, classifier, source_weights=weights)
