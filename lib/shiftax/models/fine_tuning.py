"""A pretrained backbone with new dense layers, to train end to end."""

from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from shiftax.kernels import unit_rows
from shiftax.models import backbones
from shiftax.models.adapters import from_linen
from shiftax.models.dense import DenseHead
from shiftax.models.network import Network


class _WithHead(nn.Module):
    backbone: nn.Module
    num_classes: int

    @nn.compact
    def __call__(self, images: jax.Array, *, training: bool) -> dict[str, jax.Array]:
        features = self.backbone(images, training=training).astype(jnp.float32)
        # The length that the head gets from frozen features, so that its settings carry over.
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
    """A network for images, with the activations fc6, fc7 and fc8.

    AlexNet's layers are conv1 to conv5 and fc6 to fc8, of which only fc8 is new. The others have
    the layers "backbone" and "head", which is a new `DenseHead`.

    Args:
        backbone: "resnet50", "resnet18", "dinov2_small", "dinov2_base" or "alexnet".
        num_classes: outputs of fc8.
        weights: a safetensors file, in place of the download from the Hugging Face hub.
        dtype: precision of the backbone's computation, such as bfloat16.
        last_stage: whether to keep only a ResNet's last stage, which reads the others' output.
    """
    module, variables = backbones.load(
        backbone, weights=weights, dtype=dtype, part="last_stage" if last_stage else "whole"
    )
    if backbone == "alexnet":
        return from_linen(module.clone(num_classes=num_classes), variables=variables)
    nested = {collection: {"backbone": values} for collection, values in variables.items()}
    return from_linen(_WithHead(module, num_classes), variables=nested)
