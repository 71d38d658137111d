"""Speed and memory of five-kernel MK-MMD, value and gradient, beside PyTorch versions.

python experiments/benchmark_mmd.py                  # speed; needs the bench extra; a minute
python experiments/benchmark_mmd.py --measure=memory  # 30,000 rows a domain; under a minute
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from absl import app, flags

import store
import timing
from shiftax.losses import mk_mmd

MEASURE = flags.DEFINE_enum("measure", "speed", ["speed", "memory"], "What to measure.")
ROUNDS = flags.DEFINE_integer("rounds", 5, "Turns that each version takes at each shape.")
ESTIMATOR = flags.DEFINE_enum("estimator", "biased", ["biased", "unbiased"], "For memory.")

SHAPES = [(32, 256), (64, 2048), (256, 256), (2048, 256)]
MEMORY_SHAPE = (30_000, 64)
LARGEST_PEER_TENSOR_BYTES = 2**30
SKADA_KERNELS = 33


def batches(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.random.default_rng(0).standard_normal((2, rows, features), dtype=np.float32)
    return x, y + np.float32(0.3)


def shiftax_step(x: np.ndarray, y: np.ndarray, estimator: str = "biased") -> Callable[[], Any]:
    step = jax.jit(jax.value_and_grad(partial(mk_mmd, estimator=estimator), (0, 1)))
    arguments = jax.device_put((x, y))
    return lambda: jax.block_until_ready(step(*arguments))


def torch_steps(x: np.ndarray, y: np.ndarray) -> dict[str, Callable[[], Any]]:
    """The peers that fit in memory at this shape."""
    import torch
    from skada.deep.losses import dan_loss

    rows, features = x.shape
    signs = torch.cat([torch.ones(rows), -torch.ones(rows)]) / rows

    def from_distances(distances: torch.Tensor) -> torch.Tensor:
        scale = distances.detach().sum() / (2 * rows * (2 * rows - 1))
        first, *rest = (torch.exp(distances * (-(2.0**j) / scale)) for j in range(-2, 3))
        return signs @ sum(rest, first) @ signs / 5

    def gram(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        joint = torch.cat([x, y])
        joint = joint - joint.detach().mean(0)
        norms = joint.square().sum(1)
        distances = torch.addmm(norms[:, None] + norms, joint, joint.T, alpha=-2)
        return from_distances(distances.clamp_min(0))

    def broadcast(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        joint = torch.cat([x, y])
        return from_distances((joint[:, None] - joint).square().sum(2))

    def step(loss: Callable[..., torch.Tensor]) -> Any:
        value = loss(*tensors)
        return value.detach(), torch.autograd.grad(value, tensors)

    tensors = [torch.tensor(batch, requires_grad=True) for batch in (x, y)]
    peers: list[tuple[str, Callable[..., torch.Tensor], int]] = [
        ("gram", gram, (2 * rows) ** 2),
        ("broadcast", broadcast, (2 * rows) ** 2 * features),
        ("skada", dan_loss, SKADA_KERNELS * rows**2),
    ]
    return {
        name: partial(step, loss)
        for name, loss, floats in peers
        if 4 * floats <= LARGEST_PEER_TENSOR_BYTES
    }


def check_agreement(ours: Any, theirs: Any) -> None:
    for actual, peer in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        expected = peer.numpy()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def median_seconds(step: Callable[[], Any], budget: float = 0.25) -> float:
    durations: list[float] = []
    while sum(durations) < budget:
        start = time.perf_counter()
        step()
        durations.append(time.perf_counter() - start)
    return float(np.median(durations))


def measure_speed() -> None:
    print("shape       version     median ms   times shiftax's (range over rounds)")
    for shape in SHAPES:
        x, y = batches(*shape)
        steps = {"shiftax": shiftax_step(x, y)} | torch_steps(x, y)
        warm_up = {name: step() for name, step in steps.items()}
        # skada's loss is another function: 33 kernels of the unsquared distance.
        for name in warm_up.keys() - {"shiftax", "skada"}:
            check_agreement(warm_up["shiftax"], warm_up[name])
        # Taking turns spreads the machine's slow spells over all versions.
        seconds = np.array([list(map(median_seconds, steps.values())) for _ in range(ROUNDS.value)])
        medians = dict(zip(steps, np.median(seconds, axis=0), strict=True))
        job = f"MK-MMD and gradient, {shape[0]:,} × {shape[1]:,} a domain"
        store.keep_time(job, medians["shiftax"], "PyTorch", medians["gram"])
        for name, times in zip(steps, seconds.T, strict=True):
            ratios = times / seconds[:, 0]
            print(
                f"{shape[0]:>4}x{shape[1]:<6} {name:<10} {1000 * np.median(times):>10.2f}"
                f"   {np.median(ratios):.1f} ({ratios.min():.1f} to {ratios.max():.1f})",
                flush=True,
            )


def measure_memory() -> None:
    step = shiftax_step(*batches(*MEMORY_SHAPE), ESTIMATOR.value)
    job = "MK-MMD and gradient, {:,} × {} a domain, cold".format(*MEMORY_SHAPE)
    store.keep_time(job, timing.seconds(step), gigabytes=timing.peak_gigabytes())
    print(f"peak resident memory of the process: {timing.peak_gigabytes():.2f} GB")


def main(_: list[str]) -> None:
    {"speed": measure_speed, "memory": measure_memory}[MEASURE.value]()


if __name__ == "__main__":
    app.run(main)
