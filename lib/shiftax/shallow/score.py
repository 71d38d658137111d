"""Score-based sample selection (Dong, Deng and Liu): train on the source rows that fit.

The score is a reconstruction, because the formulas were missing from our copy of the paper. Its
text says that the distance between the kernel means of the selection and of the target is made
linear in the selection variables. With weights w on the source that sum to 1, the squared MMD is
J(w) = Σᵢⱼ wᵢ wⱼ k(xᵢ, xⱼ) − 2 Σᵢ wᵢ aᵢ + constant, where aᵢ is row i's mean kernel value to the
target. Let sᵢ be its mean kernel value to the source. Each rule keeps B rows:

- "witness" keeps the top B by aᵢ − sᵢ, which minimises J to first order about uniform weights.
- "affinity" keeps the top B by aᵢ, which minimises the bound on J that k ≤ 1 gives.
- "greedy" adds one row at a time, each the one that leaves the lowest J. The top B can be very
  similar to each other, and can even raise J.

The kernel is Gaussian, because a linear one would score every row 0 once each domain is
standardised. Exact scores take quadratic time, so past 20,480 rows in all, every rule but "greedy"
uses Nyström's approximation on 2,048 landmarks. It is nearly exact on data of low intrinsic
dimension, and rougher on many columns of noise.

`keep_class_shares` is our addition, and was chosen on SURF with target labels. Turn it off if the
source is polluted with mislabelled rows.
"""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import gaussian, in_blocks, matmul, mean_row, median_squared_distance
from shiftax.problem import Problem
from shiftax.settings import ABOVE_ZERO, Number, Positive, Values
from shiftax.shallow import selection
from shiftax.shallow.classifiers import Classifier, LinearSVM
from shiftax.shallow.heads.kernel import Nystrom
from shiftax.shallow.stages import Fit, SourceRows, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

Rule = Literal["witness", "affinity", "greedy", "random"]
# Past this many rows in all, the kernel is Nyström's on these landmarks, and the time is linear.
MOST_EXACT_ROWS, _LANDMARKS = 20_480, 2048


class Selection(NamedTuple):
    """Each source row's score, whether it was kept, and the squared MMD to the target."""

    scores: SourceRows
    kept: SourceRows
    mmd_before: jax.Array
    mmd_after: jax.Array


def _count_or_share(name: str, budget: float) -> int | float:
    share = ABOVE_ZERO(name, budget)
    return budget if isinstance(budget, int) else share


@on_arrays("rule", "keep_class_shares")
def fit(
    problem: Problem,
    *,
    budget: Annotated[ArrayLike, _count_or_share] = 0.8,
    threshold: Number | None = None,
    rule: Rule = "witness",
    keep_class_shares: bool = True,
    bandwidth: Positive | None = None,
    seed: ArrayLike | None = None,
    classifier: Classifier = LinearSVM(),
) -> Fit:
    """Score-based sample selection (Dong, Deng and Liu): trains on the source rows that fit.

    The data is given as to `Problem.of`.

    Args:
      budget: The paper's B: a count if an integer, a share of the source if a float.
      threshold: If given, every row that scores above it is kept, whatever its class or the budget.
      rule: "witness", "affinity", "greedy" (which reports witness scores), or "random", a control.
      keep_class_shares: Whether each class keeps its share of the budget. The paper's does not.
      bandwidth: Of the Gaussian kernel. The default gives exp(−4d² / median d²).
      seed: For the rule "random".
      classifier: What is trained on the kept rows.

    Returns:
      A `Fit` whose `details` holds `scores`, `kept`, `mmd_before` and `mmd_after`.
    """
    check_choice("rule", rule, get_args(Rule))
    if rule == "greedy" and threshold is not None:
        raise ShiftaxError("The greedy rule takes a budget, not a threshold.")
    if bandwidth is None:
        bandwidth = jnp.sqrt(median_squared_distance(*problem.pooled()) / 8)
    source_x, weights = problem.source_x, problem.source_weights
    target = target_x, target_weights = problem.target_x, problem.target_weights

    affinity = _affinity(problem, jnp.asarray(bandwidth))
    to_target, to_source = affinity(source_x, *target), affinity(source_x, source_x, weights)
    scores = to_target if rule == "affinity" else to_target - to_source
    if rule == "random":
        if seed is None:
            raise ShiftaxError("The random rule needs a seed.")
        scores = jax.random.uniform(jax.random.key(seed), scores.shape, scores.dtype)
    labels = problem.source_y if keep_class_shares and problem.num_classes else None
    if threshold is not None:
        kept = (scores > threshold) & (weights > 0)
    elif rule == "greedy":
        weighted = {"source_weights": weights, "target_weights": target_weights}
        kept = selection.greedy(
            source_x, target_x, budget, bandwidth=bandwidth, labels=labels, **weighted
        )
    else:
        kept = selection.top(scores, budget, labels=labels, weights=weights)

    within_target = mean_row(affinity(target_x, *target), target_weights)
    to_kept = affinity(source_x, source_x, weights * kept)
    details = Selection(
        scores,
        kept,
        mean_row(to_source - 2 * to_target, weights) + within_target,
        mean_row(to_kept - 2 * to_target, weights * kept) + within_target,
    )
    return Fit.train(problem, classifier, source_weights=weights * kept, details=details)


def _affinity(problem: Problem, bandwidth: jax.Array) -> Callable[..., jax.Array]:
    """The function `(x, others, weights)` that gives each row's mean kernel value to others."""
    rows, weights = problem.pooled()
    if len(rows) <= MOST_EXACT_ROWS:
        return lambda x, others, weights: selection.affinity(
            x, others, bandwidth=bandwidth, target_weights=weights
        )
    nystrom = Nystrom.of(rows, weights, bandwidth, _LANDMARKS)

    def approximate(x: jax.Array, others: jax.Array, weights: jax.Array) -> jax.Array:
        means = selection.affinity(
            nystrom.landmarks, others, bandwidth=bandwidth, target_weights=weights
        )
        coefficients = cho_solve((nystrom.factor, True), means * nystrom.is_used)
        return in_blocks(
            lambda block: matmul(gaussian(block, nystrom.landmarks, bandwidth), coefficients), x
        )

    return approximate


def check(problem: Problem, settings: Values) -> None:
    budget, weights = settings["budget"], problem.source_weights
    available = max(np.count_nonzero(weights), np.sum(weights))
    rows = budget if isinstance(budget, int) else budget * available
    if settings["threshold"] is None and not 0.5 < rows <= available:
        raise ShiftaxError(
            f"budget={budget!r} asks for {rows:,.0f} of the source's {available:,.0f} rows. "
            f"Give a count from 1 to {available:.0f}, or a share up to 1.0."
        )
