import zipfile

import pytest
from PIL import Image

from shiftax.benchmarks.datasets import office31
from shiftax.benchmarks.datasets.tfds_images import load_images
from shiftax.errors import ShiftaxError


@pytest.fixture
def archive(mirror, tmp_path, monkeypatch):
    """Serves a small archive in the real one's layout, and expects its digests."""
    path = mirror / office31.ARCHIVE_URL.split("/")[-1]
    digests = {}
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("repository/README.md", "Not an image")
        for domain in office31.DIGESTS:
            for name, grey in [("mug", 200), ("bike", 40)]:
                image = tmp_path / domain / "images" / name / "frame_0001.jpg"
                image.parent.mkdir(parents=True)
                Image.new("RGB", (30, 20), (grey,) * 3).save(image)
                zipped.write(image, f"repository/data/Office31/{image.relative_to(tmp_path)}")
            digests[domain] = office31.digest(tmp_path / domain)
    monkeypatch.setattr(office31, "DIGESTS", digests)
    return path


def test_one_download_gives_every_domain(archive):
    webcam = office31.office31_folder("webcam", data_dir=None)
    archive.unlink()
    assert sorted(path.name for path in webcam.parent.iterdir()) == ["amazon", "dslr", "webcam"]
    assert len(office31.image_paths(office31.office31_folder("dslr", data_dir=None))) == 2


@pytest.mark.parametrize("fault", ["checksum", "zip file"])
def test_a_bad_archive_leaves_nothing(archive, empty_cache, fault):
    if fault == "checksum":
        with zipfile.ZipFile(archive, "a") as zipped:
            zipped.writestr("repository/data/Office31/webcam/images/mug/more.jpg", "")
    else:
        archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(ShiftaxError, match=f"(?s){fault}.*DIR/office31/amazon"):
        office31.office31_folder("amazon", data_dir=None)
    assert not list((empty_cache / "downloads/office31").iterdir())


def test_the_builder_makes_each_domain_a_split(archive):
    x, y = load_images("office31", split="dslr", shape=(4, 4, 1), data_dir=None)
    assert (x[:, 0, 0, 0].tolist(), y.tolist()) == ([40, 200], [0, 1])


def test_the_real_images_have_the_expected_digests(benchmark_data):
    data_dir = benchmark_data("office31")
    for domain, expected in office31.DIGESTS.items():
        assert office31.content_digest(domain, data_dir=data_dir) == expected


@pytest.mark.slow
def test_the_real_images_are_prepared(benchmark_data):
    x, y = load_images("office31", split="webcam", data_dir=benchmark_data("office31"))
    assert (len(x), set(y)) == (795, set(range(31)))
