"""Keeps traced programs on disk, so that a later process need not trace and lower them again.

JAX's own cache saves only the compiling. A program is found here by its function's name, so this is
for calls that run nothing but shiftax's own code, whose text is part of the key. The entries are
pickles, so the folder must be trusted, as must that of the machine code which JAX caches.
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
import psutil

from shiftax import files

# The packages beside JAX whose code ends up in a trace.
_PACKAGES = ("jaxlib", "numpy", "optax")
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
        stored = zlib.decompress(path.read_bytes())  # Its checksum shows any damage.
    except (OSError, zlib.error):
        stored = pickle.dumps(_exported(function, structure, leaves))
        if not _has_changed_since(psutil.Process().create_time()):  # Else older code was traced.
            with contextlib.suppress(OSError), files.replacing(path) as draft:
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
    versions = jax.__version__, *map(importlib.metadata.version, _PACKAGES)
    digest = hashlib.sha256(" ".join(versions).encode())
    for path in sorted(_SOURCE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _has_changed_since(time: float) -> bool:
    return any(
        max(one.st_mtime, one.st_ctime) > time for one in map(Path.stat, _SOURCE.rglob("*.py"))
    )
