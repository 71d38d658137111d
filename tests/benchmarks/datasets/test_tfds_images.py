import json
import logging

import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.io
import tensorflow_datasets as tfds
from PIL import Image
from tensorboardX.record_writer import RecordWriter

from shiftax.benchmarks.datasets import downloads, tfds_builders
from shiftax.benchmarks.datasets.digits import DIGIT_FILES
from shiftax.benchmarks.datasets.tfds_images import load_images
from shiftax.benchmarks.suites import SUITES
from shiftax.errors import ShiftaxError


def save_svhn(folder, count):
    """More than 200 images cross the batches of TFDS's Parquet writer."""
    images = np.random.default_rng(count).integers(0, 256, (32, 32, 3, count), np.uint8)
    (folder / "svhn").mkdir(exist_ok=True)
    for split, rows in [("train", count), ("test", 2)]:
        variables = {"X": images[..., :rows], "y": np.arange(rows)[:, None] % 10 + 1}
        scipy.io.savemat(folder / f"svhn/{split}_32x32.mat", variables)
    return images


def test_svhn_is_prepared_whole_in_order_and_quietly(tmp_path, mirror, capfd, caplog, monkeypatch):
    images = save_svhn(tmp_path, 330)
    with caplog.at_level(logging.INFO, "absl"):
        x, y = load_images("svhn", shape=(32, 32, 1), data_dir=tmp_path)
    assert (x.dtype, y.dtype) == (np.uint8, np.int32)
    np.testing.assert_allclose(
        x[..., 0], np.einsum("hwcn,c->nhw", images, [0.299, 0.587, 0.114]), atol=0.51
    )
    np.testing.assert_array_equal(y, (np.arange(330) + 1) % 10)
    assert capfd.readouterr() == ("", "Preparing svhn, which is needed only once\n")
    assert not caplog.records

    monkeypatch.delattr(tfds_builders, "decode")
    np.testing.assert_array_equal(load_images("svhn", shape=(32, 32, 1), data_dir=tmp_path).x, x)


def test_changed_files_are_prepared_again(tmp_path, mirror):
    for count in [3, 4]:
        save_svhn(tmp_path, count)
        assert load_images("svhn", data_dir=tmp_path).x.shape == (count, 28, 28, 1)
    with pytest.raises(ShiftaxError, match=r"no split 'extra'.*train, test"):
        load_images("svhn", split="extra", data_dir=tmp_path)


def test_missing_and_damaged_files_are_named(tmp_path, mirror):
    with pytest.raises(ShiftaxError, match=r"save it as .*usps/usps\.h5"):
        load_images("usps", data_dir=tmp_path)
    (tmp_path / "usps").mkdir()
    (tmp_path / "usps/usps.h5").write_text("Not found")
    with pytest.raises(ShiftaxError, match=r"Could not read digits from .*usps\.h5"):
        load_images("usps", data_dir=tmp_path)


@pytest.mark.parametrize("name", ["mnist", "usps"])
def test_the_real_files_have_the_expected_digests(benchmark_data, name):
    for files in DIGIT_FILES[name].files.values():
        for file in files:
            assert downloads.content_digest(file, data_dir=benchmark_data(name)) == file.sha256


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size", "count"), [("mnist", 28, 10_000), ("usps", 16, 2007)])
def test_real_digits_come_back_as_they_are_in_the_files(benchmark_data, name, size, count):
    x, y = load_images(name, split="test", shape=(size, size, 1), data_dir=benchmark_data(name))
    expected = DIGIT_FILES[name].read("test", data_dir=benchmark_data(name))
    np.testing.assert_array_equal(x, expected.x)
    np.testing.assert_array_equal(y, expected.y)
    ink = [x[y == digit].mean() for digit in range(10)]
    assert (len(x), x.max(), np.argmin(ink)) == (count, 255, 1)


class GreyCards(tfds.core.GeneratorBasedBuilder):
    """Someone else's set: its own keys, shuffled, and with an unlabelled split."""

    VERSION = tfds.core.Version("2.0.0")

    def _info(self):
        features = {"photo": tfds.features.Image(), "kind": tfds.features.ClassLabel(num_classes=5)}
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("photo", "kind"),
        )

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples(range(5)), "test": self._generate_examples([-1])}

    def _generate_examples(self, kinds):
        for kind in kinds:
            yield kind, {"photo": Image.new("RGB", (9 + kind, 7), (abs(kind),) * 3), "kind": kind}


@pytest.fixture
def prepare_cards(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "usual"))

    def prepare(file_format):
        builder = GreyCards(data_dir=tmp_path / "usual", file_format=file_format)
        builder.download_and_prepare()
        return tmp_path / "usual/grey_cards/2.0.0"

    return prepare


def convert_to_tfrecord(folder):
    """TFDS cannot write its default format without TensorFlow."""
    for shard in list(folder.glob("*.parquet-*")):
        writer = RecordWriter(str(shard.with_name(shard.name.replace("parquet", "tfrecord"))))
        for record in pq.read_table(shard)["data"].to_pylist():
            writer.write(record)
        writer.close()
        shard.unlink()
    info = folder / "dataset_info.json"
    info.write_text(json.dumps({**json.loads(info.read_text()), "fileFormat": "tfrecord"}))


@pytest.mark.parametrize("file_format", ["parquet", "tfrecord", "array_record"])
def test_any_prepared_set_loads_by_name(prepare_cards, file_format):
    if file_format == "array_record":
        pytest.importorskip("array_record")
    folder = prepare_cards(file_format.replace("tfrecord", "parquet"))
    if file_format == "tfrecord":
        convert_to_tfrecord(folder)
    x, y = load_images("grey_cards", shape=(6, 6, 1), data_dir=None)
    assert (x.shape, sorted(y)) == ((5, 6, 6, 1), [0, 1, 2, 3, 4])
    assert (x == y[:, None, None, None]).all()
    with pytest.raises(ShiftaxError, match="has no labels"):
        load_images("grey_cards", split="test", data_dir=None)


def test_lost_records_are_noticed(prepare_cards):
    (shard,) = prepare_cards("parquet").glob("*-train.*")
    pq.write_table(pq.read_table(shard).slice(0, 3), shard)
    with pytest.raises(ShiftaxError, match="holds 3 of the 5 images"):
        load_images("grey_cards", data_dir=None)


@pytest.mark.parametrize("name", ["cifar10", "not a name!"])
def test_a_set_that_is_not_prepared(prepare_cards, name):
    with pytest.raises(ShiftaxError, match=r"(?s)prepared in .*usual.*mnist, usps, svhn"):
        load_images(name, data_dir=None)


def test_sets_of_the_users_own_keep_their_colour_and_take_any_split(prepare_cards):
    prepare_cards("parquet")
    task = SUITES["digits"].load("grey_cards->grey_cards@train", seed=0)
    assert task.problem.source_x.shape == task.problem.target_x.shape == (5, 256, 256, 3)
    with pytest.raises(ShiftaxError, match="has no labels"):
        SUITES["digits"].load("grey_cards->grey_cards@test", seed=0)
