"""Scores predictions against the target's labels, which no fit reads.

Where the target has classes that the source lacks, they count as one unknown class. The H-score is
the harmonic mean of the shared classes' mean recall and the unknown class's recall, so it is 0 for
a method that rejects nothing.
"""

import numpy as np

from shiftax.benchmarks.tasks import Task
from shiftax.diagnostics import metrics
from shiftax.model.fitting import Result

# Cells of a row of results.csv, by column.
Measured = dict[str, float | str]
# The columns of results.csv that can be shown as tables.
MEASURES = (
    *("balanced_accuracy", "roc_auc", "h_score", "rmse", "r2", "estimate"),
    *("seconds", "kept_rows", "mmd_before", "mmd_after", "clean_percent"),
)


def score(outputs: np.ndarray, task: Task, labels: np.ndarray | None = None) -> dict[str, float]:
    """From class probabilities [m, C] or regression outputs [m, 1], on the rows that have a label.

    Accuracies are in percent, and the balanced one is the mean over the classes that the target
    has. `relative_rmse` is over the standard deviation of the target's labels. The predicted
    `labels` are by default the likeliest classes.
    """
    if task.problem.num_classes is None:
        known = ~np.isnan(task.truth)
        rmse = metrics.score(task.truth[known], outputs[known, 0], "rmse")
        relative = rmse / spread if (spread := task.truth[known].std()) else np.nan
        figures = {"relative_rmse": relative, "rmse": rmse, "r2": 1 - relative**2}
        return {name: float(f"{value:.6g}") for name, value in figures.items()}
    known = task.truth >= 0
    labels = outputs.argmax(axis=1) if labels is None else labels
    truth, figures = task.truth[known], {}
    if task.has_unknown:
        truth = np.minimum(truth, task.problem.num_classes)
        figures["h_score"] = h_score(truth, labels[known], task.problem.num_classes)
    scored = {"accuracy": labels, "balanced_accuracy": labels}
    scored |= {"roc_auc": outputs} if task.problem.metric == "roc_auc" else {}
    figures |= {name: metrics.score(truth, one[known], name) for name, one in scored.items()}
    return {name: round(100 * value, 4) for name, value in figures.items()}


def h_score(truth: np.ndarray, predicted: np.ndarray, unknown: int) -> float:
    """The harmonic mean of the shared classes' mean recall and the class `unknown`'s recall."""
    shared, others = (
        metrics.score(truth[rows], predicted[rows], "balanced_accuracy")
        for rows in (truth != unknown, truth == unknown)
    )
    return 2 * shared * others / (shared + others or 1)


def outcome(outputs: np.ndarray, task: Task, labels: np.ndarray | None = None) -> Measured:
    """The scores of a run, which are blank if it diverged. Rows of weight 0 cannot make it so."""
    diverged = not np.isfinite(outputs[task.problem.target_weights > 0]).all()
    scores = score(outputs, task, labels)
    return {**(dict.fromkeys(scores, "") if diverged else scores), "diverged": diverged}


def method_figures(result: Result, task: Task) -> Measured:
    """The scalars among a method's details, any estimate, and the source rows kept, if not all."""
    figures: Measured = {
        name: round(float(value), 6) for name, value in result.details.items() if not value.ndim
    }
    if result.assessment is not None:
        metric, unit = (task.problem.metric, 100) if task.problem.num_classes else ("rmse", 1)
        found = result.assessment.estimates[metric].estimate
        ends = {"estimate": found.value, "estimate_low": found.low, "estimate_high": found.high}
        figures |= {name: float(f"{unit * value:.6g}") for name, value in ends.items()}
    if len(result.ranking) > 1:
        figures["chosen"] = result.ranking[0]["candidate"]
    if result.kept is not None and not result.kept.all():
        figures["kept_rows"] = int(result.kept.sum())
        if task.clean is not None:
            figures["clean_percent"] = round(100 * float(task.clean[result.kept].mean()), 4)
    return figures
