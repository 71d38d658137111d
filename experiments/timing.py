"""What the benchmarks share: timing a call, peak memory, and generated data."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np


def seconds(work: Callable[[], object], *, repeats: int = 1) -> float:
    """The median wall time of a call, until its arrays are ready."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process_seconds(folder: Path, *arguments: str) -> float:
    """The wall time of a new Python process in the folder, which also holds its shiftax cache."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    environment["SHIFTAX_CACHE_DIR"] = str(folder / "cache")
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def peak_gigabytes() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def shifted_classes(
    rows: int, features: int, *, classes: int = 10
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Source rows, their labels and target rows: overlapping classes, and a drift in each."""
    random = np.random.default_rng(0)
    labels = np.arange(rows, dtype=np.int32) % classes
    centres, drifts = random.normal(0, 2 / features**0.5, (2, classes, features)).astype(np.float32)
    source, target = random.standard_normal((2, rows, features), np.float32)
    source += centres[labels]
    target += (centres + drifts / 2)[labels]
    return source, labels, target
