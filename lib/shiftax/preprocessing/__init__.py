"""Scalings, fitted to both domains and kept as pytrees.

They run in NumPy's float64 whatever JAX's precision, because a feature such as a timestamp
loses its variation if it is cast to float32 before it is centred.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
from numpy.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.preprocessing import class_mix, geometry, steps
from shiftax.preprocessing.steps import RowLength, Sample, Step
from shiftax.problem import Problem
from shiftax.pytrees import pytree

# With fewer rows, a domain's own statistics say more of those rows than of the domain.
MIN_ROWS = 20
# So many float64 cells stay in the processor's cache from one step to the next.
_CELLS_IN_A_BLOCK = 2**16
# With fewer rows at a time, a matrix product spends its time on reading the matrix.
_ROWS_IN_A_PRODUCT = 192

# Each is fitted to the source and the target. A "domain_" step is fitted to each domain in turn.
STEPS: dict[str, Callable[[Sample, Sample], Step]] = {
    "square_root": lambda *_: steps.SquareRoot(),
    "tails": steps.stabilise_variance,
    "unit_sum": lambda *_: RowLength(1),
    "unit_length": lambda *_: RowLength(2),
    "network_length": lambda source, _: RowLength(2, (source.x.shape[1] / 2) ** 0.5),
    "source_zscore": steps.zscore,
    "domain_zscore": steps.zscore,
    "domain_mix_zscore": functools.partial(class_mix.matched, steps.zscore),
    "source_centre": steps.centre,
    "domain_centre": steps.centre,
    "domain_mix_centre": functools.partial(class_mix.matched, steps.centre),
    "domain_offset": steps.offset,
    "components": steps.components,
}
# This stands for the steps that `suited` gives, by domain.
AUTO = "domain_auto"
NAMES = (*STEPS, AUTO)


@pytree
class Scaling:
    """The fitted steps of each domain; of several sources, those of them all together."""

    source: tuple[Step, ...] = ()
    target: tuple[Step, ...] = ()

    def __call__(self, x: ArrayLike, *, domain: str = "target") -> np.ndarray:
        check_choice("domain", domain, ("source", "target"))
        return _chained(self.source if domain == "source" else self.target, np.asarray(x, float))

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        """In JAX, scales target rows that have had `origin` taken off.

        The origin goes into the first offset, in float64, unless an earlier step needs it back.
        """
        for step in self.target:
            if isinstance(step, steps.Rescale):
                step, origin = steps.Rescale(step.offset - origin, step.factor), np.zeros(1)
            elif origin.any() and not _leaves_alone(step, origin != 0):
                x, origin = x + origin, np.zeros(1)
            x = step(x)
        return x + origin

    def then(self, later: "Scaling") -> "Scaling":
        return Scaling(self.source + later.source, self.target + later.target)


def _chained(chain: Sequence[Step], x: np.ndarray) -> np.ndarray:
    """Applies the steps in turn to a few rows at a time, so that their temporaries stay small."""
    if not chain:
        return x
    size = max(_CELLS_IN_A_BLOCK * len(x) // max(x.size, 1), 1)
    if isinstance(chain[-1], steps.Components):
        size = max(size, _ROWS_IN_A_PRODUCT)
    elif any(isinstance(step, steps.Components) for step in chain):  # Few columns are left.
        return chain[-1](_chained(chain[:-1], x))
    first = chain[-1](_chained(chain[:-1], x[:size]))
    if len(x) <= size:
        return first
    result = np.empty((len(x), *first.shape[1:]))
    result[:size] = first
    for start in range(size, len(x), size):
        result[start : start + size] = chain[-1](_chained(chain[:-1], x[start : start + size]))
    return result


def _leaves_alone(step: Step, columns: np.ndarray) -> bool:
    if not isinstance(step, steps.StabiliseVariance):
        return False
    return not columns[np.r_[step.rooted, step.logged]].any()


def is_by_domain(step: str) -> bool:
    return step.startswith("domain_")


def suited(problem: Problem) -> geometry.Geometry:
    """The steps after which a source row's nearest neighbours most often share its class."""
    options = geometry.options(problem)
    if len(options) == 1 or problem.num_classes is None:
        return options[0]
    live = np.flatnonzero(problem.source_weights)
    part = problem.rows(live[:: -(-len(live) // geometry.ROWS)], [problem.target_weights.argmax()])
    part = part.replace(target_x=part.source_x, target_weights=part.source_weights)
    tried = ([step for step in one.steps("source") if step != "components"] for one in options)
    scaled = (fit(names, part)[1] for names in tried)
    return options[geometry.best([geometry.neighbour_hits(one) for one in scaled])]


def fit(names: Sequence[str], problem: Problem) -> tuple[Scaling, Problem]:
    """Fits the named steps in order. Returns the scaling, and the problem with its rows scaled.

    With no steps the rows pass as they are, so they may be images, or be read lazily.
    """
    scaling = Scaling()
    for name in names:
        check_choice("A preprocessing step", name, NAMES)
        if name == AUTO:
            later, problem = fit(suited(problem).steps("domain"), problem)
        else:
            later, problem = _fit_step(name, problem)
        scaling = scaling.then(later)
    return scaling, problem


def _fit_step(name: str, problem: Problem) -> tuple[Scaling, Problem]:
    source_x, target_x = (np.asarray(x, np.float64) for x in (problem.source_x, problem.target_x))
    classes = np.asarray(problem.source_y) if problem.num_classes else None
    every_row, is_live = (
        Sample(source_x, problem.source_weights, classes),
        problem.source_weights > 0,
    )
    source = every_row.rows(is_live)
    target = Sample(target_x, problem.target_weights, shares=problem.target_shares)
    target = target.rows(problem.target_weights > 0)
    source_step = target_step = STEPS[name](source, target)
    scaled = source_step(source_x)
    if is_by_domain(name):
        target_step = STEPS[name](target, source)
        for rows in _several_sources(problem):
            scaled[rows] = STEPS[name](every_row.rows(rows & is_live), source)(source_x[rows])
    scaled_problem = problem.replace(source_x=scaled, target_x=target_step(target_x))
    return Scaling((source_step,), (target_step,)), scaled_problem


def _several_sources(problem: Problem) -> list[np.ndarray]:
    """The rows of each source that has enough for statistics of its own, if there are several."""
    sizes = np.bincount(problem.source_domains, problem.source_weights > 0)
    domains = np.flatnonzero((sizes >= MIN_ROWS) & (np.count_nonzero(sizes) > 1))
    return [problem.source_domains == domain for domain in domains]
