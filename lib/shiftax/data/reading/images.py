"""Folders and lists of images: their files, their classes, and the pixels that backbones read.

A labelled folder holds a folder for each class, directly or inside ``images/``. Folders within a
class folder belong to that class. A source with only one class, or with an image outside every
class folder, is an error. An unlabelled folder may be flat or nested. Images are sorted by folder
and then by name, and symbolic links are followed.

JPEG, PNG, WebP, TIFF, BMP, GIF and the other formats that Pillow decodes are read if the file has
one of their suffixes, in either letter case. An animation or a TIFF stack gives its first frame.
Hidden files, folders such as ``__MACOSX``, icons, EPS and files that are not images are skipped.
HEIC, JPEG XL and DNG files are left out with a warning that counts them. An image of over 80
million pixels is refused by its header, before anything is embedded. A broken image is an error
that names the file.

Each image is turned upright by its EXIF orientation, composited on white if it is transparent, and
converted to RGB. Colour profiles are not applied. ``siglip`` gets the whole image, resized
bicubically to 224 × 224 pixels, as in its training. For the other backbones, the image is resized
so that its shorter side is 256 pixels, and is cropped to the central 224 × 224.

Grey images with 16 or 32 bits or with floats, and PNG and TIFF files with 16 bits of colour, are
scaled to 8 bits. All such images of a folder or a list share one `white_level`, so cameras of
different depths belong in different sources. NaN is black, and a negative pixel is an error. A
saved model prepares new images with the white level of its target.
"""

import contextlib
import copy
import dataclasses
import functools
import math
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from shiftax.data.reading.tabular import text
from shiftax.errors import ShiftaxError

