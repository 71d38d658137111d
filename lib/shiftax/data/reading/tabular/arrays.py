"""NumPy and MATLAB files, and arrays that are given in Python.

An array with two axes is a table, one with three is windows of a signal, and one with four is
images. An ``.npy`` file holds only that array, so a source's labels come from ``--source_labels``.
Nothing is unpickled.

In an ``.npz`` or ``.mat`` file, including version 7.3, the features are the only array besides the
labels, or the one named ``x``, ``features``, ``fts``, ``fea``, ``feas``, ``data``, ``embeddings``
or ``images``. They may be a SciPy sparse matrix. The labels are the vector that ``--label`` names,
or else ``y``, ``label``, ``labels``, ``gnd`` or ``target``. A matrix is transposed if the number of
labels shows that its samples are columns. A vector ``path`` is copied to the predictions, and
structs are passed over.

Images have the axes [rows, height, width, channels], and grey images need their last axis too.
Pixels run from 0 to 255 or from 0 to 1, and uint8 always means the former. Other ranges are
refused, and so is an array whose channels seem to come first.
"""

import contextlib
import dataclasses
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from shiftax.data.reading import matlab
from shiftax.data.reading.tabular import limits, windows
from shiftax.data.reading.tabular.cells import whole_if_possible
from shiftax.data.reading.tabular.sheet import Request, Sheet, listed, name_key, positional_names
from shiftax.errors import ShiftaxError
from shiftax.runtime import memory

_FEATURE_NAMES = ("x", "features", "fts", "fea", "feas", "data", "embeddings", "images")
_LABEL_NAMES = ("y", "label", "labels", "gnd", "target")
_ROUNDING = 1e-3
_IMAGE_AXES = "(rows, height, width, channels)"
_PLAIN_ARRAYS = "of plain arrays. Python objects need pickle, so save text with .astype(str)."


