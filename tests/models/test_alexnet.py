import dataclasses

import jax
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

from shiftax import models
from shiftax.benchmarks import configs, experiments
from shiftax.models import alexnet, backbones
from shiftax.problem import Problem

HIDDEN = 32  # in place of 4,096, which would make a file of 240 MB
TORCHVISION_SHAPES = {
    "features.0": (64, 3, 11, 11),
    "features.3": (192, 64, 5, 5),
    "features.6": (384, 192, 3, 3),
    "features.8": (256, 384, 3, 3),
    "features.10": (256, 256, 3, 3),
    "classifier.1": (HIDDEN, 256 * 6 * 6),
    "classifier.4": (HIDDEN, HIDDEN),
    "classifier.6": (1000, HIDDEN),
}
IMAGES = np.random.default_rng(0).random((1, 224, 224, 3), np.float32)


@pytest.fixture(scope="module")
def tensors():
    random, tensors = np.random.default_rng(0), {}
    for name, shape in TORCHVISION_SHAPES.items():
        tensors[f"{name}.weight"] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        tensors[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    return tensors


@pytest.fixture(scope="module")
def weights(tensors, tmp_path_factory):
    path = tmp_path_factory.mktemp("alexnet") / "alexnet.safetensors"
    save_file({name: x.astype(np.float32) for name, x in tensors.items()}, path)
    narrow = alexnet.AlexNet(hidden_size=HIDDEN)
    with pytest.MonkeyPatch.context() as patch:
        entry = dataclasses.replace(backbones._BACKBONES["alexnet"], module=narrow)
        patch.setitem(backbones._BACKBONES, "alexnet", entry)
        yield path


@pytest.fixture(scope="module")
def network(weights):
    module, variables = backbones.load("alexnet", weights=weights)
    module = module.clone(num_classes=5)
    random = np.random.default_rng(0)
    fc8 = {"kernel": random.normal(0, 0.01, (HIDDEN, 5)), "bias": np.zeros(5)}
    variables = {"params": {**variables["params"], "fc8": fc8}}
    return jax.jit(module.apply, static_argnames="training"), variables


def channels_first_reference(tensors, image):
    def convolve(name, x, stride, padding):
        kernel = tensors[f"{name}.weight"]
        x = np.pad(x, ((0, 0), (padding, padding), (padding, padding)))
        windows = sliding_window_view(x, kernel.shape[2:], (1, 2))[:, ::stride, ::stride]
        x = np.einsum("chwij,ocij->ohw", windows, kernel, optimize=True)
        return np.maximum(x + tensors[f"{name}.bias"][:, None, None], 0)

    def pool(x):
        return sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2].max(axis=(3, 4))

    def dense(name, x):
        return np.maximum(tensors[f"{name}.weight"] @ x + tensors[f"{name}.bias"], 0)

    x = ((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    x = pool(convolve("features.3", pool(convolve("features.0", x, 4, 2)), 1, 2))
    for name in ("features.6", "features.8", "features.10"):
        x = convolve(name, x, 1, 1)
    fc6 = dense("classifier.1", pool(x).ravel())
    return fc6, dense("classifier.4", fc6)


def test_loaded_weights_give_the_activations_of_pytorchs_layout(tensors, network):
    apply, variables = network
    activations = apply(variables, IMAGES, training=False)
    fc6, fc7 = channels_first_reference(tensors, IMAGES[0])
    fc8 = fc7 @ np.asarray(variables["params"]["fc8"]["kernel"])
    assert fc8.shape == (5,) and fc8.all()
    for name, expected in {"fc6": fc6, "fc7": fc7, "fc8": fc8, "logits": fc8}.items():
        np.testing.assert_allclose(activations[name][0], expected, atol=1e-4)


def test_layers_have_the_papers_names(network):
    names = ["conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7", "fc8"]
    assert sorted(network[1]["params"]) == names


def test_dropout_follows_fc6(network):
    apply, variables = network
    first, second = (
        apply(variables, IMAGES, training=True, rngs={"dropout": jax.random.key(seed)})
        for seed in (0, 1)
    )
    np.testing.assert_array_equal(first["fc6"], second["fc6"])
    assert not np.allclose(first["fc7"], second["fc7"])


@pytest.mark.slow
def test_the_papers_recipe_trains_all_but_the_first_three_layers(weights):
    overrides = {"steps": "2", "batch_size": "2", "methods": "dan_dc"}
    experiment = experiments.read(configs.load("dan_office31_alexnet", overrides))
    network = models.pretrained("alexnet", num_classes=2, weights=weights)
    source, target = np.random.default_rng(0).integers(0, 256, (2, 4, 256, 256, 3), np.uint8)
    config = experiments.method_config(experiment, experiments.runs(experiment)[0])
    problem = Problem.of(source, np.arange(4) % 2, target, num_classes=2)
    trained = dataclasses.replace(config, network=network).fit(problem, seed=0)
    unmoved = [
        name
        for name, layer in network.pretrained["params"].items()
        if np.array_equal(layer["kernel"], trained.fitted.fitted.params[name]["kernel"])
    ]
    assert sorted(unmoved) == ["conv1", "conv2", "conv3"]
    assert trained.predict(target).shape == (4, 2)
