"""Any value of a config as JSON that is the same in every process, so that a run can resume."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from shiftax.methods import Method

_LISTED_VALUES = 1000


def describe(value: Any, inside: tuple = ()) -> Any:
    """An object becomes its type's name and its values, and a function those that it closes over.

    Code is not described, so an edit to it goes unseen. `inside` holds the objects around this one.
    """
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, type) or inspect.ismodule(value) or any(value is one for one in inside):
        return _name(value)
    inner = functools.partial(describe, inside=(*inside, value))
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if is_key else value)  # type: ignore[arg-type]
        if array.size > _LISTED_VALUES:
            return {
                "shape": list(array.shape),
                "sha256": hashlib.sha256(array.tobytes()).hexdigest(),
            }
        return inner(array.tolist())
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [inner(item) for item in value]
    if isinstance(value, Method):
        return {"type": "Method", "name": value.name}
    if isinstance(value, str | Path):
        return str(value)
    return {"type": _name(value), **inner(_parts(value))}


def _name(value: Any) -> str:
    """Without its module, which changes between versions of a library."""
    is_named = isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value)
    return (value if is_named else type(value)).__name__


def _parts(value: Any) -> Mapping[str, Any]:
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if inspect.isfunction(value):
        return inspect.getclosurevars(value).nonlocals
    if isinstance(value, nnx.Module):
        return {"state": nnx.to_pure_dict(nnx.state(value))}
    if hasattr(value, "get_params"):
        # Only what was set, as scikit-learn's defaults come and go.
        defaults = inspect.signature(type(value)).parameters
        return {
            name: given
            for name, given in value.get_params(deep=False).items()
            if name not in defaults or repr(given) != repr(defaults[name].default)
        }
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return {name: one for name, one in getattr(value, "__dict__", {}).items() if name[0] != "_"}


def digest(path: Path) -> str:
    """Of a file's bytes, or of the names and sizes of the visible files in a folder."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    files = sorted(one for one in path.rglob("[!.]*") if one.is_file())
    listing = [(one.relative_to(path).as_posix(), one.stat().st_size) for one in files]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()