@contextlib.contextmanager
def open_npz(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        limits.check_unpacked_size(path)
        with np.load(path, allow_pickle=False) as saved:
            is_sparse = {"format", "shape", "data"} <= saved.keys()
            variables = {"x": scipy.sparse.load_npz(path)} if is_sparse else saved
            opened = _from_variables(str(path), variables, request)
    except ShiftaxError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ShiftaxError(f"{path} is damaged, or is not an .npz file {_PLAIN_ARRAYS}") from error
    yield opened


@contextlib.contextmanager
def open_npy(path: Path, request: Request) -> Iterator[Sheet]:
    if request.need_labels:
        raise ShiftaxError(f"{path} holds only features. Give its labels with --source_labels.")
    yield _from_variables(str(path), {"x": load_npy(path)}, request)


def load_npy(path: Path) -> np.ndarray:
    """Mapped rather than read, so that one past the limits is refused at once."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (EOFError, ValueError) as error:
        raise ShiftaxError(f"{path} is damaged, or is not an .npy file {_PLAIN_ARRAYS}") from error


@contextlib.contextmanager
def open_mat(path: Path, request: Request) -> Iterator[Sheet]:
    found = {name: _from_matlab(value) for name, value in matlab.read_variables(path).items()}
    variables = {name: value for name, value in found.items() if value is not None}
    if not variables and found:
        raise ShiftaxError(
            f"{path} holds no matrix outside a struct or an object ({listed(list(found))}). "
            "Save a struct's fields with save(file, '-struct', name)."
        )
    yield _from_variables(str(path), variables, request)


def _matrix(name: str, given: matlab.Matrix) -> np.ndarray:
    """Checks an array-like or a sparse matrix, and makes it dense."""
    try:
        values = given if scipy.sparse.issparse(given) else np.asarray(given)
    except ValueError as error:
        raise ShiftaxError(f"The rows of {name} differ in length.") from error
    if values.ndim != 2:
        raise ShiftaxError(
            f"{name} has the shape {values.shape}. Reshape it to (samples, features), for signals "
            f"to (rows, time, channels), or for images to {_IMAGE_AXES}."
        )
    limits.check_size(name, rows=values.shape[0], columns=values.shape[1])
    if not isinstance(values, np.ndarray):
        memory.check_room(values)
        return values.toarray()
    # NumPy sees bfloat16 and its kin as raw bytes.
    return values.astype(float) if values.dtype.kind == "V" and not values.dtype.names else values


def sheet(name: str, values: matlab.Matrix, *, rows: int | None = None) -> Sheet:
    """Opens a matrix, windows of a signal, or images. `rows` is the number of labels, if any."""
    if are_images(values):
        if isinstance(values, list | tuple) and len({*map(np.shape, values)}) > 1:
            raise ShiftaxError(f"The images of {name} differ in shape. Resize them to one.")
        images = _checked_images(name, np.asarray(values), rows)
        brightness = pd.DataFrame(images.mean(axis=(1, 2, 3)) / white(images))
        return Sheet(name, ["image"], [brightness], images=images)
    if windows.are_windows(values):
        found = windows.checked(name, values, rows=rows)
        levels = pd.DataFrame(found.levels())
        return Sheet(name, windows.channel_names(found.channels), [levels], windows=found)
    frame = pd.DataFrame(_matrix(name, values), copy=False)
    return Sheet(name, positional_names(frame.shape[1]), [frame])


def are_images(values: object) -> bool:
    """Whether this is an array with four axes, or a list of arrays with three."""
    if isinstance(values, list | tuple):
        return len(values) > 0 and np.asarray(values[0], object).ndim == 3
    return len(getattr(values, "shape", ())) == 4


def check_kind(sheet: Sheet, request: Request) -> None:
    """Refuses images, a signal or a table for a source of another kind, or with other channels."""
    columns, ignored = request.columns or (), {*map(name_key, request.ignore)}
    are_channels = all(re.fullmatch(r"channel \d+", name) for name in columns)
    if [*columns] == ["image"]:
        if sheet.windows is not None or sheet.header[:2] == positional_names(2):
            raise not_images(sheet.name)
    elif sheet.images is not None:
        raise unexpected_images(sheet.name)
    elif sheet.windows is None:
        is_bare = sheet.header[: len(columns) + 2] == positional_names(len(columns) + 2)
        if are_channels and is_bare:
            raise windows.not_windows(sheet.name)
    elif not are_channels:
        raise windows.not_a_table(sheet.name)
    elif (offered := {*windows.channel_names(sheet.windows.channels)} - ignored) != {*columns}:
        raise ShiftaxError(
            f"{sheet.name} has {len(offered):,} channels, and the source {len(columns):,}. "
            f"Give both the same channels in the same order, as {windows.AXES}."
        )


def unexpected_images(name: str) -> ShiftaxError:
    return ShiftaxError(f"{name} holds images, and the source does not.")


def not_images(name: str) -> ShiftaxError:
    return ShiftaxError(
        f"The source holds images, and {name} does not. Give it as {_IMAGE_AXES}, even for one "
        "image or one channel."
    )


def white(images: np.ndarray) -> int:
    """The value of a white pixel in checked images."""
    return 255 if images.dtype == np.uint8 else 1


def _checked_images(name: str, x: np.ndarray, rows: int | None) -> np.ndarray:
    """Gives bytes, or float32 from 0 to 1."""
    if 0 in x.shape:
        raise ShiftaxError(f"{name} has the shape {x.shape}, and so holds no pixels.")
    has_channels_first = x.shape[1] <= 4 < x.shape[3]
    if has_channels_first or (rows != len(x) and rows in x.shape):
        raise ShiftaxError(
            f"{name} has the shape {x.shape}, so its axes look swapped. "
            f"Reorder them to {_IMAGE_AXES}."
        )
    limits.check_bytes(name, x.nbytes)
    if x.dtype == np.uint8:
        return x
    if x.dtype.kind not in "biuf":
        raise ShiftaxError(f"The pixels of {name} must be numbers, and not {x.dtype}.")
    low, high = x.min(), x.max()
    if low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return x.astype(np.float32, copy=False)
    # Fractions that overshoot 1 must not be taken for a very dark image.
    if low >= 0 and high <= 255 + _ROUNDING and (high > 16 or not (x % 1).any()):
        return x.astype(np.float32) / 255
    raise ShiftaxError(
        f"The pixels of {name} run from {low:.4g} to {high:.4g}. "
        "Scale or clip them to run from 0 to 255, or from 0 to 1."
    )


def _from_matlab(value: object) -> matlab.Matrix | None:
    """Unwraps a vector's cells, and makes whole doubles integers. Structs and objects give None."""
    if not isinstance(value, np.ndarray):
        return value if scipy.sparse.issparse(value) else None
    if value.dtype.names:
        return None
    is_vector = value.ndim == 2 and 1 in value.shape
    if not is_vector or (windows.are_windows(value) and value.flat[0].size > 1):
        return value
    if value.dtype == object:
        held = [
            cell.item() if np.size(cell) == 1 and hasattr(cell, "item") else ""
            for cell in value.flat
        ]
        return np.fromiter(held, object).reshape(value.shape)
    return whole_if_possible(value) if value.dtype.kind == "f" else value


def _from_variables(name: str, variables: Mapping[str, matlab.Matrix], request: Request) -> Sheet:
    label = request.label or "label"
    label_key = _first_of([label, *_LABEL_NAMES], variables)
    carried = [key for key in variables if key == "path" or key in request.ignore]
    rest = [key for key in variables if key != label_key and key not in carried]
    feature_key = rest[0] if len(rest) == 1 else _first_of(_FEATURE_NAMES, rest)
    if feature_key is None or (label_key is None and request.need_labels):
        raise ShiftaxError(
            f"{name} holds {listed(list(variables)) or 'nothing'}. "
            "Save the features as 'x' and the labels as 'y'."
        )
    beside = {key: _vector(name, key, variables[key]) for key in carried}
    x = variables[feature_key]
    if label_key is not None:
        beside[label] = _vector(name, label_key, variables[label_key])
        if x.ndim == 2 and x.shape[0] != len(beside[label]) == x.shape[1]:
            x = x.T  # The labels show that the samples are columns.
    rows = len(beside[label]) if label_key else None
    features = sheet(f"{name}: {feature_key!r}", x, rows=rows)
    (frame,) = features.blocks
    for key, values in beside.items():
        if len(values) != len(frame):
            raise ShiftaxError(
                f"{name} has {len(frame):,} rows of features, but {len(values):,} of {key!r}."
            )
        frame[key] = values
    blocks = [frame.set_axis(range(1, len(frame) + 1))]
    header = [*features.header, *beside]
    return dataclasses.replace(features, name=name, header=header, blocks=blocks, carried=carried)


def _first_of(names: Sequence[str], keys: Collection[str]) -> str | None:
    return next((key for name in names for key in keys if key.lower() == name.lower()), None)


def _vector(name: str, key: str, values: object) -> np.ndarray:
    if not isinstance(values, np.ndarray) or values.size != max(values.shape, default=1):
        raise ShiftaxError(f"{name}: {key!r} must be a vector, with one value for each sample.")
    return np.char.decode(values.ravel()) if values.dtype.kind == "S" else values.ravel()
