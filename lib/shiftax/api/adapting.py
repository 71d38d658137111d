"""Two sets of rows in, a fitted model out."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from shiftax import deep, methods
from shiftax.api import endings, labels, review
from shiftax.api.model import Model
from shiftax.data import tables
from shiftax.errors import ShiftaxError, check_choice
from shiftax.shallow.score import Selection
from shiftax.tuning import auto
from shiftax.tuning.recipes import Recipe, Vote


def adapt(
    source_x: Any,
    source_y: Any,
    target_x: Any,
    *,
    method: str = "auto",
    seed: int = 0,
    preprocessing: Sequence[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Model:
    """Learns to label the target from a labelled source.

    >>> source = np.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0], [0.1, 1.0]])
    >>> model = adapt(source, ["a", "a", "b", "b"], source + 0.05, method="jda")
    >>> model.predict([[1.0, 0.05]]).tolist()
    ['a']

    Args:
      source_x: An array or DataFrame of numbers, [n, d].
      source_y: The n labels, of any type. Predictions come back in that type.
      target_x: The unlabelled rows, [m, d]. A DataFrame's columns are matched by name.
      method: A name from `shiftax list`. "auto" chooses without target labels.
      seed: Decides everything random.
      preprocessing: Names of steps, in place of the method's own. See docs/methods.md.
      progress: Called with (done, total) by "auto" and the deep methods.
      **settings: The method's settings. A shallow method's `classifier` is "nearest_neighbour",
        "svm", "logistic", "elm" or any scikit-learn classifier.
    """
    plan = Plan.of(method, seed, preprocessing, settings)
    source = tables.from_frame(source_x, name="source_x")
    target = tables.from_frame(target_x, name="target_x", columns=source.columns)
    classes, codes = labels.encode(source_y, rows=len(source.x), name="source_y")
    return plan.fit(source.x, codes, target.x, classes, source.columns, progress)[0]


@dataclasses.dataclass(frozen=True)
class Plan:
    """What was asked for, checked before any data is read. "auto" has no recipe."""

    method: str
    seed: int
    recipe: Recipe | None = None
    estimator: Any = None

    @staticmethod
    def of(
        method: str, seed: int, preprocessing: Sequence[str] | None, settings: Mapping[str, Any]
    ) -> "Plan":
        check_choice("method", method, (*methods.NAMES, "auto"))
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise ShiftaxError(f"seed must be a whole number from 0 to 2³² − 1, not {seed!r}.")
        if method == "auto":
            if settings or preprocessing is not None:
                raise ShiftaxError("auto chooses its own settings. Name a method to give it some.")
            return Plan(method, seed)
        chosen, given = methods.get(method), dict(settings)
        is_external = not chosen.is_deep and hasattr(given.get("classifier"), "fit")
        estimator = given.pop("classifier") if is_external else None
        if isinstance(estimator, type):
            raise ShiftaxError(f"classifier must be an instance, as in {estimator.__name__}().")
        return Plan(method, seed, Recipe.of(chosen, preprocessing, **given), estimator)

    def fit(
        self,
        source_x: np.ndarray,
        source_y: np.ndarray,
        target_x: np.ndarray,
        classes: np.ndarray,
        columns: tuple[str, ...],
        progress: Callable[[int, int], None] | None = None,
    ) -> tuple[Model, np.ndarray]:
        """From checked rows and labels in 0..C−1, the model and the target's probabilities."""
        data = (source_x, source_y, target_x)
        context: dict[str, Any] = {"num_classes": len(classes), "seed": np.uint32(self.seed)}
        details: dict[str, np.ndarray] = {}
        if self.recipe is None:
            vote, ranking, reasons = auto.choose(*data, **context, progress=progress)
        else:
            review.check_recipe(self.recipe, *target_x.shape)
            if self.recipe.method.is_deep:
                monitor = deep.Monitor(progress=progress)
                pipeline = endings.without_flax(self.recipe.fit(*data, **context, monitor=monitor))
            else:
                pipeline = self.recipe.fit(*data, **context)
            if isinstance(pipeline.fitted.details, Selection):
                review.check_selection(pipeline.fitted.details, source_y, classes)
            if pipeline.fitted.details is not None:
                details = {k: np.asarray(v) for k, v in pipeline.fitted.details._asdict().items()}
            candidate = self.recipe.describe()
            if self.estimator is not None:
                pipeline = endings.with_estimator(pipeline, self.estimator, *data)
                candidate += f", ending in {type(self.estimator).__name__}"
            vote, reasons = Vote((pipeline,)), [f"{self.method} was asked for by name."]
            ranking = [{"candidate": candidate, "weight": 1.0}]

        probabilities = vote.predict_proba(target_x)
        review.check_predictions(probabilities, classes)
        return Model(self.method, classes, columns, ranking, reasons, details, vote), probabilities
