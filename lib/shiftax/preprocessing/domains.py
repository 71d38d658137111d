"""Whether a moved mean is a drift, and the alignment of several target domains with each other."""

import numpy as np

from shiftax.preprocessing import MIN_ROWS, class_mix, steps
from shiftax.preprocessing.steps import Sample
from shiftax.problem import Problem
from shiftax.pytrees import pytree

# At this Mahalanobis distance, a moved mean is as likely a drift as not. It was developed on the
# regression suites of real tables.
EVEN_ODDS_DISTANCE = 4.0
# The least variance of any direction, as a part of a column's.
_FLOOR = 0.01
_MOST_ROWS = 20_000


def drift_probability(problem: Problem, moved: np.ndarray | None = None) -> float:
    """In regression, the chance that a move of the features' means [d] leaves the labels' alone.

    A move that comes from the labels follows the source's own correlations, and a drift need not.
    So it is d⁴ / (d⁴ + 4⁴), where d is the move's Mahalanobis distance within a source. Several
    sources also show which kind their own differences are, and each further one counts as much.
    By default the move is from the source to the target.
    """
    whole = Sample(problem.source_x, problem.source_weights)
    target = Sample(problem.target_x, problem.target_weights)
    moved = target.mean() - whole.mean() if moved is None else moved
    live = np.flatnonzero(whole.weights)
    live = live[:: -(-len(live) // _MOST_ROWS)]
    weights, values = whole.weights[live], np.c_[whole.x[live], problem.source_y[live]]
    domains = problem.source_domains[live]
    # Small sources count as one.
    domains = np.where(np.bincount(domains)[domains] >= MIN_ROWS, domains, -1)
    domains = np.unique(domains, return_inverse=True)[1]
    members = (domains == np.arange(domains.max() + 1)[:, None]) * weights
    sizes = members.sum(axis=1)
    means = members @ values / sizes[:, None]
    within = values - means[domains]
    centred = target._replace(x=target.x - whole.mean())
    factor = steps.zscore(Sample(within[:, :-1], weights), centred).factor
    roots = np.sqrt(weights / weights.sum())
    left, singular, axes = np.linalg.svd(within[:, :-1] * factor * roots[:, None], False)
    moved = moved * factor
    along = axes @ moved
    squared = np.sum(along**2 / (singular**2 + _FLOOR)) + (moved @ moved - along @ along) / _FLOOR
    prior = squared**2 / (squared**2 + EVEN_ODDS_DISTANCE**4)

    slopes = (within[:, -1] * roots) @ left * singular / (singular**2 + _FLOOR) @ axes * factor
    means -= sizes @ means / sizes.sum()
    predicted = means[:, :-1] @ slopes
    # Sources whose features predict nearly the same labels show nothing.
    noise = 9 * np.square(within[:, -1] * roots).sum() * len(sizes) / len(live) + 1e-300
    size = sizes @ predicted**2 / sizes.sum()
    followed = np.clip(sizes @ (predicted * means[:, -1]) / sizes.sum() / (size + 1e-300), 0, 1)
    count = (len(sizes) - 1) * size / (size + noise)
    return float((prior + count * (1 - followed)) / (1 + count))


@pytree
class TargetDomains:
    """Takes off each of T target domains' own offset in the first k columns, which are numbers.

    Attributes:
      names: The domains' names.
      offsets: [T, k].
      means, deviation: Each domain's mean [T, k], and the deviation within a domain [k].
    """

    names: tuple[str, ...]
    offsets: np.ndarray
    means: np.ndarray
    deviation: np.ndarray

    @staticmethod
    def fit(problem: Problem, names: np.ndarray, numbers: int) -> "TargetDomains | None":
        """`names` [m] are the rows' domains. It takes two, of enough rows, to be aligned apart."""
        is_live = problem.target_weights > 0
        distinct, counts = np.unique(names[is_live & (names != "")], return_counts=True)
        distinct, counts = distinct[counts >= MIN_ROWS], counts[counts >= MIN_ROWS]
        if len(distinct) < 2 or not numbers:
            return None
        parts = [_domain(problem, is_live & (names == name)) for name in distinct]
        means = np.array([part.mean() for part in parts])
        if problem.num_classes:
            # Only what a domain's own class mix does not explain is an offset.
            source = Sample(problem.source_x, problem.source_weights, problem.source_y)
            source = source.rows(source.weights > 0)
            origins = np.array(
                [class_mix.matched(steps.zscore, one, source).offset for one in parts]
            )
            offsets = origins - counts @ origins / counts.sum()
        else:
            offsets = means - counts @ means / counts.sum()
            for offset, share in zip(offsets, counts / counts.sum(), strict=True):
                # As the ensemble's interquartile mean would, for the move from the other domains.
                offset *= np.clip(2 * drift_probability(problem, offset / (1 - share)) - 0.5, 0, 1)
        deviation = np.sqrt(counts @ [part.deviation() ** 2 for part in parts] / counts.sum())
        kept = (values[..., :numbers] for values in (offsets, means, deviation))
        return TargetDomains(tuple(distinct.tolist()), *kept)

    def __call__(
        self, x: np.ndarray, names: np.ndarray | None, blanks: np.ndarray | None
    ) -> np.ndarray:
        """A row with no name, or an unknown one, gets the domain whose mean is nearest.

        A cell that was blank gets its domain's mean, before that is aligned.
        """
        numbers, places = len(self.deviation), {name: at for at, name in enumerate(self.names)}
        blanks = np.zeros((len(x), numbers), bool) if blanks is None else blanks
        precision = ~blanks / np.where(self.deviation > 0, self.deviation, np.inf) ** 2
        centre = self.means.mean(axis=0)
        means = self.means - centre
        nearness = ((x[:, :numbers] - centre) * precision) @ means.T - precision @ means.T**2 / 2
        domains = nearness.argmax(axis=1)
        if names is not None:
            named = np.array([places.get(name, -1) for name in names], int)
            domains = np.where(named < 0, domains, named)
        aligned = np.where(blanks, self.means[domains], x[:, :numbers]) - self.offsets[domains]
        return np.c_[aligned, x[:, numbers:]]


def _domain(problem: Problem, is_inside: np.ndarray) -> Sample:
    """Some of the target's rows, with their blanks at their own means."""
    rows = np.flatnonzero(is_inside)
    x = np.ma.masked_invalid(problem.masked(rows[:0], rows)[1])
    filled = np.ma.where(x.mask, x.mean(axis=0), x).filled(np.nan)
    return Sample(
        np.where(np.isnan(filled), problem.target_x[rows], filled), problem.target_weights[rows]
    )
