"""Images and texts to features through a frozen backbone. Each is computed once and then cached.

The cache is one SQLite file for each backbone, set of weights and kind of device. An image's key is
the SHA-256 of its file together with the white level, so an image that is moved, renamed or
repeated is not embedded again. A text's key is its SHA-256. Each batch is saved as soon as it is
done, so an interrupted run resumes where it stopped. If everything is in the cache, the backbone is
neither downloaded nor loaded.

The files are in ``embeddings/`` under ``SHIFTAX_CACHE_DIR``, or under the user's cache folder,
which is ``~/.cache/shiftax`` on Linux. They take about 4 bytes for each feature, are never pruned,
and are safe to delete. Each row has a checksum, and a damaged row or file is computed again. If the
cache lacks a row and cannot be written, a temporary file takes its place.

On a CPU, up to eight threads each decode and embed one image at a time. On an accelerator each
thread takes 32 images. Only a few batches of pixels are in memory at once, however large the folder
is.
"""

import atexit
import contextlib
import functools
import hashlib
import os
import re
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from shiftax.data.reading import images
from shiftax.errors import ShiftaxError
from shiftax.models import backbones, minilm
from shiftax.runtime import files, threads

# Raise this when a change to decoding or to a network changes the features.
_CACHE_VERSION = 2
_ACCELERATOR_BATCH_SIZE = 32
_ARRAYS_AT_A_TIME = 128
# Texts are padded to the least of these lengths that holds them. Each length is compiled once.
_TEXT_LENGTHS = (16, 32, 64, minilm.MAX_TOKENS)
_TOKENS_IN_A_BATCH = 512
_THREADS = min(max(os.cpu_count() or 2, 2), 8)
# The positions of some rows at a time, with their features.
_Batches = Iterator[tuple[Iterable[int], np.ndarray]]
_Compute = Callable[[list[int]], _Batches]
_Progress = Callable[[int, int], None]


def embed(
    paths: Sequence[Path | str],
    *,
    backbone: str,
    weights: Path | str | None = None,
    progress: _Progress | None = None,
    white: float | None = None,
) -> np.ndarray:
    """Gives the features of each image, as float32 [n, feature size].

    Features are cached by the content of the image and of the weights, and by the kind of device,
    as soon as they are computed. The network is loaded only if some image is new.

    Args:
        paths: image files.
        backbone: one of `backbones.NAMES`.
        weights: a safetensors file, in place of the download from the Hugging Face hub.
        progress: called with the number of new images done and their total, if there are any.
        white: by default, the `images.white_level` of the paths.
    """
    return cached(paths, backbone=backbone, weights=weights, progress=progress, white=white)[:]


def cached(
    paths: Sequence[Path | str],
    *,
    backbone: str,
    weights: Path | str | None = None,
    progress: _Progress | None = None,
    white: float | None = None,
    lower_stages: bool = False,
) -> "CachedRows":
    """As `embed`, but the rows stay on disk. They may be the maps of a ResNet's lower stages."""
    shape = backbones.maps_shape(backbone) if lower_stages else (backbones.feature_size(backbone),)
    checksum = backbones.checksum(backbone, weights=weights)[:16]
    white = white or images.white_level(paths)
    keys = [_content_key(Path(path)) + str(white).encode() for path in paths]
    # An image's maps are a hundred times as large as its features, so they get half precision.
    dtype = "<f2" if lower_stages else "<f4"
    name = f"{backbone}{'-maps' * lower_stages}-{checksum}"

    def compute(new: list[int]) -> _Batches:
        network = FrozenNetwork(backbone, weights=weights, lower_stages=lower_stages)
        waiting = iter(new)
        chosen = [paths[at] for at in new]
        rows = images.ImageRows(chosen, crop=backbones.crops(backbone), white=white)
        for batch in network.stream(rows):
            yield [next(waiting) for _ in batch], batch

    return _filled(CachedRows(name, keys, shape, dtype), compute, progress)


def embed_arrays(x: np.ndarray, *, backbone: str, progress: _Progress | None = None) -> np.ndarray:
    """As `embed`, for grey or RGB images as bytes, [n, height, width, channels]."""
    keys = [hashlib.sha256(str(one.shape).encode() + one.tobytes()).digest() for one in x]
    name = f"{backbone}-{backbones.checksum(backbone, weights=None)[:16]}"

    def enlarged(at: int) -> np.ndarray:
        in_colour = np.broadcast_to(x[at], (*x.shape[1:3], 3))
        return images.resized(Image.fromarray(in_colour), crop=backbones.crops(backbone))

    def compute(new: list[int]) -> _Batches:
        network = FrozenNetwork(backbone)
        for start in range(0, len(new), _ARRAYS_AT_A_TIME):
            part = new[start : start + _ARRAYS_AT_A_TIME]
            yield part, np.concatenate([*network.stream(np.stack([*map(enlarged, part)]))])

    return _filled(CachedRows(name, keys, (backbones.feature_size(backbone),)), compute, progress)[
        :
    ]


def embed_texts(texts: Sequence[str], *, progress: _Progress | None = None) -> np.ndarray:
    """Gives MiniLM's embedding of each text, as float32 [n, 384], cached as an image's is."""
    keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
    name = f"minilm-{minilm.WEIGHTS.sha256[:16]}"

    def compute(new: list[int]) -> _Batches:
        for positions, batch in text_encoder().stream([texts[at] for at in new]):
            yield np.take(new, positions).tolist(), batch

    return _filled(CachedRows(name, keys, (minilm.WIDTH,)), compute, progress)[:]


