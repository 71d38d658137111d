"""`adapt` as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from shiftax.api.adapting import adapt


class AdaptedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for the domain of `X_target`. The parameters are those of `shiftax.adapt`.

    Attributes:
      model_: The fitted `shiftax.Model`, which can be saved.
      classes_: The source's distinct labels.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        seed: int = 0,
        preprocessing: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.seed = seed
        self.preprocessing = preprocessing
        self.settings = settings

    def fit(self, X: Any, y: Any, X_target: Any = None) -> Self:
        """Fits to the labelled source X and the unlabelled `X_target`, by default X itself."""
        source, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.model_ = adapt(
            pd.DataFrame(source, columns=getattr(self, "feature_names_in_", None)),
            y,
            source if X_target is None else self._checked(X_target),
            method=self.method,
            seed=self.seed,
            preprocessing=self.preprocessing,
            **self.settings or {},
        )
        self.classes_ = self.model_.classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._checked(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(self._checked(X))

    def _checked(self, X: Any) -> np.ndarray:
        names = list(getattr(self, "feature_names_in_", []))
        if isinstance(X, pd.DataFrame) and set(X.columns) == set(names):
            X = X[names]
        return validate_data(self, X, reset=False)
