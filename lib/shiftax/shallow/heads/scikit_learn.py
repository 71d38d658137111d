"""A scikit-learn estimator as a head. It is trained on the user's own labels.

A copy of it is fitted, so a setting that names a class, such as `class_weight`, works as usual. An
unset `random_state` gets the seed. If its `fit` has no `sample_weight`, rows are repeated in
proportion to their weights. It is trained last, on the method's final features and row weights;
until then, as for pseudo-labels, the method uses its default head.
"""

import dataclasses
from typing import Any, NoReturn

import numpy as np
import scipy.special

from shiftax.errors import ShiftaxError

# Whole weights up to this mean are met exactly by repeating rows. Heavier ones are scaled down.
_MOST_REPEATS = 10


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedEstimator:
    """`classes` are the labels that the estimator knows the C classes by, or None for a number."""

    estimator: Any
    classes: np.ndarray | None
    label_mean: float = 0.0
    label_spread: float = 1.0

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Class probabilities [n, C], or numbers as z-scores [n, 1]."""
        x = np.array(x)  # The rows may be the user's own, and an estimator may work in place.
        if self.classes is None:
            numbers = np.reshape(self.estimator.predict(x), (len(x), 1))
            return (numbers - self.label_mean) / self.label_spread
        probabilities = np.zeros((len(x), len(self.classes)))
        seen = np.searchsorted(self.classes, self.estimator.classes_)
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, seen] = self.estimator.predict_proba(x)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(x)
            margins = np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins
            probabilities[:, seen] = scipy.special.softmax(margins, axis=1)
        else:
            predicted = np.searchsorted(self.classes, self.estimator.predict(x))
            probabilities[np.arange(len(x)), predicted] = 1
        return probabilities

    def apply(self, x: object) -> NoReturn:
        raise ShiftaxError("This model ends in a scikit-learn estimator, which JAX cannot trace.")


@dataclasses.dataclass(frozen=True, eq=False)
class Estimator:
    """Trains a copy, so that the user's own stays as it is.

    Attributes:
      estimator: The user's.
      seed: Takes the place of a random state that is not set.
      labels: The user's distinct labels, sorted. By default it gets them as the methods do.
      label_mean, label_spread: What turned numbers into the z-scores that `fit` is given.
    """

    estimator: Any
    seed: int = 0
    labels: np.ndarray | None = None
    label_mean: float = 0.0
    label_spread: float = 1.0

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

        classes = self._classes(num_classes) if num_classes else None
        labels = self._numbers(y[used]) if classes is None else classes[y[used]]
        try:
            trained = _fit_weighted(estimator, x[used], labels, weights[used])
        except (ValueError, KeyError) as error:
            raise ShiftaxError(
                f"Your {type(estimator).__name__} failed: {' '.join(str(error).split())}\nIt gets "
                "your labels and the adapted features, which are scaled numbers without column "
                "names. Select or encode columns before shiftax, and not inside it."
            ) from error
        if num_classes and not hasattr(trained, "classes_"):
            raise refusal
        return TrainedEstimator(trained, classes, self.label_mean, self.label_spread)

    def _classes(self, count: int) -> np.ndarray:
        """The user's labels, if scikit-learn takes them for classes: not fractions or dates."""
        labels = [] if self.labels is None else self.labels.tolist()
        are_text = all(isinstance(label, str) for label in labels)
        are_whole = all(isinstance(label, int | float) and not label % 1 for label in labels)
        return np.array(labels) if labels and (are_text or are_whole) else np.arange(count)

    def _numbers(self, z_scores: np.ndarray) -> np.ndarray:
        """The nearest of the user's labels, since rounding could make a count of 0 negative."""
        if self.labels is None:
            return z_scores
        numbers = self.label_mean + self.label_spread * z_scores.astype(np.float64)
        return self.labels[np.searchsorted((self.labels[1:] + self.labels[:-1]) / 2, numbers)]


def _fit_weighted(estimator: Any, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    """Passes the weights on where the estimator takes them, and otherwise repeats rows by them."""
    import sklearn
    from sklearn.exceptions import UnsetMetadataPassedError
    from sklearn.utils.metadata_routing import get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    if np.all(weights == 1):
        return estimator.fit(x, y)
    prefix, last = "", estimator
    is_routed = sklearn.get_config()["enable_metadata_routing"]
    while hasattr(last, "steps") and not is_routed:  # A pipeline hands them to its last step.
        name, last = last.steps[-1]
        prefix += f"{name}__"
    is_requested = is_routed and get_routing_for_object(last).consumes("fit", ["sample_weight"])
    if is_requested or has_fit_parameter(last, "sample_weight"):
        try:
            return estimator.fit(x, y, **{f"{prefix}sample_weight": weights})
        except UnsetMetadataPassedError:  # Some step has not said whether it wants them.
            pass
    # Systematic resampling. It goes class by class, so that each keeps its share.
    order = np.argsort(y, kind="stable")
    counts = weights[order].astype(np.float64)
    counts *= np.clip(counts.mean(), 1, _MOST_REPEATS) / counts.mean()
    rows = np.sort(order.repeat(np.diff(np.round(np.cumsum(counts)), prepend=0).astype(int)))
    return estimator.fit(x[rows], y[rows])
