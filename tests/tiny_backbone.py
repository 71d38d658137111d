"""A one-block DINOv2 with generated weights, for tests that embed images without a download."""

import dataclasses

import flax.linen as nn
import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from shiftax.models import backbones, dinov2

WIDTH = 64


def tensors(seed=0):
    """The weights, named and shaped as `transformers` saves them."""
    block = "encoder.layer.0"
    layers = {
        "embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14),
        **{f"{block}.attention.attention.{x}": (WIDTH, WIDTH) for x in ("query", "key", "value")},
        f"{block}.attention.output.dense": (WIDTH, WIDTH),
        f"{block}.mlp.fc1": (4 * WIDTH, WIDTH),
        f"{block}.mlp.fc2": (WIDTH, 4 * WIDTH),
        **dict.fromkeys((f"{block}.norm1", f"{block}.norm2", "layernorm"), (WIDTH,)),
    }
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        "embeddings.position_embeddings": (1, 1370, WIDTH),
        **{f"{block}.layer_scale{i}.lambda1": (WIDTH,) for i in (1, 2)},
        **{f"{name}.weight": shape for name, shape in layers.items()},
        **{f"{name}.bias": shape[:1] for name, shape in layers.items()},
    }
    random = np.random.default_rng(seed)
    return {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}


def install(monkeypatch, folder):
    """Makes `dinov2_small` the tiny network, and gives a file of weights for it."""
    tiny = dataclasses.replace(
        backbones._BACKBONES["dinov2_small"], module=dinov2.Dinov2(WIDTH, 1), feature_size=WIDTH
    )
    monkeypatch.setitem(backbones._BACKBONES, "dinov2_small", tiny)
    save_file(tensors(), folder / "tiny.safetensors")
    return folder / "tiny.safetensors"


class BlockMeans(nn.Module):
    """Has no weights. Its features are the mean of each channel in 3 × 3 blocks of the image."""

    def __call__(self, images, *, training):
        return images[:, :222, :222].reshape(-1, 3, 74, 3, 74, 3).mean((2, 4)).reshape(-1, 27)


def install_block_means(monkeypatch):
    """Makes every backbone `BlockMeans`. Each keeps its name and its preprocessing."""
    monkeypatch.setattr(backbones, "load", lambda *_, **__: (BlockMeans(), {}))
    monkeypatch.setattr(backbones, "feature_size", lambda _: 27)


def write_images(folder, names):
    """Writes a different picture under each name, and gives their paths."""
    paths = [folder / name for name in names]
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 4, 3), "u1")).save(path)
    return paths
