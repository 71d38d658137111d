"""Times a whole rrevgrad_cat step on the digit network, beside the same step in PyTorch.

    python experiments/benchmark_step.py [--batch_size=64] [--steps=40] [--rounds=5]

It needs the `bench` extra. A step draws both batches from random 28 × 28 images, runs both passes,
all five loss terms and the discriminator, and updates the weights, in float32. Shiftax is timed
through `deep.fit`, so its figure includes the loop and each round's initialization. PyTorch runs
eagerly, in both of its memory layouts. The contenders take turns; the first round is a warm-up.
"""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from absl import app, flags
from torch import nn
from torch.nn import functional

import store
from shiftax import deep, models
from shiftax.deep.objectives import RobustRevGradCat

_BATCH_SIZE = flags.DEFINE_integer("batch_size", 64, "Images from each domain in a step.")
_STEPS = flags.DEFINE_integer("steps", 40, "Steps in a round.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Timed rounds.")

_CLASSES = 10
_OBJECTIVE: Any = RobustRevGradCat(margin=30.0, discriminator_width=500)


def train_shiftax(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> None:
    fitted = deep.fit(
        source,
        labels,
        target,
        num_classes=_CLASSES,
        objective=_OBJECTIVE,
        seed=0,
        network=models.from_linen(models.DigitNetwork(_CLASSES)),
        training=deep.Training(steps=_STEPS.value, batch_size=_BATCH_SIZE.value),
    )
    jax.block_until_ready(fitted)


def torch_networks() -> tuple[nn.Module, nn.Module]:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 5, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), nn.MaxPool2d(2)]

    def hidden(inputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, 500), nn.ReLU(inplace=True)]

    layers = [*block(1, 20), *block(20, 50), nn.Flatten(), *hidden(800), nn.Linear(500, _CLASSES)]
    return nn.Sequential(*layers), nn.Sequential(*hidden(_CLASSES), *hidden(500), nn.Linear(500, 1))


def torch_clustering(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    norms = logits.square().sum(1)
    distances = (norms[:, None] + norms - 2 * logits @ logits.T).relu() / _CLASSES
    apart = (_OBJECTIVE.margin - distances).relu()
    return torch.where(labels[:, None] == labels, distances, apart).mean()


def torch_centroids(logits: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, ...]:
    members = functional.one_hot(labels, _CLASSES).float().T
    counts = members.sum(1)
    return members @ logits / counts.clamp(min=1)[:, None], counts > 0


def torch_loss(
    source: torch.Tensor,
    labels: torch.Tensor,
    target: torch.Tensor,
    discriminator: nn.Module,
    progress: float,
) -> torch.Tensor:
    confidence, guesses = target.detach().softmax(1).max(1)
    source_centroids, in_source = torch_centroids(source, labels)
    target_centroids, in_target = torch_centroids(target, guesses)
    shared = in_source & in_target
    gaps = (source_centroids - target_centroids).square().mean(1)
    alignment = (gaps * shared).sum() / shared.sum().clamp(min=1)
    cat = torch_clustering(source, labels) + torch_clustering(target, guesses) + alignment
    ramped = (progress - _OBJECTIVE.cluster_start) / _OBJECTIVE.cluster_ramp
    cluster_weight = 0 if ramped < 0 else math.exp(-10 * (1 - min(ramped, 1)))

    both = torch.cat([source, target])
    reversal = _OBJECTIVE.adversarial_weight * math.tanh(_OBJECTIVE.ramp_rate * progress / 2)
    both.register_hook(lambda gradient: -reversal * gradient)
    on_source, on_target = discriminator(both)[:, 0].chunk(2)
    confident = confidence > _OBJECTIVE.threshold
    adversarial = functional.softplus(-on_source).mean()
    adversarial += (functional.softplus(on_target) * confident).sum() / confident.sum().clamp(min=1)
    return functional.cross_entropy(source, labels) + cluster_weight * cat + adversarial


def torch_trainer(layout: torch.memory_format) -> Callable[..., None]:
    networks = nn.ModuleList(torch_networks()).to(memory_format=layout)
    network, discriminator = networks
    settings = deep.Training()
    optimizer = torch.optim.SGD(
        networks.parameters(),
        settings.learning_rate,
        settings.momentum,
        weight_decay=settings.weight_decay,
        fused=True,
    )

    def logits(images: np.ndarray) -> torch.Tensor:
        return network((torch.from_numpy(images)[:, None] / 255).to(memory_format=layout))

    def train(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> None:
        random = np.random.default_rng(0)
        for step in range(_STEPS.value):
            source_rows, target_rows = random.integers(len(source), size=(2, _BATCH_SIZE.value))
            loss = torch_loss(
                logits(source[source_rows]),
                torch.from_numpy(labels[source_rows]),
                logits(target[target_rows]),
                discriminator,
                step / _STEPS.value,
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    return train


def main(_: list[str]) -> None:
    random = np.random.default_rng(0)
    source, target = random.integers(256, size=(2, 2000, 28, 28), dtype=np.uint8)
    labels = random.integers(_CLASSES, size=len(source))
    trainers = {
        f"shiftax on {jax.default_backend()}": train_shiftax,
        "PyTorch on cpu": torch_trainer(torch.contiguous_format),
        "PyTorch on cpu, channels last": torch_trainer(torch.channels_last),
    }
    milliseconds: dict[str, list[float]] = {name: [] for name in trainers}
    for _round in range(1 + _ROUNDS.value):
        for name, train in trainers.items():
            start = time.perf_counter()
            train(source, labels, target)
            milliseconds[name].append(1000 * (time.perf_counter() - start) / _STEPS.value)
    for name, (_warm_up, *times) in milliseconds.items():
        median = statistics.median(times)
        print(f"{name:<30} {median:5.1f} ms a step ({min(times):.1f} to {max(times):.1f})")
    ours, *theirs = (statistics.median(times[1:]) / 1000 for times in milliseconds.values())
    job = f"A `rrevgrad_cat` step on {_BATCH_SIZE.value} digits a domain"
    store.keep_time(job, ours, "PyTorch", min(theirs))


if __name__ == "__main__":
    app.run(main)
