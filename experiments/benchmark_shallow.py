"""Speed and memory of the shallow methods, beside their peers in the same run.

python experiments/benchmark_shallow.py --measure=jda           # against dense-M JDA; 2 minutes
python experiments/benchmark_shallow.py --measure=jda_cold      # the same, as whole processes
python experiments/benchmark_shallow.py --measure=tca           # against skada; the bench extra
python experiments/benchmark_shallow.py --measure=jda_memory    # 50,000 + 50,000 rows
python experiments/benchmark_shallow.py --measure=score_memory  # likewise
"""

import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import app, flags, logging
from threadpoolctl import threadpool_limits

import store
from dense_jda import (
    CLASSES,
    DIM,
    ITERATIONS,
    REGULARIZATION,
    accumulated,
    by_eig,
    by_eigh,
    dense_jda,
    multiplied,
)
from shiftax import preprocessing
from shiftax.benchmarks.datasets import downloads, matrices
from shiftax.benchmarks.suites import SUITES
from shiftax.benchmarks.tasks import Origin
from shiftax.cli.main import BLAS_THREADS
from shiftax.shallow import jda, score, tca
from timing import peak_gigabytes, process_seconds, seconds, shifted_classes

SETTINGS: dict[str, Any] = {"num_classes": CLASSES, "dim": DIM, "regularization": REGULARIZATION}


def compare_jda(task: str, peers: list[tuple[Callable, Callable]]) -> list[float]:
    """Prints the task's line. Gives our seconds cold, cached and warm, and then each peer's."""
    origin = Origin(Path(DATA_DIR.value) if DATA_DIR.value else None)
    raw, truth, *_ = SUITES["surf"].load(task, origin, seed=0)
    problem = preprocessing.fit(["unit_sum", "domain_zscore"], raw)[1]
    data = problem.source_x, problem.source_y, problem.target_x
    ours = functools.partial(jda.fit, *jax.device_put(data), **SETTINGS, iterations=ITERATIONS)
    with threadpool_limits(BLAS_THREADS, "blas"):
        times = [seconds(ours)]
        jax.clear_caches()
        times += [seconds(ours), seconds(ours, repeats=9)]
    labels, agreement = np.asarray(ours().target_labels), []
    for build, solve in peers:
        start = time.perf_counter()
        agreement.append(np.mean(dense_jda(*data, build, solve) == labels))
        times.append(time.perf_counter() - start)
    print(
        f"| {task} | {' | '.join(f'{one:.3g}' for one in times)} "
        f"| {np.mean(labels == truth):.2%} | {min(agreement):.1%} |",
        flush=True,
    )
    return times


def measure_jda() -> None:
    peers = [(multiplied, by_eigh)] + [(accumulated, by_eig)] * EIG.value
    names = [f"M {build.__name__}, {solve.__name__}" for build, solve in peers]
    header = ["Task", "Cold", "Cached", "Warm", *names, "Accuracy", "Same labels"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with tempfile.TemporaryDirectory() as folder:
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        times = np.array([compare_jda(task, peers) for task in TASKS.value])
    print(f"| Mean seconds | {' | '.join(f'{one:.3g}' for one in times.mean(axis=0))} | | |\n")
    means = times.mean(axis=0)
    store.keep_time("JDA on a SURF task, warm", means[2], "Dense algorithm", means[3])
    for name, theirs in zip(names, times.T[3:], strict=True):
        ratios = theirs / times[:, 2]
        print(
            f"{name}: {theirs.sum() / times[:, 2].sum():.1f} times as long in all; by task "
            f"{ratios.min():.1f} to {ratios.max():.1f}, mean {ratios.mean():.1f}"
        )


def measure_jda_cold() -> None:
    """`shiftax run` with an empty cache, on the first task and then on all of them."""
    data_dir = Path(DATA_DIR.value).absolute() if DATA_DIR.value else None
    storage = matrices.BENCHMARKS["surf"].storage
    for tasks in TASKS.value[:1], TASKS.value:
        names = [name for task in tasks for name in task.split("->")]
        files = [str(downloads.fetch(storage[name].file, data_dir=data_dir)) for name in names]
        run = ["-m", "shiftax", "run", "--config=jda_surf", "--config.methods=jda"]
        run += [f"--config.tasks={','.join(tasks)}", *[f"--data_dir={data_dir}"] * bool(data_dir)]
        with tempfile.TemporaryDirectory() as folder:
            ours = process_seconds(Path(folder), *run)
            peer = process_seconds(
                Path(folder), str(Path(__file__).with_name("dense_jda.py")), *files
            )
        print(
            f"{len(tasks)} tasks: shiftax {ours:.1f} s, dense {peer:.1f} s, {peer / ours:.1f} times"
        )
        store.keep_time(f"JDA on {len(tasks)} of SURF's tasks, cold", ours, "Dense algorithm", peer)


def measure_tca() -> None:
    from skada import TransferComponentAnalysisAdapter

    source, y, target = shifted_classes(2000, 800)
    ours = functools.partial(tca.fit, source, y, target, **SETTINGS, kernel="linear")
    with threadpool_limits(BLAS_THREADS, "blas"):
        cold, warm = seconds(ours), seconds(ours, repeats=9)
    print(f"shiftax, with its classifier: {cold:.2f} s cold, {warm:.3f} s warm")
    peer = TransferComponentAnalysisAdapter(kernel="linear", n_components=DIM, mu=REGULARIZATION)
    pooled, domains = np.concatenate([source, target]), np.repeat([1, -2], len(y))
    slow = seconds(lambda: peer.fit_transform(pooled, sample_domain=domains))
    print(f"skada, features alone: {slow:.1f} s, {slow / warm:.0f} times as long")
    store.keep_time("TCA, 2,000 rows a domain of 800 features, warm", warm, "skada", slow)


def measure_memory(name: str, fit: Callable, **settings: object) -> None:
    data = shifted_classes(50_000, 256)
    elapsed = seconds(lambda: fit(*data, **settings))
    print(f"50,000 + 50,000 rows of 256 features: {elapsed:.0f} s, {peak_gigabytes():.2f} GB")
    job = f"{name}, 50,000 rows a domain of 256 features, cold"
    store.keep_time(job, elapsed, gigabytes=peak_gigabytes())


MEASURES: dict[str, Callable[[], None]] = {
    "jda": measure_jda,
    "jda_cold": measure_jda_cold,
    "tca": measure_tca,
    "jda_memory": lambda: measure_memory("JDA", jda.fit, **SETTINGS),
    "score_memory": lambda: measure_memory("`score`", score.fit, num_classes=CLASSES),
}
MEASURE = flags.DEFINE_enum("measure", "jda", MEASURES, "What to measure.")
TASKS = flags.DEFINE_list("tasks", list(SUITES["surf"].tasks), "For jda: the SURF tasks.")
EIG = flags.DEFINE_boolean(
    "eig", False, "For jda: time the general eigensolver too, which is slow."
)
DATA_DIR = flags.DEFINE_string("data_dir", None, "The benchmarks' folder.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    print("Device:", jax.devices()[0].device_kind)
    MEASURES[MEASURE.value]()


if __name__ == "__main__":
    app.run(main)
