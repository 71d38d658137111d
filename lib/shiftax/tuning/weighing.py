"""The rule that gives each of `auto`'s candidates its weight. It reads no target label."""

from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from shiftax.preprocessing import steps
from shiftax.problem import Problem
from shiftax.tuning import shares
from shiftax.tuning.candidates import Candidate


class Rule(NamedTuple):
    """experiments/auto_study.py picks these again with each suite left out.

    Attributes:
      temperature: A weight falls by a factor of e for this much less accuracy on the source.
      favour: A candidate counts this many times for each assumption of its own that seems true:
        that the class mix is the source's, or that nothing has drifted. So does the baseline.
      mix_change: For the first, that falls by e if the classes' shares seem this far off.
      drift: For the second, it falls by e at this drift, as `Views.drift` measures it.
    """

    temperature: float = 0.025
    favour: float = 2.0
    mix_change: float = 0.08
    drift: float = 1.0


# For a number: at this Mahalanobis distance, a moved mean is as likely the instrument's as not.
EVEN_ODDS_DISTANCE = 4.0
# It settles the mix of learners that make nearly the same errors.
_RIDGE = 1e-3
_STANDARD_ERRORS = 2
# Parts of the target: within which a mix is the source's, and that a class has gained and holds.
_RESTORED, _SWOLLEN, _NEARLY_ALL = 0.08, 0.3, 0.85


def stacked(found: list[Candidate], problem: Problem) -> np.ndarray:
    """With no shift, the mix that has the least squared error on held-out source rows.

    For accuracy the baseline, which comes last, is kept alone unless that mix is clearly better.
    """
    roots = np.sqrt(problem.source_weights, dtype=np.float32)[:, None]
    errors = np.array([np.ravel(one.validation.errors * roots) for one in found])
    products = (errors @ errors.T).astype(np.float64)
    products += (_RIDGE * products.diagonal().min() + 1e-12) * np.eye(len(found))
    # Scaled to sum to 1, the least of wᵀPw − 2Σw over w ≥ 0 is the least of wᵀPw on the simplex.
    factor = np.linalg.cholesky(products)
    weights = scipy.optimize.nnls(factor.T, np.linalg.solve(factor, np.ones(len(found))))[0]
    weights /= weights.sum()
    if not problem.num_classes:
        return weights

    def hits(mix: np.ndarray) -> np.ndarray:
        outputs = np.tensordot(mix, [one.validation.errors for one in found], 1)
        outputs[np.arange(len(outputs)), problem.source_y] += 1
        return 1.0 * (outputs.argmax(axis=1) == problem.source_y)

    baseline = np.eye(len(found))[-1]
    gains = (hits(weights) - hits(baseline)) * problem.source_weights
    is_clear = gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return weights if is_clear or problem.metric != "accuracy" else baseline


def for_classes(
    found: list[Candidate],
    opinions: np.ndarray,
    problem: Problem,
    drift: float,
    rule: Rule = Rule(),
) -> np.ndarray:
    """The last candidate is the baseline. Those that are free to do so tell the target's mix."""
    is_aligned, holds_mix = np.array([(one.is_aligned, one.holds_mix) for one in found]).T
    scores = np.where(is_aligned, 0, np.log(rule.favour) - (drift / rule.drift) ** 2)
    moves = shares.mean(opinions, problem.target_weights) - problem.source_shares
    # One far column is little drift on average, yet can push the whole target into one class.
    # That aligning should then restore the source's very mix would be too much of a coincidence.
    is_restored = np.abs(moves[is_aligned & ~holds_mix].mean(axis=0)).sum() / 2 < _RESTORED
    is_collapsed = (moves[-1] > _SWOLLEN) & (moves[-1] + problem.source_shares > _NEARLY_ALL)
    if is_restored and is_collapsed.any():
        scores[~is_aligned] = -np.inf
    change = np.abs(scipy.special.softmax(scores[~holds_mix]) @ moves[~holds_mix]).mean()
    change /= rule.mix_change
    scores[holds_mix] += np.log(rule.favour) - change**2
    scores[-1] += np.log(rule.favour)
    validation = np.array([one.validation.score for one in found])
    return scipy.special.softmax(scores + validation / rule.temperature)


def for_numbers(found: list[Candidate], drift: float) -> np.ndarray:
    """`drift` is the part of the weight that aligned candidates get, other things being equal."""
    is_aligned = np.array([one.is_aligned for one in found])
    weights = np.array([one.validation.score + 1e-12 for one in found]) ** -2
    for kind, part in (is_aligned, drift), (~is_aligned, 1 - drift):
        weights[kind] *= part / max(kind.sum(), 1)
    return weights / weights.sum()


def chance_of_drift(problem: Problem) -> float:
    """A move that comes from the labels follows the source's own correlations; a drift need not."""
    source = steps.Sample(problem.source_x, problem.source_weights)
    target = steps.Sample(problem.target_x, problem.target_weights)
    scale = steps.zscore(source, target)
    rows = scale(source.x) * np.sqrt(source.weights / source.weights.sum())[:, None]
    moved, (_, sizes, axes) = scale(target.mean()), np.linalg.svd(rows, full_matrices=False)
    along, floor = axes @ moved, 0.01
    squared = np.sum(along**2 / (sizes**2 + floor)) + (moved @ moved - along @ along) / floor
    return float(squared / (squared + EVEN_ODDS_DISTANCE**2))
