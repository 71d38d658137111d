"""Settings, declared by annotating a function's keywords or a dataclass's fields.

Traced code cannot check values, so those that users give are checked here, before any work.
"""

import dataclasses
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice

# Takes a setting's name and value. It gives the value in its proper type, or refuses it.
Check = Callable[[str, Any], Any]
# A value for each setting, by its name.
Values = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Range:
    """The check of a float. `words` finishes the sentence "It must be …"."""

    low: float = -math.inf
    high: float = math.inf
    words: str = "a finite number"

    def __call__(self, name: str, value: float) -> float:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not is_number or not math.isfinite(value):
            raise ShiftaxError(f"{name} must be a finite number, not {value!r}.")
        if not self.low <= value <= self.high:
            raise ShiftaxError(f"{name} must be {self.words}, not {value!r}.")
        return float(value)


ABOVE_ZERO = Range(math.ulp(0), words="above 0")
Number = Annotated[ArrayLike, Range()]
Positive = Annotated[ArrayLike, ABOVE_ZERO]
NonNegative = Annotated[ArrayLike, Range(0, words="0 or more")]
Share = Annotated[ArrayLike, Range(0, 1, "between 0 and 1")]


class Setting(NamedTuple):
    default: Any
    check: Check


def declared(owner: Callable[..., object], **defaults: object) -> dict[str, Setting]:
    """The parameters that have a default, in the signature or among `defaults`.

    `Annotated[type, check]` brings its own check, and `Literal` lists the choices. Any other
    setting must be of its default's kind, where an integer is a count from 1 up.
    """
    hints, found = typing.get_type_hints(owner, include_extras=True), {}
    for name, parameter in inspect.signature(owner).parameters.items():
        default = defaults.get(name, parameter.default)
        if default is not parameter.empty:
            found[name] = Setting(default, _check_for(hints.get(name), default))
    return found


def complete(owner: str, settings: Mapping[str, Setting], given: Values) -> dict:
    """The defaults, overlaid with the given values, checked."""
    values = {name: setting.default for name, setting in settings.items()}
    for name, value in given.items():
        check_choice(f"A setting of {owner}", name, settings)
        value = value.item() if getattr(value, "shape", None) == () else value
        if value is not None or values[name] is not None:
            values[name] = settings[name].check(name, value)
    return values


def as_tuple(value: object) -> tuple:
    """A lone value becomes a tuple of one, and lists become tuples at every depth."""
    if isinstance(value, Mapping):
        value = list(value.items())
    if not isinstance(value, list | tuple | np.ndarray | range):
        return (value,)
    return tuple(as_tuple(item) if isinstance(item, list | tuple) else item for item in value)


def one_of(*choices: str) -> Check:
    def check(name: str, value: str) -> str:
        check_choice(name, value, choices)
        return value

    return check


def _check_for(hint: object, default: object) -> Check:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    options = typing.get_args(hint) if is_union else (hint,)
    for option in options:
        if typing.get_origin(option) is Annotated:
            return option.__metadata__[-1]
        if typing.get_origin(option) is Literal:
            return one_of(*typing.get_args(option))
    if float in options:
        return Range()
    kind = type(default) if default is not None else options[0]
    return _BY_KIND.get(kind, lambda _, value: value)


def _count(name: str, value: int) -> int:
    if Range()(name, value) < 1 or not float(value).is_integer():
        raise ShiftaxError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)


def _instance_of(kind: type, words: str) -> Check:
    def check(name: str, value: object) -> object:
        if not isinstance(value, kind):
            raise ShiftaxError(f"{name} must be {words}, not {value!r}.")
        return value

    return check


_BY_KIND: dict[type, Check] = {
    bool: _instance_of(bool, "True or False"),
    str: _instance_of(str, "a name"),
    int: _count,
    float: Range(),
    tuple: lambda _, value: as_tuple(value),
}
