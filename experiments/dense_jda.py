"""The JDA paper's algorithm with its dense MMD matrix, which the benchmarks take as their peer.

    python experiments/dense_jda.py SOURCE.mat TARGET.mat [SOURCE.mat TARGET.mat ...]

As a script it prints the accuracy on each pair of SURF files, and loads neither JAX nor shiftax.
"""

import sys
from collections.abc import Callable

import numpy as np
import scipy.io
import scipy.linalg
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize, scale

DIM, REGULARIZATION, ITERATIONS, CLASSES = 100, 1.0, 10, 10


def by_eigh(gap: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    return scipy.linalg.eigh(scatter, gap, subset_by_index=(len(gap) - DIM, len(gap) - 1))[1]


def by_eig(gap: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    values, vectors = scipy.linalg.eig(gap, scatter)
    return vectors[:, np.argsort(np.abs(values))[:DIM]].real


def accumulated(contrasts: list[np.ndarray]) -> np.ndarray:
    m = np.outer(contrasts[0], contrasts[0])
    for contrast in contrasts[1:]:
        m += np.outer(contrast, contrast)
    return m


def multiplied(contrasts: list[np.ndarray]) -> np.ndarray:
    return np.transpose(contrasts) @ np.array(contrasts)


def dense_jda(
    source: np.ndarray, y: np.ndarray, target: np.ndarray, build: Callable, solve: Callable
) -> np.ndarray:
    """The paper's algorithm in float64, with the scatter computed only once."""
    x = normalize(np.concatenate([source, target]))
    scatter = np.cov(x.T, bias=True) * len(x)

    def contrast(in_source: np.ndarray, in_target: np.ndarray) -> np.ndarray:
        return np.r_[in_source / in_source.sum(), in_target / -max(in_target.sum(), 1)]

    contrasts = [CLASSES**0.5 * contrast(np.ones(len(source)), np.ones(len(target)))]
    for _ in range(ITERATIONS):
        m = build(contrasts)
        gap = x.T @ m @ x / np.linalg.norm(m) + REGULARIZATION * np.eye(x.shape[1])
        adapted = normalize(x @ normalize(solve(gap, scatter), axis=0))
        labels = KNeighborsClassifier(1).fit(adapted[: len(y)], y).predict(adapted[len(y) :])
        contrasts[1:] = [contrast(y == label, labels == label) for label in range(CLASSES)]
    return labels


def _read(path: str) -> tuple[np.ndarray, np.ndarray]:
    variables = scipy.io.loadmat(path)
    return scale(normalize(variables["fts"].astype(float), "l1")), variables["labels"].ravel() - 1


if __name__ == "__main__":
    for source_path, target_path in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        target, truth = _read(target_path)
        print(
            f"{np.mean(dense_jda(*_read(source_path), target, multiplied, by_eigh) == truth):.2%}"
        )
