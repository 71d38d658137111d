"""`adapt` as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from shiftax.api.adapting import adapt
from shiftax.data.encoding import preparing
from shiftax.data.reading.tabular import arrays, frames, windows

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
        target = source if given is None else self._checked(given)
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
