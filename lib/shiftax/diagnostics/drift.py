"""Drift after the fit: how far new rows are from the fitted target, by summary statistics alone."""

from typing import NamedTuple

import numpy as np

from shiftax.preprocessing import MIN_ROWS
from shiftax.preprocessing.steps import Sample
from shiftax.problem import Problem
from shiftax.pytrees import Array, pytree

# A value is out of range if it is past the fitted values by this share of their range.
_MARGIN = 0.25
# A column has left its range if most rows of a batch, and at least this many, are out of it.
_FEWEST_ROWS = 5
# Float32 keeps three digits of a column's variation if its mean is this many deviations from 0.
_FAR_FROM_ZERO = 1e4


class Drift(NamedTuple):
    """How far some rows are from the target that a model was fitted to.

    Attributes:
      overall: The root mean square of the `columns`.
      columns: For each feature, √(Δmean² + Δdeviation²) in the target's standard deviations.
        Under 20 rows, only the means are compared. Chance alone gives about 1 / √rows.
      out_of_range: The features for which `predict` refuses these rows.
      outliers: Which rows are so far out that their probabilities are the class shares, [n].
    """

    overall: float
    columns: dict[str, float]
    out_of_range: list[str]
    outliers: np.ndarray


@pytree
class Summary:
    """Statistics of the fitted target's d encoded columns, of which the first k are numbers.

    Attributes:
      mean, deviation: [d].
      low, high: The range of the numbers, rounded outward so that it is nobody's value, [k].
      class_shares: The probabilities for an outlier, [C]. None in regression.
    """

    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray
    class_shares: np.ndarray | None

    @staticmethod
    def fit(problem: Problem, numbers: int, outputs: np.ndarray, *, aligns: bool) -> "Summary":
        """Takes the model's outputs on the target, and whether it treats the domains apart."""
        is_live = problem.target_weights > 0
        source = Sample(problem.source_x, problem.source_weights).rows(problem.source_weights > 0).x
        target = Sample(problem.target_x, problem.target_weights).rows(is_live).x
        if len(target) < MIN_ROWS:  # So few rows show no range, and their mean would reveal them.
            target = np.concatenate([source, target])
        low, high = target.min(axis=0), target.max(axis=0)
        deviation = np.where(high > low, target.std(axis=0), source.std(axis=0))
        # Where the domains' units agree, the source shows the values of classes the target lacks.
        least, most, mean = source.min(axis=0), source.max(axis=0), target.mean(axis=0)
        is_shared = ((least <= mean) & (mean <= most)) | (low == high) | (not aligns)
        low = np.where(is_shared, np.minimum(low, least), low)[:numbers]
        high = np.where(is_shared, np.maximum(high, most), high)[:numbers]
        unit = 10 ** np.floor(np.log10(np.where(high > low, high - low, 1)) - 1)
        # A constant column has no effect on the model, whatever new rows hold in it.
        slack = np.where(high > low, 0, np.inf)
        low, high = np.floor(low / unit) * unit - slack, np.ceil(high / unit) * unit + slack
        shares = outputs[is_live].mean(axis=0) if problem.num_classes else None
        return Summary(mean, deviation, low, high, shares)

    @property
    def origin(self) -> np.ndarray:
        """What to take off each column, [d], so that float32 holds its variation. Usually 0."""
        is_far = (np.abs(self.mean) > _FAR_FROM_ZERO * self.deviation) & (self.deviation > 0)
        return np.where(is_far, self.mean, 0)

    def distances(self, x: np.ndarray) -> np.ndarray:
        """For each column, the 2-Wasserstein distance between fitted Gaussians, in deviations."""
        widened = x.std(axis=0) - self.deviation if len(x) >= MIN_ROWS else 0
        distances = np.hypot(x.mean(axis=0) - self.mean, widened)
        return distances / np.where(self.deviation > 0, self.deviation, np.inf)

    def out_of_range(self, x: np.ndarray) -> np.ndarray:
        """The positions of the columns of numbers in which most of the rows are out of range."""
        margin = _MARGIN * (self.high - self.low)
        # A smaller unit draws positive values towards 0, which may be well within the margin.
        low = np.where(self.low > 0, np.maximum(self.low - margin, self.low / 2), self.low - margin)
        numbers = x[:, : len(low)]
        counts = np.count_nonzero((numbers < low) | (numbers > self.high + margin), axis=0)
        return np.flatnonzero((counts >= _FEWEST_ROWS) & (2 * counts > len(x)))

    def is_outlier(self, x: Array, origin: np.ndarray | None = None) -> Array:
        """Whether each row's numbers are, as a root mean square, over one range past their ends.

        `origin` is what has been taken off the rows.
        """
        xp, count = x.__array_namespace__(), len(self.low)
        is_bounded = np.isfinite(self.low)
        low, high = (np.where(is_bounded, end, 0) for end in (self.low, self.high))
        middle = (low + high) / 2 - (0 if origin is None else origin[:count])
        factor = 1 / np.where(is_bounded, high - low, np.inf)
        excess = xp.clip(xp.abs(x[:, :count] - middle) * factor - 0.5, 0, 1e6)
        return xp.sum(excess * excess, axis=1) > is_bounded.sum()
