"""Two sets of rows in, a fitted model out."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftax import memory
from shiftax.api import fitting, labels, outputs, reports, review
from shiftax.api.model import Model
from shiftax.api.preparing import prepare
from shiftax.api.tasks import Task
from shiftax.data import tables
from shiftax.errors import ShiftaxError
from shiftax.reporting.report import as_html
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
    report: str | os.PathLike[str] | None = None,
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
      sample_weight: For each source row, how many times it counts. Weights are scaled down if
        their mean is above 100.
      source_domains: For each source row, the name of its source, if there are several.
      target_y: For each target row, a label to learn from, or None or NaN.
      target_shares: The classes' shares of the target, if you know them: "source", "equal" or
        {label: share}.
      metric: What to aim at and to estimate: "accuracy" or "balanced_accuracy".
      report: A file to write the report of `shiftax fit` in, as HTML.
      **settings: The method's settings. `classifier` is a name from docs/methods.md or any
        scikit-learn classifier, which "auto" takes as a candidate and as its baseline. A deep
        method also takes `network` and `optimizer`, as in `deep.fit`.
    """
    plan = Plan.of(method, seed, preprocessing, settings)
    if report is not None:
        if not isinstance(report, str | os.PathLike):
            raise ShiftaxError(
                f"report must be a file's path, such as 'report.html', not {report!r}."
            )
        outputs.check_writable(page := Path(report).expanduser(), flag="report", inputs=())
    memory.check_room(source_x, target_x)
    with contextlib.ExitStack() as stack:
        warned = stack.enter_context(review.noting_warnings()) if report else []
        source = tables.from_frame(source_x, name="source_x")
        target = tables.from_frame(target_x, name="target_x", columns=source.columns)
        given = labels.as_vector(source_y, rows=len(source), name="source_y")
        to_predict = Task.of(dataclasses.replace(source, labels=given), task, name="source_y")
        if target_y is not None:
            # As objects, NumPy's dates would be counts of nanoseconds.
            is_dated = isinstance(target_y, np.ndarray) and target_y.dtype.kind == "M"
            cells = np.asarray(pd.Series(target_y.ravel()) if is_dated else target_y, object)
            known = labels.as_vector(cells, rows=len(target), name="target_y")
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
        fitted = fitting.fit(plan, prepared, progress)
    if report is not None:
        names = [] if source_domains is None else pd.unique(np.asarray(source_domains, object))
        context: dict[str, Any] = {"domain_names": names, "seed": seed, "warnings": warned}
        facts = reports.gather(fitted, prepared, source, target, **context)
        with outputs.replacing_text(page) as stream:
            print(as_html(facts), file=stream)
    return fitted.model
