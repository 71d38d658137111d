"""Score-based sample selection (Dong, Deng and Liu): train on the source rows that fit."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.kernels import median_squared_distance
from shiftax.shallow import selection
from shiftax.shallow.classifiers import Classifier, LinearSVM
from shiftax.shallow.contract import Fit, as_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]

RULES = ("witness", "affinity", "greedy", "random")


class Selection(NamedTuple):
    """Each source row's score, whether it was kept, and the squared MMD to the target."""

    scores: jax.Array
    kept: jax.Array
    mmd_before: jax.Array
    mmd_after: jax.Array


@functools.partial(jax.jit, static_argnames=("num_classes", "rule", "keep_class_shares"))
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    budget: ArrayLike = 0.8,
    threshold: ArrayLike | None = None,
    rule: str = "witness",
    keep_class_shares: bool = True,
    bandwidth: ArrayLike | None = None,
    seed: ArrayLike | None = None,
    classifier: Classifier = LinearSVM(),
) -> Fit:
    """Selects source rows, and trains the classifier on them alone.

    Args:
      source_x: Source rows [n, d].
      source_y: Their classes [n], in 0..C−1.
      target_x: Target rows [m, d].
      num_classes: C.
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
    source_x, source_y, target_x = as_arrays(source_x, source_y, target_x)
    check_choice("rule", rule, RULES)
    if rule == "greedy" and threshold is not None:
        raise ShiftaxError("The greedy rule takes a budget, not a threshold.")
    if bandwidth is None:
        bandwidth = jnp.sqrt(median_squared_distance(jnp.concatenate([source_x, target_x])) / 8)
    to_target = selection.affinity(source_x, target_x, bandwidth=bandwidth)
    to_source = selection.affinity(source_x, source_x, bandwidth=bandwidth)

    scores = to_target if rule == "affinity" else to_target - to_source
    if rule == "random":
        if seed is None:
            raise ShiftaxError("The random rule needs a seed.")
        scores = jax.random.uniform(jax.random.key(seed), scores.shape, scores.dtype)
    labels = source_y if keep_class_shares else None
    if threshold is not None:
        kept = scores > threshold
    elif rule == "greedy":
        kept = selection.greedy(source_x, target_x, budget, bandwidth=bandwidth, labels=labels)
    else:
        kept = selection.top(scores, budget, labels=labels)

    within_target = jnp.mean(selection.affinity(target_x, target_x, bandwidth=bandwidth))
    to_kept = selection.kernel_means(source_x, source_x, kept, bandwidth)
    details = Selection(
        scores,
        kept,
        jnp.mean(to_source - 2 * to_target) + within_target,
        jnp.mean(to_kept - 2 * to_target, where=kept) + within_target,
    )
    trained = classifier.fit(source_x, source_y, num_classes=num_classes, weights=kept)
    return Fit((), (), trained, trained.predict(target_x), details)
