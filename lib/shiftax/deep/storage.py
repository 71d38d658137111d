"""A trained network's values as one safetensors file. The network's code is not in it."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from shiftax.deep import inputs
from shiftax.deep.fitted import Fitted
from shiftax.errors import ShiftaxError
from shiftax.models.adapters import NetworkLike, as_network
from shiftax.models.network import Variables
from shiftax.runtime.files import replacing

FORMAT_VERSION = 2  # Format 1 lacks `standardize`.
_TREES = ("params", "source_state", "target_state", "label_scale")


def save(fitted: Fitted, path: str | Path) -> None:
    """Writes the parameters and both domains' statistics to a file, which `load` reads."""
    import safetensors.numpy

    arrays, about = flattened(fitted)
    # safetensors copies an array's memory as it lies, which would scramble a transposed one.
    contiguous = {key: np.asarray(value, order="C") for key, value in arrays.items()}
    content = safetensors.numpy.save(contiguous, {"shiftax": json.dumps(about)})
    try:
        with replacing(Path(path)) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise ShiftaxError(f"Cannot save the network as {path} ({error.strerror}).") from error


def load(path: str | Path, network: NetworkLike) -> Fitted:
    """Reads what `save` wrote.

    Args:
        path: the file.
        network: the network or module that was trained, or one built in the same way.
    """
    import safetensors

    try:
        with safetensors.safe_open(path, "flax") as file:
            about = json.loads(file.metadata()["shiftax"])
            if about["format"] > FORMAT_VERSION:
                raise ValueError(f"its format {about['format']} needs a newer shiftax")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise ShiftaxError(f"{path} cannot be read as a file of deep.save ({error}).") from error
    return restored(arrays, about, network, path)


def flattened(fitted: Fitted) -> tuple[dict[str, jax.Array], dict[str, Any]]:
    """Splits a `Fitted` into its arrays, keyed by their paths, and metadata for JSON."""
    trees = {name: getattr(fitted, name) for name in _TREES if getattr(fitted, name) is not None}
    arrays = {json.dumps(key): value for key, value in traverse_util.flatten_dict(trees).items()}
    about = {"format": FORMAT_VERSION, "crop_size": fitted.crop_size, "row_shape": fitted.row_shape}
    return arrays, about | {"standardize": fitted.standardize}


def restored(
    arrays: dict[str, jax.Array], about: dict[str, Any], network: NetworkLike, origin: object
) -> Fitted:
    """Rebuilds a `Fitted` from the result of `flattened`. Errors name `origin` as its source."""
    by_path = {tuple(json.loads(key)): value for key, value in arrays.items()}
    trees = {"source_state": {}, "target_state": {}} | traverse_util.unflatten_dict(by_path)
    row_shape = about["row_shape"] and tuple(about["row_shape"])
    fitted = Fitted(
        as_network(network),
        crop_size=about["crop_size"],
        row_shape=row_shape,
        standardize=about.get("standardize", False),
        **trees,
    )
    _check_shapes(fitted, origin)
    return dataclasses.replace(fitted, network=fitted.network.without_pretrained())


def _check_shapes(fitted: Fitted, origin: object) -> None:
    """Refuses values saved from another network, whose extra layers Flax would ignore."""
    if fitted.row_shape is None:
        return

    def initial(x: jax.Array) -> Variables:
        return fitted.network.init(jax.random.key(0), inputs.for_prediction(x, fitted.crop_size))

    needed = jax.eval_shape(initial, jax.ShapeDtypeStruct((2, *fitted.row_shape), jnp.float32))
    has, needs = (
        {key: jnp.shape(value) for key, value in traverse_util.flatten_dict(tree).items()}
        for tree in (fitted.variables(), needed)
    )
    for key in has | needs:
        if has.get(key) != needs.get(key):
            raise ShiftaxError(
                f"{origin} was saved from another network: {'/'.join(map(str, key))} is "
                f"{has.get(key, 'missing')} there, and {needs.get(key, 'missing')} in this one."
            )
