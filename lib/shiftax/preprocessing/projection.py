"""Projections of wide data that can be saved, since they give back none of its rows.

A principal axis is a weighted sum of the rows. Enough axes span the rows, and a column that few
rows use points to those rows. So there are far fewer axes than rows here, and noise covers each
cell that the other rows do not. This is the Gaussian mechanism for single cells, at a strength
that stops reconstruction. It is too weak to be called differential privacy.
"""

import hashlib

import numpy as np

from shiftax.preprocessing import Scaling
from shiftax.preprocessing.steps import COMPONENTS, Components
from shiftax.problem import Problem

# The principal axes hold about the inverse of this as their part of what is particular to a row.
ROWS_FOR_AN_AXIS = 8
_MOST_ROWS = 5000


def is_needed(problem: Problem) -> bool:
    """Whether weights on all the columns would show which directions the rows take."""
    rows = len(problem.source_x) + len(problem.target_x)
    return problem.source_x.shape[1] > min(COMPONENTS, rows / 2)


def fit(scaling: Scaling, problem: Problem, weights: np.ndarray) -> Scaling:
    """The scaling with safe axes at its end, in place of any principal components.

    Args:
      scaling: Its steps before the components are kept.
      problem: The unscaled rows, in a random order.
      weights: A linear model on the outputs of `scaling`, [features, C]. The axes include its
        directions, so that it loses little.
    """
    from sklearn.utils.extmath import randomized_svd

    for at, step in enumerate(scaling.target):
        if isinstance(step, Components):
            scaling, weights = (
                Scaling(scaling.source[:at], scaling.target[:at]),
                step.axes @ weights,
            )
            break
    live = (np.flatnonzero(one) for one in (problem.source_weights, problem.target_weights))
    x = on_both(scaling, problem.rows(*(rows[:_MOST_ROWS] for rows in live)))
    x -= x.mean(axis=0)
    count = int(np.clip(len(x) // ROWS_FOR_AN_AXIS, 1, COMPONENTS))
    principal = randomized_svd(x, count, n_iter=3, random_state=0)[2].T
    leading = covered(principal, x)
    # What the rows share, such as the outline of a spectrum, needs no cover in the model's weights.
    x -= x @ principal @ principal.T
    step = Components(np.zeros(x.shape[1]), np.linalg.qr(np.c_[covered(weights, x), leading])[0])
    return scaling.then(Scaling((step,), (step,)))


def on_both(scaling: Scaling, problem: Problem) -> np.ndarray:
    """The source's scaled rows, and then the target's."""
    return np.concatenate([scaling(problem.source_x, domain="source"), scaling(problem.target_x)])


def covered(axes: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Adds noise to axes [d, k] that are weighted sums of the rows [n, d].

    In each column, the noise and the other rows together vary as much as one cell adds.
    """
    # The rows' weights in each sum are about `scores * sizes`. For principal axes that is exact.
    scores, strengths, rotation = np.linalg.svd(x @ axes, full_matrices=False)
    sizes = strengths / (np.square(x.T @ scores).sum(axis=0) + 1e-12 * np.vdot(x, x) + 1e-300)
    squares = np.square(x)
    by_others = (squares.sum(axis=0) - squares.max(axis=0)) / len(x)
    # Most rows get the same cover, or else its size would show whose cell it covers.
    leverages = np.square(scores).sum(axis=1, keepdims=True)
    squares *= np.maximum(leverages, np.quantile(leverages, 0.9))
    deviations = np.sqrt(np.maximum(squares.max(axis=0) - by_others, 0))[:, None] * sizes
    # The data seeds the noise, since anyone could take off noise that came from the fit's seed.
    random = np.random.default_rng([*hashlib.sha256(np.ascontiguousarray(x).data).digest()])
    noisy = axes + random.normal(0, deviations) @ rotation
    # As in the James–Stein estimator, a column counts less where more of it is noise.
    total, noise = (np.square(one).sum(axis=1, keepdims=True) for one in (noisy, deviations))
    return noisy * np.maximum(1 - noise / (total + 1e-300), 0)
