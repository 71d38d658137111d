import dataclasses

import huggingface_hub
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import save_file

import tiny_backbone
from shiftax.errors import ShiftaxError
from shiftax.models import backbones, weights


@pytest.fixture
def path(monkeypatch, tmp_path):
    return tiny_backbone.install(monkeypatch, tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
def test_a_saved_classifier_loads_as_float32_from_any_precision(path, dtype):
    stored = {f"dinov2.{name}": x.astype(dtype) for name, x in tiny_backbone.tensors().items()}
    save_file({**stored, "classifier.weight": np.ones((5, 128), dtype)}, path)
    _, variables = backbones.load("dinov2_small", weights=path)
    expected = stored["dinov2.encoder.layer.0.mlp.fc1.weight"].T.astype(np.float32)
    kernel = variables["params"]["block0"]["fc1"]["kernel"]
    np.testing.assert_array_equal(kernel, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("layernorm.bias", None, "does not hold dinov2_small .* no tensor layernorm.bias"),
        ("layernorm.bias", np.zeros(128), r"layernorm.bias has the wrong shape, \[128\]"),
        ("encoder.layer.0.mlp.fc1.weight", np.zeros((64, 256)), "fc1.weight has the wrong shape"),
        ("encoder.layer.0.mlp.fc1.weight", np.zeros(3), "fc1.weight has the wrong shape"),
        ("layernorm.bias", np.full(64, np.nan), "damaged: layernorm.bias holds NaN"),
        ("encoder.layer.1.norm1.bias", np.zeros(64), "further tensors, such as encoder.layer.1"),
    ],
)
def test_weights_of_another_network_are_refused(path, name, value, message):
    tensors = {**tiny_backbone.tensors(), name: value}
    save_file({name: x for name, x in tensors.items() if x is not None}, path)
    with pytest.raises(ShiftaxError, match=message):
        backbones.load("dinov2_small", weights=path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(b"PK\x03\x04 as torch.save writes"),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
        lambda path: (path.unlink(), path.mkdir()),
    ],
)
def test_an_unreadable_file_is_named(path, damage):
    damage(path)
    with pytest.raises(ShiftaxError, match=r"Cannot read the weights .*tiny\.safetensors"):
        backbones.load("dinov2_small", weights=path)


def test_a_download_is_checked(path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: str(path))
    published = weights.HubFile("someone/tiny", "0" * 40, weights.checksum(path))
    assert published.fetch() == path
    with pytest.raises(ShiftaxError, match=r"damaged\. Delete .*tiny\.safetensors"):
        dataclasses.replace(published, sha256="0" * 64).fetch()


def test_without_a_network_the_message_offers_a_local_file(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ShiftaxError, match=r"(?s)Cannot download microsoft/resnet-50.*that file"):
        backbones.load("resnet50")
