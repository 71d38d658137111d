"""Gathers the report's facts about a fit."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftax.api.adapting import fit_model
from shiftax.api.model import Model
from shiftax.api.preparing import Prepared
from shiftax.data.table import Table
from shiftax.errors import ShiftaxWarning
from shiftax.reporting import findings, plots, report, sources
from shiftax.tuning.plans import Plan


def gather(
    model: Model,
    outputs: np.ndarray,
    prepared: Prepared,
    source: Table,
    target: Table,
    *,
    truth: np.ndarray | None,
    domain_names: Sequence[str],
    **context: Any,
) -> report.Report:
    """`outputs` are the model's on the target, and `truth` is as `Task.to_measure` gives it."""
    problem, encoder = prepared.problem, prepared.encoder
    with warnings.catch_warnings(action="ignore", category=ShiftaxWarning):
        baseline, baseline_outputs = fit_model(Plan.of("source_only"), prepared)
    if truth is not None and problem.target_y is not None:  # A label that was learned flatters.
        truth = np.where(problem.is_labelled, -1 if problem.num_classes else np.nan, truth)

    # Wild rows would squeeze the pictures, and filled blanks would look like a shift.
    in_source, in_target = (_live(w) for w in (problem.source_weights, problem.target_weights))
    rows = problem.source_x[in_source], problem.target_x[in_target]
    columns = findings.Columns(
        encoder.blanked(problem.source_x, source),
        encoder.blanked(problem.target_x, target)[in_target],
        encoder.pieces,
    )
    change = accuracy = error = None
    if problem.num_classes:
        predicted = baseline_outputs.argmax(axis=1), outputs.argmax(axis=1)
        change = findings.compare(problem, *predicted)
        if truth is not None and (truth >= 0).any():
            accuracy = findings.score(truth, *predicted, problem.num_classes)
    elif truth is not None and not np.isnan(truth).all():
        error = findings.measure_error(truth, baseline_outputs[:, 0], outputs[:, 0])
    return report.Report(
        **context,
        source=source.name,
        target=target.name,
        rows=(len(source), len(target)),
        method=model.method,
        ranking=model.ranking,
        reasons=model.reasons,
        notes=model.notes,
        columns=model.columns,
        classes=[] if model.classes is None else [str(label) for label in model.classes],
        shift=findings.measure_shift(*columns._replace(source_x=columns.source_x[in_source])),
        sources=sources.compare(problem, domain_names, columns),
        change=change,
        accuracy=accuracy,
        error=error,
        before=plots.adapted_view(baseline._vote.transform, *rows),
        after=plots.adapted_view(model._vote.transform, *rows),
    )


def _live(weights: np.ndarray) -> np.ndarray | slice:
    """A slice where it can be, which copies nothing."""
    return slice(None) if weights.all() else weights > 0
