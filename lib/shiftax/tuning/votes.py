"""Several pipelines' predictions, combined into one."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats

from shiftax import threads
from shiftax.tuning import polls, shares
from shiftax.tuning.lessons import Lesson, Places
from shiftax.tuning.pipelines import Pipeline
from shiftax.tuning.polls import Poll

_ROWS_IN_A_POLL = 5120


@dataclasses.dataclass(frozen=True)
class Noise:
    """A number's error is Student's t, of squared scale `floor` + `factor` × the disagreement."""

    floor: float
    factor: float
    degrees: float

    def variances(self, disagreement: np.ndarray) -> np.ndarray:
        return self.floor + self.factor * disagreement


@dataclasses.dataclass(frozen=True)
class Vote:
    """The pool of pipelines' outputs, and what is done to it. The first gives the features.

    Attributes:
      pipelines, weights: The voters.
      places, lesson: What target labels taught. It takes the place of the plain pool.
      factors: For each class. They meet known shares, or weigh the classes equally.
      power: It calibrates the probabilities, and changes no label.
      label_mean, label_spread: Numbers are predicted as z-scores, and scaled back by these.
      noise: The error of those z-scores.
    """

    pipelines: tuple[Pipeline, ...]
    weights: tuple[float, ...] = (1.0,)
    places: Places | None = None
    lesson: Lesson | None = None
    factors: np.ndarray | None = None
    power: float = 1.0
    label_mean: float = 0.0
    label_spread: float = 1.0
    noise: Noise | None = None

    def predict(self, x: Any) -> np.ndarray:
        """Class probabilities [n, C], or numbers [n, 1]."""
        return self._in_polls(self.decide, x)

    def half_widths(self, x: Any, coverage: float) -> np.ndarray:
        """Of the intervals about the predicted numbers, [n]."""
        assert self.noise is not None
        variances = self.noise.variances(self._in_polls(self.disagreement, x))
        quantile = scipy.stats.t.ppf((1 + coverage) / 2, self.noise.degrees)
        return self.label_spread * quantile * np.sqrt(variances)

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        return self.pipelines[0].transform(x, domain=domain)

    def poll(self, x: Any, *, with_features: bool = True) -> Poll:
        jobs = [functools.partial(pipeline.predict, x) for pipeline in self.pipelines]
        opinions = np.stack([*threads.run(jobs)], dtype=np.float64)
        return Poll(opinions, self.transform(x) if with_features else np.zeros((len(x), 0)))

    def believe(self, poll: Poll) -> np.ndarray:
        """The outputs before the factors, the power and the labels' scale."""
        if self.lesson is None or self.places is None:
            return polls.pooled(poll.opinions, np.array(self.weights))
        # A row that overflowed keeps its NaN opinions, and is reported where the result is used.
        is_finite = poll.is_finite
        outputs, sound = np.full(poll.opinions.shape[1:], np.nan), poll.rows(is_finite)
        if is_finite.any():
            outputs[is_finite] = self.lesson(sound.opinions, self.places(sound.features))
        return outputs

    def decide(self, poll: Poll) -> np.ndarray:
        outputs = self.believe(poll)
        if self.factors is not None:
            outputs = shares.scaled(outputs, self.factors)
        return self.label_mean + self.label_spread * self.calibrate(outputs)

    def calibrate(self, outputs: np.ndarray) -> np.ndarray:
        return outputs if self.power == 1 else shares.sharpened(outputs, self.power)

    def disagreement(self, poll: Poll) -> np.ndarray:
        return polls.disagreement(poll.opinions, np.array(self.weights))

    def _in_polls(self, function: Callable[[Poll], np.ndarray], x: Any) -> np.ndarray:
        """A piece at a time, so that the opinions on a long table are never all in memory."""
        starts = range(_ROWS_IN_A_POLL, len(x), _ROWS_IN_A_POLL)
        pieces = np.split(x, starts) if isinstance(x, np.ndarray) else [x]
        with_features = self.lesson is not None
        return np.concatenate(
            [function(self.poll(one, with_features=with_features)) for one in pieces]
        )
