"""tensorflow-datasets builders that need no TensorFlow, which its own builders of these sets do."""

import contextlib
import io
import itertools
import logging
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core import constants, read_only_builder, registered

from shiftax.benchmarks.datasets.archives import OFFICE31
from shiftax.benchmarks.datasets.digits import DIGIT_FILES, SPLITS, converted
from shiftax.benchmarks.datasets.downloads import data_folder
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.data.reading.images import RESIZED_SIDE
from shiftax.errors import ShiftaxError

Examples = Iterator[tuple[int, dict[str, object]]]


def _batched(items: Iterable[object], size: int) -> Iterator[list[object]]:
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

    def __init__(self, *, files_dir: Path | None = None, **options: object):
        self.files_dir = files_dir
        # The other format that is read without TensorFlow, array_record, exists only for Linux.
        super().__init__(**{"file_format": "parquet", **options})

    def _describe(
        self, image: tfds.features.Image, label: tfds.features.ClassLabel
    ) -> tfds.core.DatasetInfo:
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

    def _split_generators(self, dl_manager: object) -> dict[str, Examples]:
        files = DIGIT_FILES[self.DIGITS]
        domains = {split: files.read(split, data_dir=self.files_dir) for split in SPLITS}
        return {split: self._generate_examples(*domain) for split, domain in domains.items()}

    def _generate_examples(self, images: np.ndarray, digits: np.ndarray) -> Examples:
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

    def _split_generators(self, dl_manager: object) -> dict[str, Examples]:
        paths = {
            domain: OFFICE31.paths(OFFICE31.folder(domain, data_dir=self.files_dir))
            for domain in OFFICE31.digests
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


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """TFDS reports each step in the log, in progress bars and on standard output."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    tfds.disable_progress_bar()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)


@_quietly()
def prepare(name: str, folder: Path, *, data_dir: Path | None) -> tfds.core.DatasetBuilder:
    """Prepares one of shiftax's own sets in `folder`, unless it is there already."""
    builder = BUILDERS[name](data_dir=folder, files_dir=data_dir)
    if not builder.is_prepared():
        print(f"Preparing {name}, which is needed only once", file=sys.stderr)
        builder.download_and_prepare()
    return tfds.builder_from_directory(builder.data_dir)


@_quietly()
def find_prepared(name: str, *, data_dir: Path | None) -> tfds.core.DatasetBuilder:
    """Finds a set that the user prepared, in the data folder or in TFDS's own."""
    places = [data_folder(data_dir), constants.get_default_data_dir()]
    folders = [str(place) for place in places if place]
    for folder in folders:
        # A name that TFDS cannot parse raises ValueError.
        with contextlib.suppress(registered.DatasetNotFoundError, ValueError):
            return read_only_builder.builder_from_files(name, data_dir=folder)
    raise ShiftaxError(
        f"No image set named {name!r} is prepared in {' or '.join(folders)}.\n"
        f"Choose from {', '.join(BUILDERS)}, or prepare it with tensorflow-datasets first."
    )


@_quietly()
def decode(builder: tfds.core.DatasetBuilder, split: str, shape: tuple[int, ...] | None) -> Domain:
    """Decodes a whole split to that shape, or its own, in the order in which it is stored."""
    info = builder.info
    if split not in list(info.splits):
        raise ShiftaxError(
            f"{info.name} has no split {split!r}. Choose from {', '.join(info.splits)}."
        )
    image_key, label_key = _image_and_label(info)
    height, width, channels = shape or info.features[image_key].shape
    shape = (height or RESIZED_SIDE, width or RESIZED_SIDE, channels)
    decoders = {image_key: tfds.decode.SkipDecoding()}
    images, labels = [], []
    for record in _records(builder, split):
        example = info.features.deserialize_example_np(record, decoders=decoders)
        images.append(converted(Image.open(io.BytesIO(example[image_key])), shape))
        labels.append(example[label_key])
    if len(labels) != info.splits[split].num_examples:
        raise ShiftaxError(
            f"{builder.data_dir} holds {len(labels):,} of the {info.splits[split].num_examples:,} "
            f"images of {split!r}. Remove it and prepare it again, in another file format."
        )
    x, y = np.stack(images), np.array(labels, np.int32)
    if (y < 0).any():
        raise ShiftaxError(f"The split {split!r} of {info.name} has no labels. Choose another.")
    return Domain(x, y)


def _image_and_label(info: tfds.core.DatasetInfo) -> tuple[str, str]:
    keys = info.supervised_keys or ("image", "label")
    kinds = (tfds.features.Image, tfds.features.ClassLabel)
    for key, kind in zip(keys, kinds, strict=False):
        if not (
            isinstance(key, str) and key in info.features and isinstance(info.features[key], kind)
        ):
            raise ShiftaxError(f"{info.name} is not a set of images with one class label each.")
    return keys[0], keys[1]


def _records(builder: tfds.core.DatasetBuilder, split: str) -> Iterable[bytes]:
    if builder.info.file_format in tfds.core.FileFormat.with_random_access():
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        return builder.as_data_source(split, deserialize_method=raw)
    return _tfrecords(builder.info.splits[split].filepaths)


def _tfrecords(paths: Iterable[Path]) -> Iterator[bytes]:
    """Reads TFDS's default format, for which TFDS itself needs TensorFlow."""
    for path in paths:
        with path.open("rb") as stream:
            # A record is its length, a CRC, its bytes and another CRC.
            while header := stream.read(12):
                (length,) = struct.unpack("<Q4x", header)
                yield stream.read(length + 4)[:length]