# Pillow would run Ghostscript on EPS, and cannot decode the next five. The others are icons.
_SKIPPED_FORMATS = {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF", "CUR", "ICNS", "ICO"}
Image.init()
_FORMATS = [name for name in Image.ID if name not in _SKIPPED_FORMATS]
_SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
_OTHER_IMAGE_SUFFIXES = {".avif", ".dng", ".heic", ".heif", ".jxl"} - _SUFFIXES
# Archivers and file servers fill these with thumbnails and metadata under the images' own names.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# A line of a list file: a path, which may hold spaces, and the number of a class.
_LISTED = re.compile(r'[\s,;"]*+(.*?[^\s,;"])"?[\s,;]+"?(\d{1,9})(?:\.0*)?[\s,;"]*')
_ANY_SUFFIX = "|".join(map(re.escape, _SUFFIXES | _OTHER_IMAGE_SUFFIXES))
_NAMES_AN_IMAGE = re.compile(rf"({_ANY_SUFFIX})\b", re.IGNORECASE)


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
    """Lists the images at any depth under `folder`, and checks their headers.

    Args:
        folder: for labels, it holds a folder for each class, directly or inside `images/`.
        labelled: True demands two classes or more, False reads none, and None reads them if the
            folder is laid out that way.
    """
    root = Path(folder)
    if not root.is_dir():
        cause = "is not a folder" if root.exists() else "does not exist"
        raise ShiftaxError(f"{root} {cause}. Give a folder of images.")
    files = list(_visible_files(root, ancestors=frozenset()))
    paths = [path for path in files if path.suffix.lower() in _SUFFIXES]
    others = [path for path in files if path.suffix.lower() in _OTHER_IMAGE_SUFFIXES]
    if not paths:
        remedy = f"Convert files such as {others[0]}." if others else "Check the path."
        raise ShiftaxError(f"{root} holds no images that can be read. {remedy}")
    labels = None
    if labelled is not False:
        try:
            labels = _labels(root, paths)
        except ShiftaxError:
            if labelled:
                raise
    for path in paths:
        check_header(path)
    if not others:
        return ImageFolder(root, paths, labels)
    warning = (
        f"Left out {len(others)} image(s) in other formats, such as {others[0]}. "
        "Convert them to JPEG or PNG to use them."
    )
    return ImageFolder(root, paths, labels, (warning,))


def is_list(path: Path) -> bool:
    """Whether it is a text file that lists images, to judge by its first lines."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with text.opened(path, None) as stream:
        first = [line for line in stream.read(5000).splitlines() if line.strip()][:5]
    return any(_NAMES_AN_IMAGE.search(line) and _LISTED.fullmatch(line) for line in first)


def read_list(path: Path) -> ImageFolder:
    """Reads lines of `path label`, as TLlib has them, and checks the images' headers.

    The paths start from the file's folder or, if the first image is not there, from the one above.
    Lines at the top that neither name an image nor end in a number are headings.
    """
    with text.opened(path, None) as stream:
        lines = stream.read().splitlines()
    entries: list[tuple[str, str]] = []
    for number, line in enumerate(lines, 1):
        if found := _LISTED.fullmatch(line):
            entries.append((found[1].replace("\\", "/"), f"{int(found[2]):09}"))
        elif line.strip(" \t,;") and (entries or _NAMES_AN_IMAGE.search(line)):
            raise ShiftaxError(
                f"{path}, line {number}: write an image's path, a space, and its class's number."
            )
    roots = path.parent, path.absolute().parent.parent
    root = next((one for one in roots if (one / entries[0][0]).exists()), path.parent)
    # A list that was written on macOS may have its accents decomposed.
    paths = [
        root / (name if (root / name).exists() else unicodedata.normalize("NFC", name))
        for name, _ in entries
    ]
    for image in paths:
        check_header(image)
    return ImageFolder(root, paths, [label for _, label in entries])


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
# Pillow's name for colour with 16 bits a channel, in big-endian, little-endian or native order.
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")


class ImageRows:
    """Looks like a uint8 array [n, size, size, 3], but decodes only the rows that are asked for.

    Each image is turned upright, and put on white if it is transparent. With `crop` it is resized
    so that its shorter side is 256, and cropped to the central `size` pixels; without, it is
    resized whole. `white` is by default the images' `white_level`. Threads may share an instance.
    """

    dtype = np.dtype(np.uint8)

    def __init__(
        self,
        paths: Sequence[Path | str],
        *,
        size: int = 224,
        crop: bool = True,
        white: float | None = None,
    ) -> None:
        if not 0 < size <= RESIZED_SIDE:
            raise ShiftaxError(f"The image size must be from 1 to {RESIZED_SIDE}, not {size}.")
        self.paths = np.array([Path(path) for path in paths], dtype=object)
        self.shape = (len(self.paths), size, size, 3)
        self._crop = crop
        self._white = functools.cache(lambda: white or white_level(paths))

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, rows: np.ndarray) -> "ImageRows":
        """Some of the rows, which stay on disk."""
        taken = copy.copy(self)
        taken.paths = self.paths[rows]
        taken.shape = (len(taken.paths), *self.shape[1:])
        return taken

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        paths = np.asarray(self.paths[rows])
        pixels = np.empty(paths.shape + self.shape[1:], self.dtype)
        for index, path in np.ndenumerate(paths):
            pixels[index] = self._decode(path)
        return pixels

    def _decode(self, path: Path) -> np.ndarray:
        with _opened(path) as file:
            # A large JPEG decodes several times faster at a reduced scale.
            file.draft(None, (2 * RESIZED_SIDE, 2 * RESIZED_SIDE))
            values = _deep_values(path, file)
            file.load()  # This turns a TIFF upright, and removes its orientation.
            turn = _TURN_FOR_ORIENTATION.get(file.getexif().get(ExifTags.Base.Orientation, 1))
            image: Image.Image = file
            if values is not None:
                scaled = np.multiply(values, 256 / (self._white() or 1), dtype=np.float32)
                image = Image.fromarray(np.minimum(scaled, 255).astype(np.uint8))
                if file.mode == "RGBA":
                    image.putalpha(file.getchannel("A"))
            image = _to_rgb(image)
        image = image if turn is None else image.transpose(turn)
        return resized(image, self.shape[1], crop=self._crop)


def resized(image: Image.Image, size: int = 224, *, crop: bool) -> np.ndarray:
    """The pixels of an RGB image, [size, size, 3]. `crop` is as for `ImageRows`."""
    # Resizing just the crop keeps a long, thin image from growing huge.
    side = min(image.size) * size / RESIZED_SIDE
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side) if crop else None
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box))


def white_level(paths: Iterable[Path | str]) -> float | None:
    """The value that is white in the images with over 8 bits a channel, if there are any.

    It is the least power of 4 that none of them exceeds, such as 4,096 for a 12-bit camera. The
    images share it, so that a dark one stays darker than the others.
    """
    peaks = []
    for path in map(Path, paths):
        with _opened(path) as image:
            if (values := _deep_values(path, image)) is not None:
                peaks.append(float(values.max()))
    return 4.0 ** math.ceil(math.log2(max(peaks) or 1) / 2) if peaks else None


def check_header(path: Path) -> None:
    """Refuses an oversized image, or a file that is no image, without decoding it."""
    with _opened(path):
        pass


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a path, Pillow maps the file into memory, and then garbles a rotated TIFF.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ShiftaxError(
            f"{path} has more than {MAX_PIXELS // 10**6} million pixels. Scale it down."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise ShiftaxError(
            f"{path} is damaged, or is no image that Pillow can read. Replace or remove it."
        ) from error
    except ShiftaxError:
        raise
    except Exception as error:  # The errors of Pillow's decoders share no base.
        raise unreadable(path, error) from error


def unreadable(path: Path, error: Exception) -> ShiftaxError:
    cause = getattr(error, "strerror", None) or error
    return ShiftaxError(f"Cannot read the image {path} ({cause}). Replace or remove it.")


def _deep_values(path: Path, image: ImageFile.ImageFile) -> np.ndarray | None:
    """The pixels of a newly opened image, without alpha, if they have over 8 bits a channel."""
    if image.mode[0] in "IF":
        values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
        if values.min() < 0:
            raise ShiftaxError(f"{path} has negative pixels. Shift them to start at 0.")
        return values
    if not _DEEP_COLOUR.search(str(image.tile)):
        return None
    # Pillow keeps only the high bytes of colour. Told the other byte order, it keeps the low ones.
    with _opened(path) as low:
        low.tile = [tile._replace(args=_byte_swapped(tile.args)) for tile in low.tile]
        return (np.asarray(image, np.uint16) << 8 | np.asarray(low))[..., :3]


def _byte_swapped(arguments: str | tuple | None) -> str | tuple:
    if isinstance(arguments, tuple):
        return _byte_swapped(arguments[0]), *arguments[1:]
    assert arguments is not None  # They name a mode that `_DEEP_COLOUR` matches.
    order = arguments[-1].replace("N", sys.byteorder[0].upper())
    return arguments[:-1] + {"B": "L", "L": "B"}[order]


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")
