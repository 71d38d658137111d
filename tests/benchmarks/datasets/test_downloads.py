import gzip
import hashlib

import pytest

from shiftax.benchmarks.datasets.downloads import RemoteFile, fetch
from shiftax.errors import ShiftaxError

CONTENT = b"some data" * 100


def remote(name="a.bin"):
    url = f"https://example.invalid/{name}"
    return RemoteFile(f"set/{name}", url, hashlib.sha256(CONTENT).hexdigest())


def test_downloads_once_into_the_cache(mirror, empty_cache, tmp_path, capsys):
    (mirror / "a.bin").write_bytes(CONTENT)
    path = fetch(remote(), data_dir=tmp_path)
    (mirror / "a.bin").unlink()
    assert fetch(remote(), data_dir=None) == path
    assert path.is_relative_to(empty_cache)
    assert path.read_bytes() == CONTENT
    assert capsys.readouterr().out == ""


def test_the_data_folder_comes_first(mirror, tmp_path, monkeypatch):
    (mirror / "a.bin").write_bytes(CONTENT)
    fetch(remote(), data_dir=None)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.bin").touch()
    assert fetch(remote(), data_dir=tmp_path) == tmp_path / "set/a.bin"
    monkeypatch.setenv("SHIFTAX_DATA_DIR", str(tmp_path))
    assert fetch(remote(), data_dir=None) == tmp_path / "set/a.bin"


def test_gzip_files_are_checked_by_their_content(mirror):
    (mirror / "a.gz").write_bytes(gzip.compress(CONTENT, 1))
    assert gzip.decompress(fetch(remote("a.gz"), data_dir=None).read_bytes()) == CONTENT


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("wrong.bin", "checksum does not match"),
        ("wrong.gz", "not a whole gzip file"),
        ("absent.bin", "answered 404"),
        ("hang-up.bin", "no connection, or a broken one"),
    ],
)
def test_a_failure_leaves_nothing_and_says_what_to_put_where(
    mirror, empty_cache, tmp_path, name, reason
):
    (mirror / "wrong.bin").write_bytes(b"other data")
    (mirror / "wrong.gz").write_bytes(gzip.compress(CONTENT)[:-9])
    with pytest.raises(ShiftaxError, match=reason) as error:
        fetch(remote(name), data_dir=tmp_path)
    assert remote(name).url in str(error.value)
    assert str(tmp_path / "set" / name) in str(error.value)
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


def test_a_mistyped_data_folder_does_not_start_a_download(mirror, tmp_path):
    with pytest.raises(ShiftaxError, match="typo is not a folder"):
        fetch(remote(), data_dir=tmp_path / "typo")
