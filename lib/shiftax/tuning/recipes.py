"""A recipe is preprocessing, a method and its settings. Fitted, it is a pipeline."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftax import methods, preprocessing, programs, settings
from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import Method
from shiftax.preprocessing import Scaling
from shiftax.problem import Problem
from shiftax.shallow import heads
from shiftax.tuning.pipelines import Pipeline, narrowed


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """`settings` is complete and checked, as long as it comes from `Recipe.of`."""

    method: Method
    preprocessing: tuple[str, ...]
    settings: Mapping[str, Any]

    @staticmethod
    def of(method: Method, steps: Any = None, /, **given: Any) -> "Recipe":
        steps = method.preprocessing if steps is None else settings.as_tuple(steps)
        for step in steps:
            check_choice("A preprocessing step", step, preprocessing.NAMES)
        if "regressor" in given and "classifier" in method.settings:
            given["classifier"] = given.pop("regressor")
        return Recipe(method, steps, settings.complete(method.name, method.settings, given))

    @property
    def scales_by_domain(self) -> bool:
        return any(map(preprocessing.is_by_domain, self.preprocessing))

    def describe(self) -> str:
        changed = ", ".join(
            f"{name}={heads.name_of(value) if name == 'classifier' else value}"
            for name, value in self.settings.items()
            if value != self.method.defaults[name]
        )
        method = f"{self.method.name} ({changed})" if changed else self.method.name
        return f"{method} after {', '.join(self.preprocessing) or 'no preprocessing'}"

    def check(self, problem: Problem) -> list[str]:
        """Runs the method's own check of the data, and gives its warning, if it has one."""
        warning = self.method.check(problem, self.settings)
        return [warning] if isinstance(warning, str) else []

    def suited_to(self, problem: Problem) -> "Recipe":
        """Refuses a problem that it cannot solve. For a number, its default head becomes ridge."""
        self.check(problem)
        if problem.num_classes is None and not self.method.regresses:
            able = dict.fromkeys(method.name for method in methods.every() if method.regresses)
            raise ShiftaxError(
                f"{self.method.name} needs classes, and these labels are numbers to predict. "
                f"Choose from: auto, {', '.join(able)}."
            )
        if not isinstance(head := self.settings.get("classifier"), str):
            return self
        if problem.num_classes is None and head == self.method.defaults["classifier"]:
            return dataclasses.replace(self, settings={**self.settings, "classifier": "ridge"})
        if problem.num_classes is None:
            check_choice("regressor", head, heads.REGRESSORS)
        else:
            check_choice("classifier", head, heads.CLASSIFIERS)
        return self

    def scale(self, problem: Problem) -> tuple[Scaling, Problem]:
        scaling, scaled = preprocessing.fit(self.preprocessing, problem)
        rows = {"source_x": narrowed(scaled.source_x), "target_x": narrowed(scaled.target_x)}
        return scaling, scaled.replace(**rows)

    def fit(self, problem: Problem, *, seed: int, **context: Any) -> Pipeline:
        """`context` is for a deep method: its `network`, `monitor` or `progress`."""
        return self.suited_to(problem).fit_scaled(*self.scale(problem), seed=seed, **context)

    def fit_scaled(
        self, scaling: Scaling, scaled: Problem, *, seed: int, **context: Any
    ) -> Pipeline:
        given, head = {**self.settings, "seed": np.uint32(seed)}, self.settings.get("classifier")
        if self.method.is_deep:
            return Pipeline(scaling, self.method.fit(scaled, **context, **given))
        is_later = head is not None and not heads.is_traceable(head)
        if is_later:
            given["classifier"] = (
                self.method.defaults["classifier"] if scaled.num_classes else "ridge"
            )
        fitted = programs.run(self.method.fit, scaled.padded(), **given)
        if not isinstance(fitted, methods.Fit):
            raise ShiftaxError(f"{self.method.name} must return a Fit, as Fit.train does.")
        pipeline = Pipeline(scaling, fitted.unpadded(len(scaled.source_x), len(scaled.target_x)))
        return with_head(pipeline, heads.build(head, 1.0, seed), scaled) if is_later else pipeline


def with_head(pipeline: Pipeline, head: Any, scaled: Problem) -> Pipeline:
    """Trains a head outside JAX, on the features and rows that the method's own was trained on."""
    labels, weights = pipeline.fitted.training
    source = pipeline.transform_scaled(scaled.source_x, "source")
    x = np.concatenate([source, pipeline.transform_scaled(scaled.target_x, "target")])
    if not weights.any():
        return pipeline
    trained = head.fit(x, labels, num_classes=scaled.num_classes, weights=weights)
    return dataclasses.replace(pipeline, head=trained)