def _filled(rows: "CachedRows", compute: _Compute, progress: _Progress | None) -> "CachedRows":
    """Starts a damaged cache afresh. A temporary file stands in for one that cannot be written."""
    try:
        try:
            return rows.fill(compute, progress)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):  # The file itself is sound.
                raise
            rows.path.unlink(missing_ok=True)
            return rows.fill(compute, progress)
    except (OSError, sqlite3.Error):
        rows.path = _temporary_folder() / rows.path.name
    try:
        return rows.fill(compute, progress)
    except sqlite3.Error as error:
        raise ShiftaxError(
            f"Cannot store the features ({error}). Set SHIFTAX_CACHE_DIR to a folder with room."
        ) from error


@functools.cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="shiftax-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


class CachedRows:
    """Looks like an array with a row for each key, but reads only those that are asked for."""

    def __init__(self, name: str, keys: list[bytes], shape: tuple[int, ...], dtype: str = "<f4"):
        """`name` tells networks and their weights apart, and `shape` is that of one row."""
        # Each kind of device rounds in its own way, and a mix of them would look like a shift.
        device = re.sub(r"\W+", "_", jax.local_devices()[0].device_kind.lower())
        self.path = files.cache_folder() / f"embeddings/{name}-{device}-v{_CACHE_VERSION}.sqlite"
        self.shape, self.dtype = (len(keys), *shape), np.dtype(dtype)
        self._keys = np.array(keys, dtype=object)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        keys = self._keys[rows]
        values = np.empty((len(keys), *self.shape[1:]), self.dtype)
        with self._opened() as cache:  # A connection serves only the thread that made it.
            for row, key in zip(values, keys, strict=True):
                if (found := _stored(cache, key)) is None:
                    raise ShiftaxError(f"{self.path} was changed while in use. Start again.")
                row[:] = np.frombuffer(found, self.dtype).reshape(row.shape)
        return values

    def fill(self, compute: _Compute, progress: _Progress | None) -> "CachedRows":
        """Computes and stores the rows that are missing or damaged."""
        with self._opened() as cache:
            new = {key: at for at, key in enumerate(self._keys) if _stored(cache, key) is None}
            done = 0
            for positions, batch in compute([*new.values()]) if new else ():
                with cache:
                    for at, x in zip(positions, batch.astype(self.dtype), strict=True):
                        key, content = self._keys[at], x.tobytes()
                        entry = key, content, zlib.crc32(key + content)
                        cache.execute("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", entry)
                done += len(batch)
                if progress:
                    progress(done, len(new))
        return self

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """SQLite keeps the cache whole when a run is killed, or when two runs share it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self.path, timeout=300)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, x BLOB, crc)")
            yield cache


def _stored(cache: sqlite3.Connection, key: bytes) -> bytes | None:
    """A row's bytes, if they are whole. SQLite itself does not notice damage within a value."""
    query = "SELECT CAST(x AS BLOB), crc FROM features WHERE key = ?"
    content, crc = cache.execute(query, (key,)).fetchone() or (None, None)
    return content if content and zlib.crc32(key + content) == crc else None


class FrozenNetwork:
    """A backbone, compiled for one batch size and fed by several threads."""

    def __init__(
        self, backbone: str, *, weights: Path | str | None = None, lower_stages: bool = False
    ) -> None:
        module, self._variables = backbones.load(
            backbone, weights=weights, part="lower_stages" if lower_stages else "whole"
        )

        def forward(variables: dict, images: jax.Array) -> object:
            outputs = module.apply(variables, images.astype("float32") / 255, training=False)
            return outputs["fc7"] if isinstance(outputs, dict) else outputs

        self._forward = jax.jit(forward)
        # XLA leaves cores idle within one batch, so an image on each core is faster.
        self._batch_size = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH_SIZE

    def stream(self, images: images.ImageRows | np.ndarray) -> Iterator[np.ndarray]:
        """Yields the features of uint8 images in order, with a few batches in memory at a time."""
        starts = range(0, len(images), self._batch_size)
        jobs = (functools.partial(self._run_batch, images, start) for start in starts)
        return threads.in_order(jobs, _THREADS)

    def _run_batch(self, images: images.ImageRows | np.ndarray, start: int) -> np.ndarray:
        batch = images[start : start + self._batch_size]
        # Filling up the last batch saves a second compilation.
        full = np.resize(batch, (self._batch_size, *batch.shape[1:]))
        return np.asarray(self._forward(self._variables, full))[: len(batch)]


class TextEncoder:
    """MiniLM with its tokenizer. Texts of like length share a batch."""

    def __init__(self) -> None:
        self.tokenize, self._variables = minilm.tokenizer(), minilm.load()
        self._forward = jax.jit(minilm.MiniLM().apply)

    def stream(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the positions of some of the texts with their embeddings, shortest first."""
        ids = self.tokenize([text.encode(errors="replace").decode() for text in texts])
        sizes = np.searchsorted(_TEXT_LENGTHS, [*map(len, ids)])
        jobs = []
        for size, length in enumerate(_TEXT_LENGTHS):
            rows, count = np.flatnonzero(sizes == size), _TOKENS_IN_A_BATCH // length
            batches = (rows[start : start + count] for start in range(0, len(rows), count))
            jobs += [functools.partial(self._run_batch, ids, batch, length) for batch in batches]
        return threads.in_order(jobs, _THREADS)

    def _run_batch(
        self, ids: list[list[int]], positions: np.ndarray, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        batch = np.full((_TOKENS_IN_A_BATCH // length, length), -1, np.int32)
        for row, at in zip(batch, positions, strict=False):
            row[: len(ids[at])] = ids[at]
        features = self._forward(self._variables, np.maximum(batch, 0), batch >= 0)
        return positions, np.asarray(features)[: len(positions)]


text_encoder = functools.cache(TextEncoder)


def _content_key(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise images.unreadable(path, error) from error
