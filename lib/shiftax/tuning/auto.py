"""Chooses and combines methods without target labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shiftax import methods
from shiftax.tuning.recipes import Recipe, Vote


class Choice(NamedTuple):
    """`ranking` has a dict for each candidate, best first: `candidate`, `weight`, its scores."""

    vote: Vote
    ranking: list[dict[str, Any]]
    reasons: list[str]


def choose(
    source_x: np.ndarray,
    source_y: np.ndarray,
    target_x: np.ndarray,
    *,
    num_classes: int,
    seed: int,
    progress: Callable[[int, int], None] | None = None,
) -> Choice:
    recipe = Recipe.of(methods.get("source_only"))
    pipeline = recipe.fit(source_x, source_y, target_x, num_classes=num_classes, seed=seed)
    ranking = [{"candidate": recipe.describe(), "weight": 1.0}]
    return Choice(Vote((pipeline,)), ranking, ["No other candidate was tried."])
