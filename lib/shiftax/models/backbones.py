"""The pretrained image networks by name, and a backbone with a new head for fine-tuning."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from shiftax.errors import ShiftaxError
from shiftax.kernels import unit_rows
from shiftax.models import alexnet, dinov2, resnet, siglip
from shiftax.models import weights as weight_files
from shiftax.models.adapters import from_linen
from shiftax.models.dense import DenseHead
from shiftax.models.network import Network, Variables


@dataclasses.dataclass(frozen=True)
class _Backbone:
    module: nn.Module
    feature_size: int
    checkpoint_name: Callable[[str], str]
    layout: str
    published: weight_files.HubFile | None = None
    crops: bool = True


_BACKBONES = {
    "resnet50": _Backbone(
        resnet.ResNet(),
        2048,
        resnet.checkpoint_name,
        "transformers",
        weight_files.HubFile(
            "microsoft/resnet-50",
            "34c2154c194f829b11125337b98c8f5f9965ff19",
            "9c6061af1f450bb0847e529fd742aa5066017be379c71bbf5546b198e5b13a1e",
        ),
    ),
    "resnet18": _Backbone(
        resnet.ResNet((2, 2, 2, 2), bottleneck=False),
        512,
        resnet.checkpoint_name,
        "transformers",
        weight_files.HubFile(
            "microsoft/resnet-18",
            "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
            "1cf00ee468998c23d084361b02cffadabacb5074105564c596b8079f77ecb126",
        ),
    ),
    "dinov2_small": _Backbone(
        dinov2.Dinov2(384),
        384,
        dinov2.checkpoint_name,
        "transformers",
        weight_files.HubFile(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
    ),
    "dinov2_base": _Backbone(
        dinov2.Dinov2(768),
        768,
        dinov2.checkpoint_name,
        "transformers",
        weight_files.HubFile(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        ),
    ),
    "dinov2_large": _Backbone(
        dinov2.Dinov2(1024, 24),
        1024,
        dinov2.checkpoint_name,
        "transformers",
        weight_files.HubFile(
            "facebook/dinov2-large",
            "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
            "399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23",
        ),
    ),
    "siglip": _Backbone(
        siglip.Siglip(),
        768,
        siglip.checkpoint_name,
        "transformers",
        weight_files.HubFile(
            "google/siglip-base-patch16-224",
            "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
            "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        ),
        crops=False,
    ),
    "alexnet": _Backbone(alexnet.AlexNet(), 4096, alexnet.checkpoint_name, "torchvision"),
}
_BACKBONES["siglip_cropped"] = dataclasses.replace(_BACKBONES["siglip"], crops=True)
NAMES = tuple(_BACKBONES)
_ONE_IMAGE = jax.ShapeDtypeStruct((1, 224, 224, 3), jnp.float32)


def load(
    name: str,
    *,
    weights: Path | str | None = None,
    dtype: DTypeLike = jnp.float32,
    part: resnet.Part = "whole",
) -> tuple[nn.Module, Variables]:
    """Gives a pretrained network, to call as `module.apply(variables, images, training=False)`.

    Images are [n, height, width, 3], with RGB values in [0, 1]. AlexNet ends at fc7.

    Args:
        name: one of `NAMES`.
        weights: a safetensors file, in place of the download from the Hugging Face hub.
        dtype: precision of the computation. The variables are always float32.
        part: of a ResNet, its "lower_stages", or the "last_stage" that goes on from their output.
    """
    backbone = _find(name)
    path = _published(name).fetch() if weights is None else Path(weights)
    module = backbone.module.clone(dtype=dtype)
    _, shapes = _shapes(module, _ONE_IMAGE)
    expected = f"{name} weights in the layout of {backbone.layout}"
    variables = weight_files.read(path, shapes, backbone.checkpoint_name, expected=expected)
    if part == "whole":
        return module, variables
    maps = jax.ShapeDtypeStruct((1, *maps_shape(name)), jnp.float32)
    module = module.clone(part=part)
    _, needed = _shapes(module, maps if part == "last_stage" else _ONE_IMAGE)
    return module, {kind: {one: variables[kind][one] for one in needed[kind]} for kind in needed}


def maps_shape(name: str) -> tuple[int, ...]:
    """The shape of the feature maps that a ResNet's lower stages give for one image."""
    module = _find(name).module
    if not isinstance(module, resnet.ResNet):
        raise ShiftaxError(f"Only a ResNet can be cut before its last stage, and {name} is none.")
    return _shapes(module.clone(part="lower_stages"), _ONE_IMAGE)[0].shape[1:]


def _shapes(module: nn.Module, x: jax.ShapeDtypeStruct) -> tuple[jax.ShapeDtypeStruct, Variables]:
    """The shapes of the module's output and of its variables, for an input like x."""
    return jax.eval_shape(
        lambda x: module.init_with_output(jax.random.key(0), x, training=False), x
    )


def feature_size(name: str) -> int:
    """The length of an image's features: the pooled output, or AlexNet's fc7."""
    return _find(name).feature_size


def crops(name: str) -> bool:
    """Whether the network is given an image's centre, or else the whole image resized."""
    return _find(name).crops


def checksum(name: str, *, weights: Path | str | None = None) -> str:
    """The SHA-256 of the file that `load` would read, without downloading it."""
    _find(name)
    return _published(name).sha256 if weights is None else weight_files.checksum(Path(weights))


def _find(name: str) -> _Backbone:
    if name not in _BACKBONES:
        raise ShiftaxError(f"There is no backbone {name!r}. Choose from {', '.join(NAMES)}.")
    return _BACKBONES[name]


def _published(name: str) -> weight_files.HubFile:
    backbone = _find(name)
    if backbone.published is None:
        raise ShiftaxError(
            f"{name} has no download. Give its weights as a safetensors file in the layout of "
            f"{backbone.layout}."
        )
    return backbone.published


class _WithHead(nn.Module):
    backbone: nn.Module
    num_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        features = self.backbone(images, training=training).astype(jnp.float32)
        # Frozen features are scaled to this length too, so the same settings suit the head.
        features = unit_rows(features) * (features.shape[1] / 2) ** 0.5
        return DenseHead(self.num_classes, name="head")(features, training=training)


def pretrained(
    backbone: str,
    *,
    num_classes: int,
    weights: Path | str | None = None,
    dtype: DTypeLike = jnp.float32,
    last_stage: bool = False,
) -> Network:
    """Builds a pretrained backbone with a new head, whose activations are fc6, fc7 and fc8.

    AlexNet's layers are conv1 to conv5 and fc6 to fc8, of which only fc8 is new. The others have
    the layers "backbone" and "head", which is a new `DenseHead`.

    Args:
        backbone: a name that `shiftax embed` takes, such as "resnet50" or "dinov2_small".
        num_classes: outputs of fc8.
        weights: a safetensors file, in place of the download from the Hugging Face hub.
        dtype: precision of the backbone's computation, such as bfloat16.
        last_stage: whether to keep only a ResNet's last stage, which reads the others' output.
    """
    module, variables = load(
        backbone, weights=weights, dtype=dtype, part="last_stage" if last_stage else "whole"
    )
    if backbone == "alexnet":
        return from_linen(module.clone(num_classes=num_classes), variables=variables)
    nested = {collection: {"backbone": values} for collection, values in variables.items()}
    return from_linen(_WithHead(module, num_classes), variables=nested)
