"""All that is known of a fit's quality, and what it says in the end."""

import dataclasses
from typing import NamedTuple

import numpy as np

from shiftax.problem import Problem
from shiftax.tuning.auto import Panel
from shiftax.tuning.polls import Poll

# The chance that an estimate's interval is meant to hold the truth.
COVERAGE = 0.9


class Evidence(NamedTuple):
    """On a sample of the rows, with numbers as z-scores.

    Attributes:
      problem: The sample.
      panel: Candidates that saw no target label, but for a named method, which comes first.
      poll: Their outputs on the target.
      beliefs: The model's, as `Vote.believe` gives them. On a labelled row they come from a fit
        that lacked its label.
      unadapted: Those of no adaptation.
    """

    problem: Problem
    panel: Panel
    poll: Poll
    beliefs: np.ndarray
    unadapted: np.ndarray

    @property
    def validation(self) -> float:
        return float(self.panel.weights @ [one.validation.score for one in self.panel.candidates])


@dataclasses.dataclass(frozen=True)
class Estimate:
    """How well the target is probably labelled.

    Attributes:
      value: The metric: a fraction, or an RMSE in the labels' units.
      low, high: A 90% interval.
      metric: "accuracy", "balanced_accuracy" or "rmse".
      basis: What the figures rest on, in sentences.
    """

    value: float
    low: float
    high: float
    metric: str
    basis: str = dataclasses.field(default="", repr=False)


class Outlook(NamedTuple):
    """A metric's estimate, beside those of no adaptation and of a constant guess."""

    estimate: Estimate
    unadapted: float
    guess: float


class Assessment(NamedTuple):
    """What the report says of a fit.

    Attributes:
      outlooks: By the name of the metric.
      verdict: On adapting: "helped", "hurt", "same" or "unknown".
      labels: How many distinct target rows had a label to learn from.
      assumes: What must hold, in words.
      recalls: Each class's estimated recall. NaN for one that the target is known to lack.
      commonest: The class that the constant guess names.
      hangs_on_mix: Whether a changed class mix and a drift would explain the target alike.
      held_out: For a number, each given label beside what a fit that lacked it predicts, [k, 2].
    """

    outlooks: dict[str, Outlook]
    verdict: str
    labels: int
    assumes: tuple[str, ...]
    recalls: np.ndarray | None = None
    commonest: int = 0
    hangs_on_mix: bool = False
    held_out: np.ndarray | None = None


def basis(labels: int, is_shifted: bool) -> str:
    if labels:
        return (
            f"It rests on {labels:,} target label{'s' * (labels > 1)}, each scored by a fit that "
            "had not seen it, and allows for how hard those rows are."
        )
    if not is_shifted:
        return "It rests on held-out source rows, as no shift was found."
    return (
        "No target label backs it, so the interval is wide. It rests on held-out source rows and "
        "on how far different methods agree, and they can all be wrong together."
    )
