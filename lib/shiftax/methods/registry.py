"""The table of methods. A new shallow method is a module in `shallow`, and a line in `SHALLOW`."""

import importlib
from typing import Any

from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import contract
from shiftax.methods.contract import Method
from shiftax.shallow import jda, score


def _shallow(name: str, **declared: Any) -> Method:
    return Method.of(name, importlib.import_module(f"shiftax.shallow.{name}").fit, **declared)


_SUPERVISED = (contract.SAME_RULE, contract.OVERLAP)
_LINEAR = (contract.SAME_MIX, contract.LINEAR_SHIFT)
_BY_SOURCE = ("source_zscore",)
# A method whose head comes only at the end, whatever that predicts.
_ANY_HEAD: dict[str, Any] = {"regresses": True, "reads_head": False}
_AS_JDA = {"defaults": jda.DEFAULTS, "check": jda.check, "padded_rows": jda.padded_rows}

SHALLOW: dict[str, Method] = {
    method.name: method
    for method in (
        _shallow(
            "source_only",
            reads_target=False,
            preprocessing=_BY_SOURCE,
            assumes=_SUPERVISED,
            **_ANY_HEAD,
        ),
        _shallow("pca", defaults={"dim": 30}, assumes=(contract.SAME_RULE,), **_ANY_HEAD),
        _shallow("tca", assumes=_LINEAR, regresses=True, **_AS_JDA),
        _shallow("gfk", defaults={"dim": 20}, assumes=(contract.LINEAR_SHIFT,), **_ANY_HEAD),
        _shallow("gfs", defaults={"dim": 20}, assumes=(contract.LINEAR_SHIFT,), **_ANY_HEAD),
        _shallow("scl", defaults={"dim": 25}, assumes=(contract.SAME_PIVOTS,), reads_head=False),
        _shallow("coral", assumes=_LINEAR, **_ANY_HEAD),
        _shallow("jda", assumes=(*_LINEAR, contract.CLUSTERS), **_AS_JDA),
        _shallow(
            "jda_means",
            preprocessing=("domain_auto",),
            assumes=(contract.LINEAR_SHIFT, contract.CLUSTERS),
        ),
        _shallow(
            "score",
            # Scaling each domain by itself would hide which source rows are unlike the target.
            preprocessing=("source_zscore", "source_centre"),
            assumes=_SUPERVISED,
            check=score.check,
            **_ANY_HEAD,
        ),
        _shallow("self_training", assumes=(contract.CLUSTERS,)),
        _shallow(
            "landmarks",
            defaults={"dim": 20},
            assumes=(contract.LINEAR_SHIFT, contract.OVERLAP),
            reads_head=False,
        ),
        _shallow("reweighting", preprocessing=_BY_SOURCE, assumes=_SUPERVISED, **_ANY_HEAD),
        _shallow("label_shift", preprocessing=_BY_SOURCE, assumes=(contract.SAME_CLASSES,)),
        _shallow(
            "class_weighting",
            preprocessing=_BY_SOURCE,
            assumes=(contract.SAME_CLASSES, contract.CLUSTERS),
        ),
        _shallow("linear_ot", preprocessing=_BY_SOURCE, assumes=_LINEAR, **_ANY_HEAD),
        _shallow(
            "graph", preprocessing=("domain_auto",), assumes=(contract.CLUSTERS, contract.SAME_MIX)
        ),
    )
}
# Methods that are made of those here, such as `auto`, add themselves when they are imported.
COMPOSITE: dict[str, Method] = {}
_REGISTERED: dict[str, Method] = {}


def register(method: Method) -> Method:
    """Lets `adapt`, configs and sweeps use the method by its name, in this process.

    It takes the place of an earlier one of that name, but never of shiftax's own.
    """
    if not isinstance(method, Method):
        raise ShiftaxError(f"register takes a Method, as from Method.of, not {method!r}.")
    if method.name in (*SHALLOW, *_deep(), *COMPOSITE):
        raise ShiftaxError(f"shiftax has a method named {method.name!r}. Choose another name.")
    _REGISTERED[method.name] = method
    return method


def every() -> list[Method]:
    """Two are named `source_only`: the shallow baseline, and the networks'."""
    return [*SHALLOW.values(), *_deep().values(), *COMPOSITE.values(), *_REGISTERED.values()]


def names() -> tuple[str, ...]:
    return tuple(dict.fromkeys(method.name for method in every()))


def get(name: Any, *, prefer_deep: bool = False) -> Method:
    """Looks up a method, or makes one of a `deep.Objective`.

    `source_only` is the network's baseline if `prefer_deep` is set.
    """
    if isinstance(name, Method):
        return name
    found = SHALLOW | _REGISTERED | COMPOSITE
    if prefer_deep or name not in tuple(found):
        from shiftax.methods import networks

        if networks.is_objective(name):
            return networks.as_method(name)
        found |= networks.DEEP
    check_choice("method", name, found)
    return found[name]


def _deep() -> dict[str, Method]:
    from shiftax.methods import networks  # Flax and Optax take a second to load.

    return networks.DEEP
