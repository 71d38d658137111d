"""Checks of a method's settings as users give them, which traced code cannot make."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftax import methods
from shiftax.errors import ShiftaxError, check_choice

# The RBF form holds about eight (n + m)² arrays: 3.2 GB in float32 at this limit.
MAX_RBF_ROWS = 10_000

_POSITIVE = ("bandwidth", "budget", "cost", "learning_rate", "regularization")
_SHARES = ("average_decay", "balance", "cluster_start", "ensemble_decay", "momentum")


def as_tuple(value: Any) -> tuple:
    """A lone value becomes a tuple of one, and lists become tuples at every depth."""
    if isinstance(value, Mapping):
        value = list(value.items())
    if not isinstance(value, list | tuple | np.ndarray | range):
        return (value,)
    return tuple(as_tuple(item) if isinstance(item, list | tuple) else item for item in value)


def complete(method: methods.Method, given: Mapping[str, Any]) -> dict[str, Any]:
    """The method's defaults, overlaid with the given settings in the defaults' types."""
    settings = dict(method.defaults)
    for name, value in given.items():
        check_choice(f"A setting of {method.name}", name, method.defaults)
        settings[name] = _typed(name, value, method.defaults[name])
    if "classifier" in settings:
        check_choice("classifier", settings["classifier"], methods.CLASSIFIERS)
    return settings


def _is_named_factor(pair: Any) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], numbers.Real)


def _typed(name: str, value: Any, default: Any) -> Any:
    value = value.item() if getattr(value, "shape", None) == () else value
    if name == "layer_rates" and not all(map(_is_named_factor, as_tuple(value))):
        raise ShiftaxError(f"{name} must be pairs of a layer and a factor, as in {{'fc8': 10}}.")
    if isinstance(default, tuple):
        return as_tuple(value)
    if isinstance(default, str | bool):
        if not isinstance(value, type(default)):
            kind = "True or False" if isinstance(default, bool) else f"a name, such as {default!r}"
            raise ShiftaxError(f"{name} must be {kind}, not {value!r}.")
        return value
    if value is None and default is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ShiftaxError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if isinstance(default, int):
        if number < 1 or not number.is_integer():
            raise ShiftaxError(f"{name} must be a whole number from 1 up, not {value!r}.")
        return int(number)
    if name in _POSITIVE and number <= 0:
        raise ShiftaxError(f"{name} must be above 0, not {value!r}.")
    if name in _SHARES and not 0 <= number <= 1:
        raise ShiftaxError(f"{name} must be between 0 and 1, not {value!r}.")
    if name != "threshold" and number < 0:
        raise ShiftaxError(f"{name} must be 0 or more, not {value!r}.")
    return value if name == "budget" else number  # An integer budget is a count of rows.


def check_sizes(settings: Mapping[str, Any], source_rows: int, target_rows: int) -> None:
    """Refuses, before any work, settings that data of this size cannot meet."""
    if settings.get("kernel") == "rbf" and source_rows + target_rows > MAX_RBF_ROWS:
        raise ShiftaxError(
            f"The RBF form takes at most {MAX_RBF_ROWS:,} rows in all, as its memory grows with "
            f"their square; here are {source_rows + target_rows:,}. "
            "Use kernel='primal' or 'linear', which have no such limit."
        )
    if "budget" in settings and settings["threshold"] is None:
        budget = settings["budget"]
        rows = budget if isinstance(budget, int) else budget * source_rows
        if not 0.5 < rows <= source_rows:
            raise ShiftaxError(
                f"budget={budget!r} asks for {rows:,.0f} of the source's {source_rows:,} rows. "
                f"Give a count from 1 to {source_rows}, or a share up to 1.0."
            )
