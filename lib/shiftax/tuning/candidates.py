"""The candidates of the automatic choice, fitted, with the label-free evidence on each."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shiftax import methods, preprocessing
from shiftax.problem import Problem
from shiftax.shallow import heads
from shiftax.shallow.classifiers import Classifier
from shiftax.tuning import class_mix, scorers
from shiftax.tuning.pipelines import Pipeline
from shiftax.tuning.recipes import Recipe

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
_MAX_IMBALANCE = 0.25


class Lineup(NamedTuple):
    """The recipes that suit the data, the baseline first, and what is estimated of the target."""

    recipes: list[Recipe]
    target_mix: np.ndarray
    drift_risk: float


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
    _hits: dict[tuple, np.ndarray] = dataclasses.field(default_factory=dict)

    def scaled(self, recipe: Recipe) -> tuple[preprocessing.Scaling, np.ndarray, np.ndarray]:
        if recipe.preprocessing not in self._scaled:
            data = self.source_x, self.source_y, self.target_x
            scaling, scaled = recipe.scale(Problem.of(*data, num_classes=self.num_classes))
            self._scaled[recipe.preprocessing] = scaling, scaled.source_x, scaled.target_x
        return self._scaled[recipe.preprocessing]

    def fit(self, recipe: Recipe) -> Pipeline:
        scaling, source, target = self.scaled(recipe)
        problem = Problem.of(source, self.source_y, target, num_classes=self.num_classes)
        return recipe.fit_scaled(scaling, problem, seed=self.seed)

    @property
    def source_shares(self) -> np.ndarray:
        return class_mix.shares(self.source_y, self.num_classes)

    def validation(self, recipe: Recipe, mix: np.ndarray) -> float:
        """How well the recipe's kind of classifier does on its scaling of the source, so mixed."""
        balanced = recipe.settings.get("balance_classes", False)
        key, labels = (recipe.preprocessing, recipe.settings["classifier"], balanced), self.source_y
        if key not in self._hits:
            self._hits[key] = scorers.held_out_hits(
                stand_in(recipe), self.scaled(recipe)[1], labels, seed=self.seed, balanced=balanced
            )
        return float(np.average(self._hits[key], weights=mix[labels] / self.source_shares[labels]))


def stand_in(recipe: Recipe) -> Classifier:
    """The classifier that is validated for a recipe. Those on one scaling share one cost."""
    cost = (BASELINE.settings if recipe is BASELINE else _LINEAR[1])["cost"]
    return heads.build(recipe.settings["classifier"], cost, 0)


def _recipe(
    entry: tuple[str, dict], scaling: str, optional: set[str], features: int, **settings: Any
) -> Recipe:
    steps = ["square_root"] if "square_root" in optional else []
    steps += [scaling, "unit_length" if "unit_length" in optional else "source_centre"]
    steps += ["components"] if features > preprocessing.COMPONENTS else []
    return Recipe.of(methods.get(entry[0]), list(dict.fromkeys(steps)), **entry[1] | settings)


def _optional_steps(bench: Workbench) -> set[str]:
    """Square roots and unit length are used where they apply, unless the source does worse."""
    features = bench.source_x.shape[1]
    applies = {
        "square_root": min(bench.source_x.min(), bench.target_x.min()) >= 0,
        "unit_length": features >= preprocessing.MIN_FEATURES_FOR_UNIT_LENGTH,
    }

    def accuracy(steps: set[str]) -> float:
        recipes = (_recipe(one, "source_zscore", steps, features) for one in (_LINEAR, _NEIGHBOUR))
        return max(bench.validation(recipe, bench.source_shares) for recipe in recipes)

    steps = {step for step in applies if applies[step]}
    standard_error = 0.5 / np.sqrt(len(bench.source_y))
    for step in sorted(steps):
        if accuracy(steps - {step}) > accuracy(steps) + standard_error:
            steps.remove(step)
    return steps


def _target_mix(bench: Workbench, zscored: Recipe, centred: Recipe) -> tuple[np.ndarray, float]:
    """The mean of estimates that see both domains on the source's scale, and that scale's risk.

    Where a drift leaves those untrustworthy, the source's own shares take their place.
    """
    labels = (np.asarray(bench.fit(one).fitted.target_labels) for one in (BASELINE, centred))
    estimates, drifts = [class_mix.shares(one, bench.num_classes) for one in labels], []
    for recipe in zscored, centred:
        _, source, target = bench.scaled(recipe)
        mix, drift = class_mix.from_means(source, bench.source_y, target)
        estimates.append(mix)
        drifts.append(drift)
    risk = class_mix.risk_of_source_scale(min(drifts))
    return (1 - risk) * np.mean(estimates, axis=0) + risk * bench.source_shares, risk


def line_up(bench: Workbench) -> Lineup:
    optional, features = _optional_steps(bench), bench.source_x.shape[1]
    recipe = functools.partial(_recipe, optional=optional, features=features)
    linear = (recipe(_LINEAR, scaling) for scaling in ("source_zscore", "source_centre"))
    mix, drift_risk = _target_mix(bench, *linear)
    # Equal weight on each class would inflate the rare classes of a lopsided target.
    weighting: dict[str, Any] = {"balance_classes": class_mix.imbalance(mix) <= _MAX_IMBALANCE}
    recipes = [
        recipe(entry, scaling, **(weighting if entry is _FREE_SHARES else {}))
        for scaling, entries in _BY_SCALING.items()
        for entry in entries
        if entry is not _JDA or features >= preprocessing.MIN_FEATURES_FOR_UNIT_LENGTH
    ]
    return Lineup([BASELINE, *recipes], mix, drift_risk)


def examine(
    bench: Workbench, lineup: Lineup, done: Callable[[], None] = lambda: None
) -> list[Candidate]:
    """Fits every candidate, and calls `done` after each."""
    found, mix = [], lineup.target_mix
    for recipe in lineup.recipes:
        pipeline = bench.fit(recipe)
        probabilities = pipeline.predict_scaled(bench.scaled(recipe)[2])
        evidence = {"source validation": bench.validation(recipe, mix)}
        found.append(Candidate(recipe, pipeline, np.asarray(probabilities), evidence))
        done()

    same_mix = class_mix.risk_of_same_mix(mix, bench.source_shares)
    agreements = scorers.agreement(np.stack([one.probabilities.argmax(axis=1) for one in found]))
    for (recipe, _, _, evidence), agreement in zip(found, agreements, strict=True):
        evidence["agreement"] = float(agreement)
        evidence["mix risk"] = same_mix * recipe.scales_by_domain
        evidence["drift risk"] = lineup.drift_risk * (not recipe.scales_by_domain)
        evidence["balance risk"] = class_mix.risk_of_balance(mix) * (
            recipe.settings.get("balance", 0) > 0
        )
    return found
