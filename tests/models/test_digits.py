import flax.linen as nn
import jax
import numpy as np
import pytest

from shiftax.errors import ShiftaxError
from shiftax.models import DigitNetwork, convolutions


def textbook(params, statistics, images, training):
    """The same network from Flax's own layers, in the usual order."""
    x, updated = images, {}
    for name in ("conv1", "conv2"):
        kernel, scale, bias = (params[name][key] for key in ("kernel", "scale", "bias"))
        convolution = nn.Conv(len(bias), (5, 5), padding="VALID", use_bias=False)
        x = convolution.apply({"params": {"kernel": kernel}}, x)
        running = {"mean": statistics[name]["mean"], "var": statistics[name]["variance"]}
        variables = {"params": {"scale": scale, "bias": bias}, "batch_stats": running}
        x, new = nn.BatchNorm(not training, momentum=0.9).apply(variables, x, mutable=True)
        x, updated[name] = nn.max_pool(nn.relu(x), (2, 2), (2, 2)), new["batch_stats"]
    hidden = nn.relu(nn.Dense(500).apply({"params": params["fc3"]}, x.reshape(len(x), -1)))
    return nn.Dense(3).apply({"params": params["fc4"]}, hidden), updated


def ours(params, statistics, images, training):
    variables = {"params": params, "batch_stats": statistics}
    output, new = DigitNetwork(3).apply(variables, images, training=training, mutable=True)
    return output["logits"], new["batch_stats"]


@pytest.mark.parametrize(
    ("shape", "training"),
    [((28, 28, 1), True), pytest.param((19, 22, 3), False, marks=pytest.mark.slow)],
)
def test_outputs_gradients_and_statistics_match_the_textbook_network(shape, training):
    random = np.random.default_rng(0)
    images = np.float32(random.random((4, *shape)))
    images[:, :8] = 1  # A flat area ties the pools.
    shapes = jax.eval_shape(lambda: DigitNetwork(3).init(jax.random.key(0), images, training=False))
    # Half of the batch-norm scales are negative.
    params = jax.tree.map(lambda s: np.float32(random.normal(0, 0.2, s.shape)), shapes["params"])
    statistics = jax.tree.map(lambda s: np.float32(random.random(s.shape)), shapes["batch_stats"])

    def results(network):
        def loss(params):
            logits, updated = network(params, statistics, images, training)
            return (logits**2).mean(), (logits, updated)

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(params))

    for actual, expected in zip(results(ours), results(textbook), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("shape", [(2, 784), (2, 8, 8, 1)])
def test_rows_that_are_not_large_enough_images_are_refused(shape):
    with pytest.raises(ShiftaxError, match="16 × 16"):
        DigitNetwork(3).init(jax.random.key(0), np.zeros(shape), training=False)


@pytest.mark.parametrize("channels", [1, 20])
def test_the_accelerators_convolution_equals_the_cpus(channels):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(8, 7, channels, 2)), random.normal(size=(5, 5, channels, 3))
    for platform in ("cpu", "cuda"):
        exported = jax.export.export(jax.jit(convolutions.convolve), platforms=[platform])
        is_native = "stablehlo.convolution" in exported(x, kernel).mlir_module()
        assert is_native == (platform == "cuda")
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(
            convolutions.convolve(x, kernel), convolutions._convolve_directly(x, kernel), atol=1e-4
        )
