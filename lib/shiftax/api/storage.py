"""The saved model's format, which docs/files.md describes: model.json, and plain arrays."""

import dataclasses
import datetime
import hashlib
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from shiftax import files
from shiftax.encoding.categories import Categories
from shiftax.encoding.encoder import Encoder
from shiftax.encoding.text import Text
from shiftax.errors import ShiftaxError
from shiftax.preprocessing import Scaling, steps
from shiftax.shallow import classifiers, heads, maps
from shiftax.shallow.estimators import TrainedEstimator
from shiftax.shallow.kernel_ridge import KernelMachine
from shiftax.shallow.neighbourhoods import Smoothed
from shiftax.shallow.stages import Fit
from shiftax.shallow.trees import Forest
from shiftax.tuning.evidence import Estimate
from shiftax.tuning.lessons import Lesson, Places
from shiftax.tuning.pipelines import Pipeline
from shiftax.tuning.votes import Noise, Vote

# Formats 2 and 3 only add parts, and fields that have defaults, so one reader serves all.
FORMAT_VERSION = 3

# These names, and the fields of their classes, are the format. To change one needs a new version.
_PARTS: dict[str, type] = {
    "encoder": Encoder,
    "categories": Categories,
    "text": Text,
    "estimate": Estimate,
    "vote": Vote,
    "lesson": Lesson,
    "places": Places,
    "noise": Noise,
    "pipeline": Pipeline,
    "scaling": Scaling,
    "rescale": steps.Rescale,
    "row_length": steps.RowLength,
    "square_root": steps.SquareRoot,
    "tails": steps.Tails,
    "components": steps.Components,
    "fit": Fit,
    "unit_rows": maps.UnitRows,
    "translate": maps.Translate,
    "project": maps.Project,
    "rectify": maps.Rectify,
    "append": maps.Append,
    "stretch": maps.Stretch,
    "kernel_project": maps.KernelProject,
    "neighbours": classifiers.Neighbours,
    "linear": classifiers.Linear,
    "random_layer": classifiers.RandomLayer,
    "kernel_machine": KernelMachine,
    "smoothed": Smoothed,
    "forest": Forest,
}
_PART_NAMES = {kind: name for name, kind in _PARTS.items()}
_ARRAYS_FILE = re.compile(r"arrays-[0-9a-f]{16}\.npz")
_READS = 10


def write(folder: Path, fields: Mapping[str, Any]) -> None:
    """New arrays get a new file name, so replacing model.json switches models in one step."""
    arrays: dict[str, Any] = {}
    model = {name: _encode(value, arrays) for name, value in fields.items()}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    packed = buffer.getvalue()
    name = f"arrays-{hashlib.sha256(packed).hexdigest()[:16]}.npz"
    document = {
        "format_version": FORMAT_VERSION,
        "arrays": name,
        "sha256": _checksum(model, packed),
        "model": model,
    }
    try:
        with files.locked(folder):
            files.clear_drafts(folder, "model|arrays-.*")
            _write_whole(folder / name, packed)
            _write_whole(folder / "model.json", json.dumps(document, indent=1).encode())
            for path in folder.iterdir():
                if _ARRAYS_FILE.fullmatch(path.name) and path.name != name:
                    path.unlink()
    except OSError as error:
        raise ShiftaxError(f"Cannot save the model in {folder} ({error.strerror}).") from error


def read(folder: Path, network: Any = None) -> dict[str, Any]:
    """The fields of a saved model."""
    if not (folder / "model.json").is_file():
        inside = folder / "model"
        remedy = f"Did you mean {inside}?" if inside.is_dir() else "Give a saved model's folder."
        raise ShiftaxError(f"{folder} holds no model.json. {remedy}")
    try:
        document, packed = _read_both(folder)
        if _checksum(document["model"], packed) != document["sha256"]:
            raise ValueError("its checksum does not match")
        with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
            arrays = dict(archive)
        return {name: _decode(value, arrays, network) for name, value in document["model"].items()}
    except ShiftaxError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ShiftaxError(
            f"The model in {folder} is damaged ({error}). Restore it from a copy, or fit it again."
        ) from error


def _read_both(folder: Path) -> tuple[dict[str, Any], bytes]:
    """Reads model.json and its arrays. It takes no lock, since the folder may be read-only."""
    for retries in reversed(range(_READS)):
        document = json.loads((folder / "model.json").read_bytes())
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise ShiftaxError(
                f"The model in {folder} has format {version}, which is newer than the "
                f"{FORMAT_VERSION} that this shiftax reads. Upgrade shiftax."
            )
        try:
            packed = (folder / Path(document["arrays"]).name).read_bytes()
            break
        except FileNotFoundError:  # A writer may just have replaced the model.
            if not retries:
                raise
    return document, packed


def _write_whole(path: Path, content: bytes) -> None:
    with files.replacing(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _checksum(model: Any, packed: bytes) -> str:
    """Of the metadata's values, not its bytes, so that changed line endings do no harm."""
    digest = hashlib.sha256(json.dumps(model, sort_keys=True).encode())
    digest.update(packed)
    return digest.hexdigest()


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Lists and scalars are themselves; all else is an object whose one key says what it is."""
    if isinstance(value, TrainedEstimator):
        raise ShiftaxError(
            "A model that ends in a scikit-learn estimator cannot be saved, as that needs pickle. "
            f"Use one of: {', '.join(dict.fromkeys(heads.CLASSIFIERS + heads.REGRESSORS))}."
        )
    if hasattr(value, "network_values"):  # Its class is not imported, as Flax is slow to load.
        return {"network": _encode(value.network_values(), arrays)["dict"]}
    if isinstance(value, Fit):
        value = dataclasses.replace(value, details=None, training=None)  # Neither predicts.
    if type(value) in _PART_NAMES:
        return {_PART_NAMES[type(value)]: _encode(vars(value), arrays)["dict"]}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray | jax.Array):
        # Both domains often share a map, which is then stored once.
        key = next((key for key, held in arrays.items() if held is value), str(len(arrays)))
        arrays[key] = value
        return {"array": key}
    if isinstance(value, dict):
        return {"dict": {name: _encode(item, arrays) for name, item in value.items()}}
    if type(value) in (list, tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, datetime.date):
        return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (str, int, float, bool):
        return value
    if dataclasses.is_dataclass(value) or callable(value):
        raise ShiftaxError(
            f"This model holds a {type(value).__name__}, which cannot be saved without pickle. "
            "A method of your own can be saved if its maps are of Project and Translate steps."
        )
    raise ShiftaxError(
        f"The label {value!r} is a {type(value).__name__}, which cannot be saved without pickle. "
        "Use text, numbers or dates as labels."
    )


def _decode(value: Any, arrays: Mapping[str, np.ndarray], network: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays, network) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    match kind:
        case "array":
            return arrays[content]
        case "tuple":
            return tuple(_decode(content, arrays, network))
        case "objects":
            return np.fromiter(_decode(content, arrays, network), object)
        case "date" | "datetime":
            return getattr(datetime, kind).fromisoformat(content)
    fields = {name: _decode(item, arrays, network) for name, item in content.items()}
    if kind == "network":
        from shiftax.methods.networks import NetworkFit

        if network is None:
            raise ShiftaxError(
                "This model was trained with your own network, whose code is not saved. "
                "Open it with shiftax.load(folder, network=...)."
            )
        return NetworkFit.of(fields, network)
    return fields if kind == "dict" else _PARTS[kind](**fields)
