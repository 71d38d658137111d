"""Landmarks (Gong, Grauman and Sha, ICML 2013), chosen by the selection score."""

from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import matmul, mean_bandwidth
from shiftax.problem import Problem
from shiftax.settings import Positive, Share
from shiftax.shallow import gfk, maps, selection
from shiftax.shallow.classifiers import Classifier
from shiftax.shallow.heads.kernel import KernelSVM
from shiftax.shallow.linalg import geodesic
from shiftax.shallow.stages import Fit, SourceRows, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

Rule = Literal["witness", "random"]
# Multiples of the mean rule's bandwidth.
SCALES = (0.25, 0.5, 1.0, 2.0)


class Landmarks(NamedTuple):
    """For each source row, the share of the bandwidths at which it is a landmark."""

    chosen: SourceRows


@on_arrays("dim", "rule", "unit_length")
def fit(
    problem: Problem,
    *,
    dim: int,
    share: Share = 0.3,
    landmark_weight: Positive = 2.0,
    rule: Rule = "witness",
    unit_length: bool = False,
    seed: ArrayLike | None = None,
    classifier: Classifier | KernelSVM = KernelSVM(),
) -> Fit:
    """Landmarks (Gong et al. 2013): the source rows most like the target are a bridge to it.

    At each of four bandwidths, the best rows of each class join the target, and a geodesic flow
    runs from the rest of the source to that enlarged target. The head reads all the flows.

    The data is given as to `Problem.of`.

    Args:
      dim: The size of each flow's subspaces.
      share: The part of each class that is chosen. Traced.
      landmark_weight: How many rows a landmark counts for in training. Traced.
      rule: "witness", the score in the plain flow's features, or "random", a control.
      unit_length: Whether to scale the adapted rows.
      seed: For the rule "random".
      classifier: What is trained on the flows' features.

    Returns:
      A `Fit` whose `details` holds `chosen`: the share of the bandwidths that chose each row.
    """
    check_choice("rule", rule, get_args(Rule))
    weights, target_weights = problem.source_weights, problem.target_weights
    pooled, rows = problem.pooled()[0], len(weights)

    def flow(moved: jax.Array) -> jax.Array:
        enlarged = jnp.concatenate([moved, target_weights])
        sides = problem.replace(
            source_weights=weights - moved, target_x=pooled, target_weights=enlarged
        )
        return gfk.kernel_factor(geodesic.between_domains(sides, dim))

    def best_of_each_class(scores: jax.Array) -> jax.Array:
        """The weight that moves. The last row to fit moves in part."""
        ahead, sizes = selection.ranks_in_class(scores, problem.source_y, weights)
        return jnp.clip(share * sizes - ahead, 0, weights).astype(weights.dtype)

    if rule == "witness":
        scores = _witness_scores(problem, dim)
    elif seed is None:
        raise ShiftaxError("The random rule needs a seed.")
    else:
        scores = jax.random.uniform(jax.random.key(seed), (len(SCALES), rows))
    moved = jax.vmap(best_of_each_class)(scores)
    flows = jnp.concatenate(jax.lax.map(flow, moved), axis=1) / len(SCALES) ** 0.5
    chosen = jnp.mean(moved, axis=0) / jnp.where(weights > 0, weights, 1)
    return Fit.train(
        problem,
        classifier,
        (maps.Project(flows), *maps.unit_rows_if(unit_length)),
        source_weights=weights * (1 + (landmark_weight - 1) * chosen).astype(weights.dtype),
        details=Landmarks(chosen),
    )


def _witness_scores(problem: Problem, dim: int) -> jax.Array:
    """At each bandwidth, in the features of the flow between the domains. [scales, n]."""
    pooled, weights = problem.pooled()
    pooled = matmul(pooled, gfk.kernel_factor(geodesic.between_domains(problem, dim)))
    source, target = jnp.split(pooled, [len(problem.source_x)])

    def at(bandwidth: jax.Array) -> jax.Array:
        to_target, to_source = (
            selection.affinity(source, x, bandwidth=bandwidth, target_weights=counts)
            for x, counts in ((target, problem.target_weights), (source, problem.source_weights))
        )
        return to_target - to_source

    return jax.lax.map(at, mean_bandwidth(pooled, weights) * jnp.array(SCALES, pooled.dtype))
