"""Gathers the report's facts about a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax.api.fitting import Fitted
from shiftax.api.model import fingerprints
from shiftax.api.preparing import Prepared
from shiftax.errors import printable
from shiftax.reporting import findings, sources, views
from shiftax.tuning import samples, shifts
from shiftax.tuning.evidence import COVERAGE

_DOUBTS = 10


def gather(
    fitted: Fitted,
    prepared: Prepared,
    *,
    domain_names: Sequence[str],
    truth: np.ndarray | None = None,
    **context: Any,
) -> findings.Report:
    """`truth` is as `Task.to_measure` gives it."""
    model, problem, encoder = fitted.model, prepared.problem, prepared.encoder
    source, target = prepared.source, prepared.target
    # Wild rows would squeeze the pictures, and filled blanks would look like a shift.
    in_source, in_target = (_live(w) for w in (problem.source_weights, problem.target_weights))
    outputs = fitted.outputs, fitted.baseline.predict(problem.target_x)
    is_empty = target.is_empty()
    change = measured = None
    if problem.num_classes:
        after, before = (one.argmax(axis=1) for one in outputs)
        change = findings.compare(
            problem.source_y[in_source], before[~is_empty], after[~is_empty], problem.num_classes
        )
        metric, guess = problem.metric, float(fitted.assessment.commonest)
    else:
        after, before = (one[:, 0] for one in outputs)
        metric, guess = "rmse", model._vote.label_mean
    if truth is not None:  # A label that was learned would flatter, and so would its copies.
        is_seen = problem.is_labelled
        if is_seen.any() and not samples.repeats_by_chance(problem.target_x):
            is_seen = np.isin(fingerprints(problem.target_x), model._labelled)
        unseen = np.where(is_seen | is_empty, prepared.task.unknown, truth)
        measured = findings.measure(unseen, after, before, guess, metric)

    rows = problem.source_x[in_source], problem.target_x[in_target]
    columns = shifts.Columns(
        encoder.blanked(problem.source_x, source),
        encoder.blanked(problem.target_x, target)[in_target],
        encoder.pieces,
    )
    return findings.Report(
        **context,
        source=source.name,
        target=target.name,
        rows=(len(source), len(target)),
        method=model.method,
        metric=metric,
        ranking=model.ranking,
        reasons=model.reasons,
        notes=model.notes,
        warnings=[*map(printable, dict.fromkeys(model.warnings))],
        columns=model.columns,
        classes=[] if model.classes is None else [str(label) for label in model.classes],
        assessment=fitted.assessment,
        measured=measured,
        doubts=_doubts(fitted, prepared, after, before),
        shift=shifts.measure(*columns._replace(source_x=columns.source_x[in_source])),
        sources=sources.compare(problem, domain_names, columns),
        change=change,
        before=views.adapted_view(fitted.baseline.transform, *rows),
        after=views.adapted_view(model._vote.transform, *rows),
    )


def _doubts(
    fitted: Fitted, prepared: Prepared, after: np.ndarray, before: np.ndarray
) -> list[findings.Doubt]:
    """The unlabelled rows of the lowest confidence, or the numbers that are least settled."""
    problem, classes, target = prepared.problem, prepared.task.classes, prepared.target
    if classes is None:
        sureness = fitted.model._vote.half_widths(problem.target_x, COVERAGE)
        doubt = sureness + np.abs(after - before)
    else:
        sureness = fitted.outputs.max(axis=1)
        doubt, after, before = -sureness, classes[after], classes[before]
    order = np.argsort(-doubt, kind="stable")
    rows = order[~(problem.is_labelled | target.is_empty())[order]][:_DOUBTS]
    if not len(rows):
        return []
    names = [" ".join(map(str, cells)) for cells in target.carried.iloc[rows, :2].to_numpy()]
    return [*map(findings.Doubt, rows + 1, names, after[rows], sureness[rows], before[rows])]


def _live(weights: np.ndarray) -> np.ndarray | slice:
    """A slice where it can be, which copies nothing."""
    return slice(None) if weights.all() else weights > 0
