"""Scores predictions against the target's labels. Nothing else in the runner reads those."""

from typing import Any

import numpy as np

from shiftax.runner.tasks import Task
from shiftax.tuning.choices import Choice

# The columns of results.csv that can be shown as tables.
MEASURES = (
    *("balanced_accuracy", "rmse", "r2"),
    *("seconds", "kept_rows", "mmd_before", "mmd_after", "clean_percent"),
)


def score(outputs: np.ndarray, task: Task) -> dict[str, float]:
    """From class probabilities [m, C] or numbers [m, 1], on the rows that have a label.

    Accuracies are in percent, and the balanced one is the mean over the classes that the target
    has. `relative_rmse` is over the standard deviation of the target's labels.
    """
    if task.problem.num_classes is None:
        known = ~np.isnan(task.truth)
        rmse = np.sqrt(np.mean(np.square(outputs[known, 0] - task.truth[known])))
        relative = rmse / spread if (spread := task.truth[known].std()) else np.nan
        figures = {"relative_rmse": relative, "rmse": rmse, "r2": 1 - relative**2}
        return {name: float(f"{value:.6g}") for name, value in figures.items()}
    truth = task.truth[task.truth >= 0]
    right = np.argmax(outputs[task.truth >= 0], axis=1) == truth
    recalls = [right[truth == label].mean() for label in np.unique(truth)]
    return {
        "accuracy": round(100 * float(right.mean()), 4),
        "balanced_accuracy": round(100 * float(np.mean(recalls)), 4),
    }


def outcome(outputs: np.ndarray, task: Task) -> dict[str, Any]:
    """The scores of a run, which are blank if it diverged. Rows of weight 0 cannot make it so."""
    diverged = not np.isfinite(outputs[task.problem.target_weights > 0]).all()
    scores = score(outputs, task)
    return {**(dict.fromkeys(scores, "") if diverged else scores), "diverged": diverged}


def method_figures(choice: Choice, task: Task) -> dict[str, Any]:
    """The single numbers among a method's details, and the source rows that it kept, if not all."""
    figures: dict[str, Any] = {
        name: round(float(value), 6) for name, value in choice.details.items() if not value.ndim
    }
    if len(choice.ranking) > 1:
        figures["chosen"] = choice.ranking[0]["candidate"]
    if choice.kept is not None and not choice.kept.all():
        figures["kept_rows"] = int(choice.kept.sum())
        if task.clean is not None:
            figures["clean_percent"] = round(100 * float(task.clean[choice.kept].mean()), 4)
    return figures
