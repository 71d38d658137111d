"""`adapt` as scikit-learn estimators."""

import copy
import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from shiftax.api.adapting import adapt
from shiftax.diagnostics import shifts
from shiftax.encoding import preparing
from shiftax.errors import ShiftaxError, warn
from shiftax.io.tabular import arrays, frames, windows

_BY_ROW = ("target_y", "source_domains", "target_domains")


class _Adapted(BaseEstimator):
    def __init__(
        self,
        method: Any = "auto",
        *,
        seed: int = 0,
        preprocessing: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        target: Any = None,
        allow_drift: bool = False,
    ) -> None:
        self.method = method
        self.seed = seed
        self.preprocessing = preprocessing
        self.settings = settings
        self.target = target
        self.allow_drift = allow_drift

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._checked(X), allow_drift=self.allow_drift)

    def _checked_source(self, X: Any, y: Any, **options: Any) -> tuple[Any, np.ndarray]:
        """Signals, images and data frames, which may hold text, are left to `adapt`."""
        X, y = frames.unmasked(frames.as_pandas(X)), frames.unmasked(y)
        # scikit-learn would turn pandas' Int64 and boolean into floats.
        y = np.asarray(y) if isinstance(y, pd.Series | pd.api.extensions.ExtensionArray) else y
        if _has_more_axes(X):
            return X, column_or_1d(y, warn=True)
        if not isinstance(X, pd.DataFrame):
            return validate_data(self, X, y, ensure_all_finite="allow-nan", **options)
        validate_data(self, X, y, skip_check_array=True)
        return X, column_or_1d(y, warn=True)

    def _checked(self, X: Any) -> Any:
        X = frames.unmasked(frames.as_pandas(X))
        if isinstance(X, pd.DataFrame) or _has_more_axes(X):
            return X
        return validate_data(self, X, reset=False, ensure_all_finite="allow-nan")

    def _fit(self, source: Any, y: np.ndarray, X_target: Any, **arguments: Any) -> Self:
        given = self.target if X_target is None else X_target
        if given is None and all(arguments[name] is None for name in _BY_ROW):
            source, y, arguments["sample_weight"] = _repeated_by_weight(
                source, y, arguments["sample_weight"]
            )
        if given is not None:
            _check_pipeline_transforms_target(self, source, given)
        target = source if given is None else self._checked(given)
        if X_target is not None and len(target) == len(source):
            _warn_if_cut_into_folds()
        self.model_ = adapt(
            source,
            y,
            target,
            method=self.method,
            seed=self.seed,
            preprocessing=self.preprocessing,
            **arguments,
            **self.settings or {},
        )
        return self


class AdaptedClassifier(ClassifierMixin, _Adapted):
    """A classifier for the domain of `X_target`. The parameters are those of `shiftax.adapt`.

    `settings` holds its other keywords, such as `metric`. `target` stands in for `X_target`, and
    reaches every fold of a cross-validation whole. `allow_drift` goes to `Model.predict`.

    Attributes:
      model_: The fitted `shiftax.Model`, which can be saved.
      classes_: The distinct labels.
    """

    def fit(
        self,
        X: Any,
        y: Any,
        X_target: Any = None,
        *,
        sample_weight: Any = None,
        target_y: Any = None,
        source_domains: Any = None,
        target_domains: Any = None,
    ) -> Self:
        """Fits to the labelled source X and the unlabelled `X_target`, by default X itself."""
        source, y = self._checked_source(X, y)
        check_classification_targets(y)
        known = {
            "sample_weight": sample_weight,
            "target_y": target_y,
            "source_domains": source_domains,
            "target_domains": target_domains,
        }
        self.classes_ = self._fit(
            source, y, X_target, task="classification", **known
        ).model_.classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(self._checked(X), allow_drift=self.allow_drift)


