"""What to expect of a model on new rows, from how far they have drifted in the columns it uses.

The estimate starts from the fit's, and moves with the model's mean confidence. A drift can make a
model wrong and no less sure, so the interval widens with it, and the estimate cannot rise. Lowering
the estimate itself by the drift makes it worse. Rows of one group count for less. The study
experiments/drift_study.py measures how well all this holds.
"""

from typing import NamedTuple

import numpy as np

from shiftax.diagnostics import accuracy, constants, dependence
from shiftax.diagnostics.drift import Summary
from shiftax.diagnostics.evidence import Estimate, Z
from shiftax.preprocessing import MIN_ROWS

# A weighted drift under the first is little, and over the second much.
LITTLE_DRIFT, MUCH_DRIFT = 0.25, 0.75
# No column counts as further than this, so that a few wild values do not decide.
_FURTHEST = 3.0


class Totals(NamedTuple):
    """Sums over rows, which can be added up piece by piece.

    Attributes:
      rows, outliers: Their numbers.
      offsets, squares: Of each encoded column's distance from its fitted mean, [d].
      confidence: Of the likeliest class's probability or, in regression, of the interval's width.
      design_effects: Of each column's design effect, which is 1 for independent rows, [d].
    """

    rows: int
    outliers: int
    offsets: np.ndarray
    squares: np.ndarray
    confidence: float
    design_effects: np.ndarray

    @staticmethod
    def of(
        summary: Summary, x: np.ndarray, confidences: np.ndarray, groups: np.ndarray | None
    ) -> "Totals":
        offsets, outliers = x - summary.mean, int(summary.checked(x)[1].sum())
        squares = np.einsum("nd,nd->d", offsets, offsets)
        effects = dependence.design_effect(groups, dependence.intraclass_correlation(x, groups))
        sums = offsets.sum(axis=0), squares, float(confidences.sum()), len(x) * effects
        return Totals(len(x), outliers, *sums)

    def plus(self, other: "Totals | None") -> "Totals":
        return self if other is None else Totals(*map(np.add, self, other))  # type: ignore[arg-type]

    def distances(self, summary: Summary) -> np.ndarray:
        """For each column, the 2-Wasserstein distance between fitted Gaussians, in deviations."""
        moves = self.offsets / max(self.rows, 1)
        deviations = np.sqrt(np.maximum(self.squares / max(self.rows, 1) - moves**2, 0))
        distances = np.hypot(moves, deviations - summary.deviation if self.rows >= MIN_ROWS else 0)
        return summary.in_deviations(distances)


def weighted_drift(totals: Totals, summary: Summary, weights: np.ndarray) -> float:
    """The root mean square of the moves of the columns' means, in deviations, under their weights.

    The approximate 95th percentile of the mean square under no drift is subtracted first. The
    spreads are left out, since those of long tails and of rare categories differ widely between two
    samples of one domain.
    """
    rows = max(totals.rows, 1)
    moves = summary.in_deviations(np.abs(totals.offsets / rows))
    mean_square = np.average(np.minimum(moves, _FURTHEST) ** 2, weights=weights)
    chance = np.average(totals.design_effects, weights=weights) / rows**2
    chance *= 1 + Z * np.sqrt(2 * np.sum(weights**2)) / weights.sum()
    return float(np.sqrt(max(mean_square - chance, 0)))


def expected(fitted: Estimate, summary: Summary, totals: Totals, drift: float) -> Estimate:
    """The fit's estimate, carried over to the new rows."""
    rows = max(totals.rows, 1)
    confidence = totals.confidence / rows
    usual = confidence if summary.confidence is None else summary.confidence
    if drift >= LITTLE_DRIFT:  # Rows that drift away from the boundary make a model surer.
        confidence = (max if fitted.metric == "rmse" else min)(confidence, usual)
    independent_rows = rows**2 / max(totals.design_effects.mean(), 1)
    basis = (
        "It rests on the fit's estimate, on the drift, and on how sure the model is of these rows."
    )
    ends = np.array([fitted.low, fitted.high])
    if fitted.metric == "rmse":
        value = fitted.value * confidence / usual
        added = np.hypot(
            constants.LOG_WIDTH_FROM_DRIFT * min(drift, 1), Z / np.sqrt(independent_rows)
        )
        below, above = np.hypot(np.log(ends / fitted.value), added)
        return Estimate(value, value / np.exp(below), value * np.exp(above), "rmse", basis)

    value = np.clip(fitted.value + confidence - usual, 0, 1)
    added = np.hypot(constants.WIDTH_FROM_DRIFT * min(drift, 1), Z / 2 / np.sqrt(independent_rows))
    below, above = accuracy.angle(ends) - accuracy.angle(fitted.value)
    low = accuracy.around(value, np.hypot(below, added))[0]
    high = accuracy.around(value, np.hypot(above, added))[1]
    return Estimate(float(value), float(low), float(high), fitted.metric, basis)
