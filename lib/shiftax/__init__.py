"""Unsupervised domain adaptation in JAX.

Names load on first use, so that `import shiftax.losses` stays light.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shiftax.errors import ShiftaxError, ShiftaxWarning

if TYPE_CHECKING:
    from shiftax.api.adapting import adapt
    from shiftax.api.estimators import AdaptedClassifier, AdaptedRegressor
    from shiftax.model.fitted import Model, load

__all__ = [
    "AdaptedClassifier",
    "AdaptedRegressor",
    "Model",
    "ShiftaxError",
    "ShiftaxWarning",
    "adapt",
    "load",
]

_HOMES = {
    "AdaptedClassifier": "api.estimators",
    "AdaptedRegressor": "api.estimators",
    "Model": "model.fitted",
    "adapt": "api.adapting",
    "load": "model.fitted",
}
_PACKAGES = ("deep", "ensemble", "losses", "methods", "models", "shallow", "tuning")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"shiftax.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return importlib.import_module(f"shiftax.{name}")
    raise AttributeError(f"module 'shiftax' has no attribute {name!r}")
