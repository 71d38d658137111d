"""The facts that a report shows. "Before" is no adaptation, and "after" the model.

Classes are 0..C−1.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shiftax.diagnostics import metrics
from shiftax.diagnostics.evidence import Assessment
from shiftax.diagnostics.shifts import Shift
from shiftax.report.signals import Channel, WindowToLabel
from shiftax.report.views import View


class Feature(NamedTuple):
    """A shifted column: its Kolmogorov–Smirnov distance, and its moments in source and target.

    Of categories, text or a channel, `piece` names the part that moved most. The means are then
    a category's shares, or those of the channel's feature of that kind.
    """

    column: int
    distance: float
    means: tuple[float, float]
    deviations: tuple[float, float]
    piece: str = ""


class Source(NamedTuple):
    """One of several sources.

    Attributes:
      name: Its file, or its value in the column of domains.
      rows: How many it has.
      distance: From the target: the mean over the user's columns, from 0 (alike) to 1.
      score: With no adaptation, what the other sources get on it: the accuracy, or the RMSE.
      guess: The same for always guessing their commonest class, or their mean.
    """

    name: str
    rows: int
    distance: float
    score: float
    guess: float


class Change(NamedTuple):
    """`counts` is [3, C]: of the source's labels, and of the predictions before and after."""

    share: float
    counts: np.ndarray


class UncertainRow(NamedTuple):
    """A target row worth checking, counted from 1. `sureness` is a confidence or a half-width."""

    row: int
    name: str
    prediction: object
    sureness: float
    unadapted: object


class Scores(NamedTuple):
    after: float
    before: float
    guess: float


class Measured(NamedTuple):
    """On the target rows that have a label only to measure with.

    Attributes:
      truth, predicted: Of those rows. A class that the source lacks is C.
      scores: By the name of the metric.
      verdict: As `Assessment` has it.
    """

    truth: np.ndarray
    predicted: np.ndarray
    scores: dict[str, Scores]
    verdict: str

    def confusion(self, num_classes: int) -> np.ndarray:
        """[true, predicted]. Its last row is for the classes that the source lacks."""
        counts = np.zeros((num_classes + 1, num_classes), int)
        np.add.at(counts, (self.truth, self.predicted), 1)
        return counts


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """All that a report shows. In regression there are no `classes` and no `change`.

    Attributes:
      metric: The one that the fit aimed at.
      furthest: The user's columns that have shifted most.
      importance: The model's, for each of the `columns`.
      distances: How far each of the `columns` has shifted. It is 0 if that may be chance.
      channels, windows: Of signals, the channels to draw, and the rows to label.
      left_out: For each column that is no feature, the reason.
      group: The column of the groups.
      is_command: Whether advice names flags, and not Python's arguments.
    """

    source: str
    target: str
    rows: tuple[int, int]
    backbone: str | None = None
    is_command: bool = False
    method: str
    metric: str
    seed: int
    ranking: Sequence[Mapping[str, str | float]]
    reasons: Sequence[str]
    warnings: Sequence[str]
    notes: Sequence[str]
    columns: Sequence[str]
    classes: Sequence[str]
    assessment: Assessment
    measured: Measured | None
    doubts: Sequence[UncertainRow]
    shift: Shift
    importance: np.ndarray
    distances: np.ndarray
    furthest: Sequence[Feature]
    sources: Sequence[Source]
    change: Change | None
    channels: Sequence[Channel] = ()
    windows: Sequence[WindowToLabel] = ()
    left_out: Mapping[str, str]
    group: str | None = None
    before: View
    after: View


def compare(source_y: np.ndarray, before: np.ndarray, after: np.ndarray, classes: int) -> Change:
    counts = [np.bincount(labels, minlength=classes) for labels in (source_y, before, after)]
    return Change(float(np.mean(before != after)), np.array(counts))


class Compared(NamedTuple):
    """A model's labels [m], and its probabilities [m, C] or regression outputs [m, 1]."""

    labels: np.ndarray
    outputs: np.ndarray


def measure(
    truth: np.ndarray,
    after: Compared,
    before: Compared,
    guess: float,
    metric: str,
    groups: np.ndarray | None = None,
) -> Measured | None:
    """`truth` is −1, or NaN in regression, for a row with no label."""
    is_known = ~np.isnan(truth) if metric == "rmse" else truth >= 0
    if not is_known.any():
        return None
    truth = truth[is_known]

    def pair(name: str) -> list[np.ndarray]:
        return [
            (one.outputs if name == "roc_auc" else one.labels)[is_known] for one in (after, before)
        ]

    scores = {}
    for name in [metric] if metric == "rmse" else {"accuracy", "balanced_accuracy", metric}:
        predictions = *pair(name), np.full_like(pair(name)[0], guess)
        scores[name] = Scores(*(metrics.score(truth, one, name) for one in predictions))
    groups = None if groups is None else groups[is_known]
    verdict = metrics.paired_test(truth, *pair(metric), metric=metric, groups=groups)
    return Measured(truth, after.labels[is_known], scores, verdict)
