"""The last stage's convolution by tiles, and ResNet-18."""

import jax
import numpy as np
import pytest
import safetensors.numpy

from shiftax.data.reading import images
from shiftax.models import backbones, convolutions, resnet


@pytest.mark.parametrize("sides", [(7, 7), (1, 4), (10, 3)])
def test_tiles_give_the_padded_cross_correlation_and_its_gradients(sides):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(3, *sides, 5)), random.normal(size=(3, 3, 5, 2))
    weights = random.normal(size=(3, *sides, 2))

    def windows(maps):
        padded = np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))

    @jax.jit
    def ours(x, kernel):
        value, backward = jax.vjp(convolutions.convolve_tiles, x, kernel)
        return value, *backward(weights.astype(value.dtype))

    expected = (
        np.einsum("nhwcij,ijco->nhwo", windows(x), kernel),
        np.einsum("nhwoij,ijco->nhwc", windows(weights), kernel[::-1, ::-1]),
        np.einsum("nhwcij,nhwo->ijco", windows(x), weights),
    )
    for actual, wanted in zip(ours(x, kernel), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize(
    ("platform", "dtype", "native"),
    [("cpu", "float32", 1), ("cpu", "bfloat16", 4), ("cuda", "float32", 4)],
)
def test_tiles_serve_only_a_cpu_in_full_precision(platform, dtype, native):
    module = resnet.ResNet((1, 2), 2, dtype, "last_stage", bottleneck=False)
    program = jax.jit(lambda x: module.init_with_output(jax.random.key(0), x, training=True))
    exported = jax.export.export(program, platforms=[platform])(np.ones((2, 6, 6, 2), np.float32))
    assert exported.mlir_module().count("stablehlo.convolution") == native


@pytest.mark.slow
def test_resnet18_with_its_imagenet_head_names_what_is_in_photographs(benchmark_data):
    imagenet_classes = {"back_pack": 414, "bike": 671, "mouse": 673, "printer": 742}
    folder = benchmark_data("office31") / "office31/amazon/images"
    paths = [path for name in imagenet_classes for path in sorted((folder / name).iterdir())[:5]]
    module, variables = backbones.load("resnet18")
    apply = jax.jit(module.apply, static_argnames="training")
    features = apply(variables, images.ImageRows(paths)[:] / 255, training=False)
    tensors = safetensors.numpy.load_file(backbones._published("resnet18").fetch())
    logits = features @ tensors["classifier.1.weight"].T + tensors["classifier.1.bias"]
    assert np.mean(logits.argmax(axis=1) == np.repeat([*imagenet_classes.values()], 5)) >= 0.7
