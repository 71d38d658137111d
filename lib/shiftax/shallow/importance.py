"""How much likelier each source row is in the target: the ratio of the two densities."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_counts, in_blocks, matmul, mean_row, spread
from shiftax.problem import Problem
from shiftax.shallow import convex
from shiftax.shallow.classifiers import LogisticRegression
from shiftax.shallow.kernel_ridge import Basis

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
    basis = Basis.of(*problem.pooled(), jnp.asarray(bandwidth), MAX_LANDMARKS)
    source, target = (in_blocks(basis.features, x) for x in (problem.source_x, problem.target_x))
    counts = as_counts(problem.source_weights)
    slopes, bias = convex.minimise(
        lambda margins: jax.nn.relu(1 + margins).at[-1].set(-1),
        jnp.concatenate([source, mean_row(target, problem.target_weights)[None]]),
        (jnp.append(counts, jnp.sum(counts)) / regularization).astype(counts.dtype),
        outputs=1,
        penalise_bias=False,
    )
    ratios = jax.nn.relu(1 + matmul(source, slopes) + bias)[:, 0]
    return ratios / mean_row(ratios, counts)
