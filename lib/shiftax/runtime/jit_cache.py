"""Compiles few programs, and cheaply: on small data, compiling is nearly all of a fit's time."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from shiftax.errors import ShiftaxError

# A program holds megabytes, in dozens of memory mappings, of which Linux allows a process 65,530.
MAX_PROGRAMS = 64
# On CPU these compile in about half the time, and the programs run as fast.
_CPU_OPTIONS: dict[str, int | str] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": min(os.cpu_count() or 1, 32),
}
if jax.__version_info__ < (0, 11):  # The newest XLA has no such switch, and refuses its name.
    _CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False
# XLA turns a sum into a tree of partial sums, and compiles each level. Where no axis is longer than
# this, plain sums are accurate enough.
_SHORT_AXIS, _SHORT_OPTIONS = 5120, {"xla_disable_hlo_passes": "tree_reduction_rewriter"}
# 160, 320, 640, 1,280 …: tables often have about 500, 1,000 or 2,000 rows, and no step is near.
_SMALLEST_SIZE = 160
_FINER_SIZES_FROM = 2560
# Fewer rows than this are not worth the exchanges between devices.
ROWS_TO_SHARD = 5120
# Two programs that each wait for all devices would deadlock if they reached them in other orders.
_ALL_DEVICES = threading.Lock()
_computing_process: int | None = None


def check_not_forked() -> None:
    """Refuses to compute in a fork of a process that has computed. JAX would hang there."""
    global _computing_process
    if _computing_process not in (None, os.getpid()):
        raise ShiftaxError(
            "This process was forked from one that had already used JAX, and would hang. "
            'Start workers with multiprocessing.get_context("spawn"), or use threads.'
        )
    _computing_process = os.getpid()


def padded_size(rows: int) -> int:
    """Sizes double while compiling costs more than the idle rows do, and then grow by quarters."""
    doubled = _SMALLEST_SIZE * 2 ** max(math.ceil(math.log2(rows / _SMALLEST_SIZE)), 0)
    step = doubled if doubled <= _FINER_SIZES_FROM else doubled // 8
    return math.ceil(rows / step) * step


def padded(values: ArrayLike, rows: int) -> np.ndarray:
    """With zeros added to make up the rows."""
    values = np.asarray(values)
    return np.pad(values, [(0, rows - len(values))] + [(0, 0)] * (values.ndim - 1))


def sharded(values: np.ndarray) -> np.ndarray | jax.Array:
    """Splits the rows of a long, padded array over this host's devices."""
    devices = jax.local_devices()
    count = math.gcd(_SMALLEST_SIZE, len(devices))  # It divides every padded size.
    if count == 1 or len(values) < ROWS_TO_SHARD:
        return values
    mesh = jax.sharding.Mesh(np.array(devices[:count]), "rows")
    return jax.device_put(values, jax.NamedSharding(mesh, jax.P("rows")))


def run(function: Callable[..., object], *arguments: object, **keywords: object) -> Any:
    """Calls a pure function as one compiled program, and gives NumPy arrays. Not for use in `jit`.

    Keywords that are names, counts, switches or tuples are static. Only the programs last used
    are kept, and the host program's own are never touched.
    """
    check_not_forked()
    static = {k: v for k, v in keywords.items() if isinstance(v, str | int | tuple | None)}
    traced = (arguments, {name: keywords[name] for name in keywords.keys() - static.keys()})
    leaves, structure = jax.tree.flatten(traced)
    shapes = tuple((np.shape(leaf), getattr(leaf, "dtype", None)) for leaf in leaves)
    is_sharded = any(len(leaf.devices()) > 1 for leaf in leaves if isinstance(leaf, jax.Array))
    program = _program(function, tuple(sorted(static.items())), structure, shapes)
    with _ALL_DEVICES if is_sharded else contextlib.nullcontext():
        return jax.device_get(program(*traced))


@functools.lru_cache(MAX_PROGRAMS)
def _program(
    function: Callable[..., object], static: tuple, _structure: object, shapes: tuple
) -> Callable[..., object]:
    # JAX keeps a program for as long as its function lives, so each gets a function of its own.
    def program(arguments: tuple, keywords: dict[str, object]) -> object:
        return function(*arguments, **keywords, **dict(static))

    program.__name__ = function.__name__
    is_short = all(size <= _SHORT_AXIS for shape, _ in shapes for size in shape)
    options = _CPU_OPTIONS | _SHORT_OPTIONS if is_short else _CPU_OPTIONS
    return jax.jit(program, compiler_options=options if jax.default_backend() == "cpu" else None)
