"""The one path from a problem to a fitted vote, which every command and `adapt` take."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shiftax import methods
from shiftax.errors import ShiftaxError, check_choice
from shiftax.problem import Problem
from shiftax.tuning import auto
from shiftax.tuning.auto import Choice
from shiftax.tuning.recipes import Recipe
from shiftax.tuning.votes import Vote


@dataclasses.dataclass(frozen=True)
class Plan:
    """What was asked for, checked before any data is read. "auto" has no recipe.

    Attributes:
      method: The method's name.
      seed: Decides everything random.
      recipe: The named method with its settings.
      own_head: For "auto", the user's classifier or regressor: a candidate, and the baseline.
      network: For a deep method, the user's own.
    """

    method: str
    seed: int
    recipe: Recipe | None = None
    own_head: Any = None
    network: Any = None

    @staticmethod
    def of(
        method: Any,
        seed: int = 0,
        preprocessing: Any = None,
        settings: Mapping[str, Any] | None = None,
        *,
        prefer_deep: bool = False,
    ) -> "Plan":
        """`prefer_deep` makes `source_only` the networks' baseline."""
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise ShiftaxError(f"seed must be a whole number from 0 to 2³² − 1, not {seed!r}.")
        given = dict(settings or {})
        if method == "auto":
            if given.keys() - {"classifier", "regressor"} or preprocessing is not None:
                raise ShiftaxError("auto chooses its own settings. Name a method to give it some.")
            baseline = Recipe.of(methods.get("source_only"), **given)
            return Plan(method, seed, own_head=baseline.settings["classifier"] if given else None)
        if isinstance(method, str) and method not in methods.SHALLOW:
            check_choice("method", method, (*methods.names(), "auto"))
        network = given.pop("network", None)
        chosen = methods.get(method, prefer_deep=prefer_deep or network is not None)
        if network is not None:
            chosen.check_takes_network()
        return Plan(chosen.name, seed, Recipe.of(chosen, preprocessing, **given), network=network)

    def fit(
        self,
        problem: Problem,
        *,
        progress: Callable[[int, int], None] | None = None,
        **context: Any,
    ) -> Choice:
        """`context` is for a deep method: its `network` or `monitor`."""
        progress = progress or (lambda done, total: None)
        if self.recipe is None:
            return auto.choose(problem, seed=self.seed, progress=progress)
        recipe = self.recipe.suited_to(problem)
        scaled = recipe.scale(problem)
        context.setdefault("network", self.network)
        pipeline = recipe.fit_scaled(*scaled, seed=self.seed, progress=progress, **context)
        ranking = [{"candidate": recipe.describe(), "weight": 1.0}]
        details, training = pipeline.fitted.details, pipeline.fitted.training
        return Choice(
            Vote((pipeline,)),
            ranking,
            [f"{self.method} was asked for by name."],
            {k: np.asarray(v) for k, v in details._asdict().items()} if details else {},
            None if training is None else training.weights[: len(problem.source_y)] > 0,
        )
