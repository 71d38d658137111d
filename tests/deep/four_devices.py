"""Trains on four simulated devices, and saves the results in the file named first."""

import sys

import jax
import numpy as np
import pytest

from shiftax import ShiftaxWarning, deep, models
from shiftax.deep import placement
from tiny_training import fit, flat


class CountsDevices(deep.Monitor):
    def report(self, step, problem, state, terms):
        assert len(state.step.devices()) == 4


def digit_network_keeps_its_batch_split():
    network, images = models.DigitNetwork(2), np.zeros((8, 16, 16), np.float32)
    variables = jax.eval_shape(lambda: network.init(jax.random.key(0), images, training=False))

    def loss(variables, images):
        return network.apply(variables, images, training=True, mutable=True)[0]["logits"].sum()

    split = jax.device_put(images, placement.batch_sharding(8))
    program = jax.jit(jax.grad(loss)).lower(variables, split).compile().as_text()
    return "all-reduce" in program and "all-gather" not in program and "all-to-all" not in program


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    with pytest.warns(ShiftaxWarning, match="only 3 of the 4 devices"):
        assert len(placement.batch_sharding(6).device_set) == 3
    assert digit_network_keeps_its_batch_split()
    seeds = jax.device_put(np.arange(4), placement.batch_sharding(4))
    swept = jax.jit(jax.vmap(lambda seed: fit(seed=seed)))(seeds)
    assert not swept.params["fc8"]["kernel"].is_fully_replicated
    leaves = jax.device_get(jax.tree.leaves(swept))
    np.savez(
        sys.argv[1],
        parallel=flat(fit(monitor=CountsDevices())),
        swept=[flat([leaf[index] for leaf in leaves]) for index in range(4)],
    )
