"""Several pipelines' predictions, combined into one."""

import dataclasses
from typing import Any

import numpy as np

from shiftax.tuning.pipelines import Pipeline


@dataclasses.dataclass(frozen=True)
class Vote:
    """A weighted mean of pipelines' probabilities. The first pipeline gives the features."""

    pipelines: tuple[Pipeline, ...]
    weights: tuple[float, ...] = (1.0,)

    def predict(self, x: Any) -> np.ndarray:
        """Class probabilities [n, C], or numbers [n, 1]."""
        opinions = [pipeline.predict(x) for pipeline in self.pipelines]
        return np.average(opinions, axis=0, weights=self.weights)

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        return self.pipelines[0].transform(x, domain=domain)
