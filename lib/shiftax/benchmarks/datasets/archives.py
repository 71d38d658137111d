"""Office-31, PACS and MNIST-M, from the data folder or from a repository's archive."""

import dataclasses
import hashlib
import re
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from shiftax.benchmarks.datasets import downloads
from shiftax.errors import ShiftaxError, check_choice
from shiftax.runtime import files


@dataclasses.dataclass(frozen=True)
class Archive:
    """A set of images in a GitHub repository.

    Attributes:
        name: Its folder inside a data folder.
        url: The zip file of one commit.
        root: The folder of the repository that holds a folder for each domain.
        members: A regular expression for the files to keep, inside a domain's folder.
        digests: Each domain's `digest`, or None if that is not known. GitHub does not promise that
            an archive's own bytes stay the same.
    """

    name: str
    url: str
    root: str
    members: str
    digests: Mapping[str, str | None]

    def folder(self, domain: str, *, data_dir: Path | None) -> Path:
        """Gives the folder of one domain, and downloads all of them if it is not at hand."""
        check_choice(f"A domain of {self.name}", domain, self.digests)
        name = f"{self.name}/{domain}"
        if found := downloads.find(name, data_dir=data_dir):
            return found
        try:
            with files.locked(downloads.cached("")):
                if not downloads.cached(name).exists():  # Another process may have held the lock.
                    self._download(downloads.cached(self.name))
        except (OSError, zipfile.BadZipFile, zlib.error, ShiftaxError) as error:
            what = f"its folder {self.root}{domain}"
            raise downloads.download_error(
                self.url, error, what, name, data_dir=data_dir
            ) from error
        return downloads.cached(name)

    def paths(self, folder: Path) -> list[Path]:
        """A domain's files, in the same order on every system."""
        every = sorted(folder.rglob("*"), key=Path.as_posix)
        is_member = re.compile(self.members).fullmatch
        return [path for path in every if is_member(path.relative_to(folder).as_posix())]

    def digest(self, folder: Path) -> str:
        """The SHA-256 of the names and bytes of a domain's files."""
        total = hashlib.sha256()
        for path in self.paths(folder):
            total.update(path.relative_to(folder).as_posix().encode())
            total.update(path.read_bytes())
        return total.hexdigest()

    def content_digest(self, domain: str, *, data_dir: Path | None) -> str | None:
        """The digest of what `folder` would give, without downloading anything."""
        found = downloads.find(f"{self.name}/{domain}", data_dir=data_dir)
        return self.digest(found) if found else self.digests[domain]

    def _download(self, destination: Path) -> None:
        destination.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination) as name:
            draft = Path(name)
            downloads.download(self.url, draft / "archive.zip")
            self._extract(draft / "archive.zip", draft)
            for domain, expected in self.digests.items():
                if not (draft / domain).exists():
                    raise ShiftaxError(f"it holds no {domain} images")
                if expected and self.digest(draft / domain) != expected:
                    raise ShiftaxError(f"the checksum of the {domain} images does not match")
            for domain in self.digests:
                if not (destination / domain).exists():
                    (draft / domain).rename(destination / domain)

    def _extract(self, archive_path: Path, folder: Path) -> None:
        with zipfile.ZipFile(archive_path) as archive:
            for member in archive.namelist():
                if match := re.fullmatch(rf"[^/]+/{self.root}(\w+/(?:{self.members}))", member):
                    path = folder / match[1]
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(archive.read(member))


OFFICE31 = Archive(
    "office31",
    "https://github.com/syorami/DDC-transfer-learning/archive/"
    "9090f7fdd7c149c6158c5145b516abee97bb0944.zip",
    "data/Office31/",
    r"images/\w+/\w+\.jpg",
    {
        "amazon": "05655dd660e60a446cfa21a669fe0d3581dbdb3185d5423f8c73202c6991507b",
        "dslr": "402a6a639eb1c797eb7f87c9df3a4ce747572f99c41ff9aca01d3f3cf7316616",
        "webcam": "79cd59f1c88553e3d7bef44763b51ef3dc99edc929da39c5c3c97c35ec3e92e8",
    },
)
PACS = Archive(
    "pacs",
    "https://github.com/MachineLearning2020/Homework3-PACS/archive/"
    "d586a6cf3db84896fb6cc465c7bf51bdaf6d65d8.zip",
    "PACS/",
    r"\w+/[\w-]+\.(?:jpg|png)",
    dict.fromkeys(("photo", "art_painting", "cartoon", "sketch")),
)
MNIST_M = Archive(
    "mnistm",
    "https://github.com/ShichengChen/Domain-Adversarial-Training-of-Neural-Networks/archive/"
    "dae4e088b27b9e0d6c8d586fa9972f86c97cb503.zip",
    "",
    r"mnist_m_test/\w+\.png|mnist_m_test_labels\.txt",
    {"mnist_m": None},
)
