"""How much less the rows of a few groups tell than independent rows would (Kish 1965).

Groups are whole numbers from 0, one for each row. None stands for independent rows.
"""

import numpy as np
import pandas as pd

from shiftax.problem import Problem


def intraclass_correlation(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The correlation of two rows of one group, from 0 to 1, for values [n] or columns [n, d]."""
    if groups is None:
        return np.zeros(values.shape[1:])
    frame = pd.DataFrame(values, dtype=float)
    residuals = (frame - frame.mean()).fillna(0)
    squares = np.square(residuals).sum()
    products = np.square(residuals.groupby(groups).sum()).sum() - squares
    pairs_for_a_row = max(mean_size(groups) - 1, 1e-9)
    correlations = products / pairs_for_a_row / np.maximum(squares, 1e-12)
    return correlations.to_numpy().clip(0, 1).reshape(values.shape[1:])


def mean_size(groups: np.ndarray | None) -> float:
    """The size of a row's group, as a mean over the rows."""
    return 1.0 if groups is None or not len(groups) else float(np.bincount(groups)[groups].mean())


def design_effect(groups: np.ndarray | None, correlation: np.ndarray) -> np.ndarray:
    """The variance of a mean over these rows, relative to one over as many independent rows."""
    return 1 + (mean_size(groups) - 1) * correlation


def design_effects(problem: Problem, values: np.ndarray) -> np.ndarray:
    """Those of the source, the target and its labelled rows, from a value for each source row."""
    correlation = intraclass_correlation(values, problem.source_groups)
    each = problem.source_groups, problem.target_groups, problem.labelled_groups
    return np.array([design_effect(groups, correlation) for groups in each])
