"""Checks of a fit and its result, which pure functions cannot make."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from shiftax.errors import ShiftaxError, ShiftaxWarning
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.tuning.evidence import Assessment
from shiftax.tuning.plans import Plan

_COLLAPSED_SHARE = 0.95


def check_plan(plan: Plan, problem: Problem) -> None:
    rows = np.count_nonzero(problem.target_weights)
    if plan.recipe and plan.recipe.scales_by_domain and rows < MIN_ROWS:
        warnings.warn(
            f"The target is scaled by its own statistics, and {rows} rows are few for that. "
            "Unless it has the source's class mix, use the preprocessing source_zscore.",
            ShiftaxWarning,
            stacklevel=2,
        )


def check_kept(kept: np.ndarray | None, problem: Problem, classes: np.ndarray) -> None:
    """`kept` marks the source rows that the method trained on."""
    if kept is None:
        return
    if not kept.any():
        raise ShiftaxError(
            "The method keeps no source row to train on. "
            "If it has a threshold, lower it, or give a budget instead."
        )
    labels = problem.source_y
    lost = np.setdiff1d(labels[problem.source_weights > 0], labels[kept])
    if problem.num_classes and len(lost):
        warnings.warn(
            f"The method kept no row of the class {', '.join(map(str, classes[lost]))}, which can "
            "then never be predicted. Keep more rows, or use a budget with keep_class_shares=True.",
            ShiftaxWarning,
            stacklevel=2,
        )


def check_predictions(outputs: np.ndarray, problem: Problem, classes: np.ndarray) -> None:
    """Rows of weight 0 had no say in the fit, and have none here."""
    outputs = outputs[problem.target_weights > 0]
    if not np.isfinite(outputs).all():
        raise ShiftaxError(
            "The fit gave values that are not finite. Scale the features with the method's "
            "default preprocessing, or choose milder settings."
        )
    if problem.num_classes is None:
        return
    counts = np.bincount(outputs.argmax(axis=1), minlength=len(classes))
    known = problem.target_shares
    expected = np.bincount(problem.source_y, problem.source_weights) if known is None else known
    is_expected = expected[counts.argmax()] >= (2 * _COLLAPSED_SHARE - 1) * expected.sum()
    if counts.sum() > 1 and counts.max() >= _COLLAPSED_SHARE * counts.sum() and not is_expected:
        listed = ", ".join(
            f"{classes[label]}: {counts[label]}" for label in np.argsort(-counts)[:10]
        )
        warnings.warn(
            f"Nearly every target row was predicted as one class ({listed}). "
            "Unless the target really is like that, the method has failed.",
            ShiftaxWarning,
            stacklevel=2,
        )


def check_assessment(plan: Plan, assessment: Assessment) -> None:
    """A named method has made the user's choice of assumption, but `auto` has had to guess."""
    if plan.recipe is None and assessment.hangs_on_mix:
        warnings.warn(
            "The result hangs on the class mix: other class shares and a drift would explain the "
            "target alike. Give target_shares if you know them, or label a few target rows.",
            ShiftaxWarning,
            stacklevel=2,
        )


@contextlib.contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Collects shiftax's warnings for the report. They are still shown as they come."""
    notes: list[str] = []
    show = warnings.showwarning

    def note(message: Any, category: type[Warning], *where: Any) -> None:
        if issubclass(category, ShiftaxWarning):
            notes.append(str(message))
        show(message, category, *where)

    with warnings.catch_warnings(action="default", category=ShiftaxWarning):
        warnings.showwarning = note  # type: ignore[assignment]
        yield notes
