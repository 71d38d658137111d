"""Folders of photographs: which files are images, and which class each belongs to."""

import dataclasses
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from shiftax.data import pixels
from shiftax.errors import ShiftaxError

_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
_OTHER_IMAGE_SUFFIXES = {".avif", ".bmp", ".dng", ".gif", ".heic", ".heif", ".jxl", ".tif", ".tiff"}
# Archivers and file servers fill these with thumbnails and metadata under the images' own names.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


@dataclasses.dataclass(frozen=True)
class ImageFolder:
    """The images under a folder.

    Attributes:
        root: the folder that was scanned.
        paths: each image, starting with `root`, sorted by folder and then by name.
        labels: the class of each image, or None if classes were not read.
        warnings: a sentence, if images in other formats were left out.
    """

    root: Path
    paths: list[Path]
    labels: list[str] | None
    warnings: tuple[str, ...] = ()


def scan(folder: Path | str, *, labelled: bool | None) -> ImageFolder:
    """Lists the JPEG, PNG and WebP images at any depth under `folder`, and checks their headers.

    Args:
        folder: for labels, it holds a folder for each class, directly or inside `images/`.
        labelled: True demands two classes or more, False reads none, and None reads them if the
            folder is laid out that way.
    """
    root = Path(folder)
    if not root.is_dir():
        cause = "is not a folder" if root.exists() else "does not exist"
        raise ShiftaxError(f"{root} {cause}. Give a folder of images.")
    paths, warnings = _image_paths(root)
    labels = None
    if labelled is not False:
        try:
            labels = _labels(root, paths)
        except ShiftaxError:
            if labelled:
                raise
    for path in paths:
        pixels.check_header(path)
    return ImageFolder(root, paths, labels, warnings)


def _image_paths(root: Path) -> tuple[list[Path], tuple[str, ...]]:
    files = list(_visible_files(root, ancestors=frozenset()))
    paths = [path for path in files if path.suffix.lower() in _SUFFIXES]
    others = [path for path in files if path.suffix.lower() in _OTHER_IMAGE_SUFFIXES]
    if not paths:
        remedy = f"Convert files such as {others[0]}." if others else "Check the path."
        raise ShiftaxError(f"{root} holds no JPEG, PNG or WebP images. {remedy}")
    if not others:
        return paths, ()
    return paths, (
        f"Left out {len(others)} image(s) in other formats, such as {others[0]}. "
        "Convert them to JPEG, PNG or WebP to use them.",
    )


def _visible_files(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Walks in sorted order and follows links, except one that leads back up."""
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError as error:
        raise ShiftaxError(f"Cannot list the folder {folder} ({error.strerror}).") from error
    for name, is_folder in entries:
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        if is_folder:
            yield from _visible_files(folder / name, ancestors | {real})
        else:
            yield folder / name


def _labels(root: Path, paths: list[Path]) -> list[str]:
    routes = [path.relative_to(root).parts for path in paths]
    if all(route[0].lower() == "images" for route in routes):
        root, routes = root / routes[0][0], [route[1:] for route in routes]
    if loose := [route[0] for route in routes if len(route) == 1]:
        raise ShiftaxError(
            f"{root / loose[0]} is not in a class folder. "
            f"Put each image in a folder named for its class, inside {root}."
        )
    # macOS may store an accented name decomposed; the class is the same one.
    labels = [unicodedata.normalize("NFC", route[0]) for route in routes]
    if len(set(labels)) == 1:
        has_subfolders = any(len(route) > 2 for route in routes)
        remedy = (
            f"If that is an extra folder level, give {root / routes[0][0]} instead."
            if has_subfolders
            else "Add a folder for each of the other classes."
        )
        raise ShiftaxError(f"{root} has only one class, {labels[0]!r}. {remedy}")
    return labels
