"""Scores predictions against the target's labels. Nothing else in the runner reads those."""

import numpy as np

from shiftax.runner.suites import Task
from shiftax.shallow.score import Selection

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


def selection_figures(selection: Selection, task: Task) -> dict[str, float]:
    kept = np.asarray(selection.kept)
    figures = {
        "kept_rows": int(kept.sum()),
        "mmd_before": round(float(selection.mmd_before), 6),
        "mmd_after": round(float(selection.mmd_after), 6),
    }
    if task.clean is not None:
        figures["clean_percent"] = round(100 * float(task.clean[kept].mean()), 4)
    return figures
