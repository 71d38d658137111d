"""The Office-31 photographs, from the data folder or from a repository's archive."""

import hashlib
import re
import tempfile
import zipfile
import zlib
from pathlib import Path

from shiftax import files
from shiftax.benchmarks.datasets import downloads
from shiftax.errors import ShiftaxError

ARCHIVE_URL = (
    "https://github.com/syorami/DDC-transfer-learning/archive/"
    "9090f7fdd7c149c6158c5145b516abee97bb0944.zip"
)
# GitHub does not promise that an archive's bytes stay the same, so the images are checked.
DIGESTS = {
    "amazon": "05655dd660e60a446cfa21a669fe0d3581dbdb3185d5423f8c73202c6991507b",
    "dslr": "402a6a639eb1c797eb7f87c9df3a4ce747572f99c41ff9aca01d3f3cf7316616",
    "webcam": "79cd59f1c88553e3d7bef44763b51ef3dc99edc929da39c5c3c97c35ec3e92e8",
}
_IMAGE_IN_ARCHIVE = re.compile(r"[^/]+/data/Office31/(\w+/images/\w+/\w+\.jpg)")


def office31_folder(domain: str, *, data_dir: Path | None) -> Path:
    """Gives the folder of one domain, which holds `images/<class>/*.jpg`."""
    if domain not in DIGESTS:
        raise ShiftaxError(f"office31 has no domain {domain!r}. Choose from {', '.join(DIGESTS)}.")
    name = f"office31/{domain}"
    if found := downloads.find(name, data_dir=data_dir):
        return found
    try:
        with files.locked(downloads.cached("")):
            if not downloads.cached(name).exists():  # Another process may have held the lock.
                _download(downloads.cached("office31"))
    except (OSError, zipfile.BadZipFile, zlib.error, ShiftaxError) as error:
        what = f"its folder data/Office31/{domain}"
        raise downloads.download_error(ARCHIVE_URL, error, what, name, data_dir=data_dir) from error
    return downloads.cached(name)


def image_paths(folder: Path) -> list[Path]:
    """A domain's images, in the same order on every system."""
    return sorted(folder.glob("images/*/*.jpg"), key=Path.as_posix)


def content_digest(domain: str, *, data_dir: Path | None) -> str:
    """The digest of what `office31_folder` would give, without downloading anything."""
    found = downloads.find(f"office31/{domain}", data_dir=data_dir)
    return digest(found) if found else DIGESTS[domain]


def digest(folder: Path) -> str:
    """The SHA-256 of the names and bytes of a domain's images."""
    total = hashlib.sha256()
    for path in image_paths(folder):
        total.update(path.relative_to(folder).as_posix().encode())
        total.update(path.read_bytes())
    return total.hexdigest()


def _download(destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination) as name:
        draft = Path(name)
        downloads.download(ARCHIVE_URL, draft / "archive.zip")
        _extract_images(draft / "archive.zip", draft)
        for domain, expected in DIGESTS.items():
            if digest(draft / domain) != expected:
                raise ShiftaxError(f"the checksum of the {domain} images does not match")
        for domain in DIGESTS:
            if not (destination / domain).exists():
                (draft / domain).rename(destination / domain)


def _extract_images(archive_path: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive_path) as archive:
        for member in archive.namelist():
            if match := _IMAGE_IN_ARCHIVE.fullmatch(member):
                image = folder / match[1]
                image.parent.mkdir(parents=True, exist_ok=True)
                image.write_bytes(archive.read(member))
