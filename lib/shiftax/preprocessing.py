"""Scalings, fitted to both domains and kept as pytrees.

They run in NumPy's float64 whatever JAX's precision, because a feature such as a timestamp
loses its variation if it is cast to float32 before it is centred.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.problem import Problem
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
    """The fitted steps of each domain; of several sources, those of them all together."""

    source: tuple[Step, ...]
    target: tuple[Step, ...]

    def __call__(self, x: ArrayLike, *, domain: str = "target") -> np.ndarray:
        check_choice("domain", domain, ("source", "target"))
        rows = np.asarray(x, np.float64)
        for step in self.source if domain == "source" else self.target:
            rows = step(rows)
        return rows


class Sample(NamedTuple):
    """A domain's rows, less those of weight 0."""

    x: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(x: np.ndarray, weights: np.ndarray) -> "Sample":
        live = weights > 0
        return Sample(x, weights) if live.all() else Sample(x[live], weights[live])

    def joined(self, other: "Sample", columns: np.ndarray | slice = slice(None)) -> "Sample":
        x = np.concatenate([self.x[:, columns], other.x[:, columns]])
        return Sample(x, np.concatenate([self.weights, other.weights]))

    def mean(self) -> np.ndarray:
        return self.weights @ self.x / self.weights.sum()

    def deviation(self) -> np.ndarray:
        centred = self.x - self.mean()
        variance = self.weights @ np.square(centred, out=centred) / self.weights.sum()
        # Rounding in the mean gives a constant column a tiny deviation, which would be blown up.
        return np.where(np.ptp(self.x, axis=0) > 0, np.sqrt(variance), 0)


def _zscore(own: Sample, other: Sample) -> Rescale:
    """A column that is constant here takes its scale from both domains, to stay free of units."""
    deviation = own.deviation()
    flat = deviation == 0
    deviation[flat] = own.joined(other, flat).deviation()
    return Rescale(own.mean(), 1 / np.where(deviation > 0, deviation, np.inf))


def _centre(own: Sample, _: Sample) -> Rescale:
    """One factor for all columns: the mean squared row length becomes 1."""
    spread = np.linalg.norm(own.deviation())
    return Rescale(own.mean(), np.asarray(1 / spread if spread > 0 else 1.0))


def _components(source: Sample, target: Sample) -> Components:
    """The leading principal components of both domains, from the smaller Gram matrix."""
    pooled = source.joined(target)
    centre = pooled.mean()
    x = ((pooled.x - centre) * np.sqrt(pooled.weights)[:, None]).astype(np.float32)
    if x.shape[1] <= len(x):
        return Components(centre, np.linalg.eigh(x.T @ x)[1][:, : -COMPONENTS - 1 : -1])
    return Components(
        centre, np.linalg.qr(x.T @ np.linalg.eigh(x @ x.T)[1][:, : -COMPONENTS - 1 : -1])[0]
    )


# Each is fitted to the source and the target. A "domain_" step is fitted to each domain in turn.
STEPS: dict[str, Callable[[Sample, Sample], Step]] = {
    "square_root": lambda *_: SquareRoot(),
    "unit_sum": lambda *_: RowLength(1),
    "unit_length": lambda *_: RowLength(2),
    "network_length": lambda source, _: RowLength(2, (source.x.shape[1] / 2) ** 0.5),
    "source_zscore": _zscore,
    "domain_zscore": _zscore,
    "source_centre": _centre,
    "domain_centre": _centre,
    "components": _components,
}


def is_by_domain(step: str) -> bool:
    return step.startswith("domain_")


def fit(steps: Sequence[str], problem: Problem) -> tuple[Scaling, Problem]:
    """Fits the named steps in order. Returns the scaling, and the problem with its rows scaled.

    With no steps the rows pass as they are, so they may be images, or be read lazily.
    """
    scaling = Scaling((), ())
    for name in steps:
        check_choice("A preprocessing step", name, STEPS)
        source_step, target_step, problem = _fit_step(name, problem)
        scaling = Scaling((*scaling.source, source_step), (*scaling.target, target_step))
    return scaling, problem


def _fit_step(name: str, problem: Problem) -> tuple[Step, Step, Problem]:
    source_x, target_x = (np.asarray(x, np.float64) for x in (problem.source_x, problem.target_x))
    source = Sample.of(source_x, problem.source_weights)
    target = Sample.of(target_x, problem.target_weights)
    source_step = target_step = STEPS[name](source, target)
    scaled = source_step(source_x)
    if is_by_domain(name):
        target_step = STEPS[name](target, source)
        for rows in _several_sources(problem):
            own = Sample.of(source_x[rows], problem.source_weights[rows])
            scaled[rows] = STEPS[name](own, source)(source_x[rows])
    scaled_problem = problem.replace(source_x=scaled, target_x=target_step(target_x))
    return source_step, target_step, scaled_problem


def _several_sources(problem: Problem) -> list[np.ndarray]:
    """The rows of each source that has enough for statistics of its own, if there are several."""
    sizes = np.bincount(problem.source_domains, problem.source_weights > 0)
    domains = np.flatnonzero((sizes >= MIN_ROWS) & (np.count_nonzero(sizes) > 1))
    return [problem.source_domains == domain for domain in domains]
