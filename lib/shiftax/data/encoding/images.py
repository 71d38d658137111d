"""An array of images as features: its pixels, or what a frozen backbone makes of them.

By default, images of up to 1,024 pixels (32 × 32), and those with other than 1 or 3 channels, get a
feature for each value of each pixel, scaled from 0 to 1. There may be up to 50,000 of those, and
the domains must have one shape. Larger images get the features of ``siglip``, and the domains may
then differ in size. ``backbone`` overrules the choice, with a network's name or ``"pixels"``.

To a model, the image is one column, so its importance and its drift do not tell pixels apart.
"""

import dataclasses
import math
from typing import ClassVar

import numpy as np

from shiftax.data.reading.table import Table
from shiftax.data.reading.tabular import arrays, limits
from shiftax.errors import ShiftaxError
from shiftax.runtime.progress import progress_bar

# On Office-31 its features transfer best of those that were measured.
DEFAULT_BACKBONE = "siglip"
PIXELS = "pixels"
# A backbone was trained on photographs, and would enlarge such an image sevenfold.
_MOST_PIXELS_BY_DEFAULT = 32 * 32


@dataclasses.dataclass(frozen=True)
class Images:
    """Encodes a table's `images`.

    Attributes:
      backbone: A pretrained network's name, or `PIXELS`.
      shape: Of one image's features, which for pixels is [height, width, channels].
      column: The position in the table.
    """

    title: ClassVar[str] = "Images"
    backbone: str
    shape: tuple[int, ...]
    column: int = 0

    @staticmethod
    def fit(x: np.ndarray, backbone: str | None) -> "Images":
        """By default, small images and those that are neither grey nor RGB stay pixels."""
        _, height, width, channels = x.shape
        is_photograph = height * width > _MOST_PIXELS_BY_DEFAULT and channels in (1, 3)
        backbone = backbone or (DEFAULT_BACKBONE if is_photograph else PIXELS)
        if backbone == PIXELS:
            return Images(backbone, x.shape[1:])
        from shiftax.models import backbones  # Flax is slow to load.

        return Images(backbone, (backbones.feature_size(backbone),))

    @property
    def pieces(self) -> tuple[str, ...]:
        return ("pixel" if self.backbone == PIXELS else "embedding",) * math.prod(self.shape)

    def __call__(self, table: Table, domain: str = "target") -> np.ndarray:
        if (x := table.images) is None:
            raise arrays.not_images(table.name)
        if self.backbone == PIXELS:
            if x.shape[1:] != self.shape:
                raise ShiftaxError(
                    f"The images of {table.name} have the shape {x.shape[1:]}, and the source's "
                    f"{self.shape}. Convert them to one shape, or name a backbone."
                )
            if x[0].size > limits.MAX_COLUMNS:
                raise ShiftaxError(
                    f"An image of {table.name} is past the limit of {limits.MAX_COLUMNS:,} values. "
                    "Shrink the images, name a backbone, or train your network with deep.fit."
                )
            limits.check_size(f"{table.name}, as pixels,", columns=x[0].size, cells=x.size)
            return x.reshape(len(x), -1) / arrays.white(x)
        if x.shape[3] not in (1, 3):
            raise ShiftaxError(
                f"{table.name} has {x.shape[3]} channels, and {self.backbone} takes 1 or 3. "
                f"Drop the others, or make the backbone {PIXELS!r}."
            )
        from shiftax.data.reading.embedding import embed_arrays

        with progress_bar(f"Embedding {table.name}") as progress:
            in_bytes = x if x.dtype == np.uint8 else np.rint(255 * x).astype(np.uint8)
            features = embed_arrays(in_bytes, backbone=self.backbone, progress=progress)
        return features.astype(np.float64)

    def describe(self) -> str:
        if self.backbone == PIXELS:
            return "The images' pixels are the features. For photographs, name a backbone."
        return f"The images were embedded by {self.backbone}."
