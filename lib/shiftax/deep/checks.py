"""Refuses mistakes in the arguments of `fit`. Values are checked unless they are traced."""

import dataclasses
import numbers

import jax
import numpy as np
from jax.typing import ArrayLike

from shiftax import settings
from shiftax.deep.objective import Objective, components
from shiftax.deep.objectives import OBJECTIVES
from shiftax.deep.teachers import Teacher, teacher_of
from shiftax.errors import ShiftaxError
from shiftax.problem import Rows


def is_traced(tree: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def checked_objective(given: Objective | type[Objective]) -> Objective:
    """Checks that an objective can be traced. A class is instantiated with its defaults."""
    objective = given() if isinstance(given, type) and issubclass(given, Objective) else given
    if not isinstance(objective, Objective):
        raise ShiftaxError(
            f"objective must be a deep.Objective, such as OBJECTIVES['dan'](), not {given!r}."
        )
    parts: list[Objective | Teacher] = [*components(objective), teacher_of(objective)]
    for part in parts:
        name = type(part).__name__
        if jax.tree_util.all_leaves([part]):
            raise ShiftaxError(f"Put @pytree, from shiftax.pytrees, above the class {name}.")
        for path, leaf in jax.tree.leaves_with_path(part):
            if not isinstance(leaf, numbers.Real | np.generic | np.ndarray | jax.Array):
                raise ShiftaxError(
                    f"{name}{jax.tree_util.keystr(path)} is not a number, so it cannot be traced. "
                    f"Declare it as static(default={leaf!r}), from shiftax.pytrees."
                )
        _check_shares(part)
    for part in components(objective):
        has_hook = type(part).after_target_pass is not Objective.after_target_pass
        if has_hook and not (part.target_pass_every or "target_pass_every" in vars(part)):
            raise ShiftaxError(
                f"{type(part).__name__} has after_target_pass, which would never be called. "
                "Give it a field such as target_pass_every: int = static(default=100)."
            )
    return objective


def _check_shares(part: Objective | Teacher) -> None:
    """Checks that fractions lie in [0, 1], since a percentage would silently turn a term off."""
    for field in dataclasses.fields(part):
        value = getattr(part, field.name)
        if field.type is settings.Share and isinstance(value, numbers.Real):
            settings.Share.__metadata__[-1](field.name, value)


def check_task(objective: Objective, num_classes: int | None, has_source: bool) -> None:
    if num_classes is None and not objective.regresses:
        able = [name for name, kind in OBJECTIVES.items() if kind.regresses]
        raise ShiftaxError(
            f"This objective needs classes, so it cannot predict a number. Use: {', '.join(able)}."
        )
    if not has_source and objective.needs_source:
        raise ShiftaxError(
            "This objective needs the source's rows. Pass them, or use shot or tent."
        )


def check_shapes(source_x: Rows | None, source_y: ArrayLike | None, target_x: Rows) -> None:
    if not len(target_x) or (source_x is not None and not len(source_x)):
        raise ShiftaxError("The source or the target has no rows. Each needs at least one.")
    if source_x is None:
        return
    label_shape = () if source_y is None else np.shape(source_y)
    if label_shape != (len(source_x),):
        raise ShiftaxError(
            f"The source has {len(source_x)} rows, but its labels have shape "
            f"{label_shape}. Pass one label for each row."
        )
    if source_x.shape[1:] != target_x.shape[1:]:
        raise ShiftaxError(
            f"A source row has shape {source_x.shape[1:]} and a target row {target_x.shape[1:]}. "
            "Bring them to one shape."
        )


def check_weights(name: str, weights: ArrayLike | None, num_rows: int) -> None:
    if weights is None:
        return
    if np.shape(weights) != (num_rows,):
        raise ShiftaxError(f"{name} has shape {np.shape(weights)}. Pass one weight for each row.")
    if not is_traced(weights) and not (np.min(weights) >= 0 and 0 < np.max(weights) < np.inf):
        raise ShiftaxError(f"{name} must be finite, 0 or more, and not all 0.")


def check_labels(
    labels: ArrayLike | None, weights: ArrayLike | None, num_classes: int | None
) -> None:
    if is_traced((labels, weights)):
        return
    labels = np.asarray(labels)
    labels = labels if weights is None else labels[np.asarray(weights) > 0]
    if num_classes is None:
        wanted = "finite numbers"
        valid = np.isfinite(labels) if labels.dtype.kind in "biuf" else np.zeros(len(labels), bool)
    else:
        wanted = f"whole numbers from 0 to {num_classes - 1}"
        valid = np.isin(labels, np.arange(num_classes))
    if not valid.all():
        raise ShiftaxError(
            f"source_y holds the label {labels[~valid].tolist()[0]!r}, but with "
            f"num_classes={num_classes} the labels must be {wanted}."
        )
