"""Importance weighting (Shimodaira 2000), with kernel mean matching after Huang et al. (2007)."""

from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.kernels import as_counts, in_blocks, matmul, mean_bandwidth, mean_row, spread
from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow.classifiers import Classifier, LogisticRegression
from shiftax.shallow.heads.kernel import Nystrom
from shiftax.shallow.linalg import convex
from shiftax.shallow.stages import Fit, SourceRows, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

Weighting = Literal["classifier", "kernel"]


class Weights(NamedTuple):
    """What each source row weighs in training, and how many equal rows they are worth."""

    weights: SourceRows
    effective_sample_size: jax.Array


@on_arrays("weighting")
def fit(
    problem: Problem,
    *,
    weighting: Weighting = "classifier",
    regularization: Positive = 1.0,
    bandwidth: Positive | None = None,
    classifier: Classifier = LogisticRegression(),
) -> Fit:
    """Importance weighting: each source row counts by how much it resembles the target's.

    The data is given as to `Problem.of`.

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
        ratios = by_classifier(problem, regularization)
    else:
        bandwidth = mean_bandwidth(*problem.pooled()) if bandwidth is None else bandwidth
        ratios = by_mean_matching(problem, regularization, bandwidth)
    counts = as_counts(problem.source_weights)
    size = jnp.sum(counts) / mean_row(ratios**2, counts)
    details = Weights(problem.source_weights * ratios, size)
    return Fit.train(problem, classifier, source_weights=details.weights, details=details)


MAX_LANDMARKS = 512


def by_classifier(problem: Problem, regularization: ArrayLike) -> jax.Array:
    """The odds of the target, by logistic regression between the domains, with mean 1. [n]."""
    (pooled, weights), rows = problem.pooled(), len(problem.source_x)
    pooled = pooled * jax.lax.rsqrt(spread(pooled, weights))
    is_target = (jnp.arange(len(pooled)) >= rows).astype(jnp.int32)
    trained = LogisticRegression(1 / regularization).fit(
        pooled, is_target, num_classes=2, weights=weights
    )
    log_odds = jnp.diff(trained.margins(pooled[:rows]))[:, 0]
    odds = jax.nn.softmax(log_odds, where=problem.source_weights > 0)
    return odds / mean_row(odds, problem.source_weights)


def by_mean_matching(
    problem: Problem, regularization: ArrayLike, bandwidth: ArrayLike
) -> jax.Array:
    """The β ≥ 0 of mean 1 that minimises ‖Σ βᵢφ(xᵢ) − n·μ‖² + regularization · Σ (βᵢ − 1)². [n].

    φ is Nyström's features of the Gaussian kernel, and μ their mean on the target. The dual is a
    linear model on φ, in which βᵢ = max(0, 1 + the row's margin) and μ is one more row.
    """
    basis = Nystrom.of(*problem.pooled(), jnp.asarray(bandwidth), MAX_LANDMARKS)
    source, target = (in_blocks(basis.features, x) for x in (problem.source_x, problem.target_x))
    counts = as_counts(problem.source_weights)
    slopes, bias = convex.minimise(
        lambda margins: jax.nn.relu(1 + margins).at[0, -1].set(-1),
        jnp.concatenate([source, mean_row(target, problem.target_weights)[None]]),
        (jnp.append(counts, jnp.sum(counts)) / regularization).astype(counts.dtype),
        outputs=1,
        penalise_bias=False,
    )
    ratios = jax.nn.relu(1 + matmul(source, slopes) + bias)[:, 0]
    return ratios / mean_row(ratios, counts)
