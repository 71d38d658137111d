"""The candidates of the automatic choice, fitted, with the label-free evidence on each."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shiftax import methods, preprocessing
from shiftax.shallow.classifiers import Classifier
from shiftax.tuning import class_mix, scorers
from shiftax.tuning.recipes import Pipeline, Recipe

BASELINE = Recipe.of(methods.get("source_only"))

_LINEAR = ("source_only", {"balance_classes": True, "cost": 10.0})
_NEIGHBOUR = ("source_only", {"classifier": "nearest_neighbour"})
_JDA: tuple[str, dict[str, Any]] = ("jda", {})
_FREE_SHARES = ("self_training", {"balance": 0.0, "cost": 5.0})
_EVEN_SHARES = ("self_training", {"balance": 0.5, "cost": 3.0})
_BY_SCALING = {
    "source_zscore": (_LINEAR, _NEIGHBOUR, _JDA, _FREE_SHARES, _EVEN_SHARES),
    "domain_zscore": (_NEIGHBOUR, _JDA, _FREE_SHARES, _EVEN_SHARES),
    "source_centre": (_LINEAR, _NEIGHBOUR, _JDA, _FREE_SHARES),
    "domain_centre": (_JDA, _FREE_SHARES),
}
COUNT = 1 + sum(map(len, _BY_SCALING.values()))
# With fewer features, a row's length is one of the few things that tell classes apart.
_MIN_FEATURES_FOR_UNIT_LENGTH = 20


class Candidate(NamedTuple):
    recipe: Recipe
    pipeline: Pipeline
    probabilities: np.ndarray
    evidence: dict[str, float]


@dataclasses.dataclass
class Workbench:
    """Fits recipes to one data set, and computes what several of them share only once."""

    source_x: np.ndarray
    source_y: np.ndarray
    target_x: np.ndarray
    num_classes: int
    seed: int
    _scaled: dict[tuple, tuple] = dataclasses.field(default_factory=dict)
    _validated: dict[tuple, float] = dataclasses.field(default_factory=dict)

    def scaled(self, recipe: Recipe) -> tuple[preprocessing.Scaling, np.ndarray, np.ndarray]:
        if recipe.preprocessing not in self._scaled:
            self._scaled[recipe.preprocessing] = recipe.scale(self.source_x, self.target_x)
        return self._scaled[recipe.preprocessing]

    def fit(self, recipe: Recipe) -> Pipeline:
        scaling, source, target = self.scaled(recipe)
        context = {"num_classes": self.num_classes, "seed": self.seed, **recipe.settings}
        fitted = recipe.method.fit(source, self.source_y, target, **context)
        return Pipeline(scaling, fitted, recipe.method)

    def validation(self, recipe: Recipe) -> float:
        """How well the recipe's kind of classifier does on its scaling of the source."""
        key = (recipe.preprocessing, recipe.settings["classifier"])
        if key not in self._validated:
            self._validated[key] = scorers.source_validation(
                stand_in(recipe), self.scaled(recipe)[1], self.source_y, seed=self.seed
            )
        return self._validated[key]


def stand_in(recipe: Recipe) -> Classifier:
    """The classifier that is validated for a recipe. Those on one scaling share one cost."""
    cost = (BASELINE.settings if recipe is BASELINE else _LINEAR[1])["cost"]
    return methods.CLASSIFIERS[recipe.settings["classifier"]](cost, 0)


def _recipe(entry: tuple[str, dict], scaling: str, optional: set[str], features: int) -> Recipe:
    steps = ["square_root"] if "square_root" in optional else []
    steps += [scaling, "unit_length" if "unit_length" in optional else "source_centre"]
    steps += ["components"] if features > preprocessing.COMPONENTS else []
    return Recipe.of(methods.get(entry[0]), list(dict.fromkeys(steps)), **entry[1])


def _optional_steps(bench: Workbench) -> set[str]:
    """Square roots and unit length are used where they apply, unless the source does worse."""
    features = bench.source_x.shape[1]
    applies = {
        "square_root": min(bench.source_x.min(), bench.target_x.min()) >= 0,
        "unit_length": features >= _MIN_FEATURES_FOR_UNIT_LENGTH,
    }

    def accuracy(steps: set[str]) -> float:
        recipes = (_recipe(one, "source_zscore", steps, features) for one in (_LINEAR, _NEIGHBOUR))
        return max(map(bench.validation, recipes))

    steps = {step for step in applies if applies[step]}
    standard_error = 0.5 / np.sqrt(len(bench.source_y))
    for step in sorted(steps):
        if accuracy(steps - {step}) > accuracy(steps) + standard_error:
            steps.remove(step)
    return steps


def _target_shares(bench: Workbench, linear: dict[Recipe, np.ndarray]) -> np.ndarray:
    """The mean of estimates that see both domains on the source's scale.

    `linear` holds the target's labels by the baseline, then by the two `_LINEAR` recipes.
    """
    baseline, zscored, centred = linear
    estimates = [class_mix.shares(linear[one], bench.num_classes) for one in (baseline, centred)]
    for recipe in zscored, centred:
        _, source, target = bench.scaled(recipe)
        estimates.append(class_mix.from_means(source, bench.source_y, target))
    return np.mean(estimates, axis=0)


def examine(bench: Workbench, done: Callable[[], None] = lambda: None) -> list[Candidate]:
    """Fits every candidate, the baseline first, and calls `done` after each."""
    optional, features = _optional_steps(bench), bench.source_x.shape[1]
    recipes = [BASELINE] + [
        _recipe(entry, scaling, optional, features)
        for scaling, entries in _BY_SCALING.items()
        for entry in entries
    ]
    found = []
    for recipe in recipes:
        pipeline = bench.fit(recipe)
        probabilities = recipe.method.predict_proba(pipeline.fitted, bench.scaled(recipe)[2])
        evidence = {"source validation": bench.validation(recipe)}
        found.append(Candidate(recipe, pipeline, np.asarray(probabilities), evidence))
        done()

    labels = {one.recipe: one.probabilities.argmax(axis=1) for one in found}
    linear = [one for one in recipes if one is BASELINE or one.settings.get("balance_classes")]
    mix = _target_shares(bench, {recipe: labels[recipe] for recipe in linear})
    same_mix = class_mix.risk_of_same_mix(mix, class_mix.shares(bench.source_y, len(mix)))
    agreements = scorers.agreement(np.stack(list(labels.values())))
    for (recipe, _, _, evidence), agreement in zip(found, agreements, strict=True):
        by_domain = any(step.startswith("domain_") for step in recipe.preprocessing)
        evidence["agreement"] = float(agreement)
        evidence["mix risk"] = same_mix * by_domain
        evidence["balance risk"] = class_mix.risk_of_balance(mix) * (
            recipe.settings.get("balance", 0) > 0
        )
    return found
