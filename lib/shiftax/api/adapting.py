"""Two sets of rows in, a fitted model out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shiftax import memory
from shiftax.api import knowledge, labels, review
from shiftax.api.model import Model
from shiftax.data import tables
from shiftax.problem import Problem
from shiftax.tuning.plans import Plan


def adapt(
    source_x: Any,
    source_y: Any,
    target_x: Any,
    *,
    method: Any = "auto",
    seed: int = 0,
    preprocessing: Sequence[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
    sample_weight: Any = None,
    source_domains: Any = None,
    target_shares: Any = None,
    metric: str = "accuracy",
    **settings: Any,
) -> Model:
    """Learns to label the target from a labelled source.

    >>> source = np.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]])
    >>> model = adapt(source, ["a", "a", "b", "b"], source + 0.05, method="jda")
    >>> model.predict([[1.0, 0.05]]).tolist()
    ['a']

    Args:
      source_x: An array or DataFrame of numbers, [n, d].
      source_y: The n labels, of any type. Predictions come back in that type.
      target_x: The unlabelled rows, [m, d]. A DataFrame's columns are matched by name.
      method: A name from `shiftax list`, or a method of your own. "auto" chooses for you.
      seed: Decides everything random.
      preprocessing: Names of steps, in place of the method's own. See docs/methods.md.
      progress: Called with (done, total) by "auto" and the deep methods.
      sample_weight: For each source row, how many times it counts.
      source_domains: For each source row, the name of its source, if there are several.
      target_shares: The classes' shares of the target, if you know them: "source", "equal" or
        {label: share}.
      metric: What to aim at and to estimate: "accuracy" or "balanced_accuracy".
      **settings: The method's settings. `classifier` is a name from docs/methods.md or any
        scikit-learn classifier, which "auto" takes as a candidate and as its baseline.
    """
    plan = Plan.of(method, seed, preprocessing, settings)
    memory.check_room(source_x, target_x)
    source = tables.from_frame(source_x, name="source_x")
    target = tables.from_frame(target_x, name="target_x", columns=source.columns)
    classes, codes = labels.encode(source_y, rows=len(source.x), name="source_y")
    weights = knowledge.weights(sample_weight, codes)
    problem = Problem.of(
        source.x,
        codes,
        target.x,
        num_classes=len(classes),
        source_weights=weights,
        source_domains=knowledge.domains(source_domains, len(codes)),
        target_shares=knowledge.shares(target_shares, classes, codes, weights),
        metric=metric,
    )
    return fit_model(plan, problem, classes, source.columns, progress)[0]


def fit_model(
    plan: Plan,
    problem: Problem,
    classes: np.ndarray,
    columns: tuple[str, ...],
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Model, np.ndarray]:
    """From a checked problem, the model and its outputs on the target."""
    memory.check_room(problem.source_x, problem.target_x)
    review.check_plan(plan, problem)
    choice = plan.fit(problem, progress=progress)
    review.check_kept(choice.kept, problem, classes)
    outputs = choice.vote.predict(problem.target_x)
    review.check_predictions(outputs, problem, classes)
    found = choice.ranking, choice.reasons, choice.details, choice.vote
    return Model(plan.method, classes, columns, *found), outputs
