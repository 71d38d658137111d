"""Multi-view data, whose columns describe a row in several ways. Members see one view each."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shiftax import preprocessing
from shiftax.ensemble.members import FittedMember
from shiftax.preprocessing import Scaling
from shiftax.preprocessing.steps import Rescale, Select
from shiftax.problem import Problem


def names(problem: Problem) -> list[str]:
    """The problem's views, or the one view "" of a plain table."""
    return [*filter(None, dict.fromkeys(problem.views))] or [""]


def restricted(problem: Problem, view: str) -> Problem:
    """The problem with only the view's columns, and those that all views share."""
    if not view:
        return problem
    select = _select(problem, view)
    rows = {"source_x": select(problem.source_x), "target_x": select(problem.target_x)}
    return problem.replace(**rows, views=())


def widened(members: Sequence[FittedMember], problem: Problem, view: str) -> list[FittedMember]:
    """Members that were fitted to a view, made to take all of the problem's columns."""
    if not view:
        return list(members)
    step = _select(problem, view)
    predictors: list[Any] = [member.predictor for member in members]
    # Those that shared a scaling still do, so that it is applied once.
    scalings = {id(one.scaling): Scaling((step,), (step,)).then(one.scaling) for one in predictors}
    return [
        member._replace(
            description=f"{member.description}, on the {view}",
            predictor=dataclasses.replace(one, scaling=scalings[id(one.scaling)]),
            is_baseline=False,
        )
        for member, one in zip(members, predictors, strict=True)
    ]


def scaling(problem: Problem, weights: Mapping[str, float], *, has_drifted: bool) -> Scaling:
    """Z-scores of all columns, times factors that give each view its weight's share of variance."""
    variances = sum(
        weight * is_in / is_in.sum()
        for view, weight in weights.items()
        for is_in in [np.isin(problem.views, [view, ""]) | (not view)]
    )
    scaled = preprocessing.fit(["domain_zscore" if has_drifted else "source_zscore"], problem)[0]
    step = Rescale(np.zeros(len(problem.views)), np.sqrt(variances))
    return scaled.then(Scaling((step,), (step,)))


def _select(problem: Problem, view: str) -> Select:
    return Select(np.flatnonzero(np.isin(problem.views, [view, ""])))
