import functools
import shutil
import sqlite3
import types

import jax
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import tiny_backbone
from shiftax.data.reading import embedding
from shiftax.data.reading.images import ImageRows
from shiftax.errors import ShiftaxError
from shiftax.models import backbones


@pytest.fixture
def weights(monkeypatch, tmp_path):
    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(tmp_path / "cache"))
    return tiny_backbone.install(monkeypatch, tmp_path)


@pytest.fixture
def embed(weights):
    return functools.partial(embedding.embed, backbone="dinov2_small", weights=weights)


@pytest.fixture
def paths(tmp_path):
    return tiny_backbone.write_images(tmp_path, [f"{index}.png" for index in range(7)])


def count_computed(embed, paths):
    calls = []
    features = embed(paths, progress=lambda *call: calls.append(call))
    assert calls == [(done + 1, len(calls)) for done in range(len(calls))]
    return features, len(calls)


def test_rows_follow_the_paths_whether_cached_new_or_repeated(embed, paths, weights):
    embed(paths[2:4])
    asked = [*paths, paths[0], paths[3]]
    features, computed = count_computed(embed, asked)
    module, variables = backbones.load("dinov2_small", weights=weights)
    apply = jax.jit(functools.partial(module.apply, training=False))
    expected = apply(variables, ImageRows(asked)[:] / 255)
    assert (computed, features.dtype) == (5, np.float32)
    np.testing.assert_allclose(features, expected, atol=1e-4)
    assert not np.allclose(features[0], features[1], atol=1e-3)


def test_a_renamed_image_is_cached_and_needs_no_network(embed, paths, monkeypatch):
    features = embed(paths[:1])
    monkeypatch.delattr(backbones, "load")
    np.testing.assert_array_equal(embed([shutil.copy(paths[0], paths[1])]), features)
    assert embed([]).shape == (0, tiny_backbone.WIDTH)


def test_other_weights_under_the_same_name_are_not_served_from_the_cache(embed, paths, weights):
    before = embed(paths[:1])
    save_file(tiny_backbone.tensors(seed=1), weights)
    assert not np.allclose(embed(paths[:1]), before)


def test_another_device_is_not_served_from_the_cache(embed, paths, monkeypatch):
    embed(paths[:1])
    device = types.SimpleNamespace(device_kind="Some GPU/80GB")
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    assert count_computed(embed, paths[:1])[1] == 1


def test_a_broken_image_is_named_and_the_work_before_it_is_kept(embed, paths):
    content = paths[4].read_bytes()
    paths[4].write_bytes(content[:50])
    with pytest.raises(ShiftaxError, match=r"4\.png"):
        embed(paths)
    paths[4].write_bytes(content)
    assert count_computed(embed, paths)[1] == 3


def test_an_accelerators_batches_give_the_same_rows_in_bounded_memory(weights, monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (1000, 14, 14, 3), np.uint8)
    starts = []

    class Watched(list):
        def __getitem__(self, rows):
            starts.append(rows.start)
            return pixels[rows]

    single = embedding.FrozenNetwork("dinov2_small", weights=weights)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    batched = embedding.FrozenNetwork("dinov2_small", weights=weights)
    np.testing.assert_allclose(
        np.concatenate(list(batched.stream(pixels[:35]))),
        np.concatenate(list(single.stream(pixels[:35]))),
        atol=1e-4,
    )
    stream = single.stream(Watched(pixels))
    next(stream)
    stream.close()  # waits for all that was queued
    assert 1 < len(starts) < 20


@pytest.fixture
def block_means(weights, monkeypatch):
    tiny_backbone.install_block_means(monkeypatch)
    return functools.partial(embedding.embed, backbone="siglip")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content, _: content[:-1000],
        lambda content, _: content[:-4096],
        lambda content, row: content.replace(row, row[::-1]),
        lambda *_: b"damaged" * 1000,
    ],
    ids=["cut short", "a page lost", "a row overwritten", "no database"],
)
def test_a_damaged_cache_is_computed_again_and_mended(block_means, paths, tmp_path, damage):
    features = block_means(paths)
    (cache,) = (tmp_path / "cache/embeddings").iterdir()
    cache.write_bytes(damage(cache.read_bytes(), features[3].tobytes()))
    again, computed = count_computed(block_means, paths)
    np.testing.assert_array_equal(again, features)
    assert computed > 0 and count_computed(block_means, paths)[1] == 0
    assert features[3].tobytes() in cache.read_bytes()


def test_a_cache_folder_that_cannot_be_made_stops_nothing(block_means, paths, monkeypatch):
    features = block_means(paths)
    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(paths[0]))
    np.testing.assert_array_equal(block_means(paths), features)


def test_a_read_only_cache_is_read_and_stops_nothing(block_means, paths, tmp_path, monkeypatch):
    def read_only(path, **options):
        mode = "ro" if path.is_relative_to(tmp_path) else "rwc"
        return connect(f"{path.as_uri()}?mode={mode}", uri=True, **options)

    features, connect = block_means(paths[:3]), sqlite3.connect
    (cache,) = (tmp_path / "cache/embeddings").iterdir()
    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert count_computed(block_means, paths[:3])[1] == 0
    np.testing.assert_array_equal(block_means(paths)[:3], features)
    assert cache.exists()


@pytest.mark.parametrize("shape", [(60, 180), (300, 100)])
def test_siglip_sees_the_whole_image_and_the_cache_keeps_crops_apart(block_means, tmp_path, shape):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8))
    (image := image.resize(shape)).save(path := tmp_path / "a.png")
    whole = np.asarray(image.resize((224, 224), Image.Resampling.BICUBIC))
    for backbone, pixels in ("siglip_cropped", ImageRows([path])[0]), ("siglip", whole):
        expected = tiny_backbone.BlockMeans().apply({}, pixels[None] / 255, training=False)
        np.testing.assert_allclose(block_means([path], backbone=backbone), expected, atol=1e-4)


def test_the_cache_keeps_white_levels_apart(block_means, tmp_path):
    Image.new("I;16", (4, 4), 1600).save(path := tmp_path / "a.png")
    for white, grey in (None, 100), (65536.0, 6):
        np.testing.assert_allclose(block_means([path], white=white), grey / 255, atol=1e-4)


def test_missing_files_are_named(embed, paths, tmp_path):
    with pytest.raises(ShiftaxError, match=r"gone\.png \(No such file"):
        embed([tmp_path / "gone.png"])
    with pytest.raises(ShiftaxError, match=r"gone\.safetensors \(No such file"):
        embed(paths, weights=tmp_path / "gone.safetensors")
