"""Two sets of rows in, a fitted model out."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shiftax import memory
from shiftax.api import labels, review
from shiftax.api.model import Model
from shiftax.api.preparing import Prepared, prepare
from shiftax.api.tasks import Task
from shiftax.data import tables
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
    task: str | None = None,
    sample_weight: Any = None,
    source_domains: Any = None,
    target_y: Any = None,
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
      source_x: An array or DataFrame, [n, d]. It may hold blanks, categories and free text.
      source_y: The n labels, of any type. Predictions come back in that type.
      target_x: The unlabelled rows, [m, d]. A DataFrame's columns are matched by name.
      method: A name from `shiftax list`, or a `methods.Method` or `deep.Objective` of your own.
        "auto" chooses for you.
      seed: Decides everything random.
      preprocessing: Names of steps, in place of the method's own. See docs/methods.md.
      progress: Called with (done, total) by "auto" and the deep methods.
      task: "classification" or "regression". By default regression, if the labels have fractions
        and many distinct values.
      sample_weight: For each source row, how many times it counts.
      source_domains: For each source row, the name of its source, if there are several.
      target_y: For each target row, a label to learn from, or None or NaN.
      target_shares: The classes' shares of the target, if you know them: "source", "equal" or
        {label: share}.
      metric: What to aim at and to estimate: "accuracy" or "balanced_accuracy".
      **settings: The method's settings. `classifier` is a name from docs/methods.md or any
        scikit-learn classifier, which "auto" takes as a candidate and as its baseline. A deep
        method also takes `network` and `optimizer`, as in `deep.fit`.
    """
    plan = Plan.of(method, seed, preprocessing, settings)
    memory.check_room(source_x, target_x)
    source = tables.from_frame(source_x, name="source_x")
    target = tables.from_frame(target_x, name="target_x", columns=source.columns)
    given = labels.as_vector(source_y, rows=len(source), name="source_y")
    to_predict = Task.of(dataclasses.replace(source, labels=given), task, name="source_y")
    if target_y is not None:
        known = labels.as_vector(np.asarray(target_y, object), rows=len(target), name="target_y")
        target_y = to_predict.to_learn(known, "Row {} of target_y".format)
    prepared = prepare(
        source,
        target,
        to_predict,
        sample_weight=sample_weight,
        source_domains=source_domains,
        target_y=target_y,
        target_shares=target_shares,
        metric=metric,
    )
    return fit_model(plan, prepared, progress)[0]


def fit_model(
    plan: Plan, prepared: Prepared, progress: Callable[[int, int], None] | None = None
) -> tuple[Model, np.ndarray]:
    """The model, and its outputs on the target."""
    problem, classes = prepared.problem, np.asarray(prepared.classes)
    memory.check_room(problem.source_x, problem.target_x)
    review.check_plan(plan, problem)
    choice = plan.fit(problem, progress=progress)
    review.check_kept(choice.kept, problem, classes)
    outputs = choice.vote.predict(problem.target_x)
    review.check_predictions(outputs, problem, classes)
    found = choice.ranking, choice.reasons, choice.details, choice.vote
    known: dict[str, Any] = {"notes": prepared.notes, "_encoder": prepared.encoder}
    return Model(plan.method, prepared.classes, prepared.columns, *found, **known), outputs
