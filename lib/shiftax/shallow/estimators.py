"""A scikit-learn estimator as a head."""

import dataclasses
import warnings
from typing import Any

import numpy as np
import scipy.special

from shiftax.errors import ShiftaxError, ShiftaxWarning


@dataclasses.dataclass(frozen=True)
class TrainedEstimator:
    estimator: Any
    num_classes: int | None

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Class probabilities [n, C], or numbers [n, 1]."""
        if self.num_classes is None:
            return np.reshape(self.estimator.predict(x), (len(x), 1))
        probabilities, seen = np.zeros((len(x), self.num_classes)), self.estimator.classes_
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, seen] = self.estimator.predict_proba(x)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(x)
            margins = np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins
            probabilities[:, seen] = scipy.special.softmax(margins, axis=1)
        else:
            probabilities[np.arange(len(x)), self.estimator.predict(x)] = 1
        return probabilities


@dataclasses.dataclass(frozen=True)
class Estimator:
    """Trains a copy, so that the user's own stays as it is. An unset random state is the seed."""

    estimator: Any
    seed: int = 0

    def fit(
        self, x: np.ndarray, y: np.ndarray, *, num_classes: int | None, weights: np.ndarray
    ) -> TrainedEstimator:
        from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

        kind = "classifier" if num_classes else "regressor"
        is_other_kind = is_regressor if num_classes else is_classifier
        refusal = ShiftaxError(f"{kind} must be a {kind}, which {self.estimator!r} is not.")
        if isinstance(self.estimator, BaseEstimator) and is_other_kind(self.estimator):
            raise refusal
        estimator, used = clone(self.estimator), weights > 0
        # Margins between pairs of classes are no score for each class. The fit is the same.
        shapes = [name for name in estimator.get_params() if name.endswith("function_shape")]
        estimator.set_params(**dict.fromkeys(shapes, "ovr"))
        unset = [name for name, value in estimator.get_params().items() if value is None]
        states = [name for name in unset if name.endswith("random_state")]
        estimator.set_params(**dict.fromkeys(states, int(self.seed)))
        trained = estimator.fit(x[used], y[used], **_weighting(estimator, weights[used]))
        if num_classes and not hasattr(trained, "classes_"):
            raise refusal
        return TrainedEstimator(trained, num_classes)


def _weighting(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    from sklearn.utils.validation import has_fit_parameter

    prefix = ""
    while hasattr(estimator, "steps"):  # A pipeline hands them to its last step.
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    if np.all(weights == 1):
        return {}
    if has_fit_parameter(estimator, "sample_weight"):
        return {f"{prefix}sample_weight": weights}
    if np.ptp(weights) > 0:
        warnings.warn(
            f"{type(estimator).__name__} takes no sample_weight, so its rows all weigh the same.",
            ShiftaxWarning,
            stacklevel=2,
        )
    return {}
