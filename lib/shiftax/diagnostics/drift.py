"""The check of new rows. A column that has left its range matters as much as the model uses it.

Columns matter if they have about 4% of the importance between them. There are four rules:

* A batch is refused if, in columns that matter, most of its rows and at least five are out of
  range. `allow_drift` overrides that. `shiftax predict` checks each piece that it reads.
* A batch is also refused if such a column was continuous, and is stuck at about one value in 20
  different rows or more.
* A row that is out of range in columns that matter is an outlier. The more they matter, the less
  far out it need be. It gets the class that its values point to, with nearly even probabilities.
  In regression its interval is widened.
* If a value is far out of range in a column that does not matter, the column's mean replaces it.

`Model.apply` follows the last two rules too. It cannot refuse, so a server should treat a low
confidence as a mark.

The range is the target's, less a stray value or two. It also takes in the source's, if the target's
median lies within that or the method aligns nothing, so that a class which the target lacked may
pass. Free text is out of range if it shares almost nothing with the fitted texts.

The check sees one column at a time, so it misses a change that stays within the range.
experiments/drift_study.py measures it on real tables.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftax.diagnostics.evidence import Estimate
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.pytrees import Array, pytree

# Columns matter if their total-effect indices sum to this.
_MATTERS = 0.04
# A fence lies this part of the range's width beyond it.
_FENCE = 0.5
# Fewer rows than this are no batch, and are only marked.
_FEWEST_ROWS = 5
# A column is stuck if a batch varies half as much as the closest such share of the fitted values.
_CLOSEST_SHARE = 0.02
# An outlier's probabilities keep this part of their distance from even ones.
_TRUST = 0.1
# Float32 keeps three digits of a column's variation if its mean is this many deviations from 0.
_FAR_FROM_ZERO = 1e4


class Drift(NamedTuple):
    """How far some rows are from the target that a model was fitted to.

    Attributes:
      overall: The root mean square of the `columns`.
      columns: For each feature, √(Δmean² + Δdeviation²) in the target's standard deviations.
        Under 20 rows, only the means are compared. Chance alone gives about 1 / √rows.
      out_of_range: The features for which `predict` refuses these rows.
      outliers: Which rows are out of range in columns that matter, and so are not confident, [n].
      weighted: As `overall`, but of the means alone, with each column counted by its importance
        and without what chance gives. Under 0.25 is little drift, and over 0.75 is much.
      expected: The fit's metric on these rows, with a 90% interval. It reads no label.
    """

    overall: float
    columns: dict[str, float]
    out_of_range: list[str]
    outliers: np.ndarray
    weighted: float
    expected: Estimate | None


@pytree
class Summary:
    """Statistics of the fitted target's d encoded columns, and the rules for new rows.

    The rules watch k values of a row. Those are its numbers, and then the length of each text's
    encoding, which is short if the text is like none that was fitted.

    Attributes:
      mean, deviation: [d].
      texts: Where each text starts and stops among the encoded columns, [t, 2].
      ends: The low and the high end of the range, [2, k]. They are infinite for a constant.
      fences: No distance past the ends counts for more than that to them, [2, k].
      slopes: They multiply a value's distances past the `ends`, [2, k]. A row is an outlier if the
        squares of the products sum to 1.
      limits, least_spread: A column fails in a batch that is mostly beyond the first, [2, k], or
        that varies less than the second, [k].
      weights: A batch is refused if the weights of its failed columns sum to 1, [k].
      fallback, trust: An outlier's probabilities are a mixture of `fallback` [C] and the method's,
        which have the weight `trust`. In regression there is no fallback.
      added_variance: In regression, what an outlier's z-score gains.
      confidence: The mean of the target's `Totals.confidence`, if it was saved.
    """

    mean: np.ndarray
    deviation: np.ndarray
    texts: np.ndarray
    ends: np.ndarray
    fences: np.ndarray
    slopes: np.ndarray
    limits: np.ndarray
    least_spread: np.ndarray
    weights: np.ndarray
    fallback: np.ndarray | None
    trust: float = _TRUST
    added_variance: float = 1.0
    confidence: float | None = None

    @staticmethod
    def fit(
        problem: Problem,
        texts: Sequence[tuple[int, int]],
        indices: np.ndarray,
        fallback: np.ndarray | None,
        *,
        aligns: bool,
    ) -> "Summary":
        """Takes each watched value's total-effect index, and whether the method undoes a drift."""
        source = _live(problem.source_x, problem.source_weights)
        target = _live(problem.target_x, problem.target_weights)
        # Very few rows show no range, and their moments would give them away.
        is_few = len(target) < MIN_ROWS
        shown = source if is_few else target
        mean = shown.mean(axis=0)
        deviation = np.where(np.ptp(shown, axis=0) > 0, shown.std(axis=0), source.std(axis=0))
        target = np.concatenate([source, target]) if is_few else target
        spans = np.array(texts, int).reshape(-1, 2)
        source, target = (np.sort(_watched(x, len(indices), spans).T) for x in (source, target))

        own, other, middle = _ends(target), _ends(source), target[:, target.shape[1] // 2]
        # Where the domains' units agree, the source shows the values of classes the target lacks.
        is_inside = (other[0] <= middle) & (middle <= other[1])
        is_shared = is_inside | (own[0] == own[1]) | (not aligns)
        both = np.array([np.minimum(own[0], other[0]), np.maximum(own[1], other[1])])
        ends = np.where(is_shared, both, own)
        # A text's axes were fitted to these texts, so new ones come out shorter.
        ends[0, len(indices) - len(spans) :] /= 2
        # The fewer the rows, the more of the true range they miss.
        unseen = MIN_ROWS / target.shape[1]
        parts = unseen / 2, unseen, unseen + _FENCE
        limits, ends, fences = (_widened(ends, part) for part in parts)
        weights, is_varied = indices / _MATTERS, ends[0] < ends[1]
        slopes = np.sqrt(weights) / np.where(fences != ends, np.abs(fences - ends), np.inf)
        extremes = np.array([target[:, 0], target[:, -1]])
        with_source = np.sort([*extremes, source[:, 0], source[:, -1]], axis=0)[[0, -1]]
        room = _room_for(np.where(is_shared, with_source, extremes), ends, fences, slopes)
        room = np.where(is_varied, room, [[-np.inf], [np.inf]])  # A constant has no bounds.
        ends, limits, fences = ends + room, limits + room, fences + room
        spread = _closest(target) / 2
        return Summary(
            mean, deviation, spans, ends, fences, slopes, limits, spread, weights, fallback
        )

    @property
    def is_empty(self) -> bool:
        """Whether it knows no column, and so lets every row pass."""
        return not len(self.mean)

    def in_deviations(self, distances: np.ndarray) -> np.ndarray:
        """Each column's distance [d] over its standard deviation. A constant column gives 0."""
        return distances / np.where(self.deviation > 0, self.deviation, np.inf)

    @property
    def origin(self) -> np.ndarray:
        """What to take off each column, [d], so that float32 holds its variation. Usually 0."""
        is_far = (np.abs(self.mean) > _FAR_FROM_ZERO * self.deviation) & (self.deviation > 0)
        return np.where(is_far, self.mean, 0)

    def refused_for(self, x: np.ndarray, blanks: np.ndarray | None) -> np.ndarray:
        """The encoded columns for which a batch is refused, the most important first."""
        values, numbers = _watched(x, len(self.weights), self.texts), self._numbers
        counts = np.count_nonzero((values < self.limits[0]) | (values > self.limits[1]), axis=0)
        has_failed = (counts >= _FEWEST_ROWS) & (2 * counts > len(x))
        is_stuck = np.ptp(values, axis=0) < self.least_spread
        if blanks is not None:  # Blanks are all filled with one value.
            is_stuck[:numbers] &= np.count_nonzero(~blanks[:, :numbers], axis=0) >= MIN_ROWS
        if is_stuck.any() and len(np.unique(x, axis=0)) >= MIN_ROWS:
            has_failed |= is_stuck
        order = np.argsort(-self.weights, kind="stable")
        failed = order[has_failed[order]] if self.weights @ has_failed >= 1 else order[:0]
        return np.r_[np.arange(numbers), self.texts[:, 0]][failed]

    def checked(self, x: Array, origin: np.ndarray | None = None) -> tuple[Array, Array]:
        """The rows as the method is to get them, and which are outliers, [n].

        In a row that is no outlier, a number beyond its fences matters little, and gives way to its
        column's mean. An outlier's numbers are clipped, so that it gets the class they point to. In
        regression they are kept, since a label can follow its features beyond their range.

        `origin` is what has been taken off the rows.
        """
        xp, numbers = x.__array_namespace__(), self._numbers
        origin = np.zeros(numbers) if origin is None else origin[:numbers]
        moved = np.pad(origin, (0, len(self.texts)))
        low, high = self.ends - moved
        watched = _watched(x, len(low), self.texts)
        values = xp.clip(watched, *(self.fences - moved))
        with np.errstate(over="ignore"):
            excess = xp.maximum(low - values, 0) * self.slopes[0]
            excess += xp.maximum(values - high, 0) * self.slopes[1]
            is_outlier = xp.sum(excess * excess, axis=1) > 1
        kept = watched if self.fallback is None else values
        is_kept = (is_outlier[:, None] | (values == watched))[:, :numbers]
        cells = xp.where(is_kept, kept[:, :numbers], self.mean[:numbers] - origin)
        return xp.concat([cells, x[:, numbers:]], axis=1), is_outlier

    def doubted(self, outputs: Array, is_outlier: Array) -> Array:
        """The method's outputs [n, C], with the confidence of outliers taken away."""
        if self.fallback is None:
            return outputs
        xp = outputs.__array_namespace__()
        mixed = (1 - self.trust) * self.fallback + self.trust * xp.nan_to_num(outputs)
        return xp.where(is_outlier[:, None], mixed, outputs)

    @property
    def _numbers(self) -> int:
        return len(self.weights) - len(self.texts)


def _live(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return x if weights.all() else x[weights > 0]


def _watched(x: Array, count: int, texts: np.ndarray) -> Array:
    xp = x.__array_namespace__()
    # The sum keeps the gradient finite.
    lengths = [xp.sqrt(xp.sum(x[:, a:b] ** 2, axis=1, keepdims=True) + 1e-30) for a, b in texts]
    return xp.concat([x[:, : count - len(texts)], *lengths], axis=1) if lengths else x[:, :count]


def _ends(ordered: np.ndarray) -> np.ndarray:
    """Of sorted values [k, n], the means of the third to fifth from each end, [2, k].

    So a stray value or two do not stretch the range, and its ends are no row's values.
    """
    skipped = min(ordered.shape[1] // MIN_ROWS, 2)
    kept = (one[:, skipped : skipped + 3] for one in (ordered, ordered[:, ::-1]))
    return np.array([one.mean(axis=1) for one in kept])


def _widened(ends: np.ndarray, part: float) -> np.ndarray:
    """Moves both ends out by a part of the width. For positive values, also on a log scale.

    A smaller unit draws them towards 0, and a long tail reaches far beyond the values seen.
    """
    low, high = ends
    margin, is_positive = part * (high - low), low > 0
    ratio = np.divide(high, low, out=np.ones(len(low)), where=is_positive) ** (part / 2)
    floor = np.where(is_positive, np.maximum(low - margin, low / ratio**2), low - margin)
    return np.array([floor, np.maximum(high + margin, high * ratio)])


def _room_for(
    extremes: np.ndarray, ends: np.ndarray, fences: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """How far to move the ends, [2, k], so that no fitted value but a stray one is an outlier.

    The move is in coarse steps, which give away no row's value.
    """
    margins = np.where(fences != ends, fences - ends, 1)
    parts = (extremes - ends) / margins
    unmarked = 0.5 / np.maximum(slopes * np.abs(margins), 0.5)
    is_stray = (parts >= 1) & (np.abs(extremes - ends) > _FENCE * (ends[1] - ends[0]))
    return margins * np.ceil(8 * np.where(is_stray, 0, np.maximum(parts - unmarked, 0))) / 8


def _closest(ordered: np.ndarray) -> np.ndarray:
    """Of sorted values [k, n], the narrowest span of a share of them. It is 0 if many are equal."""
    if ordered.shape[1] < MIN_ROWS:
        return np.zeros(len(ordered))
    count = max(int(_CLOSEST_SHARE * ordered.shape[1]), MIN_ROWS // 2)
    return np.min(ordered[:, count:] - ordered[:, :-count], axis=1)
