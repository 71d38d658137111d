"""Two sets of rows in, a fitted model out."""

import numbers
from collections.abc import Callable, Sequence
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
    check_choice("method", method, (*methods.NAMES, "auto"))
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
        raise ShiftaxError(f"seed must be a whole number from 0 to 2³² − 1, not {seed!r}.")
    source = tables.from_frame(source_x, name="source_x")
    target = tables.from_frame(target_x, name="target_x", columns=source.columns)
    classes, codes = labels.encode(source_y, rows=len(source.x))
    data = (source.x, codes, target.x)
    context: dict[str, Any] = {"num_classes": len(classes), "seed": np.uint32(seed)}

    details: dict[str, np.ndarray] = {}
    if method == "auto":
        if settings or preprocessing is not None:
            raise ShiftaxError("auto chooses its own settings. Name a method to give it some.")
        vote, ranking, reasons = auto.choose(*data, **context, progress=progress)
    else:
        chosen = methods.get(method)
        is_external = not chosen.is_deep and hasattr(settings.get("classifier"), "fit")
        estimator = settings.pop("classifier") if is_external else None
        recipe = Recipe.of(chosen, preprocessing, **settings)
        if chosen.is_deep:
            monitor = deep.Monitor(progress=progress)
            pipeline = endings.without_flax(recipe.fit(*data, **context, monitor=monitor))
        else:
            pipeline = recipe.fit(*data, **context)
        if isinstance(pipeline.fitted.details, Selection):
            review.check_selection(pipeline.fitted.details, codes, classes)
        if pipeline.fitted.details is not None:
            details = {k: np.asarray(v) for k, v in pipeline.fitted.details._asdict().items()}
        if is_external:
            pipeline = endings.with_estimator(pipeline, estimator, *data)
        vote, reasons = Vote((pipeline,)), [f"{method} was asked for by name."]
        ranking = [{"candidate": recipe.describe(), "weight": 1.0}]

    review.check_predictions(vote.predict_proba(target.x), classes)
    return Model(method, classes, source.columns, ranking, reasons, details, vote)
