"""Multi-view data, whose columns describe a row in several ways. Members see one view each."""

from collections.abc import Mapping

import numpy as np

from shiftax import preprocessing
from shiftax.preprocessing import Scaling
from shiftax.preprocessing.steps import Rescale, Select
from shiftax.problem import Problem


def names(problem: Problem) -> list[str]:
    """The problem's views, or the one view "" of a plain table."""
    return [*filter(None, dict.fromkeys(problem.views))] or [""]


def restricted(problem: Problem, view: str) -> tuple[Scaling, Problem]:
    """The step that keeps the view's columns and the shared ones, and the problem after it."""
    if not view:
        return Scaling(), problem
    select = Select(np.flatnonzero(np.isin(problem.views, [view, ""])))
    rows = {"source_x": select(problem.source_x), "target_x": select(problem.target_x)}
    return Scaling((select,), (select,)), problem.replace(**rows, views=())


def scaling(problem: Problem, weights: Mapping[str, float], *, has_drifted: bool) -> Scaling:
    """Z-scores of all columns, times factors that give each view its weight's share of variance."""
    variances = np.zeros(len(problem.views))
    for view, weight in weights.items():
        is_in = np.isin(problem.views, [view, ""]) | (not view)
        variances += weight * is_in / is_in.sum()
    scaled = preprocessing.fit(["domain_zscore" if has_drifted else "source_zscore"], problem)[0]
    step = Rescale(np.zeros(len(problem.views)), np.sqrt(variances))
    return scaled.then(Scaling((step,), (step,)))
