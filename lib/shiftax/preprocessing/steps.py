"""The steps that scalings are made of, and how each is fitted. They take NumPy or JAX arrays."""

from typing import NamedTuple

import numpy as np

from shiftax.pytrees import Array, pytree, static

COMPONENTS = 128
# A column is transformed only if that takes this much off its skewness.
_SKEWNESS_GAINED = 0.2
_ROWS_FOR_SKEWNESS = 5000


@pytree
class Rescale:
    offset: np.ndarray
    factor: np.ndarray

    def __call__(self, x: Array) -> Array:
        x = x - self.offset
        x *= self.factor  # In place in NumPy, which spares a wide table a copy.
        return x


@pytree
class RowLength:
    """Brings each row to one length in the norm 1 or 2. Zero rows stay zero."""

    norm: int = static()
    length: float = static(default=1.0)

    def __call__(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        sums = xp.sum(xp.abs(x) if self.norm == 1 else x * x, axis=1, keepdims=True)
        return x * (self.length / xp.where(sums > 0, sums, 1) ** (1 / self.norm))


@pytree
class SquareRoot:
    """Keeps the sign, so that a negative value in a new row stays finite."""

    def __call__(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        return xp.sign(x) * xp.sqrt(xp.abs(x) + (x == 0))  # The sum keeps the gradient finite.


@pytree
class StabiliseVariance:
    """Takes the signed square root of some skewed columns, and asinh(value / unit) of others."""

    rooted: np.ndarray
    logged: np.ndarray
    units: np.ndarray

    def __call__(self, x: Array) -> Array:
        rooted = SquareRoot()(x[:, self.rooted])
        logged = x.__array_namespace__().arcsinh(x[:, self.logged] / self.units)
        if not isinstance(x, np.ndarray):
            return x.at[:, self.rooted].set(rooted).at[:, self.logged].set(logged)
        x = x.copy()
        x[:, self.rooted], x[:, self.logged] = rooted, logged
        return x


@pytree
class Components:
    centre: np.ndarray
    axes: np.ndarray

    def __call__(self, x: Array) -> Array:
        return (x - self.centre) @ self.axes


@pytree
class Select:
    columns: np.ndarray

    def __call__(self, x: Array) -> Array:
        return x[:, self.columns]


Step = Select | Rescale | RowLength | SquareRoot | StabiliseVariance | Components


class Sample(NamedTuple):
    """A domain's rows, less those of weight 0, with their classes or its known class shares."""

    x: np.ndarray
    weights: np.ndarray
    classes: np.ndarray | None = None
    shares: np.ndarray | None = None

    def rows(self, kept: np.ndarray) -> "Sample":
        if kept.all():
            return self
        classes = None if self.classes is None else self.classes[kept]
        return Sample(self.x[kept], self.weights[kept], classes, self.shares)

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


def zscore(own: Sample, other: Sample) -> Rescale:
    """A column that is constant here takes its scale from both domains, to stay free of units."""
    deviation = own.deviation()
    flat = deviation == 0
    deviation[flat] = own.joined(other, flat).deviation()
    return Rescale(own.mean(), 1 / np.where(deviation > 0, deviation, np.inf))


def centre(own: Sample, _: Sample) -> Rescale:
    """One factor for all columns: the mean squared row length becomes 1."""
    spread = np.linalg.norm(own.deviation())
    return Rescale(own.mean(), np.asarray(1 / spread if spread > 0 else 1.0))


def components(source: Sample, target: Sample) -> Components:
    """The leading principal components of both domains, from the smaller Gram matrix."""
    weights = np.concatenate([source.weights, target.weights])
    mean = (source.weights @ source.x + target.weights @ target.x) / weights.sum()
    x = np.empty((len(weights), len(mean)), np.float32)
    for rows, centred in zip((source.x, target.x), np.split(x, [len(source.x)]), strict=True):
        np.subtract(rows, mean, out=centred)
    x *= np.sqrt(weights, dtype=np.float32)[:, None]
    if x.shape[1] <= len(x):
        return Components(mean, np.linalg.eigh(x.T @ x)[1][:, : -COMPONENTS - 1 : -1])
    return Components(
        mean, np.linalg.qr(x.T @ np.linalg.eigh(x @ x.T)[1][:, : -COMPONENTS - 1 : -1])[0]
    )


def offset(own: Sample, _: Sample) -> Rescale:
    return Rescale(own.mean(), np.asarray(1.0))


def stabilise_variance(source: Sample, target: Sample) -> StabiliseVariance:
    """For each column, whichever form leaves it least skewed in the two domains."""
    samples = [one.rows(np.arange(len(one.x)) % _stride(one) == 0) for one in (source, target)]
    sizes = np.sort(np.abs(np.concatenate([one.x for one in samples])), axis=0)
    middle = (len(sizes) - 1 + np.sum(sizes == 0, axis=0)) // 2  # Of those that are not 0.
    # Five values are averaged, since one row can be the median of every column of a spectrum.
    places = np.clip(middle + np.arange(-2, 3)[:, None], 0, len(sizes) - 1)
    units = np.take_along_axis(sizes, places, axis=0).mean(axis=0) / 4
    units = np.where(units > 0, units, 1)
    forms = (lambda x: x, SquareRoot(), lambda x: np.arcsinh(x / units))
    skewness = [
        np.mean([_skewness(one._replace(x=form(one.x))) for one in samples], axis=0)
        for form in forms
    ]
    best = np.argmin(skewness + _SKEWNESS_GAINED * np.array([[0], [1], [1]]), axis=0)
    return StabiliseVariance(np.flatnonzero(best == 1), np.flatnonzero(best == 2), units[best == 2])


def _stride(sample: Sample) -> int:
    return -(-len(sample.x) // _ROWS_FOR_SKEWNESS)


def _skewness(sample: Sample) -> np.ndarray:
    z = zscore(sample, sample)(sample.x)
    return np.abs(sample._replace(x=z * z * z).mean())
