"""Pretrained weights: from the Hugging Face hub to a file, and from a file to Flax variables."""

import dataclasses
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import safetensors
from flax import traverse_util

from shiftax.errors import ShiftaxError
from shiftax.models.network import Variables

_PYTORCH_NAMES = {
    "kernel": "weight",
    "scale": "weight",
    "embedding": "weight",
    "mean": "running_mean",
    "var": "running_var",
    "layer_scale1": "layer_scale1.lambda1",
    "layer_scale2": "layer_scale2.lambda1",
}
# A `transformers` classifier keeps its backbone under the model's name.
_WRAPPER_PREFIX = re.compile(r"^(resnet|dinov2|vision_model)\.")
_PRETRAINING_ONLY = re.compile(
    r"^(classifier|pooler)\.|^logit_|position_ids$|mask_token$|num_batches_tracked$"
)


@dataclasses.dataclass(frozen=True)
class HubFile:
    """A file of one commit, so that a name always means the same weights."""

    repository: str
    commit: str
    sha256: str
    name: str = "model.safetensors"
    remedy: str = (
        "Check the connection, or get its model.safetensors another way and give that file as the "
        "weights."
    )

    def fetch(self) -> Path:
        """Gives the file in the hub client's cache. Only the first call needs the network."""
        import huggingface_hub

        try:
            path = Path(
                huggingface_hub.hf_hub_download(self.repository, self.name, revision=self.commit)
            )
        except Exception as error:  # The errors of the client's HTTP library share no base.
            raise ShiftaxError(
                f"Cannot download {self.repository} from the Hugging Face hub "
                f"({type(error).__name__}).\n{self.remedy}"
            ) from error
        if checksum(path) != self.sha256:
            raise ShiftaxError(
                f"The download of {self.repository} is damaged. "
                f"Delete {path.resolve()} and run again."
            )
        return path


def checksum(path: Path) -> str:
    """The SHA-256 of a weights file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise _unreadable(path, error.strerror) from error


def read(
    path: Path, shapes: Variables, checkpoint_name: Callable[[str], str], *, expected: str
) -> Variables:
    """Reads a safetensors file in PyTorch's layout into float32 Flax variables.

    Args:
        path: the file.
        shapes: the variables to fill, as `jax.eval_shape` gives them.
        checkpoint_name: maps the dotted name of a Flax layer to its name in the file.
        expected: what the file should hold, for messages.
    """

    def mismatch(detail: str) -> ShiftaxError:
        return ShiftaxError(f"{path} does not hold {expected}: {detail}.")

    tensors = _read_tensors(path)
    variables = {}
    for (collection, *layer, leaf), wanted in traverse_util.flatten_dict(shapes).items():
        name = f"{checkpoint_name('.'.join(layer))}.{_PYTORCH_NAMES.get(leaf, leaf)}"
        if name not in tensors:
            raise mismatch(f"it has no tensor {name}")
        stored = tensors.pop(name)
        # PyTorch keeps kernels as [out, in, *window], and Flax as [*window, in, out].
        is_kernel = leaf == "kernel" and stored.ndim >= 2
        value = np.moveaxis(stored, (1, 0), (-2, -1)) if is_kernel else stored
        if value.shape not in (wanted.shape, (1, 1, *wanted.shape)):
            raise mismatch(f"{name} has the wrong shape, {list(stored.shape)}")
        if not np.isfinite(value).all():
            raise ShiftaxError(f"{path} is damaged: {name} holds NaN or infinity.")
        variables[collection, *layer, leaf] = jnp.asarray(value.reshape(wanted.shape), jnp.float32)
    # A deeper network, such as ResNet-101, has every tensor of the shallower one.
    if extra := sorted(name for name in tensors if not _PRETRAINING_ONLY.search(name)):
        raise mismatch(f"it has further tensors, such as {extra[0]}")
    return traverse_util.unflatten_dict(variables)


def renamed(layer: str, *rules: tuple[str, str]) -> str:
    """A layer's name after each pair of a pattern and its replacement in turn."""
    for pattern, replacement in rules:
        layer = re.sub(pattern, replacement, layer)
    return layer


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            names = {_WRAPPER_PREFIX.sub("", name): name for name in file.keys()}  # noqa: SIM118
            return {
                name.replace("in_proj_", "in_proj."): file.get_tensor(stored)
                for name, stored in names.items()
                if not name.startswith("text_model.")  # SigLIP's other half.
            }
    except (OSError, safetensors.SafetensorError) as error:
        raise _unreadable(path, str(error)) from error


def _unreadable(path: Path, cause: str | None) -> ShiftaxError:
    return ShiftaxError(
        f"Cannot read the weights {path} ({cause}).\nGive a complete .safetensors file; "
        "convert a PyTorch .pth or .bin file with safetensors.torch.save_file."
    )
