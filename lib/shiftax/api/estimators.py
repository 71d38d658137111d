"""`adapt` as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from shiftax.api.adapting import PerRow, adapt
from shiftax.data.encoding import preparing
from shiftax.data.reading.tabular import arrays, frames, windows
from shiftax.ensemble.members import MethodLike


class _Adapted(BaseEstimator):
    def __init__(
        self,
        method: MethodLike = "auto",
        *,
        seed: int = 0,
        preprocessing: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        target: ArrayLike | None = None,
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

    def fit(
        self,
        X: ArrayLike,
        y: PerRow,
        X_target: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        target_y: PerRow | None = None,
        source_domains: PerRow | None = None,
        target_domains: PerRow | None = None,
    ) -> Self:
        """Fits to the labelled source X and the unlabelled `X_target`, by default X itself."""
        source, y = self._checked_source(X, y)
        if is_classifier(self):
            check_classification_targets(y)
        target = self.target if X_target is None else X_target
        if all(one is None for one in (target, target_y, source_domains, target_domains)):
            source, y, sample_weight = _repeated_by_weight(source, y, sample_weight)
        self.model_ = adapt(
            source,
            y,
            source if target is None else self._checked(target),
            method=self.method,
            seed=self.seed,
            preprocessing=self.preprocessing,
            task="classification" if is_classifier(self) else "regression",
            sample_weight=sample_weight,
            target_y=target_y,
            source_domains=source_domains,
            target_domains=target_domains,
            **self.settings or {},
        )
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._checked(X), allow_drift=self.allow_drift)

    def _checked_source(self, X: ArrayLike, y: PerRow) -> tuple[ArrayLike, np.ndarray]:
        """Signals, images and data frames, which may hold text, are left to `adapt`."""
        X, y = frames.unmasked(frames.as_pandas(X)), frames.unmasked(y)
        # scikit-learn would turn pandas' Int64 and boolean into floats.
        y = np.asarray(y) if isinstance(y, pd.Series | pd.api.extensions.ExtensionArray) else y
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
        elif not _has_more_axes(X):
            options = {} if is_classifier(self) else {"y_numeric": True, "ensure_min_samples": 2}
            return validate_data(self, X, y, ensure_all_finite="allow-nan", **options)
        return X, column_or_1d(y, warn=True)

    def _checked(self, X: ArrayLike) -> ArrayLike:
        X = frames.unmasked(frames.as_pandas(X))
        if isinstance(X, pd.DataFrame) or _has_more_axes(X):
            return X
        return validate_data(self, X, reset=False, ensure_all_finite="allow-nan")


class AdaptedClassifier(ClassifierMixin, _Adapted):
    """A classifier for the domain of `X_target`. The parameters are those of `shiftax.adapt`.

    `settings` holds its other keywords, such as `metric`. `target` stands in for `X_target`, and
    reaches every fold of a cross-validation whole. `allow_drift` goes to `Model.predict`.

    Cross-validation cuts an `X_target` that is as long as `X` into folds too. A pipeline's earlier
    steps transform `X_target` only if its `transform_input` names it, and never transform `target`.
    Scoring on source rows needs `allow_drift=True` if the target has drifted far from them. A
    pickled estimator keeps the rows of `target`, though its `model_` does not.

    Attributes:
      model_: The fitted `shiftax.Model`, which can be saved.
      classes_: The distinct labels.
    """

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.classes

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(self._checked(X), allow_drift=self.allow_drift)


class AdaptedRegressor(RegressorMixin, _Adapted):
    """A regressor for the domain of `X_target`, with the parameters of `AdaptedClassifier`.

    Attributes:
      model_: The fitted `shiftax.Model`, which can be saved and gives intervals.
    """


def _has_more_axes(x: ArrayLike) -> bool:
    return arrays.are_images(x) or windows.are_windows(x)


def _repeated_by_weight(
    x: ArrayLike, y: np.ndarray, sample_weight: ArrayLike | None
) -> tuple[ArrayLike, np.ndarray, np.ndarray | None]:
    """Small whole weights as repeated rows, in a fixed order, for an X that is its own target.

    The target then counts each row as the source does, and not even rounding tells a weight from
    repeats, as scikit-learn requires.
    """
    weights = preparing.checked_weights(sample_weight, y)
    counts = np.ones(len(y)) if weights is None else weights
    if (
        not isinstance(x, np.ndarray)
        or _has_more_axes(x)
        or (counts % 1).any()
        or counts.mean() > 10
    ):
        return x, y, weights
    order = np.lexsort([pd.factorize(y, sort=True)[0], *x.T])
    rows = order.repeat(counts[order].astype(int))
    return x[rows], y[rows], None
