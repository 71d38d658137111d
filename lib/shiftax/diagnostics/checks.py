"""Checks of a fit and its result, which pure functions cannot make. Each returns its warnings."""

import numpy as np

from shiftax.diagnostics.evidence import Assessment
from shiftax.errors import ShiftaxError
from shiftax.pipeline import MethodConfig
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem

# Predictions have collapsed if all the other classes together get at most this share of them.
_FEW = 0.05


def target_size(config: MethodConfig, problem: Problem) -> list[str]:
    rows, warnings = np.count_nonzero(problem.target_weights), []
    if config.scales_by_domain and rows < MIN_ROWS:
        warnings.append(
            f"The target is scaled by its own statistics, and {rows} rows are few for that. "
            "Unless it has the source's class mix, use the preprocessing source_zscore."
        )
    return warnings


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


def collapse(
    outputs: np.ndarray, problem: Problem, classes: np.ndarray, assessment: Assessment
) -> list[str]:
    """Whether one class has taken nearly all of the target, for no reason that the data shows.

    A sound model seldom predicts a class that is rare and hard to tell. So the yardstick is how
    often held-out source rows get each class, and not how often they have it.
    """
    usual, shift = assessment.usual_predictions, assessment.shift
    if usual is None or (shift and shift.is_label_shift):
        return []
    counts = np.bincount(outputs[problem.target_weights > 0].argmax(axis=1), minlength=len(classes))
    shares = problem.source_shares if problem.target_shares is None else problem.target_shares
    expected = 1 - np.maximum(usual, shares)[counts.argmax()]
    found = 1 - counts.max() / counts.sum()
    if counts.sum() <= 1 or expected <= 2 * _FEW or found > min(_FEW, expected / 4):
        return []
    sizes = ", ".join(f"{classes[label]}: {counts[label]}" for label in np.argsort(-counts)[:10])
    return [
        f"Nearly every target row was predicted as one class ({sizes}). "
        "Unless the target really is like that, the method has failed."
    ]


def label_shift(config: MethodConfig, assessment: Assessment) -> list[str]:
    """A single method is the user's choice of assumption, but an ensemble has had to guess."""
    if not (config.method.is_ensemble and assessment.is_label_shift_ambiguous):
        return []
    return [
        "Label shift is ambiguous: other class shares and a drift would explain the target "
        "equally well. Give target_shares if you know them, or label a few target rows."
    ]
