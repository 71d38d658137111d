from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

from shiftax import deep, models
from shiftax.deep import storage
from shiftax.errors import ShiftaxError
from tiny_training import TARGET_X, Tiny, fit

# What `deep.save` wrote in each release, with its predictions. Never rewrite them.
FROZEN = Path(__file__).with_name("saved_networks")


def test_a_saved_network_predicts_the_same_in_both_domains_and_gives_its_variables(tmp_path):
    fitted = fit()
    deep.save(fitted, tmp_path / "new" / "network.safetensors")
    loaded = deep.load(tmp_path / "new" / "network.safetensors", Tiny())
    for domain in ("source", "target"):
        expected = deep.predict_proba(fitted, TARGET_X, domain=domain)
        np.testing.assert_array_equal(deep.predict_proba(loaded, TARGET_X, domain=domain), expected)
    logits = Tiny().apply(loaded.variables(), TARGET_X, training=False)["logits"]
    np.testing.assert_allclose(jax.nn.softmax(logits), expected, atol=1e-5)
    with pytest.raises(ShiftaxError, match=r"Use fitted\.variables"):
        loaded.module()


@pytest.mark.parametrize("name", ["format_1", "format_1_by_0.2.0"])
def test_format_1_always_loads(name):
    probabilities = deep.predict_proba(deep.load(FROZEN / f"{name}.safetensors", Tiny()), TARGET_X)
    np.testing.assert_allclose(probabilities, np.loadtxt(FROZEN / f"{name}.txt"), atol=1e-5)


def test_format_2_always_loads_and_standardises():
    images = np.random.default_rng(0).integers(0, 256, (4, 3, 3, 2), np.uint8)
    loaded = deep.load(FROZEN / "format_2.safetensors", models.DenseHead(2, width=3))
    expected = np.loadtxt(FROZEN / "format_2.txt")
    np.testing.assert_allclose(deep.predict_proba(loaded, images), expected, atol=1e-5)
    np.testing.assert_allclose(deep.predict_proba(loaded, images / 255 + 3), expected, atol=1e-4)


def test_a_regressors_scale_is_saved(tmp_path):
    params = {"kernel": np.ones((5, 1), np.float32), "bias": np.zeros(1, np.float32)}
    scale = {"mean": np.float32(100), "spread": np.float32(2)}
    deep.save(deep.Fitted(None, params, label_scale=scale), tmp_path / "network")
    predictions = deep.predict(deep.load(tmp_path / "network", nn.Dense(1)), TARGET_X)
    np.testing.assert_allclose(predictions, 100 + 2 * TARGET_X.sum(1), rtol=1e-5)


def test_another_network_and_a_damaged_missing_or_newer_file_are_named(tmp_path, monkeypatch):
    saved = FROZEN / "format_1.safetensors"
    with pytest.raises(ShiftaxError, match=r"another network: params/fc6/.* missing in this one"):
        deep.load(saved, nn.Dense(3))
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-9])
    for name in ("cut", "missing", "."):
        with pytest.raises(ShiftaxError, match="cannot be read"):
            deep.load(tmp_path / name, Tiny())
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(ShiftaxError, match="needs a newer shiftax"):
        deep.load(saved, Tiny())


@pytest.mark.parametrize("view", [np.transpose, lambda x: x.T[::-1], lambda x: x.T.copy("F")])
def test_an_array_is_saved_as_it_is_whatever_its_layout_in_memory(tmp_path, view):
    params = {"kernel": view(np.arange(15, dtype="f").reshape(3, 5)), "bias": np.zeros(6, "f")[::2]}
    deep.save(deep.Fitted(None, params), tmp_path / "network")
    loaded = deep.load(tmp_path / "network", nn.Dense(3))
    np.testing.assert_array_equal(loaded.params["kernel"], params["kernel"])
