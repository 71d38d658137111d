import functools

import flax.linen as nn
import jax
import numpy as np
import pytest

from marks import slow_to_compile
from shiftax.errors import ShiftaxError
from shiftax.models import DigitNetwork, convolutions, digits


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


def blob(centre, spread, slant):
    ys, xs = np.mgrid[:40, :40] - np.reshape(centre, (2, 1, 1))
    return np.exp(-((ys / spread[0]) ** 2 + ((xs - slant * ys) / spread[1]) ** 2) / 2)


def test_aligned_moments_undo_a_domains_position_size_and_slant():
    layer = digits._AlignMoments()

    def aligned(image):
        images = np.float32(np.tile(image[:, :, None, None], (1, 1, 1, 2)))
        blank = layer.init(jax.random.key(0), images, training=False)
        in_training, running = layer.apply(blank, images, training=True, mutable=True)
        in_prediction = layer.apply(running, images, training=False)
        np.testing.assert_allclose(in_prediction, in_training, atol=0.02)
        return in_training[:, :, 0, 0]

    upright = blob((19.5, 19.5), (0.21 * 40, 0.16 * 40), 0)
    np.testing.assert_allclose(aligned(blob((16, 22), (4, 3), 0)), upright, atol=0.03)
    np.testing.assert_allclose(aligned(blob((22, 18), (5, 4), 0))[:, 20], upright[:, 20], atol=0.03)
    slanted = aligned(blob((20, 20), (4, 3), 0.5))
    np.testing.assert_allclose(slanted, slanted[:, ::-1], atol=0.03)


@slow_to_compile
def test_black_images_stay_finite_and_dropout_acts_only_in_training():
    network = DigitNetwork(3, dropout=0.5, align_moments=True)
    images = np.float32(np.random.default_rng(0).random((4, 16, 16)))
    variables = jax.jit(lambda: network.init(jax.random.key(0), images, training=False))()

    @functools.partial(jax.jit, static_argnums=2)
    def logits(x, seed, training):
        keys = {"dropout": jax.random.key(seed)}
        return network.apply(variables, x, training=training, rngs=keys, mutable=True)[0]["logits"]

    assert np.isfinite(logits(0 * images, 0, True)).all()
    assert not np.allclose(logits(images, 0, True), logits(images, 1, True))
    np.testing.assert_array_equal(logits(images, 0, False), logits(images, 1, False))


@slow_to_compile
def test_only_a_network_that_ignores_polarity_gives_a_negative_the_same_logits():
    images = np.random.default_rng(0).normal(size=(4, 16, 16, 3)).astype("f4")
    for ignores in (True, False):
        network = DigitNetwork(3, ignore_polarity=ignores, normalize_hidden=True)
        variables = network.init(jax.random.key(0), images, training=False)
        plain, negative = (network.apply(variables, x, training=False) for x in (images, -images))
        assert np.allclose(plain["logits"], negative["logits"], atol=1e-5) == ignores
