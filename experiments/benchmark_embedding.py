"""Embedding speed on CPU, in float32, beside PyTorch `transformers`. Needs the `bench` extra.

    python experiments/benchmark_embedding.py [--backbones=resnet50] [--images=8] [--rounds=3]

Both sides start from the same decoded pixels, are warmed up, and take turns in each round.
PyTorch runs at several batch sizes, and with an image on each thread as shiftax does; the table
gives its fastest way.
"""

import functools
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import torch
import transformers
from absl import app, flags, logging

import store
from shiftax.data.reading.embedding import FrozenNetwork
from shiftax.models import imagenet

_REPOSITORIES = {
    "resnet50": "microsoft/resnet-50",
    "dinov2_small": "facebook/dinov2-small",
    "dinov2_base": "facebook/dinov2-base",
}
_BACKBONES = flags.DEFINE_list("backbones", list(_REPOSITORIES), "The backbones to time.")
_IMAGES = flags.DEFINE_integer("images", 8, "Images in a round.", lower_bound=1)
_ROUNDS = flags.DEFINE_integer("rounds", 3, "Rounds to take the median of.", lower_bound=1)


def _pytorch_ways(backbone: str, pixels: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    model = transformers.AutoModel.from_pretrained(_REPOSITORIES[backbone], dtype=torch.float32)
    model = model.eval().to(memory_format=torch.channels_last)
    inputs = torch.tensor(np.asarray(imagenet.standardize(jax.numpy.asarray(pixels) / 255)))
    inputs = inputs.permute(0, 3, 1, 2)
    cores = torch.get_num_threads()

    def forward(batch: torch.Tensor) -> np.ndarray:
        with torch.inference_mode():
            return model(batch).pooler_output.flatten(1).numpy()

    def in_batches(size: int) -> np.ndarray:
        return np.concatenate([forward(batch) for batch in inputs.split(size)])

    def on_threads() -> np.ndarray:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            features = np.concatenate(list(pool.map(forward, inputs.split(1))))
        torch.set_num_threads(cores)
        return features

    batched = {f"batches of {size}": functools.partial(in_batches, size) for size in (2, 8)}
    return {**batched, "an image a thread": on_threads}


def _compare(backbone: str, pixels: np.ndarray) -> str:
    network = FrozenNetwork(backbone)
    ways = {"shiftax": lambda: np.concatenate(list(network.stream(pixels)))}
    ways |= _pytorch_ways(backbone, pixels)
    features = {name: run() for name, run in ways.items()}

    rates: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(_ROUNDS.value):
        for name, run in ways.items():
            start = time.perf_counter()
            run()
            rates[name].append(len(pixels) / (time.perf_counter() - start))
    medians = {name: statistics.median(values) for name, values in rates.items()}
    ours = medians.pop("shiftax")
    best = max(medians, key=medians.__getitem__)
    job = f"Embedding an image with `{backbone}`, warm"
    store.keep_time(job, 1 / ours, "PyTorch", 1 / medians[best])
    difference = np.abs(features["shiftax"] - features[best]).max() / np.abs(features[best]).max()
    return (
        f"| {backbone} | {ours:.1f} | {medians[best]:.1f} ({best}) "
        f"| {ours / medians[best]:.2f} | {difference:.0e} |"
    )


def main(_: list[str]) -> None:
    jax.config.update("jax_platforms", "cpu")
    logging.set_verbosity(logging.WARNING)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    pixels = np.random.default_rng(0).integers(0, 256, (_IMAGES.value, 224, 224, 3), np.uint8)
    print("| Backbone | shiftax, images/s | PyTorch, images/s | Ratio | Relative difference |")
    print("|---|---|---|---|---|")
    for backbone in _BACKBONES.value:
        print(_compare(backbone, pixels), flush=True)


if __name__ == "__main__":
    app.run(main)
