"""tensorflow-datasets builders that need no TensorFlow, which its own builders of these sets do."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from PIL import Image

from shiftax.data import office31
from shiftax.data.digit_files import DIGIT_FILES, SPLITS

Examples = Iterator[tuple[int, dict[str, Any]]]


def _batched(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


# TFDS 4.9.10 skips items between batches, so its Parquet writer loses most records.
tfds.core.file_adapters._batched = _batched
# TFDS has no public switch for its look-ups in Google Cloud Storage.
tfds.core.utils.gcs_utils._is_gcs_disabled = True


class _ImageBuilder(tfds.core.GeneratorBasedBuilder):
    """Prepares into `data_dir` from the files in `files_dir`, the cache or a download."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, *, files_dir: Path | None = None, **options: Any):
        self.files_dir = files_dir
        # The other format that is read without TensorFlow, array_record, exists only for Linux.
        super().__init__(**{"file_format": "parquet", **options})

    def _describe(self, image: Any, label: Any) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict({"image": image, "label": label}),
            supervised_keys=("image", "label"),
            disable_shuffling=True,
        )


class _DigitBuilder(_ImageBuilder):
    DIGITS: str

    def _info(self) -> tfds.core.DatasetInfo:
        image = tfds.features.Image(shape=DIGIT_FILES[self.DIGITS].image_shape)
        return self._describe(image, tfds.features.ClassLabel(num_classes=10))

    def _split_generators(self, dl_manager: Any) -> dict[str, Examples]:
        files = DIGIT_FILES[self.DIGITS]
        domains = {split: files.read(split, data_dir=self.files_dir) for split in SPLITS}
        return {split: self._generate_examples(*domain) for split, domain in domains.items()}

    def _generate_examples(self, images: Any, digits: Any) -> Examples:
        for index, (pixels, digit) in enumerate(zip(images, digits, strict=True)):
            # TFDS would call TensorFlow to encode an array.
            yield index, {"image": Image.fromarray(pixels.squeeze()), "label": int(digit)}


class ShiftaxMnist(_DigitBuilder):
    """MNIST handwritten digits (LeCun et al. 1998)."""

    DIGITS = "mnist"


class ShiftaxUsps(_DigitBuilder):
    """USPS handwritten digits (Hull 1994)."""

    DIGITS = "usps"


class ShiftaxSvhn(_DigitBuilder):
    """Street View House Numbers, cropped to single digits (Netzer et al. 2011)."""

    DIGITS = "svhn"


class ShiftaxOffice31(_ImageBuilder):
    """Office-31 photographs (Saenko et al. 2010). Each domain is a split."""

    def _info(self) -> tfds.core.DatasetInfo:
        image = tfds.features.Image(encoding_format="jpeg")
        return self._describe(image, tfds.features.ClassLabel())

    def _split_generators(self, dl_manager: Any) -> dict[str, Examples]:
        paths = {
            domain: office31.image_paths(office31.office31_folder(domain, data_dir=self.files_dir))
            for domain in office31.DIGESTS
        }
        classes = {path.parent.name for images in paths.values() for path in images}
        self.info.features["label"].names = sorted(classes)
        return {domain: self._generate_examples(images) for domain, images in paths.items()}

    def _generate_examples(self, paths: list[Path]) -> Examples:
        for index, path in enumerate(paths):
            yield index, {"image": path, "label": path.parent.name}


BUILDERS = {
    "mnist": ShiftaxMnist,
    "usps": ShiftaxUsps,
    "svhn": ShiftaxSvhn,
    "office31": ShiftaxOffice31,
}
