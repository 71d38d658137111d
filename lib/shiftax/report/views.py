"""Samples of both domains' features, as points in a plane."""

from collections.abc import Callable

import numpy as np

from shiftax.problem import Rows

View = tuple[np.ndarray, np.ndarray]

POINTS = 600


def sample(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:POINTS])


def adapted_view(transform: Callable[..., np.ndarray], source_x: Rows, target_x: Rows) -> View:
    """A sample of each domain, after `transform(rows, domain=...)`."""
    return (
        transform(source_x[sample(len(source_x))], domain="source"),
        transform(target_x[sample(len(target_x))], domain="target"),
    )


def in_plane(view: View) -> list[np.ndarray]:
    """Each domain's rows on the first two principal components of both."""
    from sklearn.utils.extmath import randomized_svd

    # The zero column gives data of one feature a second component.
    pooled = np.pad(np.concatenate(view, dtype=np.float64), ((0, 0), (0, 1)))
    pooled -= pooled.mean(axis=0)
    left, sizes, _ = randomized_svd(pooled, 2, random_state=0)
    return np.split(left * sizes, [len(view[0])])
