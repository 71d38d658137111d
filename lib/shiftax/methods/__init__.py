"""The table of methods, and what it takes to add one from outside the package."""

import importlib
from typing import Any

from shiftax import shallow
from shiftax.errors import ShiftaxError, check_choice
from shiftax.problem import Problem
from shiftax.settings import NonNegative, Positive, Share
from shiftax.shallow.contract import Method
from shiftax.shallow.maps import Project, Translate
from shiftax.shallow.stages import Fit

__all__ = [
    "Fit",
    "Method",
    "NonNegative",
    "Positive",
    "Problem",
    "Project",
    "Share",
    "Translate",
    "register",
]

SHALLOW: dict[str, Method] = {
    module.METHOD.name: module.METHOD
    for module in (
        shallow.source_only,
        shallow.pca,
        shallow.tca,
        shallow.gfk,
        shallow.gfs,
        shallow.scl,
        shallow.coral,
        shallow.jda,
        shallow.score,
        shallow.self_training,
        shallow.landmarks,
        shallow.reweighting,
        shallow.label_shift,
        shallow.linear_ot,
        shallow.graph,
    )
}
_REGISTERED: dict[str, Method] = {}


def register(method: Method) -> Method:
    """Lets `adapt`, configs and sweeps use the method by its name, in this process.

    It takes the place of an earlier one of that name, but never of shiftax's own.
    """
    if not isinstance(method, Method):
        raise ShiftaxError(f"register takes a Method, as from Method.of, not {method!r}.")
    if method.name in (*SHALLOW, *_deep(), "auto"):
        raise ShiftaxError(f"shiftax has a method named {method.name!r}. Choose another name.")
    _REGISTERED[method.name] = method
    return method


def every() -> list[Method]:
    """Two are named `source_only`: the shallow baseline, and the networks'."""
    return [*SHALLOW.values(), *_deep().values(), *_REGISTERED.values()]


def names() -> tuple[str, ...]:
    return tuple(dict.fromkeys(method.name for method in every()))


def get(name: Any, *, prefer_deep: bool = False) -> Method:
    """Looks up a method, or makes one of a `deep.Objective`.

    `source_only` is the network's baseline if `prefer_deep` is set.
    """
    if isinstance(name, Method):
        return name
    if not isinstance(name, str) and _networks().is_objective(name):
        return _networks().as_method(name)
    if not prefer_deep and name in tuple(SHALLOW | _REGISTERED):
        return (SHALLOW | _REGISTERED)[name]
    check_choice("method", name, names())
    return (SHALLOW | _REGISTERED | _deep())[name]


def _deep() -> dict[str, Method]:
    return _networks().DEEP


def _networks() -> Any:
    """Flax and Optax take a second to load, which only a deep method should cost."""
    return importlib.import_module("shiftax.methods.networks")
