"""The one path from a problem to a fitted vote, which every command and `adapt` take."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shiftax import methods
from shiftax.errors import ShiftaxError, check_choice
from shiftax.problem import Problem
from shiftax.shallow import heads
from shiftax.tuning import auto, choices, samples, witnesses
from shiftax.tuning.choices import Choice
from shiftax.tuning.evidence import Evidence
from shiftax.tuning.pipelines import Pipeline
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
      classes: The user's labels of the classes, by which their own estimator is to know them.
    """

    method: str
    seed: int
    recipe: Recipe | None = None
    own_head: Any = None
    network: Any = None
    classes: np.ndarray | None = None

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
        recipe, own_head = self._with_labels(problem)
        (mean, spread), problem = choices.label_scale(problem), choices.standardised(problem)
        if recipe is None:
            sample = samples.of(problem, self.seed)
            panel, poll = auto.convene(sample, seed=self.seed, own_head=own_head, progress=progress)
            choice = choices.of_panel(panel, sample, poll)
        else:
            choice = self._by_name(recipe.suited_to(problem), problem, progress, context)
        vote = dataclasses.replace(choice.vote, label_mean=mean, label_spread=spread)
        return choice._replace(vote=vote)

    def evidence(self, problem: Problem, choice: Choice) -> Evidence:
        """On how well the choice labels the target. For a named method it takes some more fits."""
        if choice.evidence is not None:
            return choice.evidence
        named = self._with_labels(problem)[0]
        assert named is not None
        sample = samples.of(choices.standardised(problem), self.seed)
        recipe = named.suited_to(problem)

        def refit(part: Problem) -> Pipeline:
            return recipe.fit_scaled(*recipe.scale(part), seed=self.seed, network=self.network)

        return witnesses.hear(recipe, choice.vote.pipelines[0], sample, refit, seed=self.seed)

    def _with_labels(self, problem: Problem) -> tuple[Recipe | None, Any]:
        """The recipe and `own_head`, with a scikit-learn estimator told the user's own labels."""
        head = self.own_head if self.recipe is None else self.recipe.settings.get("classifier")
        if head is None or isinstance(head, str):
            return self.recipe, self.own_head
        labels, (mean, spread) = self.classes, choices.label_scale(problem)
        if problem.num_classes is None:
            known = () if problem.target_y is None else problem.target_y[problem.is_labelled]
            labels = np.union1d(problem.source_y, known)
        head = dataclasses.replace(
            heads.wrapped(head), labels=labels, label_mean=mean, label_spread=spread
        )
        if self.recipe is None:
            return None, head
        settings = {**self.recipe.settings, "classifier": head}
        return dataclasses.replace(self.recipe, settings=settings), None

    def _by_name(
        self, recipe: Recipe, problem: Problem, progress: Any, context: dict[str, Any]
    ) -> Choice:
        scaled = recipe.scale(problem)
        context.setdefault("network", self.network)
        pipeline = recipe.fit_scaled(*scaled, seed=self.seed, progress=progress, **context)
        vote = Vote((pipeline,))
        details, training = pipeline.fitted.details, pipeline.fitted.training
        if choices.needs_aiming(problem):
            vote = choices.aimed(vote, problem, vote.predict(problem.target_x))
        return Choice(
            vote,
            [{"candidate": recipe.describe(), "weight": 1.0}],
            [f"{self.method} was asked for by name."],
            {k: np.asarray(v) for k, v in details._asdict().items()} if details else {},
            None if training is None else training.weights[: len(problem.source_y)] > 0,
        )
