"""Checks the published JDA figures, and times the core, on the default device and on the CPU.

    python experiments/benchmark_devices.py [--data_dir=DIR]

It needs neither TFDS nor ml_collections. Times are warm. The exit status is 1 if a figure is off.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import app, flags, logging

from shiftax import deep, losses, models, preprocessing
from shiftax.benchmarks import published
from shiftax.benchmarks.datasets.matrices import load_domain
from shiftax.problem import Problem
from shiftax.shallow import jda
from timing import seconds, shifted_classes

DATA_DIR = flags.DEFINE_string("data_dir", None, "The benchmarks' folder.")
TOLERANCE = 0.3
_STEPS = 50
# The preprocessing, λ and kernel of the configs jda_surf, jda_digits and jda_coil.
_RECIPES = {
    "surf": (("unit_sum", "domain_zscore"), 1.0, "linear"),
    "digits16": (("unit_length",), 0.1, "primal"),
    "coil": (("unit_length",), 0.1, "primal"),
}


def jda_gaps() -> list[float]:
    """For each published task, our accuracy less the paper's, in points."""
    data_dir, gaps = Path(DATA_DIR.value) if DATA_DIR.value else None, []
    for suite, (steps, regularization, kernel) in _RECIPES.items():
        for task, figure in published.figures(suite)["jda"].items():
            source, target = (load_domain(suite, n, data_dir=data_dir) for n in task.split("->"))
            classes = int(source.y.max()) + 1
            raw = Problem.of(source.x, source.y, target.x, num_classes=classes)
            problem = preprocessing.fit(steps, raw)[1].padded(source.x.shape[1])
            fitted = jda.fit(
                problem.source_x,
                problem.source_y,
                problem.target_x,
                num_classes=classes,
                dim=100,
                regularization=regularization,
                kernel=kernel,
                source_weights=problem.source_weights,
                target_weights=problem.target_weights,
            )
            labels = np.asarray(fitted.target_labels)[: len(target.y)]
            gaps.append(100 * float(np.mean(labels == target.y)) - figure)
    return gaps


def jobs() -> dict[str, Callable[[], Any]]:
    """Their data is put on the default device."""
    rows = jax.device_put(shifted_classes(1000, 800))
    x, _, y = jax.device_put(shifted_classes(2048, 256))
    images = jax.device_put(np.random.default_rng(0).random((1000, 28, 28), np.float32))
    train = functools.partial(
        deep.fit, num_classes=10, seed=0, training=deep.Training(steps=_STEPS)
    )
    cat: Any = deep.OBJECTIVES["rrevgrad_cat"]
    dan: Any = deep.OBJECTIVES["dan"]
    mk_mmd = jax.jit(jax.value_and_grad(losses.mk_mmd, (0, 1)))
    sweep = jax.jit(
        jax.vmap(lambda w, *data: train(*data, objective=dan(w)), (0, None, None, None))
    )
    return {
        "JDA, 1,000 + 1,000 rows of 800": lambda: jda.fit(
            *rows, num_classes=10, dim=100, regularization=1.0
        ),
        "MK-MMD and gradient, 2,048 + 2,048 rows of 256": lambda: mk_mmd(x, y),
        f"{_STEPS} CAT steps, 64 + 64 digits": lambda: train(
            images, rows[1], images, objective=cat(), network=models.DigitNetwork
        ),
        f"{_STEPS} DAN steps, a sweep of 16": lambda: sweep(np.linspace(0.1, 2, 16), *rows),
    }


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    devices = list(dict.fromkeys([jax.local_devices()[0], jax.local_devices(backend="cpu")[0]]))
    gaps = np.abs(jda_gaps())
    print(f"{devices[0].device_kind}: {len(gaps)} JDA figures, at most {gaps.max():.2f} points off")
    times: dict[str, list[str]] = {}
    for device in devices:
        with jax.default_device(device):
            for name, job in jobs().items():
                seconds(job)
                times.setdefault(name, []).append(f"{1000 * seconds(job, repeats=3):,.1f} ms")
    print(f"| | {' | '.join(one.device_kind for one in devices)} |\n|---{'|---' * len(devices)}|")
    for name, cells in times.items():
        print(f"| {name} | {' | '.join(cells)} |")
    sys.exit(int(gaps.max() > TOLERANCE))


if __name__ == "__main__":
    app.run(main)
