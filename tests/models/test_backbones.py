import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from marks import slow_to_compile
from shiftax.errors import ShiftaxError
from shiftax.models import backbones, dinov2, resnet


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "dinov2_small", "dinov2_base"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(jnp.float32, 1e-3), (jnp.bfloat16, 0.1)])
def test_outputs_match_pytorch(benchmark_data, name, dtype, tolerance):
    reference = np.load(benchmark_data("backbone_outputs") / "backbone_outputs/pooled.npz")
    module, variables = backbones.load(name, dtype=dtype)
    apply = jax.jit(module.apply, static_argnames="training")
    features = apply(variables, reference["pixels"] / 255, training=False)
    assert features.shape == (3, backbones.feature_size(name))
    errors = np.linalg.norm(features - reference[name], axis=1)
    assert (errors < tolerance * np.linalg.norm(reference[name], axis=1)).all()


# The first outputs of PyTorch `transformers` 5.27 for the pattern below.
PATTERN_OUTPUTS = {
    "siglip": [0.0453, -0.0269, 0.3559, -0.1394, 0.2607, -0.1625, 0.3686, -0.1786],
    "dinov2_large": [-0.6683, 0.7729, 0.6188, 0.4966, -0.9364, -1.7039, -0.8297, 0.9678],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PATTERN_OUTPUTS)
def test_the_large_backbones_match_pytorch(name):
    file = backbones._published(name)
    if not huggingface_hub.try_to_load_from_cache(file.repository, file.name, revision=file.commit):
        pytest.skip(f"The tests do not download {name}. Use it once, and this one runs.")
    y, x = np.mgrid[:224, :224]
    pattern = np.stack([x * y // 7 % 256, (3 * x + y) % 256, 255 * ((x // 20 + y // 30) % 2)], -1)
    module, variables = backbones.load(name)
    apply = jax.jit(module.apply, static_argnames="training")
    features = apply(variables, pattern[None] / 255, training=False)
    np.testing.assert_allclose(features[0, :8], PATTERN_OUTPUTS[name], atol=5e-4)


@slow_to_compile
@pytest.mark.parametrize("name", backbones.NAMES)
def test_features_are_float32_and_of_the_stated_size(name):
    module = backbones._BACKBONES[name].module.clone(dtype=jnp.bfloat16)
    outputs, _ = jax.eval_shape(
        lambda x: module.init_with_output(jax.random.key(0), x, training=False),
        jax.ShapeDtypeStruct((2, 224, 224, 3), jnp.float32),
    )
    features = outputs["fc7"] if name == "alexnet" else outputs
    assert (features.shape, features.dtype) == ((2, backbones.feature_size(name)), jnp.float32)


@pytest.mark.slow
@pytest.mark.parametrize("module", [resnet.ResNet((1, 1), width=4), dinov2.Dinov2(64, depth=2)])
def test_training_mixes_no_images_and_reaches_every_parameter(module):
    random = np.random.default_rng(0)
    images = random.random((2, 28, 42, 3), np.float32)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), images, training=False))
    variables = jax.tree.map(lambda x: random.normal(0, 0.3, x.shape).astype("f4"), shapes)
    variables["batch_stats"] = jax.tree.map(np.abs, variables.get("batch_stats", {}))

    def loss_of_first(params, images):
        features = module.apply({**variables, "params": params}, images, training=True)
        return (features[0] ** 2).sum()

    params, pixels = jax.jit(jax.grad(loss_of_first, (0, 1)))(variables["params"], images)
    assert np.any(pixels[0]) and not np.any(pixels[1])
    assert all(np.isfinite(x).all() and np.any(x) for x in jax.tree.leaves(params))


def test_resnet_reads_its_statistics_and_never_updates_them():
    module, images = resnet.ResNet((1,), width=2), np.ones((1, 8, 8, 3), np.float32)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), images, training=False))
    variables = jax.tree.map(lambda x: np.full(x.shape, 0.5, np.float32), shapes)
    apply = jax.jit(lambda v: module.apply(v, images, training=True, mutable="batch_stats"))
    features, updated = apply(variables)
    jax.tree.map(np.testing.assert_array_equal, updated["batch_stats"], variables["batch_stats"])
    variables["batch_stats"]["stem"]["normalization"]["var"] *= 4
    assert not np.allclose(apply(variables)[0], features)


def test_positions_are_resampled_with_pytorchs_cubic():
    np.testing.assert_allclose(dinov2._bicubic_matrix(5, 5), np.eye(5))
    # Halfway between samples, Keys' kernel with a = −0.75 weighs them (−3, 19, 19, −3)/32.
    halved = np.array([[16, 19, -3, 0, 0, 0], [0, -3, 19, 19, -3, 0], [0, 0, 0, -3, 19, 16]]) / 32
    np.testing.assert_allclose(dinov2._bicubic_matrix(6, 3), halved)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ShiftaxError, match=r"no backbone 'vgg'\. Choose from resnet50, resnet18"):
        backbones.load("vgg")


def test_alexnet_asks_for_a_file():
    with pytest.raises(ShiftaxError, match=r"alexnet has no download.*torchvision"):
        backbones.load("alexnet")
