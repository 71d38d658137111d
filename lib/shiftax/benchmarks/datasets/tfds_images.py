"""Image classification sets from tensorflow-datasets, as arrays."""

import hashlib
from pathlib import Path

import numpy as np

from shiftax.benchmarks.datasets.archives import OFFICE31
from shiftax.benchmarks.datasets.digits import DIGIT_FILES, from_own_files
from shiftax.benchmarks.datasets.downloads import content_digest
from shiftax.benchmarks.datasets.matrices import Domain
from shiftax.errors import check_choice
from shiftax.runtime.files import cache_folder, locked, replacing

DIGIT_SHAPE = (28, 28, 1)


def load_images(
    name: str,
    *,
    split: str | None = None,
    shape: tuple[int, ...] | None = DIGIT_SHAPE,
    data_dir: Path | None,
) -> Domain:
    """Loads a whole split as uint8 [n, height, width, channels], always in the same order.

    With no `shape` it keeps the set's own, and images of many sizes become 256 × 256.

    `name` is "mnist", "usps", "svhn", "mnistm", "office31" (whose splits are its domains), or any
    image classification set that is already prepared in `data_dir` or in TFDS's own folder. The
    default split is "train", but of "mnistm" it is "test", which is its only one here.
    """
    default = "test" if name == "mnistm" else "train"
    if name == "mnistm" and split:
        check_choice("The split of mnistm", split, [default])
    split = split or default
    is_special = name in ("svhn", "mnistm") and split == default
    if is_special and (found := from_own_files(name, shape or (32, 32, 3), data_dir)):
        return found
    is_ours = name in DIGIT_FILES or name == "office31"
    identity = _file_digests(name, data_dir) if is_ours else _prepared_files(name, data_dir)
    folder = cache_folder() / "tfds" / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    decoded = folder / f"{hashlib.sha256(repr((split, shape)).encode()).hexdigest()[:16]}.npz"
    if not decoded.exists():
        # TFDS is slow to load, and not needed the second time.
        from shiftax.benchmarks.datasets import tfds_builders

        if is_ours:
            with locked(folder):
                builder = tfds_builders.prepare(name, folder, data_dir=data_dir)
        else:
            builder = tfds_builders.find_prepared(name, data_dir=data_dir)
        domain = tfds_builders.decode(builder, split, shape)
        with replacing(decoded) as draft:
            np.savez(draft, x=domain.x, y=domain.y)
    with np.load(decoded) as arrays:
        return Domain(arrays["x"], arrays["y"])


def _file_digests(name: str, data_dir: Path | None) -> object:
    """Keeps what was prepared from other files of the same names from being reused."""
    if name == "office31":
        return [OFFICE31.content_digest(domain, data_dir=data_dir) for domain in OFFICE31.digests]
    splits = DIGIT_FILES[name].files.values()
    return [content_digest(file, data_dir=data_dir) for files in splits for file in files]


def _prepared_files(name: str, data_dir: Path | None) -> object:
    from shiftax.benchmarks.datasets import tfds_builders

    folder = Path(tfds_builders.find_prepared(name, data_dir=data_dir).data_dir).resolve()
    return [(str(path), path.stat().st_mtime_ns) for path in sorted(folder.iterdir())]
