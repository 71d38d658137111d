"""The saved model's format: a folder with model.json and a file of plain NumPy arrays.

model.json has four keys. `format_version` is 4, `arrays` is the name of the other file, `sha256` is
a checksum of both, and `model` holds the fields of a `Model`. There, lists and scalars stand for
themselves. Anything else is an object whose one key names its kind, such as `{"array": "3"}` or
`{"project": {"matrix": ...}}`. Labels may be text, numbers, booleans or dates.

Loading runs no code from the folder. So a model that ends in a scikit-learn estimator cannot be
saved, and one with the user's own network needs that module again. A deep method with the default
network is saved as its layers' matrices.

Saving writes the arrays under a new name, and then replaces model.json in one step, under a lock.
So a kill at any moment, or a second writer, leaves a whole model. A damaged model, or one of a
newer format, is refused. Every earlier format loads, by way of `shiftax.model.migrations`.
"""

import dataclasses
import datetime
import hashlib
import inspect
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from shiftax.data.encoding import kinds
from shiftax.data.encoding.categories import Categories
from shiftax.data.encoding.encoder import Encoder
from shiftax.data.encoding.images import Images
from shiftax.data.encoding.signals import Signals
from shiftax.data.encoding.text import Embedded, Text
from shiftax.data.reading.sampling import Sampling
from shiftax.data.reading.table import Cutting
from shiftax.diagnostics.calibration import Calibrated, Noise, Novelty
from shiftax.diagnostics.class_shares import Shares
from shiftax.diagnostics.drift import Summary
from shiftax.diagnostics.evidence import Estimate
from shiftax.ensemble.correction import Correction, Kernel, KernelInputs, NeighbourEmbedding
from shiftax.ensemble.method import Ensemble
from shiftax.ensemble.student import Student
from shiftax.errors import ShiftaxError
from shiftax.methods.predictors import Pipeline
from shiftax.model import migrations
from shiftax.model.migrations import Json
from shiftax.preprocessing import Scaling, steps
from shiftax.preprocessing.domains import TargetDomains
from shiftax.runtime import files
from shiftax.shallow import classifiers, heads, maps
from shiftax.shallow.heads.kernel import KernelMachine
from shiftax.shallow.heads.neighbour_graph import Smoothed
from shiftax.shallow.heads.scikit_learn import TrainedEstimator
from shiftax.shallow.heads.trees import Forest
from shiftax.shallow.stages import Fit

# A change to the fields of the parts, or to what they mean, needs a new version and a migration.
FORMAT_VERSION = 4

# A part is saved by its fields, under the name of its class in snake case.
_PARTS: tuple[type, ...] = (
    *(Encoder, Cutting, Sampling, Signals, Embedded, Images, Categories, Text, TargetDomains),
    *(kind for kind in kinds.KINDS if dataclasses.is_dataclass(kind)),
    *(Estimate, Shares, Summary, Calibrated, Novelty, Noise),
    *(Student, Ensemble, Correction, NeighbourEmbedding, Kernel, KernelInputs),
    *(Pipeline, Scaling, steps.Rescale, steps.RowLength, steps.SquareRoot, steps.Components),
    *(Fit, maps.UnitRows, maps.Translate, maps.Project, maps.Rectify, maps.Append, maps.Stretch),
    *(maps.KernelProject, classifiers.Neighbours, classifiers.Linear, classifiers.RandomLayer),
    *(KernelMachine, Smoothed, Forest),
)
_KINDS = {part: re.sub(r"\B([A-Z])", r"_\1", part.__name__).lower() for part in _PARTS}
_KINDS[steps.StabiliseVariance] = "tails"
_CLASSES = {kind: part for part, kind in _KINDS.items()}
# The fields whose key in the file is not their name, and those that only a fit needs.
_KEYS = {("text", "idf"): "rarity", ("noise", "degrees_of_freedom"): "degrees"}
_UNSAVED = {"explanation", "details", "training"}
# The parts from which training rows, or single values and labels of them, can be read back.
HOLD_ROWS = {"neighbours", "kernel_project", "smoothed", "forest", "neighbour_embedding"}
_ARRAYS_FILE = re.compile(r"arrays-[0-9a-f]{16}\.npz")
_READS = 10


def write(folder: Path, fields: Mapping[str, object]) -> set[str]:
    """Saves a model, and gives the kinds of its parts.

    New arrays get a new name, so replacing model.json switches models in one step.
    """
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
    return set(re.findall(r'\{"(\w+)": \{', json.dumps(model["predictor"])))


def read(folder: Path, network: object = None) -> Json:
    """Reads a saved model of any format, and gives its values by their current keys."""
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
        model = migrations.upgraded(document["model"], document["format_version"], arrays)
        return {key: _decode(value, arrays, network) for key, value in model.items()}
    except ShiftaxError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ShiftaxError(
            f"The model in {folder} is damaged ({error}). Restore it from a copy, or fit it again."
        ) from error


def _read_both(folder: Path) -> tuple[Json, bytes]:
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


def _checksum(model: Json, packed: bytes) -> str:
    """Of the metadata's values, not its bytes, so that changed line endings do no harm."""
    digest = hashlib.sha256(json.dumps(model, sort_keys=True).encode())
    digest.update(packed)
    return digest.hexdigest()


def _layout(kind: str) -> dict[str, str]:
    """For each key of a kind of part, the field that it holds."""
    fields = inspect.signature(_CLASSES[kind]).parameters
    return {_KEYS.get((kind, field), field): field for field in fields if field not in _UNSAVED}


def _encode(value: object, arrays: dict[str, Any]) -> Any:
    """Lists and scalars are themselves; all else is an object whose one key says what it is."""
    if isinstance(value, TrainedEstimator):
        raise ShiftaxError(
            "A model that ends in a scikit-learn estimator cannot be saved, as that needs pickle. "
            f"Use one of: {', '.join(dict.fromkeys(heads.CLASSIFIERS + heads.REGRESSORS))}."
        )
    if hasattr(value, "network_values"):  # Its class is not imported, as Flax is slow to load.
        return {"network": _encode(value.network_values(), arrays)["dict"]}
    if kind := _KINDS.get(type(value)):
        keys = _layout(kind).items()
        return {kind: {key: _encode(getattr(value, attribute), arrays) for key, attribute in keys}}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray | jax.Array):
        # Both domains often share a map, which is then stored once.
        key = next((key for key, held in arrays.items() if held is value), str(len(arrays)))
        arrays[key] = value
        return {"array": key}
    if isinstance(value, dict):
        return {"dict": {name: _encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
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


def _decode(value: object, arrays: Mapping[str, np.ndarray], network: object) -> Any:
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
    if kind == "dict":
        return fields
    keys = _layout(kind).items()  # A field that an earlier format lacks keeps its default.
    return _CLASSES[kind](**{field: fields[key] for key, field in keys if key in fields})
