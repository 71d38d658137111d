"""Importance weighting (Shimodaira 2000), with kernel mean matching after Huang et al. (2007)."""

from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp

from shiftax.errors import check_choice
from shiftax.kernels import as_counts, mean_bandwidth, mean_row
from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow import contract, importance
from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.contract import Method, on_arrays, predict_proba, transform
from shiftax.shallow.stages import Fit, SourceRows

__all__ = ["fit", "predict_proba", "transform"]

Weighting = Literal["classifier", "kernel"]


class Weights(NamedTuple):
    """What each source row weighs in training, and how many equal rows they are worth."""

    weights: SourceRows
    effective_sample_size: jax.Array


def solve(
    problem: Problem,
    *,
    weighting: Weighting = "classifier",
    regularization: Positive = 1.0,
    bandwidth: Positive | None = None,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Importance weighting: each source row counts by how much it resembles the target's.

    Args:
      weighting: "classifier" takes the odds of a logistic regression between the domains.
        "kernel" matches their kernel means, and so also sees a change of spread or shape.
      regularization: More keeps the weights closer to equal. Traced.
      bandwidth: Of the Gaussian kernel; by default the mean rule. Traced.
      classifier: What is trained on the weighted rows.

    Returns:
      A `Fit` whose `details` holds the `weights`, which include the rows' own and keep their sum,
      and their `effective_sample_size`.
    """
    check_choice("weighting", weighting, get_args(Weighting))
    if weighting == "classifier":
        ratios = importance.by_classifier(problem, regularization)
    else:
        bandwidth = mean_bandwidth(*problem.pooled()) if bandwidth is None else bandwidth
        ratios = importance.by_mean_matching(problem, regularization, bandwidth)
    counts = as_counts(problem.source_weights)
    size = jnp.sum(counts) / mean_row(ratios**2, counts)
    details = Weights(problem.source_weights * ratios, size)
    return Fit.train(problem, classifier, source_weights=details.weights, details=details)


fit = on_arrays(solve, "weighting")
METHOD = Method.of(
    "reweighting",
    solve,
    preprocessing=("source_zscore",),
    assumes=(contract.SAME_RULE, contract.OVERLAP),
    regresses=True,
)
