"""Data parallelism: every device holds the whole state and takes a share of each batch."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding

from shiftax.errors import ShiftaxError, warn

T = TypeVar("T")

_BARRIER_TIMEOUT_MS = 3_600_000
_barrier_numbers = itertools.count()


def wait_for_hosts() -> None:
    """Returns when every host has called it, with their devices connected.

    Devices that are not yet connected give up on a late host after 30 seconds, and then all hang.
    So the hosts first pass the coordinator's barrier, which waits for an hour.
    """
    if jax.process_count() > 1:
        from orbax.checkpoint import multihost

        name = f"shiftax_{next(_barrier_numbers)}"
        multihost.get_barrier_sync_fn()(key=name, timeout_ms=_BARRIER_TIMEOUT_MS)
        multihost_utils.sync_global_devices(name)


def batch_sharding(batch_size: int) -> NamedSharding | None:
    """Splits rows over as many devices as divide the batch evenly; None if that is one."""
    devices = jax.devices()
    if jax.process_count() > 1 and batch_size % len(devices):
        raise ShiftaxError(
            f"batch_size is {batch_size}, which the hosts' {len(devices)} devices cannot share "
            f"evenly. Make it a multiple of {len(devices)}."
        )
    count = max(count for count in range(1, len(devices) + 1) if batch_size % count == 0)
    if count < len(devices):
        message = (
            f"batch_size is {batch_size}, so only {count} of the {len(devices)} devices can share "
            f"it. Make it a multiple of {len(devices)} to use them all."
        )
        warn([message])
    if count == 1:
        return None
    return NamedSharding(Mesh(np.array(devices[:count]), "batch"), jax.P("batch"))


def replicate(tree: T, sharding: NamedSharding | None) -> T:
    """Puts a copy on every device that trains. Each host must pass the same values."""
    if sharding is None:
        return jax.device_put(tree)
    everywhere = sharding.update(spec=jax.P())
    return map_arrays(
        lambda x: jax.make_array_from_process_local_data(everywhere, np.asarray(x)), tree
    )


def local_copy(tree: T) -> T:
    """This host's copy of replicated arrays, as NumPy arrays that no later step overwrites."""
    return map_arrays(lambda x: np.array(x.addressable_data(0)), tree)


def is_key(leaf: object) -> bool:
    return jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def map_arrays(function: Callable[[Any], Any], tree: T) -> T:
    """As `jax.tree.map`, but it hands over a random key as its integers, which NumPy can hold."""

    def on_leaf(leaf: Any) -> Any:
        if not is_key(leaf):
            return function(leaf)
        data = function(jax.random.key_data(leaf))
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(leaf))

    return jax.tree.map(on_leaf, tree)
