"""Checks of a fit and its result, which pure functions cannot make."""

import warnings

import numpy as np

from shiftax.errors import ShiftaxError, ShiftaxWarning
from shiftax.preprocessing import MIN_FEATURES_FOR_UNIT_LENGTH, MIN_ROWS
from shiftax.shallow.score import Selection
from shiftax.tuning.recipes import Recipe

_COLLAPSED_SHARE = 0.95


def check_recipe(recipe: Recipe, target_rows: int, features: int) -> None:
    if recipe.scales_by_domain and target_rows < MIN_ROWS:
        warnings.warn(
            f"The target is scaled by its own statistics, and {target_rows} rows are few for that. "
            "Unless it has the source's class mix, use the preprocessing source_zscore.",
            ShiftaxWarning,
            stacklevel=2,
        )
    elif recipe.method.name in ("jda", "tca") and features < MIN_FEATURES_FOR_UNIT_LENGTH:
        warnings.warn(
            f"{recipe.method.name} keeps only each row's direction, which can lose much of "
            f"{features} features. Compare it with source_only or auto.",
            ShiftaxWarning,
            stacklevel=2,
        )


def check_selection(selection: Selection, source_y: np.ndarray, classes: np.ndarray) -> None:
    kept = np.asarray(selection.kept)
    if not kept.any():
        raise ShiftaxError(
            "The threshold keeps no source row. Lower it below the highest score, "
            f"{float(selection.scores.max()):.3g}, or give a budget instead."
        )
    if lost := [str(classes[label]) for label in np.setdiff1d(source_y, source_y[kept])]:
        warnings.warn(
            f"The selection kept no row of the class {', '.join(lost)}, which can then never be "
            "predicted. Keep more rows, or use a budget with keep_class_shares=True.",
            ShiftaxWarning,
            stacklevel=2,
        )


def check_predictions(probabilities: np.ndarray, classes: np.ndarray) -> None:
    if not np.isfinite(probabilities).all():
        raise ShiftaxError(
            "The fit gave values that are not finite. Scale the features with the method's "
            "default preprocessing, or choose milder settings."
        )
    counts = np.bincount(probabilities.argmax(axis=1), minlength=len(classes))
    if counts.sum() > 1 and counts.max() >= _COLLAPSED_SHARE * counts.sum():
        listed = ", ".join(
            f"{classes[label]}: {counts[label]}" for label in np.argsort(-counts)[:10]
        )
        warnings.warn(
            f"Nearly every target row was predicted as one class ({listed}). "
            "Unless the target really is like that, the method has failed.",
            ShiftaxWarning,
            stacklevel=2,
        )
