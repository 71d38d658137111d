"""A recipe is preprocessing, a method and its settings. Fitted, it is a pipeline."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from shiftax import methods, preprocessing, programs
from shiftax.errors import check_choice
from shiftax.preprocessing import Scaling
from shiftax.tuning import settings as method_settings

_ROWS_PER_CALL = 16384


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """`settings` is complete and checked, as long as it comes from `Recipe.of`."""

    method: methods.Method
    preprocessing: tuple[str, ...]
    settings: Mapping[str, Any]

    @staticmethod
    def of(method: methods.Method, steps: Any = None, /, **given: Any) -> "Recipe":
        steps = method.preprocessing if steps is None else method_settings.as_tuple(steps)
        for step in steps:
            check_choice("A preprocessing step", step, preprocessing.STEPS)
        return Recipe(method, steps, method_settings.complete(method, given))

    @property
    def scales_by_domain(self) -> bool:
        return any(step.startswith("domain_") for step in self.preprocessing)

    def describe(self) -> str:
        changed = ", ".join(
            f"{name}={value}"
            for name, value in self.settings.items()
            if value != self.method.defaults[name]
        )
        method = f"{self.method.name} ({changed})" if changed else self.method.name
        return f"{method} after {', '.join(self.preprocessing) or 'no preprocessing'}"

    def scale(self, source_x: Any, target_x: Any) -> tuple[Scaling, Any, Any]:
        """With no steps the rows pass as they are, so they may be images, or be read lazily."""
        if not self.preprocessing:
            return Scaling((), ()), source_x, target_x
        scaling, source, target = preprocessing.fit(self.preprocessing, source_x, target_x)
        return scaling, _narrow(source), _narrow(target)

    def fit(self, source_x: Any, source_y: np.ndarray, target_x: Any, **context: Any) -> "Pipeline":
        """`context` holds `num_classes` and `seed`, and a deep method's `network` or `monitor`."""
        method_settings.check_sizes(self.settings, len(source_x), len(target_x))
        scaling, source, target = self.scale(source_x, target_x)
        fitted = self.method.fit(source, source_y, target, **context, **self.settings)
        return Pipeline(scaling, fitted, self.method)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """Takes raw rows, in any number, through the scaling and the fitted method."""

    scaling: Scaling
    fitted: Any
    method: methods.Method

    def predict_proba(self, x: Any) -> np.ndarray:
        return self._apply(lambda rows: self.method.predict_proba(self.fitted, rows), x, "target")

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        return self._apply(
            lambda rows: self.method.transform(self.fitted, rows, domain=domain), x, domain
        )

    def _apply(self, function: Callable[[Any], Any], x: Any, domain: str) -> np.ndarray:
        if not self.scaling.target:
            return np.asarray(function(x))
        pieces = (x[start : start + _ROWS_PER_CALL] for start in range(0, len(x), _ROWS_PER_CALL))
        return np.concatenate(
            [function(_narrow(self.scaling(piece, domain=domain))) for piece in pieces]
        )


@dataclasses.dataclass(frozen=True)
class Vote:
    """A weighted mean of pipelines' probabilities. The first pipeline gives the features."""

    pipelines: tuple[Pipeline, ...]
    weights: tuple[float, ...] = (1.0,)

    def predict_proba(self, x: Any) -> np.ndarray:
        programs.make_room()
        opinions = [pipeline.predict_proba(x) for pipeline in self.pipelines]
        return np.average(opinions, axis=0, weights=self.weights)

    def transform(self, x: Any, *, domain: str = "target") -> np.ndarray:
        programs.make_room()
        return self.pipelines[0].transform(x, domain=domain)


def _narrow(x: np.ndarray) -> np.ndarray:
    return x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)
