"""The demo: from UCI's digits to MNIST's, with no adaptation, `auto`, labels, and the papers."""

from pathlib import Path

import numpy as np

from shiftax.benchmarks import evaluation, plots, tables
from shiftax.benchmarks.datasets.digits import demo_digits
from shiftax.benchmarks.tasks import Task, rows
from shiftax.diagnostics import active_learning
from shiftax.diagnostics.calibration import Calibrated
from shiftax.ensemble import auto  # noqa: F401 (it adds itself to the table of methods)
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.model import fitting
from shiftax.report import views
from shiftax.runtime.progress import progress_bar

_ROWS, _LABELS = 1250, 20


def _shallow(name: str, **settings: str) -> MethodConfig:
    return MethodConfig.of(name, "unit_length", **settings)


def _deep(name: str) -> MethodConfig:
    return MethodConfig.of(registry.get(name, prefer_deep=True), steps=600)


_LINEAR, _NETWORK = MethodConfig.of("source_only"), _deep("source_only")
_AUTO, _AUTO_WITH_LABELS = MethodConfig.of("auto"), MethodConfig.of("auto")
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
    task = Task.of(source, target)
    pairs = {
        "auto": ("logistic regression", _LINEAR, _AUTO),
        f"auto with {_LABELS} labels": ("logistic regression", _LINEAR, _AUTO_WITH_LABELS),
        **_PAPERS,
    }
    configs = dict.fromkeys(config for _, *both in pairs.values() for config in both)

    unlabelled, predictors = task.problem, dict[MethodConfig, Calibrated]()
    with progress_bar("Adapting") as report:
        for done, config in enumerate(configs, 1):
            if config is _AUTO_WITH_LABELS:
                auto, no_labels = predictors[_AUTO].predictor, np.zeros(_ROWS, bool)
                task = task.with_labels(
                    active_learning.rows_to_label(auto, target.x, _LABELS, no_labels)
                )
            problem = task.problem if config is _AUTO_WITH_LABELS else unlabelled
            predictors[config] = fitting.fit(config, problem, estimate=False).predictor
            report(done, len(configs))

    scores = {
        config: evaluation.score(predictor.predict(target.x), task)["accuracy"]
        for config, predictor in predictors.items()
    }
    lines = []
    for name, (ending, plain, adapted) in pairs.items():
        before, after = scores[plain], scores[adapted]
        lines.append((name, ending, f"{before:.1f}", f"{after:.1f}", f"{after - before:+.1f}"))
    scored = _ROWS - _LABELS
    title = f"UCI's digits to MNIST's: accuracy (%) on {scored:,} unlabelled rows, one seed"
    tables.show(title, ("method", "baseline", "no adaptation", "adapted", "gain"), lines)
    drawn = {
        title: views.adapted_view(predictors[config].transform, source.x, target.x)
        for title, config in (("Before", _NEAREST), ("After JDA", _JDA))
    }
    plots.save(plots.domains(drawn), picture)
