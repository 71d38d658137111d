"""Prepares, finds and decodes tensorflow-datasets sets, quietly and without TensorFlow."""

import contextlib
import io
import logging
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core import constants, read_only_builder, registered

from shiftax.data.benchmarks import Domain
from shiftax.data.downloads import data_folder
from shiftax.data.tfds_builders import BUILDERS
from shiftax.errors import ShiftaxError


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
def decode(builder: tfds.core.DatasetBuilder, split: str, size: int) -> Domain:
    """Decodes a whole split into grey squares, in the order in which it is stored."""
    info = builder.info
    if split not in list(info.splits):
        raise ShiftaxError(
            f"{info.name} has no split {split!r}. Choose from {', '.join(info.splits)}."
        )
    image_key, label_key = _image_and_label(info)
    # Pillow takes every kind of image straight to grey.
    decoders = {image_key: tfds.decode.SkipDecoding()}
    images, labels = [], []
    for record in _records(builder, split):
        example = info.features.deserialize_example_np(record, decoders=decoders)
        grey = Image.open(io.BytesIO(example[image_key])).convert("L")
        images.append(np.asarray(grey.resize((size, size), Image.Resampling.BILINEAR)))
        labels.append(example[label_key])
    if len(labels) != info.splits[split].num_examples:
        raise ShiftaxError(
            f"{builder.data_dir} holds {len(labels):,} of the {info.splits[split].num_examples:,} "
            f"images of {split!r}. Remove it and prepare it again, in another file format."
        )
    x, y = np.stack(images)[..., None], np.array(labels, np.int32)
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
