"""Finds a benchmark's files: in the data folder, in the cache, or by a checked download."""

import dataclasses
import gzip
import hashlib
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from shiftax.errors import ShiftaxError
from shiftax.runtime.files import cache_folder, replacing


@dataclasses.dataclass(frozen=True)
class RemoteFile:
    """A public file.

    Attributes:
        name: Its path inside a data folder.
        url: Where it is downloaded from.
        sha256: The digest of its bytes (uncompressed, for `.gz`), or None if that is not known.
    """

    name: str
    url: str
    sha256: str | None


def fetch(
    file: RemoteFile, *, data_dir: Path | None, check: Callable[[Path], object] | None = None
) -> Path:
    """Gives a local copy of `file`. A download is kept only if its checksum and `check` pass."""
    if found := find(file.name, data_dir=data_dir):
        return found
    # `pooch.retrieve` would hash the compressed bytes, and keep a file that fails `check`.
    with replacing(cached(file.name)) as draft:
        try:
            download(file.url, draft)
            if file.sha256 and _digest(draft) != file.sha256:
                raise ShiftaxError("the checksum does not match")
            if check:
                check(draft)
        except (OSError, ShiftaxError) as error:
            raise download_error(file.url, error, "it", file.name, data_dir=data_dir) from error
    return cached(file.name)


def content_digest(file: RemoteFile, *, data_dir: Path | None) -> str | None:
    """The digest of what `fetch` would give, without downloading anything."""
    found = find(file.name, data_dir=data_dir)
    return _digest(found) if found else file.sha256


def find(name: str, *, data_dir: Path | None) -> Path | None:
    """Looks for a file or folder in the data folder, then in the cache."""
    folder = data_folder(data_dir)
    places = [folder / name, cached(name)] if folder else [cached(name)]
    return next((place for place in places if place.exists()), None)


def data_folder(data_dir: Path | None) -> Path | None:
    """The folder that the caller or else the environment names. It is never written to."""
    named = data_dir or os.environ.get("SHIFTAX_DATA_DIR")
    if not named:
        return None
    folder = Path(named).expanduser()
    if not folder.is_dir():
        raise ShiftaxError(f"{folder} is not a folder. Check --data_dir and SHIFTAX_DATA_DIR.")
    return folder


def cached(name: str) -> Path:
    return cache_folder() / "downloads" / name


def download(url: str, destination: Path) -> None:
    """Raises `OSError`, of which the errors of `requests` are kinds, if the transfer fails."""
    import pooch

    print(f"Downloading {url}", file=sys.stderr)
    pooch.HTTPDownloader(progressbar=sys.stderr.isatty())(url, destination, None)


def download_error(
    url: str, cause: Exception, what: str, name: str, *, data_dir: Path | None
) -> ShiftaxError:
    """Says why a download failed, and where to put `what` by hand."""
    import requests

    reason = str(cause).rstrip(".")
    if isinstance(cause, requests.HTTPError) and cause.response is not None:
        reason = f"the server answered {cause.response.status_code}"
    elif isinstance(cause, requests.RequestException):
        reason = "no connection, or a broken one"
    folder = data_folder(data_dir)
    place = folder / name if folder else f"DIR/{name}, and pass --data_dir=DIR"
    return ShiftaxError(
        f"Could not download {url}: {reason}.\nGet {what} another way and save it as {place}."
    )


def _digest(path: Path) -> str:
    # Mirrors compress the same bytes differently.
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ShiftaxError(f"{path} is not a whole gzip file.") from error
