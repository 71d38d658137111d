"""Checks of a fit and its result, which pure functions cannot make. Each returns its warnings."""

import numpy as np

from shiftax.diagnostics.evidence import Assessment
from shiftax.errors import ShiftaxError
from shiftax.methods.config import MethodConfig
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem


def target_size(config: MethodConfig, problem: Problem) -> list[str]:
    rows = np.count_nonzero(problem.target_weights)
    if not config.scales_by_domain or rows >= MIN_ROWS:
        return []
    return [
        f"The target is scaled by its own statistics, and {rows} rows are few for that. "
        "Unless it has the source's class mix, use the preprocessing source_zscore."
    ]


def kept_rows(kept: np.ndarray | None, problem: Problem, classes: np.ndarray) -> list[str]:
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
    named = ", ".join(map(repr, classes[lost].tolist()))
    return [
        f"The method kept no row of the class {named}, which can "
        "then never be predicted. Keep more rows, or use a budget with keep_class_shares=True."
    ]


def result(
    assessment: Assessment, predicted: np.ndarray, classes: np.ndarray, *, has_chosen: bool
) -> list[str]:
    """`predicted` holds the target's classes. A method that `has_chosen` guessed at label shift."""
    warnings = []
    if assessment.has_collapsed:
        counts = np.bincount(predicted, minlength=len(classes))
        sizes = ", ".join(f"{classes[at]}: {counts[at]}" for at in np.argsort(-counts)[:10])
        warnings.append(
            f"Nearly every target row was predicted as one class ({sizes}). "
            "Unless the target really is like that, the method has failed."
        )
    if has_chosen and assessment.is_label_shift_ambiguous:
        warnings.append(
            "Label shift is ambiguous: other class shares and a drift would explain the target "
            "equally well. Give target_shares if you know them, or label a few target rows."
        )
    return warnings
