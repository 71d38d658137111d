"""Arrays of images, [rows, height, width, channels], in `adapt`, in files and as a suite."""

from pathlib import Path

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import shiftax
import tiny_backbone
from marks import slow_to_compile
from shiftax.benchmarks import execution, experiments
from shiftax.cli.main import main
from shiftax.data.reading import embedding
from shiftax.errors import ShiftaxError
from shiftax.models import backbones


def bars(seed, *, side=6, channels=3):
    """A bright upper or lower half, on noise."""
    y = np.arange(60) % 2
    x = np.random.default_rng(seed).integers(0, 100, (60, side, side, channels))
    is_bright = (np.arange(side) < side // 2) == y[:, None]
    return np.uint8(x + 150 * is_bright[:, :, None, None]), np.array(["low", "high"])[y]


(SOURCE, LABELS), (TARGET, _) = bars(0), bars(1)
RECIPE = {"steps": 30, "augmentation": "photometric", "tint": 0.0, "inversion": 0.0}


class NeedsImages(nn.Module):
    @nn.compact
    def __call__(self, x):
        assert x.shape[1:] == (6, 6, 3)
        return nn.Dense(2)(x.mean(axis=(2, 3)))


@pytest.fixture(scope="module")
def model():
    return shiftax.adapt(SOURCE, LABELS, TARGET, method="source_only")


@pytest.mark.parametrize(
    "form", [np.asarray, list, lambda x: x / 255, np.int64, np.asfortranarray, lambda x: x + 1e-4]
)
def test_pixels_in_any_type_give_the_same_result(model, form):
    np.testing.assert_allclose(model.predict_proba(form(TARGET)), model.predict_proba(TARGET), 1e-3)
    assert (model.predict(form(TARGET)) == LABELS).all()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (TARGET.transpose(0, 3, 1, 2), "axes look swapped"),
        (TARGET[:, :5], r"shape \(5, 6, 3\), and the source's \(6, 6, 3\)"),
        (TARGET / 127.5 - 1, "run from -1 to"),
        (np.where(TARGET == 3, np.nan, TARGET / 255), "run from nan"),
        (TARGET / 200, "run from 0 to 1.245"),
        (TARGET.astype(str), "must be numbers"),
        (TARGET[:0], "holds no pixels"),
        ([TARGET[0], TARGET[1, :5]], "differ in shape"),
        (TARGET[0], "The source holds images"),
        (TARGET.reshape(60, -1), "The source holds images"),
    ],
)
def test_what_is_not_such_an_image_is_refused_by_its_cause(model, x, message):
    with pytest.raises(ShiftaxError, match=message):
        model.predict(x)
    with pytest.raises(ShiftaxError, match=message):
        shiftax.adapt(SOURCE, LABELS, x, method="source_only")


def test_a_table_refuses_images_whatever_its_columns_are_called():
    for table in SOURCE.reshape(60, -1), pd.DataFrame({"image": SOURCE[:, 0, 0, 0] / 7}):
        with pytest.raises(ShiftaxError, match="holds images, and the source does not"):
            shiftax.adapt(table, LABELS, TARGET)
    plain = shiftax.adapt(table, LABELS, table.to_numpy(), method="source_only")
    with pytest.raises(ShiftaxError, match="holds images, and the source does not"):
        plain.predict(TARGET)


def test_options_for_columns_and_huge_images_for_a_network_are_refused():
    with pytest.raises(ShiftaxError, match="no options for columns"):
        shiftax.adapt(SOURCE, LABELS, TARGET, categories="colour")
    huge = np.zeros((2, 224, 224, 3), np.uint8)
    with pytest.raises(ShiftaxError, match=r"deep\.fit"):
        shiftax.adapt(huge, [0, 1], huge, method="dan", network=NeedsImages())


def test_a_batch_of_other_images_is_refused_and_one_of_the_same_kind_is_not(model):
    assert model.drift(np.zeros_like(TARGET)).out_of_range == ["image"]
    same = model.drift(bars(2)[0])
    assert not same.out_of_range and not same.outliers.any()


@slow_to_compile
def test_target_domains_are_aligned_apart():
    target = np.concatenate([TARGET, bars(2)[0] // 3])
    given = {"method": "coral", "target_domains": np.repeat(["day", "night"], 60)}
    assert "aligned apart" in shiftax.adapt(SOURCE, LABELS, target, **given).notes[-1]


@slow_to_compile
def test_a_network_gets_the_images_and_is_saved_with_its_standardising(tmp_path):
    given = {"network": NeedsImages(), "standardize": True, "report": tmp_path / "report.html"}
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method="mcc", **given, **RECIPE)
    assert (model.predict(TARGET) == LABELS).all()
    named = shiftax.adapt(
        SOURCE, LABELS, TARGET, method="mcc", backbone="pixels", **given, **RECIPE
    )
    np.testing.assert_array_equal(named.predict_proba(TARGET), model.predict_proba(TARGET))
    model.save(tmp_path / "model")
    loaded = shiftax.load(tmp_path / "model", network=NeedsImages())
    np.testing.assert_allclose(loaded.predict_proba(TARGET + 5), model.predict_proba(TARGET), 1e-3)
    np.testing.assert_allclose(model.apply(model.encode(TARGET)), model.predict_proba(TARGET), 1e-3)


@slow_to_compile
def test_large_images_are_embedded_as_their_files_would_be(tmp_path, monkeypatch):
    tiny_backbone.install_block_means(monkeypatch)
    monkeypatch.setattr(backbones, "checksum", lambda *_, **__: "block means")
    (source, _), (target, _) = bars(0, side=40), bars(1, side=50, channels=1)
    model = shiftax.adapt(source, LABELS, target, method="source_only")
    assert "embedded by siglip" in model.notes[-1] and (model.predict(target) == LABELS).all()
    Image.fromarray(target[0, ..., 0]).save(tmp_path / "first.png")
    from_file = embedding.embed([tmp_path / "first.png"], backbone="siglip")
    np.testing.assert_allclose(model.encode(target[:1])[:, :-1], from_file, atol=1e-6)
    for x, given in (source, {"backbone": "pixels"}), (bars(0, side=33, channels=2)[0], {}):
        plain = shiftax.adapt(x[:, :33, :33], LABELS, x[:, :33, :33], method="source_only", **given)
        assert "pixels are the features" in plain.notes[-1]


@slow_to_compile
def test_files_of_images_are_fitted_predicted_and_run_as_a_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bars").mkdir()
    np.savez("bars/a.npz", x=SOURCE, y=LABELS)
    np.savez("bars/b.npz", images=TARGET / 255, labels=LABELS)
    np.save("new.npy", TARGET)
    sources = ["--source=bars/a.npz", "--source=bars/b.npz"]
    main(["fit", *sources, "--target=new.npy", "--workdir=out", "--method=source_only"])
    assert "image" not in pd.read_csv("out/to_label.csv")
    main(["predict", "--model=out/model", "--input=new.npy", "--output=new.csv"])
    assert (pd.read_csv("new.csv").prediction == LABELS).all()
    rows = {"mcc": {"network": NeedsImages(), "preprocessing": (), **RECIPE}}
    config = {"suites": "bars", "tasks": "a->b", "methods": ("source_only", "mcc"), "rows": rows}
    results = execution.execute(experiments.read(config), Path("runs"), None).results
    assert results.accuracy.tolist() == [100, 100]
