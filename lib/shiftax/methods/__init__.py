"""The table of methods, and what it takes to add one from outside the package."""

import importlib
import inspect
from types import ModuleType
from typing import Any

from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import contract
from shiftax.methods.contract import Method
from shiftax.problem import Problem
from shiftax.settings import NonNegative, Positive, Share
from shiftax.shallow import (
    class_weighting,
    coral,
    gfk,
    gfs,
    graph,
    jda,
    jda_means,
    label_shift,
    landmarks,
    linear_ot,
    pca,
    reweighting,
    scl,
    score,
    self_training,
    source_only,
    tca,
)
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


def _shallow(module: ModuleType, **declared: Any) -> Method:
    """The method of a module in `shallow`. Its `fit` is compiled by the caller, as a whole."""
    return Method.of(module.__name__.rpartition(".")[2], inspect.unwrap(module.fit), **declared)


_SUPERVISED = (contract.SAME_RULE, contract.OVERLAP)
_LINEAR = (contract.SAME_MIX, contract.LINEAR_SHIFT)
_BY_SOURCE = ("source_zscore",)
# A method whose head comes only at the end, whatever that predicts.
_ANY_HEAD: dict[str, Any] = {"regresses": True, "reads_head": False}
_AS_JDA = {"defaults": jda.DEFAULTS, "check": jda.check, "padded_rows": jda.padded_rows}

SHALLOW: dict[str, Method] = {
    method.name: method
    for method in (
        _shallow(source_only, preprocessing=_BY_SOURCE, assumes=_SUPERVISED, **_ANY_HEAD),
        _shallow(pca, defaults={"dim": 30}, assumes=(contract.SAME_RULE,), **_ANY_HEAD),
        _shallow(tca, assumes=_LINEAR, regresses=True, **_AS_JDA),
        _shallow(gfk, defaults={"dim": 20}, assumes=(contract.LINEAR_SHIFT,), **_ANY_HEAD),
        _shallow(gfs, defaults={"dim": 20}, assumes=(contract.LINEAR_SHIFT,), **_ANY_HEAD),
        _shallow(scl, defaults={"dim": 25}, assumes=(contract.SAME_PIVOTS,), reads_head=False),
        _shallow(coral, assumes=_LINEAR, **_ANY_HEAD),
        _shallow(jda, assumes=(*_LINEAR, contract.CLUSTERS), **_AS_JDA),
        _shallow(
            jda_means,
            preprocessing=("domain_auto",),
            assumes=(contract.LINEAR_SHIFT, contract.CLUSTERS),
        ),
        _shallow(
            score,
            # Scaling each domain by itself would hide which source rows are unlike the target.
            preprocessing=("source_zscore", "source_centre"),
            assumes=_SUPERVISED,
            check=score.check,
            **_ANY_HEAD,
        ),
        _shallow(self_training, assumes=(contract.CLUSTERS,)),
        _shallow(
            landmarks,
            defaults={"dim": 20},
            assumes=(contract.LINEAR_SHIFT, contract.OVERLAP),
            reads_head=False,
        ),
        _shallow(reweighting, preprocessing=_BY_SOURCE, assumes=_SUPERVISED, **_ANY_HEAD),
        _shallow(label_shift, preprocessing=_BY_SOURCE, assumes=(contract.SAME_CLASSES,)),
        _shallow(
            class_weighting,
            preprocessing=_BY_SOURCE,
            assumes=(contract.SAME_CLASSES, contract.CLUSTERS),
        ),
        _shallow(linear_ot, preprocessing=_BY_SOURCE, assumes=_LINEAR, **_ANY_HEAD),
        _shallow(
            graph, preprocessing=("domain_auto",), assumes=(contract.CLUSTERS, contract.SAME_MIX)
        ),
    )
}
_REGISTERED: dict[str, Method] = {}


def register(method: Method) -> Method:
    """Lets `adapt`, configs and sweeps use the method by its name, in this process.

    It takes the place of an earlier one of that name, but never of shiftax's own.
    """
    if not isinstance(method, Method):
        raise ShiftaxError(f"register takes a Method, as from Method.of, not {method!r}.")
    if method.name in (*SHALLOW, *_deep(), *_ensembles()):
        raise ShiftaxError(f"shiftax has a method named {method.name!r}. Choose another name.")
    _REGISTERED[method.name] = method
    return method


def every() -> list[Method]:
    """Two are named `source_only`: the shallow baseline, and the networks'."""
    return [*SHALLOW.values(), *_deep().values(), *_ensembles().values(), *_REGISTERED.values()]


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
    # Each table is loaded only if the cheaper ones lack the name.
    found = SHALLOW | _REGISTERED
    if name not in tuple(found):
        found |= _ensembles()
    if name not in tuple(found) or prefer_deep:
        found |= _deep()
    check_choice("method", name, found)
    return found[name]


def _ensembles() -> dict[str, Method]:
    """They are made of the methods here, so they are loaded after them."""
    auto = importlib.import_module("shiftax.ensemble.auto").AUTO
    return {auto.name: auto}


def _deep() -> dict[str, Method]:
    return _networks().DEEP


def _networks() -> Any:
    """Flax and Optax take a second to load, which only a deep method should cost."""
    return importlib.import_module("shiftax.methods.networks")
