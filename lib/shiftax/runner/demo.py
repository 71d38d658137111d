"""The demo: from UCI's digits to MNIST's, with no adaptation, `auto`, labels, and the papers."""

from pathlib import Path
from typing import Any

import numpy as np

from shiftax import methods
from shiftax.data.embedded import demo_digits
from shiftax.reporting import plots, tables, views
from shiftax.reporting.progress import progress_bar
from shiftax.runner import evaluation
from shiftax.runner.tasks import Task, rows
from shiftax.tuning import queries
from shiftax.tuning.plans import Plan
from shiftax.tuning.recipes import Recipe
from shiftax.tuning.votes import Vote

_ROWS, _LABELS = 1250, 20


def _shallow(name: str, **settings: Any) -> Recipe:
    return Recipe.of(methods.get(name), "unit_length", **settings)


def _deep(name: str) -> Recipe:
    return Recipe.of(methods.get(name, prefer_deep=True), steps=600)


_LINEAR, _NETWORK = Recipe.of(methods.get("source_only")), _deep("source_only")
_NEAREST, _JDA = _shallow("source_only", classifier="nearest_neighbour"), _shallow("jda")
# Each method with what it ends in, and the same without adaptation.
_PAPERS = {
    "jda": ("nearest neighbour", _NEAREST, _JDA),
    "score": ("linear SVM", _shallow("source_only", classifier="svm"), _shallow("score")),
    "dan_dc": ("dense network", _NETWORK, _deep("dan_dc")),
    "rrevgrad_cat": ("dense network", _NETWORK, _deep("rrevgrad_cat")),
}


def show(picture: Path) -> None:
    random, domains = np.random.default_rng(0), demo_digits()
    source, target = (
        rows(domains[name], random.permutation(len(domains[name].y))[:_ROWS])
        for name in ("uci", "mnist")
    )
    task, labelled = Task.of(source, target), f"auto with {_LABELS} labels"
    pairs: dict[str, tuple[str, Any, Any]] = {
        "auto": ("logistic regression", _LINEAR, None),
        labelled: ("logistic regression", _LINEAR, labelled),
        **_PAPERS,
    }
    recipes = dict.fromkeys(recipe for pair in pairs.values() for recipe in pair[1:])

    votes: dict[Any, Vote] = {}
    with progress_bar("Adapting") as report:
        for done, recipe in enumerate(recipes, 1):
            if recipe == labelled:
                asked = queries.among_rows(votes[None], target.x, _LABELS, np.zeros(_ROWS, bool))
                task = task.with_labels(asked)
                votes[recipe] = Plan.of("auto").fit(task.problem).vote
            else:
                votes[recipe] = (
                    Plan("demo", 0, recipe).fit(task.problem.replace(target_y=None)).vote
                )
            report(done, len(recipes))

    scores = {
        recipe: evaluation.score(vote.predict(target.x), task)["accuracy"]
        for recipe, vote in votes.items()
    }
    lines = [
        (
            name,
            ending,
            f"{scores[plain]:.1f}",
            f"{scores[ours]:.1f}",
            f"{scores[ours] - scores[plain]:+.1f}",
        )
        for name, (ending, plain, ours) in pairs.items()
    ]
    title = (
        f"UCI's digits to MNIST's: accuracy (%) on {_ROWS - _LABELS:,} unlabelled rows, one seed"
    )
    tables.show(title, ("method", "baseline", "no adaptation", "adapted", "gain"), lines)
    drawn = {
        title: views.adapted_view(votes[recipe].transform, source.x, target.x)
        for title, recipe in (("Before", _NEAREST), ("After JDA", _JDA))
    }
    plots.save(plots.domains(drawn), picture)
