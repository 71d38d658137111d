"""Frozen dataclasses that pass through `jit` and `vmap`."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax

__all__ = ["pytree", "static"]

T = TypeVar("T")
# For code that runs both on the host and under `jit`, through `x.__array_namespace__()`.
Array = TypeVar("Array", bound=Any)


def static(*, default: object = dataclasses.MISSING, kw_only: bool = False) -> Any:
    """Marks a field as a shape, count or name: part of the structure, never traced."""
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """Makes `cls` a frozen dataclass whose fields are leaves, except the `static` ones."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))
