"""Keeps traced programs on disk, so that a later process need not trace and lower them again.

JAX's own cache saves only the compiling. A program is found here by its function's name, so this is
for calls that run nothing but shiftax's own code, whose text is part of the key.
"""

import contextlib
import contextvars
import functools
import hashlib
import importlib.metadata
import pickle
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

from shiftax import files

# The packages whose code ends up in a trace.
_PACKAGES = ("jax", "jaxlib", "numpy", "optax")
_SOURCE = Path(__file__).parent
_folder: contextvars.ContextVar[Path | None] = contextvars.ContextVar("folder", default=None)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """Within this block, and the threads of `threads.Pool`, `call` uses the cache."""
    token = _folder.set(files.cache_folder() / "traced")
    try:
        yield
    finally:
        _folder.reset(token)


def call(function: Callable[..., Any], name: str, *arguments: Any) -> Any:
    """Calls a function under `jit`. `name` must identify it and all that it closes over."""
    if (folder := _folder.get()) is None or jax.config.jax_disable_jit:  # type: ignore[attr-defined]
        return function(*arguments)
    leaves, structure = jax.tree.flatten(arguments)
    types = [jax.typeof(leaf) for leaf in leaves]
    key = name, structure, types, _code(), jax.default_backend(), sorted(jax.config.values.items())
    path = folder / hashlib.sha256(repr(key).encode()).hexdigest()
    try:
        # Pickle asks for no more trust than the machine code in the folder beside this one.
        stored = zlib.decompress(path.read_bytes())  # Its checksum shows any damage.
    except (OSError, zlib.error):
        stored = pickle.dumps(_exported(function, structure, leaves))
        with contextlib.suppress(OSError), files.replacing(path) as draft:  # It may be read-only.
            draft.write_bytes(zlib.compress(stored))
    program, result_structure = pickle.loads(stored)
    return result_structure.unflatten(jax.export.deserialize(program).call(*leaves))


def _exported(
    function: Callable[..., Any], structure: Any, leaves: list[Any]
) -> tuple[bytearray, Any]:
    """The function as a program from leaves to leaves, and the structure of its result."""
    structures = []

    def on_leaves(*leaves: Any) -> list[Any]:
        results, result_structure = jax.tree.flatten(function(*structure.unflatten(leaves)))
        structures.append(result_structure)
        return results

    return jax.export.export(jax.jit(on_leaves))(*leaves).serialize(), structures[0]


@functools.cache
def _code() -> str:
    """Changes with any edit of shiftax, and with any upgrade of a package that it traces."""
    digest = hashlib.sha256(" ".join(map(importlib.metadata.version, _PACKAGES)).encode())
    for path in sorted(_SOURCE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
