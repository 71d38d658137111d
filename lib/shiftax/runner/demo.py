"""The demo: UCI's digits and MNIST's, each way, with every method beside its own baseline."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from shiftax import methods
from shiftax.data.benchmarks import Domain
from shiftax.data.embedded import demo_digits
from shiftax.reporting import plots, tables
from shiftax.reporting.progress import progress_bar
from shiftax.runner.evaluation import score
from shiftax.runner.tasks import Task
from shiftax.tuning.candidates import BASELINE
from shiftax.tuning.plans import Plan
from shiftax.tuning.recipes import Recipe


def _shallow(name: str, **settings: Any) -> Recipe:
    return Recipe.of(methods.get(name), "unit_length", **settings)


def _deep(name: str) -> Recipe:
    return Recipe.of(methods.get(name, prefer_deep=True), steps=600)


_NETWORK = _deep("source_only")
# Each method with what it ends in, and the same without adaptation. None stands for auto.
_PAIRS: dict[str, tuple[str, Recipe, Recipe | None]] = {
    "jda": (
        "nearest neighbour",
        _shallow("source_only", classifier="nearest_neighbour"),
        _shallow("jda"),
    ),
    "score": ("linear SVM", _shallow("source_only", classifier="svm"), _shallow("score")),
    "dan_dc": ("dense network", _NETWORK, _deep("dan_dc")),
    "rrevgrad_cat": ("dense network", _NETWORK, _deep("rrevgrad_cat")),
    "auto": ("logistic regression", BASELINE, None),
}


def show(picture: Path) -> None:
    domains = demo_digits()
    # With equal sizes, both directions share their compiled programs.
    rows = np.random.default_rng(0).permutation(len(domains["mnist"].y))[: len(domains["uci"].y)]
    domains["mnist"] = Domain(domains["mnist"].x[rows], domains["mnist"].y[rows])
    recipes = dict.fromkeys(recipe for pair in _PAIRS.values() for recipe in pair[1:])

    lines, views, fits = [], {}, itertools.count(1)
    with progress_bar("Adapting") as report:
        for source, target in itertools.permutations(domains):
            name, task = f"{source}->{target}", Task.of(domains[source], domains[target])
            predictors, scores = {}, {}
            for recipe in recipes:
                predictors[recipe] = Plan(name, 0, recipe).fit(task.problem).vote
                probabilities = predictors[recipe].predict(domains[target].x)
                scores[recipe] = score(probabilities, task)["accuracy"]
                report(next(fits), 2 * len(recipes))
            for method, (ending, baseline, adapted) in _PAIRS.items():
                before, after = scores[baseline], scores[adapted]
                figures = (f"{before:.1f}", f"{after:.1f}", f"{after - before:+.1f}")
                lines.append((name, method, ending, *figures))
            for title, recipe in zip(("before", "after JDA"), _PAIRS["jda"][1:], strict=True):
                transform = predictors[recipe].transform
                views[f"{name}, {title}"] = plots.adapted_view(
                    transform, domains[source].x, domains[target].x
                )

    title = f"Target accuracy (%) on {len(rows):,} 8×8 digits a domain, one seed"
    tables.show(title, ("task", "method", "baseline", "source_only", "adapted", "gain"), lines)
    plots.save(plots.domains(views), picture)
