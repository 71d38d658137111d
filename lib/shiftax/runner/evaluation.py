"""Scores predictions against the target's labels. Nothing else in the runner reads those."""

from typing import Any

import numpy as np

from shiftax.runner.suites import Task
from shiftax.tuning.auto import Choice

# The columns of results.csv that can be shown as tables.
MEASURES = ("balanced_accuracy", "seconds", "kept_rows", "mmd_before", "mmd_after", "clean_percent")


def accuracies(probabilities: np.ndarray, task: Task) -> dict[str, float]:
    """In percent. The balanced accuracy is the mean over the classes that the target has."""
    truth = task.target.y
    right = np.argmax(probabilities, axis=1) == truth
    recalls = [right[truth == label].mean() for label in np.unique(truth)]
    return {
        "accuracy": round(100 * float(right.mean()), 4),
        "balanced_accuracy": round(100 * float(np.mean(recalls)), 4),
    }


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
