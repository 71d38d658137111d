"""Checks of a fit and its result, which pure functions cannot make. Each returns its warnings."""

import numpy as np

from shiftax.data.tabular.sheet import listed
from shiftax.errors import ShiftaxError
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.tuning.evidence import Assessment
from shiftax.tuning.plans import Plan

_COLLAPSED_SHARE = 0.95


def check_plan(plan: Plan, problem: Problem) -> list[str]:
    if plan.recipe is None:
        return []
    warnings = plan.recipe.check(problem)
    rows = np.count_nonzero(problem.target_weights)
    if plan.recipe.scales_by_domain and rows < MIN_ROWS:
        warnings.append(
            f"The target is scaled by its own statistics, and {rows} rows are few for that. "
            "Unless it has the source's class mix, use the preprocessing source_zscore."
        )
    return warnings


def check_kept(kept: np.ndarray | None, problem: Problem, classes: np.ndarray) -> list[str]:
    """`kept` marks the source rows that the method trained on."""
    if kept is None:
        return []
    if not kept.any():
        raise ShiftaxError(
            "The method keeps no source row to train on. "
            "If it has a threshold, lower it, or give a budget instead."
        )
    labels = problem.source_y
    lost = np.setdiff1d(labels[problem.source_weights > 0], labels[kept])
    if not problem.num_classes or not len(lost):
        return []
    return [
        f"The method kept no row of the class {listed(list(classes[lost]))}, which can "
        "then never be predicted. Keep more rows, or use a budget with keep_class_shares=True."
    ]


def check_predictions(outputs: np.ndarray, problem: Problem, classes: np.ndarray) -> list[str]:
    """Rows of weight 0 had no say in the fit, and have none here."""
    outputs = outputs[problem.target_weights > 0]
    if not np.isfinite(outputs).all():
        raise ShiftaxError(
            "The fit gave values that are not finite. Scale the features with the method's "
            "default preprocessing, or choose milder settings."
        )
    if problem.num_classes is None:
        return []
    counts = np.bincount(outputs.argmax(axis=1), minlength=len(classes))
    known = problem.target_shares
    expected = np.bincount(problem.source_y, problem.source_weights) if known is None else known
    is_expected = expected[counts.argmax()] >= (2 * _COLLAPSED_SHARE - 1) * expected.sum()
    if counts.sum() <= 1 or counts.max() < _COLLAPSED_SHARE * counts.sum() or is_expected:
        return []
    sizes = ", ".join(f"{classes[label]}: {counts[label]}" for label in np.argsort(-counts)[:10])
    return [
        f"Nearly every target row was predicted as one class ({sizes}). "
        "Unless the target really is like that, the method has failed."
    ]


def check_assessment(plan: Plan, assessment: Assessment) -> list[str]:
    """A named method has made the user's choice of assumption, but `auto` has had to guess."""
    if plan.recipe is not None or not assessment.hangs_on_mix:
        return []
    return [
        "The result hangs on the class mix: other class shares and a drift would explain the "
        "target alike. Give target_shares if you know them, or label a few target rows."
    ]
