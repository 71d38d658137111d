"""No adaptation: the baseline that every method has to beat."""

from shiftax.problem import Problem
from shiftax.shallow import contract
from shiftax.shallow.classifiers import Classifier, LogisticRegression, class_balanced
from shiftax.shallow.contract import Method, on_arrays, predict_proba, transform
from shiftax.shallow.stages import Fit

__all__ = ["fit", "predict_proba", "transform"]


def solve(
    problem: Problem,
    *,
    balance_classes: bool = False,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """No adaptation: trains on the source as it is, with equal weight on each class if asked."""
    weights = problem.source_weights
    if balance_classes and problem.num_classes:
        weights = class_balanced(problem.source_y, weights, problem.num_classes)
    return Fit.train(problem, classifier, source_weights=weights)


fit = on_arrays(solve, "balance_classes")
METHOD = Method.of(
    "source_only",
    solve,
    preprocessing=("source_zscore",),
    assumes=(contract.SAME_RULE, contract.OVERLAP),
    regresses=True,
)
