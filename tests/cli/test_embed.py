import numpy as np
import pytest
from absl import flags

import tiny_backbone
from shiftax.cli import embed
from shiftax.data.reading import embedding
from shiftax.errors import ShiftaxError

NAMES = ["images/bike/1.png", "images/mug/1.png", "images/mug/2.png"]


def run(*arguments):
    flag_values = flags.FlagValues()
    embed.define_flags(flag_values)
    flag_values(["embed", *arguments])
    embed.main(flag_values)


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    tiny_backbone.write_images(tmp_path / "photos", NAMES)
    return "--backbone=dinov2_small", f"--weights={tiny_backbone.install(monkeypatch, tmp_path)}"


def test_class_folders_give_features_paths_and_labels(tiny, capsys):
    run(*tiny, "--input=photos", "--output=new/out.npz")
    saved = np.load("new/out.npz", allow_pickle=False)
    paths = [f"photos/{name}" for name in NAMES]
    expected = embedding.embed(paths, backbone="dinov2_small", weights="tiny.safetensors")
    np.testing.assert_array_equal(saved["x"], expected, strict=True)
    assert (list(saved["path"]), list(saved["label"])) == (NAMES, ["bike", "mug", "mug"])
    assert capsys.readouterr() == ("", "Wrote new/out.npz: 3 images, 64 features, 2 classes.\n")


def test_a_flat_folder_gives_no_labels(tiny, capsys):
    run(*tiny, "--input=photos/images/mug", "--output=out.NPZ")
    assert sorted(np.load("out.NPZ")) == ["path", "x"]
    assert "no labels" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output=out.npz"], "--input=PATH"),
        (["--input=photos"], "--output=FILE.npz"),
        (["--input=photos", "--output=out.csv"], "--output=FILE.npz"),
        (["--input=photos", "--output=tiny.safetensors/out.npz"], "Cannot write"),
        (["--input=photos", "--output=out.npz", "--backbone=vgg"], "no backbone 'vgg'"),
    ],
)
def test_mistakes_are_explained(tiny, tmp_path, arguments, message):
    with pytest.raises(ShiftaxError, match=message):
        run(*tiny, *arguments)
    assert not list(tmp_path.glob("*out*"))


def test_the_output_is_checked_before_the_work(tiny, monkeypatch):
    monkeypatch.delattr(embedding, "embed")
    with pytest.raises(ShiftaxError, match="Choose another --output"):
        run(*tiny, "--input=photos", "--output=tiny.safetensors/out.npz")
