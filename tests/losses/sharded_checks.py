"""Run by test_package.py in a process of its own, since the device count is set at start-up."""

import contextlib
import sys

import jax
import numpy as np

from shiftax import losses


def every_loss(x, y, labels, weights):
    return (
        losses.mk_mmd(x, y, x_weights=weights)
        + losses.mmd(x, y, estimator="linear", bandwidth="median", y_weights=weights)
        + losses.mk_mmd(x[:8], y[:8], kernel_weights=losses.learn_kernel_weights(x, y))
        + losses.conditional_mmd(x, labels, y, labels, num_classes=3, estimator="unbiased")
        + losses.centroid_alignment(x, labels, y, labels, num_classes=3)
        + losses.discriminative_clustering(x, labels, margin=3.0, weights=weights)
        + losses.domain_confusion(losses.reverse_gradient(x))
        + losses.domain_classification(y, labels % 2)
        + losses.adversarial(x[:, 0], y[:, 0], target_confidence=weights)
        + losses.two_sample_test(jax.random.key(0), x, y, permutations=9).statistic
    )


def assert_same(actual, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-5), actual, expected)


def main(axis_type):
    jax.config.update("jax_num_cpu_devices", 2)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 1040, 2))
    arguments = (x, y + 1, rng.integers(3, size=1040), rng.uniform(size=1040))
    mesh = jax.make_mesh((2,), ("rows",), axis_types=(jax.sharding.AxisType[axis_type],))
    sharded = jax.device_put(arguments, jax.NamedSharding(mesh, jax.P("rows")))

    step = jax.jit(jax.value_and_grad(every_loss, (0, 1)))
    expected, eager = step(*arguments), losses.mk_mmd(*arguments[:2])
    for context in (contextlib.nullcontext, lambda: jax.set_mesh(mesh)):
        with context():
            assert_same(step(*sharded), expected)
            assert_same(losses.mk_mmd(*sharded[:2]), eager)

    gradient = jax.grad(losses.mk_mmd)
    by_device = jax.shard_map(gradient, mesh=mesh, in_specs=jax.P("rows"), out_specs=jax.P("rows"))
    assert_same(np.asarray(jax.jit(by_device)(*sharded[:2]))[:520], gradient(x[:520], y[:520] + 1))


if __name__ == "__main__":
    main(sys.argv[1])
