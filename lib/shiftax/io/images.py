"""Folders and lists of images: their files, their classes, and the pixels that backbones read."""

import contextlib
import dataclasses
import os
import re
import struct
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from shiftax.errors import ShiftaxError
from shiftax.io.tabular import text

_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
_OTHER_IMAGE_SUFFIXES = {".avif", ".bmp", ".dng", ".gif", ".heic", ".heif", ".jxl", ".tif", ".tiff"}
# Archivers and file servers fill these with thumbnails and metadata under the images' own names.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# A line of a list file: a path, which may hold spaces, and the number of a class.
_LISTED = re.compile(
    r"\s*\"?(.+?\.(?:jpe?g|jpe|jfif|png|webp))\"?[\s,;]+(\d{1,9})[\s,;]*", re.IGNORECASE
)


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
        check_header(path)
    return ImageFolder(root, paths, labels, warnings)


def is_list(path: Path) -> bool:
    """Whether it is a text file that lists images, to judge by its first lines."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with text.opened(path, None) as stream:
        first = [line for line in stream.read(5000).splitlines() if line.strip()][:5]
    return any(map(_LISTED.fullmatch, first))


def read_list(path: Path) -> ImageFolder:
    """Reads lines of `path label`, as TLlib has them, and checks the images' headers.

    The paths start from the file's folder or, if the first image is not there, from the one above.
    """
    with text.opened(path, None) as stream:
        entries, lines = list[tuple[str, str]](), stream.read().splitlines()
    for number, line in enumerate(lines, 1):
        if found := _LISTED.fullmatch(line):
            entries.append((found[1].replace("\\", "/"), f"{int(found[2]):09}"))
        elif line.strip(" \t,;") and (entries or _LISTED.match(f"{line.split()[0]} 0")):
            raise ShiftaxError(
                f"{path}, line {number}: write the path of a JPEG, PNG or WebP image, a space, "
                "and the number of its class."
            )
    roots = path.parent, path.absolute().parent.parent
    root = next((one for one in roots if (one / entries[0][0]).exists()), path.parent)
    paths = [root / name for name, _ in entries]
    for image in paths:
        check_header(image)
    return ImageFolder(root, paths, [label for _, label in entries])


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


MAX_PIXELS = 80_000_000  # below the size at which Pillow starts to warn
RESIZED_SIDE = 256
# `ImageOps.exif_transpose` also rewrites the other tags, and fails if a camera mistyped one.
_TURN_FOR_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageRows:
    """Looks like a uint8 array [n, size, size, 3], but decodes only the rows that are asked for.

    Each image is turned upright, put on white if it is transparent, resized so that its shorter
    side is 256, and cropped to the central `size` pixels. Threads may share an instance.
    """

    dtype = np.dtype(np.uint8)

    def __init__(self, paths: Sequence[Path | str], *, size: int = 224) -> None:
        if not 0 < size <= RESIZED_SIDE:
            raise ShiftaxError(f"The image size must be from 1 to {RESIZED_SIDE}, not {size}.")
        self.paths = np.array([Path(path) for path in paths], dtype=object)
        self._size = size
        self.shape = (len(self.paths), size, size, 3)

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, rows: np.ndarray) -> "ImageRows":
        """Some of the rows, which stay on disk."""
        return ImageRows(self.paths[rows].tolist(), size=self._size)

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        paths = np.asarray(self.paths[rows])
        pixels = np.empty(paths.shape + self.shape[1:], self.dtype)
        for index, path in np.ndenumerate(paths):
            pixels[index] = _decode(path, self._size)
        return pixels


def check_header(path: Path) -> None:
    """Refuses an oversized image, or a file that is no image, without decoding it."""
    with _opened(path):
        pass


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ShiftaxError(
            f"{path} has more than {MAX_PIXELS // 10**6} million pixels. Scale it down."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise ShiftaxError(
            f"{path} is damaged, or is not a JPEG, PNG or WebP image. Replace or remove it."
        ) from error
    except (OSError, SyntaxError, ValueError, struct.error) as error:  # Pillow raises all four.
        raise unreadable(path, error) from error


def unreadable(path: Path, error: Exception) -> ShiftaxError:
    cause = getattr(error, "strerror", None) or error
    return ShiftaxError(f"Cannot read the image {path} ({cause}). Replace or remove it.")


def _decode(path: Path, size: int) -> np.ndarray:
    with _opened(path) as image:
        # A large JPEG decodes several times faster at a reduced scale.
        image.draft(None, (2 * RESIZED_SIDE, 2 * RESIZED_SIDE))
        turn = _TURN_FOR_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        image = _to_rgb(image if turn is None else image.transpose(turn))
    # Resizing just the crop keeps a long, thin image from growing huge.
    side = min(image.size) * size / RESIZED_SIDE
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")
