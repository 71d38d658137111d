"""Scalings, fitted to both domains and kept as pytrees.

They run in NumPy's float64 whatever JAX's precision, because a feature such as a timestamp
loses its variation if it is cast to float32 before it is centred.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.pytrees import pytree, static


@pytree
class Rescale:
    offset: np.ndarray
    factor: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.offset) * self.factor


@pytree
class RowLength:
    """Brings each row to one length in the given norm. Zero rows stay zero."""

    norm: int = static()
    length: float = static(default=1.0)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(x, self.norm, axis=1, keepdims=True)
        return x * (self.length / np.where(lengths > 0, lengths, 1))


@pytree
class SquareRoot:
    """Keeps the sign, so that a negative value in a new row stays finite."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.sign(x) * np.sqrt(np.abs(x))


@pytree
class Components:
    centre: np.ndarray
    axes: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) @ self.axes


Step = Rescale | RowLength | SquareRoot | Components

COMPONENTS = 128
# With fewer features, a row's length is one of the few things that tell classes apart.
MIN_FEATURES_FOR_UNIT_LENGTH = 20
# With fewer rows, a domain's own statistics say more of those rows than of the domain.
MIN_ROWS = 20


@pytree
class Scaling:
    """The fitted steps of each domain. New rows are taken to come from the target."""

    source: tuple[Step, ...]
    target: tuple[Step, ...]

    def __call__(self, x: ArrayLike, *, domain: str = "target") -> np.ndarray:
        check_choice("domain", domain, ("source", "target"))
        rows = np.asarray(x, np.float64)
        for step in self.source if domain == "source" else self.target:
            rows = step(rows)
        return rows


def _deviation(x: np.ndarray) -> np.ndarray:
    # Rounding in the mean gives a constant column a tiny deviation, which would be blown up.
    return np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 0)


def _zscore(x: np.ndarray, other: np.ndarray) -> Rescale:
    """A column that is constant in x takes its scale from both domains, to stay free of units."""
    deviation = _deviation(x)
    flat = deviation == 0
    deviation[flat] = _deviation(np.concatenate([x[:, flat], other[:, flat]]))
    return Rescale(x.mean(axis=0), 1 / np.where(deviation > 0, deviation, np.inf))


def _centre(x: np.ndarray) -> Rescale:
    """One factor for all columns: the mean squared row length becomes 1."""
    spread = np.linalg.norm(_deviation(x))
    return Rescale(x.mean(axis=0), np.asarray(1 / spread if spread > 0 else 1.0))


def _components(source: np.ndarray, target: np.ndarray) -> Components:
    """The leading principal components of both domains, from the smaller Gram matrix."""
    pooled = np.concatenate([source, target])
    centre = pooled.mean(axis=0)
    x = (pooled - centre).astype(np.float32)
    if x.shape[1] <= len(x):
        return Components(centre, np.linalg.eigh(x.T @ x)[1][:, : -COMPONENTS - 1 : -1])
    return Components(
        centre, np.linalg.qr(x.T @ np.linalg.eigh(x @ x.T)[1][:, : -COMPONENTS - 1 : -1])[0]
    )


def _both(step: Step) -> tuple[Step, Step]:
    return step, step


STEPS: dict[str, Callable[[np.ndarray, np.ndarray], tuple[Step, Step]]] = {
    "square_root": lambda source, target: _both(SquareRoot()),
    "unit_sum": lambda source, target: _both(RowLength(1)),
    "unit_length": lambda source, target: _both(RowLength(2)),
    "network_length": lambda source, target: _both(RowLength(2, (source.shape[1] / 2) ** 0.5)),
    "source_zscore": lambda source, target: _both(_zscore(source, target)),
    "domain_zscore": lambda source, target: (_zscore(source, target), _zscore(target, source)),
    "source_centre": lambda source, target: _both(_centre(source)),
    "domain_centre": lambda source, target: (_centre(source), _centre(target)),
    "components": lambda source, target: _both(_components(source, target)),
}


def fit(
    steps: Sequence[str], source_x: ArrayLike, target_x: ArrayLike
) -> tuple[Scaling, np.ndarray, np.ndarray]:
    """Fits the named steps in order. Returns the scaling and both domains, scaled."""
    source, target = np.asarray(source_x, np.float64), np.asarray(target_x, np.float64)
    scaling = Scaling((), ())
    for name in steps:
        check_choice("A preprocessing step", name, STEPS)
        source_step, target_step = STEPS[name](source, target)
        source, target = source_step(source), target_step(target)
        scaling = Scaling((*scaling.source, source_step), (*scaling.target, target_step))
    return scaling, source, target
