import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from shiftax.benchmarks import suites
from shiftax.benchmarks.datasets.archives import MNIST_M, OFFICE31, PACS
from shiftax.benchmarks.datasets.tfds_images import load_images
from shiftax.errors import ShiftaxError, ShiftaxWarning


@pytest.fixture
def archive(mirror, tmp_path, monkeypatch):
    """Serves a small archive in the real one's layout, and expects its digests."""
    path = mirror / OFFICE31.url.split("/")[-1]
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("repository/README.md", "Not an image")
        for domain in OFFICE31.digests:
            for name, grey in [("mug", 200), ("bike", 40)]:
                image = tmp_path / domain / "images" / name / "frame_0001.jpg"
                image.parent.mkdir(parents=True)
                Image.new("RGB", (30, 20), (grey,) * 3).save(image)
                zipped.write(image, f"repository/data/Office31/{image.relative_to(tmp_path)}")
            monkeypatch.setitem(OFFICE31.digests, domain, OFFICE31.digest(tmp_path / domain))
    return path


def test_one_download_gives_every_domain(archive):
    webcam = OFFICE31.folder("webcam", data_dir=None)
    archive.unlink()
    assert sorted(path.name for path in webcam.parent.iterdir()) == ["amazon", "dslr", "webcam"]
    assert len(OFFICE31.paths(OFFICE31.folder("dslr", data_dir=None))) == 2


@pytest.mark.parametrize("fault", ["checksum", "zip file"])
def test_a_bad_archive_leaves_nothing(archive, empty_cache, fault):
    if fault == "checksum":
        with zipfile.ZipFile(archive, "a") as zipped:
            zipped.writestr("repository/data/Office31/webcam/images/mug/more.jpg", "")
    else:
        archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(ShiftaxError, match=f"(?s){fault}.*DIR/office31/amazon"):
        OFFICE31.folder("amazon", data_dir=None)
    assert not list((empty_cache / "downloads/office31").iterdir())


def test_the_builder_makes_each_domain_a_split(archive):
    x, y = load_images("office31", split="dslr", shape=(4, 4, 1), data_dir=None)
    assert (x[:, 0, 0, 0].tolist(), y.tolist()) == ([40, 200], [0, 1])


def test_the_real_images_have_the_expected_digests(benchmark_data):
    data_dir = benchmark_data("office31")
    for domain, expected in OFFICE31.digests.items():
        assert OFFICE31.content_digest(domain, data_dir=data_dir) == expected


@pytest.mark.slow
def test_the_real_images_are_prepared(benchmark_data):
    x, y = load_images("office31", split="webcam", data_dir=benchmark_data("office31"))
    assert (len(x), set(y)) == (795, set(range(31)))


def png(pixels):
    Image.fromarray(np.uint8(pixels)).save(stream := io.BytesIO(), "png")
    return stream.getvalue()


def serve(mirror, archive, members):
    with zipfile.ZipFile(mirror / archive.url.split("/")[-1], "w") as zipped:
        for name, content in members.items():
            zipped.writestr(f"repository/{name}", content)


def test_pacs_downloads_as_a_suite_and_only_its_images_are_unpacked(mirror, empty_cache):
    members = {
        f"PACS/{domain}/{name}": png(np.zeros((8, 8, 3)))
        for domain in PACS.digests
        for name in ("dog/n02_1-4.png", "house/056_0004.jpg", "dog/notes.txt")
    }
    serve(mirror, PACS, members)
    task = suites.SUITES["pacs"].load("photo+cartoon->sketch", seed=0)
    assert (task.problem.source_y.tolist(), task.truth.tolist()) == ([0, 1, 0, 1], [0, 1])
    assert not list(empty_cache.rglob("notes.txt"))


def test_an_archive_that_lacks_a_domain_is_refused(mirror):
    serve(mirror, PACS, {"PACS/photo/dog/1.png": png(np.zeros((8, 8, 3)))})
    with pytest.raises(ShiftaxError, match="holds no art_painting images"):
        PACS.folder("photo", data_dir=None)


def test_mnist_m_downloads_and_is_cropped_to_the_frame_of_mnist(mirror):
    x = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3))
    members = {f"mnist_m/mnist_m_test/0000000{n}.png": png(image) for n, image in enumerate(x)}
    labels = "00000001.png 7\r\n00000000.png 2\r\n"
    serve(mirror, MNIST_M, members | {"mnist_m/mnist_m_test_labels.txt": labels})
    loaded = load_images("mnistm", shape=(28, 28, 3), data_dir=None)
    np.testing.assert_array_equal(loaded.x, x[::-1, 2:30, 2:30])
    assert loaded.y.tolist() == [7, 2]
    with pytest.raises(ShiftaxError, match="The split of mnistm"):
        load_images("mnistm", split="train", data_dir=None)


def test_a_copy_of_svhn_is_read_and_named_and_a_damaged_one_refused(tmp_path, mirror):
    (tmp_path / "colour_digits").mkdir()
    path, x = tmp_path / "colour_digits/svhn.npz", np.full((2, 32, 32, 3), 90, np.uint8)
    np.savez(path, x=x, y=np.int8([0, 9]))
    with pytest.warns(ShiftaxWarning, match="svhn is the copy .* of 2 images"):
        loaded = load_images("svhn", data_dir=tmp_path)
    assert (loaded.x.shape, loaded.x.max(), loaded.y.tolist()) == ((2, 28, 28, 1), 90, [0, 9])
    for arrays in ({"x": x, "y": [1, 10]}, {"x": x / 255, "y": [0, 1]}, {"x": x}):
        np.savez(path, **arrays)
        with pytest.raises(ShiftaxError, match="Could not read digits"):
            load_images("svhn", data_dir=tmp_path)
