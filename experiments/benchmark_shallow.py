"""Speed and memory of the shallow methods, beside their peers in the same run.

python experiments/benchmark_shallow.py --measure=jda           # against dense-M JDA; a minute
python experiments/benchmark_shallow.py --measure=tca           # against skada; the bench extra
python experiments/benchmark_shallow.py --measure=jda_memory    # 50,000 + 50,000 rows
python experiments/benchmark_shallow.py --measure=score_memory  # likewise
"""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import scipy.linalg
from absl import app, flags, logging
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from shiftax import preprocessing
from shiftax.cli.main import BLAS_THREADS
from shiftax.data.benchmarks import load_domain
from shiftax.shallow import jda, score, tca
from timing import peak_gigabytes, seconds, shifted_classes

DIM, REGULARIZATION, ITERATIONS, CLASSES = 100, 1.0, 10, 10
SETTINGS = {"num_classes": CLASSES, "dim": DIM, "regularization": REGULARIZATION}


def by_eigh(gap: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    return scipy.linalg.eigh(scatter, gap, subset_by_index=(len(gap) - DIM, len(gap) - 1))[1]


def by_eig(gap: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    values, vectors = scipy.linalg.eig(gap, scatter)
    return vectors[:, np.argsort(np.abs(values))[:DIM]].real


def dense_jda(source: np.ndarray, y: np.ndarray, target: np.ndarray, solve: Callable) -> np.ndarray:
    """The paper's algorithm as it is written, in float64, but with the scatter computed once."""
    x = normalize(np.concatenate([source, target]))
    scatter = np.cov(x.T, bias=True) * len(x)

    def outer(in_source: np.ndarray, in_target: np.ndarray) -> np.ndarray:
        contrast = np.r_[in_source / in_source.sum(), in_target / -max(in_target.sum(), 1)]
        return np.outer(contrast, contrast)

    labels = None
    for _ in range(ITERATIONS):
        m = CLASSES * outer(np.ones(len(source)), np.ones(len(target)))
        for label in range(CLASSES) if labels is not None else ():
            m += outer(y == label, labels == label)
        gap = x.T @ m @ x / np.linalg.norm(m) + REGULARIZATION * np.eye(x.shape[1])
        adapted = normalize(x @ normalize(solve(gap, scatter), axis=0))
        labels = KNeighborsClassifier(1).fit(adapted[: len(y)], y).predict(adapted[len(y) :])
    return np.asarray(labels)


def measure_jda() -> None:
    data_dir = Path(DATA_DIR.value) if DATA_DIR.value else None
    caltech, amazon = (load_domain("surf", one, data_dir=data_dir) for one in ("caltech", "amazon"))
    _, source, target = preprocessing.fit(["unit_sum", "domain_zscore"], caltech.x, amazon.x)
    data = jax.device_put((source, caltech.y, target))
    ours = functools.partial(jda.fit, *data, **SETTINGS, iterations=ITERATIONS)

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(BLAS_THREADS, "blas"):
        jax.config.update("jax_compilation_cache_dir", folder)
        print(f"shiftax, cold: {seconds(ours):.2f} s")
        jax.clear_caches()
        print(f"shiftax, cold with the compilation cache: {seconds(ours):.2f} s")
        warm = seconds(ours, repeats=15)
    labels = np.asarray(ours().target_labels)
    print(f"shiftax, warm: {warm:.3f} s, accuracy {np.mean(labels == amazon.y):.2%}")
    print(f"shiftax, warm, BLAS on every core: {seconds(ours, repeats=15):.3f} s")
    for solve, repeats in (by_eigh, 3), (by_eig, 1):
        results: list[np.ndarray] = []

        def peer(solve: Callable = solve, results: list = results) -> None:
            results.append(dense_jda(source, caltech.y, target, solve))

        slow = seconds(peer, repeats=repeats)
        print(
            f"dense M {solve.__name__}: {slow:.2f} s, {slow / warm:.1f} times as long, "
            f"{np.mean(results[0] == labels):.1%} the same labels"
        )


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


def measure_memory(fit: Callable) -> None:
    data = shifted_classes(50_000, 256)
    elapsed = seconds(lambda: fit(*data))
    print(f"50,000 + 50,000 rows of 256 features: {elapsed:.0f} s, {peak_gigabytes():.2f} GB")


MEASURES: dict[str, Callable[[], None]] = {
    "jda": measure_jda,
    "tca": measure_tca,
    "jda_memory": lambda: measure_memory(functools.partial(jda.fit, **SETTINGS)),
    "score_memory": lambda: measure_memory(functools.partial(score.fit, num_classes=CLASSES)),
}
MEASURE = flags.DEFINE_enum("measure", "jda", MEASURES, "What to measure.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "The benchmarks' folder.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    print("Device:", jax.devices()[0].device_kind)
    MEASURES[MEASURE.value]()


if __name__ == "__main__":
    app.run(main)