class AdaptedRegressor(RegressorMixin, _Adapted):
    """A regressor for the domain of `X_target`, with the parameters of `AdaptedClassifier`.

    Attributes:
      model_: The fitted `shiftax.Model`, which can be saved and gives intervals.
    """

    def fit(
        self,
        X: Any,
        y: Any,
        X_target: Any = None,
        *,
        sample_weight: Any = None,
        target_y: Any = None,
        source_domains: Any = None,
        target_domains: Any = None,
    ) -> Self:
        """Fits to the labelled source X and the unlabelled `X_target`, by default X itself."""
        source, y = self._checked_source(X, y, y_numeric=True, ensure_min_samples=2)
        known = {
            "sample_weight": sample_weight,
            "target_y": target_y,
            "source_domains": source_domains,
            "target_domains": target_domains,
        }
        return self._fit(source, y, X_target, task="regression", **known)


def _has_more_axes(x: Any) -> bool:
    return arrays.are_images(x) or windows.are_windows(x)


def _repeated_by_weight(x: Any, y: np.ndarray, sample_weight: Any) -> tuple[Any, np.ndarray, Any]:
    """Small whole weights as repeated rows, in a fixed order, for an X that is its own target.

    The target then counts each row as the source does, and not even rounding tells a weight from
    repeats, as scikit-learn requires.
    """
    weights = preparing.checked_weights(sample_weight, y)
    counts = np.ones(len(y)) if weights is None else weights
    if isinstance(x, pd.DataFrame) or _has_more_axes(x) or (counts % 1).any() or counts.mean() > 10:
        return x, y, weights
    order = np.lexsort([pd.factorize(y, sort=True)[0], *x.T])
    rows = order.repeat(counts[order].astype(int))
    return x[rows], y[rows], None


def _warn_if_cut_into_folds() -> None:
    """scikit-learn cuts up every argument of `fit` that is as long as X, before it gets here."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())}
    if callers & {"_fit_and_score", "_fit_and_predict"}:
        message = (
            "X_target is as long as this fold of X, so scikit-learn has probably cut it into "
            "folds too. Give it to the constructor as target=, and each fold gets all of it."
        )
        warn([message], stacklevel=4)


def _check_pipeline_transforms_target(estimator: _Adapted, source: Any, target: Any) -> None:
    """Refuses a target that has been passed around the earlier steps of a calling pipeline.

    The data alone cannot tell that from a drift, and only the call stack leads to the pipeline.
    """
    callers = [frame.f_locals.get("self") for frame, _ in traceback.walk_stack(sys._getframe())]
    pipelines = [one for one in callers if isinstance(one, Pipeline) and len(one.steps) > 1]
    for pipeline in pipelines:
        is_routed = estimator.target is not target and "X_target" in (
            pipeline.transform_input or ()
        )
        if is_routed or not _ends_in(pipeline, estimator):
            continue
        try:
            transformed = target
            for _, step in pipeline.steps[:-1]:
                if hasattr(step, "transform"):
                    transformed = step.transform(copy.deepcopy(transformed))
        except (ValueError, KeyError, TypeError):  # It has been transformed by hand.
            continue
        # A target that was transformed by hand is no nearer the source after a second time.
        if _distance(source, target) > min(_distance(source, transformed) + 0.05, 0.99):
            raise ShiftaxError(
                "The pipeline's earlier steps transform X, and not the target.\nGive the Pipeline "
                'transform_input=["X_target"], and this estimator set_fit_request(X_target=True). '
                "Or drop those steps, as shiftax scales the features itself."
            )


def _ends_in(step: Any, estimator: _Adapted) -> bool:
    return (
        _ends_in(step.steps[-1][1], estimator) if isinstance(step, Pipeline) else step is estimator
    )


def _distance(source: Any, target: Any) -> float:
    """The mean Kolmogorov–Smirnov distance of the columns of numbers. 1 if they do not match."""
    source, target = (
        next(iter(arrays.sheet("X", x).blocks)) if _has_more_axes(x) else x
        for x in (source, target)
    )
    source, target = (
        pd.DataFrame(frames.as_pandas(x)).infer_objects().select_dtypes("number").to_numpy(float)
        for x in (source, target)
    )
    if source.shape[1] != target.shape[1]:
        return 1.0
    return float(shifts.distances(source, target).mean()) if source.shape[1] else 0.0
