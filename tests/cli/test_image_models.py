"""A saved model prepares new images as its fit did."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tiny_backbone
from toy_commands import columns, fit, predict

# Written by shiftax 0.2.0 with `--method=source_only`, siglip as `tiny_backbone.BlockMeans`, and
# wide, tall and 12-bit images. printed.csv is what it predicted. Never write them again.
RELEASED = Path(__file__).with_name("saved_image_fit")


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(tmp_path / "cache"))
    tiny_backbone.install_block_means(monkeypatch)


def assert_same(now, then):
    assert (now["path"], now["prediction"]) == (then["path"], then["prediction"])
    confidences = (np.array(one["confidence"], float) for one in (now, then))
    np.testing.assert_allclose(*confidences, atol=1e-3)


def test_a_released_model_still_crops_and_takes_16_bits_as_full():
    now = predict(f"--model={RELEASED / 'model'}", f"--input={RELEASED / 'new'}", "--allow_drift")
    assert_same(now, columns(RELEASED / "printed.csv"))


@pytest.mark.slow
def test_a_new_model_keeps_the_whole_image_and_its_targets_white_level():
    random = np.random.default_rng(0)
    for name, level in ("dark", 100), ("light", 3000):
        Path("photos", name).mkdir(parents=True)
        for number in range(6):
            values = random.integers(200, 800, (8, 48), np.uint16)
            values[:, :12] += level  # A crop would leave out all that tells the classes apart.
            Image.fromarray(values).save(f"photos/{name}/{number}.tif")
    fitted = fit("--source=photos", "--target=photos", "--method=source_only")
    assert fitted["prediction"] == ["dark"] * 6 + ["light"] * 6
    shutil.rmtree("photos/light")  # The others alone would pass for 10 bits.
    assert_same(predict("--input=photos"), {name: values[:6] for name, values in fitted.items()})
