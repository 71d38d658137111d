"""Fits shallow methods on four simulated devices, and checks them against one."""

import jax
import numpy as np

from shallow_reference import blobs
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from shiftax.runtime import jit_cache, threads


def probabilities(name):
    given = {"dim": 4} if "dim" in registry.get(name).settings else {}
    return MethodConfig.of(name, **given).fit(PROBLEM, seed=0).predict(TARGET)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    SOURCE, LABELS, TARGET, _ = blobs(rows=(200, 150), columns=8, classes=3, noise=1)
    PROBLEM = Problem.of(SOURCE, LABELS, TARGET, num_classes=3)
    assert isinstance(jit_cache.sharded(np.ones(160)), np.ndarray)
    alone = [*map(probabilities, registry.SHALLOW)]

    jit_cache.ROWS_TO_SHARD = 100
    assert jit_cache.sharded(np.ones((160, 8))).addressable_data(0).shape == (40, 8)
    # From several threads, as an ensemble fits its members.
    jobs = [lambda name=name: probabilities(name) for name in registry.SHALLOW]
    for name, expected, found in zip(registry.SHALLOW, alone, threads.run(jobs), strict=True):
        assert np.abs(found - expected).mean() < 5e-3, name
    assert jit_cache._program.cache_info().misses >= 2 * len(registry.SHALLOW)
