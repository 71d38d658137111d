"""Fine-tuning from the cached output of the lower stages, on a narrow ResNet with drawn weights."""

import dataclasses

import jax
import numpy as np
import pytest
from PIL import Image

import tiny_backbone
from marks import slow_to_compile
from shiftax import ShiftaxError, models
from shiftax.benchmarks import configs, execution, experiments
from shiftax.benchmarks.plots import read_metrics
from shiftax.data.reading import embedding
from shiftax.models import backbones, resnet

NAMES = [f"{domain}/{kind}/{n}.png" for domain in "ab" for kind in ("ant", "bee") for n in (1, 2)]


@pytest.fixture
def photos(monkeypatch, tmp_path):
    module = resnet.ResNet((1, 1, 1, 1), 8, bottleneck=False)
    variables = jax.jit(lambda x: module.init(jax.random.key(0), x, training=False))(
        np.zeros((1, 32, 32, 3))
    )
    narrow = dataclasses.replace(backbones._BACKBONES["resnet18"], module=module, feature_size=64)
    monkeypatch.setitem(backbones._BACKBONES, "resnet18", narrow)
    monkeypatch.setattr(backbones.weight_files.HubFile, "fetch", lambda _: None)
    monkeypatch.setattr(backbones.weight_files, "read", lambda *_, **__: variables)
    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(tmp_path / "cache"))
    return tiny_backbone.write_images(tmp_path / "photos", NAMES)


@slow_to_compile
def test_the_last_stage_makes_of_the_cached_maps_what_the_whole_makes_of_the_images(photos):
    maps = embedding.cached(photos, backbone="resnet18", lower_stages=True)
    assert maps.shape == (8, 14, 14, 32)
    module, variables = backbones.load("resnet18", part="last_stage")
    assert set(variables["params"]) == {"stage3_block0"}
    rows = np.array([5, 0, 5])
    ours = jax.jit(lambda x: module.apply(variables, x, training=False))(maps[rows])
    whole = embedding.embed(photos, backbone="resnet18")[rows]
    assert np.ptp(whole, axis=0).max() > 0.01
    np.testing.assert_allclose(ours, whole, atol=1e-3)

    maps.path.unlink()
    with pytest.raises(ShiftaxError, match="changed while in use"):
        maps[rows]


@pytest.mark.slow
def test_the_config_trains_it_a_batch_at_a_time(photos, tmp_path, monkeypatch):
    # Drawn weights tell colours apart, but not one noise from another.
    for n, path in enumerate(photos):
        colour = (240, 20 * n, 0) if path.parent.name == "ant" else (0, 20 * n, 240)
        Image.new("RGB", (4, 4), colour).save(path)
    sizes, read = [], embedding.CachedRows.__getitem__
    monkeypatch.setattr(
        embedding.CachedRows,
        "__getitem__",
        lambda x, rows: sizes.append(len(rows)) or read(x, rows),
    )
    small = {"suites": "photos", "tasks": "a->b", "methods": "dan_dc", "seeds": "0"}
    small |= {"steps": "30", "batch_size": "6", "mmd_weight": "0.1"}
    experiment = experiments.read(configs.load("dan_office31_last_stage", small), tmp_path)
    execution.execute(experiment, tmp_path / "out", tmp_path)
    log = read_metrics(tmp_path / "out/training/photos/a_to_b/dan_dc/seed_0/metrics.jsonl")
    losses = [row["classification"] for row in log]
    assert np.mean(losses[-10:]) < np.log(2) / 2  # half the loss of guessing
    assert sizes.count(6) == 2 * 30


def test_only_a_resnet_is_cut(monkeypatch, tmp_path):
    weights = tiny_backbone.install(monkeypatch, tmp_path)
    with pytest.raises(ShiftaxError, match="Only a ResNet"):
        models.pretrained("dinov2_small", num_classes=2, weights=weights, last_stage=True)
