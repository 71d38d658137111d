"""From image files to the square RGB arrays that the backbones read."""

import contextlib
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from shiftax.errors import ShiftaxError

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
        self._paths = np.array([Path(path) for path in paths], dtype=object)
        self._size = size
        self.shape = (len(self._paths), size, size, 3)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        paths = np.asarray(self._paths[rows])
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
