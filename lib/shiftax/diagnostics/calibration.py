"""Calibration of any fitted method: prior adjustment, temperature scaling, and interval widths."""

import dataclasses

import jax
import numpy as np
import scipy.optimize
import scipy.stats

from shiftax.pipeline import Predictor, in_batches
from shiftax.problem import Problem, Rows
from shiftax.pytrees import Array, pytree

_SINKHORN_STEPS = 30
_INVERSE_TEMPERATURES = (0.02, 10.0)


@pytree
class Noise:
    """A regression error follows Student's t, with the squared scale floor + factor × disagreement.

    The error is in z-scores, and the disagreement is the members' on the row.
    """

    floor: float
    factor: float
    degrees_of_freedom: float

    def half_widths(self, disagreement: np.ndarray, coverage: float) -> np.ndarray:
        quantile = scipy.stats.t.ppf((1 + coverage) / 2, self.degrees_of_freedom)
        return quantile * np.sqrt(self.floor + self.factor * disagreement)


@pytree
class Calibrated:
    """A fitted method, and the corrections of its outputs in the order in which they are applied.

    Attributes:
      predictor: The fitted method.
      class_factors: They multiply the probabilities, to meet known class shares or to weigh the
        classes equally, [C].
      inverse_temperature: Probabilities are raised to this power, which changes no label.
      label_mean, label_spread: They turn predicted z-scores back into the labels' units.
      noise: In regression, the distribution of the errors.
    """

    predictor: Predictor
    class_factors: np.ndarray | None = None
    inverse_temperature: float = 1.0
    label_mean: float = 0.0
    label_spread: float = 1.0
    noise: Noise | None = None

    def predict(self, x: Rows) -> np.ndarray:
        """Class probabilities [n, C], or regression outputs [n, 1]."""
        return self.correct(self.predictor.predict(x).astype(np.float64))

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        """`predict` as a pure JAX function, of rows that have had `origin` taken off."""
        return self.correct(self.predictor.apply(x, origin))

    def correct(self, outputs: Array) -> Array:
        """Applies the corrections to the outputs of `predictor`."""
        if self.class_factors is not None:
            outputs = reweighted(outputs, self.class_factors)
        return self.with_temperature(outputs) * self.label_spread + self.label_mean

    def with_temperature(self, outputs: Array) -> Array:
        if self.inverse_temperature == 1:
            return outputs
        return tempered(outputs, self.inverse_temperature)

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return self.predictor.transform(x, domain=domain)

    def half_widths(self, x: Rows, coverage: float) -> np.ndarray:
        """In regression, half the width of each row's prediction interval, [n]."""
        assert self.noise is not None
        disagreement = in_batches(
            lambda rows: self.predictor.member_outputs(rows).disagreement(), x
        )
        return self.label_spread * self.noise.half_widths(disagreement, coverage)

    def adjusted_to_prior(self, problem: Problem, probabilities: np.ndarray) -> "Calibrated":
        """Sets the class factors from the predictor's probabilities on the problem's target."""
        if not has_prior(problem):
            return self
        is_live = problem.target_weights > 0
        probabilities, weights = probabilities[is_live], problem.target_weights[is_live]
        if problem.target_shares is None:
            # Part of the source's shares, so that a class that seems absent is not blown up.
            shares = 0.9 * weighted_mean(probabilities, weights) + 0.1 * problem.source_shares
            factors = np.ones(len(shares))
        else:
            shares = problem.target_shares
            factors = sinkhorn_factors(shares, probabilities, weights)
        if problem.metric == "balanced_accuracy":
            factors = factors / np.where(shares > 0, shares, np.inf)
        return dataclasses.replace(self, class_factors=factors)


def has_prior(problem: Problem) -> bool:
    """Whether the target's class shares are known, or the metric weighs all classes equally."""
    return problem.target_shares is not None or problem.metric == "balanced_accuracy"


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean over the n rows of values [n] or [..., n, C]."""
    return weights @ values / weights.sum()


def normalised(probabilities: Array) -> Array:
    return probabilities / probabilities.sum(axis=-1, keepdims=True)


def reweighted(probabilities: Array, factors: np.ndarray) -> Array:
    """Multiplies probabilities [n, C] by a factor for each class, and normalises them."""
    return normalised((probabilities + 1e-12) * factors)


def sinkhorn_factors(
    shares: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The class factors [C] under which the mean of the probabilities [n, C] is `shares`."""
    floored, factors = probabilities + 1e-12, np.ones(len(shares))
    for _ in range(_SINKHORN_STEPS):
        factors = normalised(shares / ((weights / (floored @ factors)) @ floored))
    return factors


def tempered(probabilities: Array, inverse_temperature: float) -> Array:
    """Temperature scaling: softmax(inverse_temperature · log p)."""
    relative = probabilities / probabilities.max(axis=-1, keepdims=True)
    is_zero = relative == 0  # Raised as 1, for a finite gradient.
    return normalised((relative + is_zero) ** inverse_temperature * ~is_zero)


def fit_inverse_temperature(
    confidence: float, probabilities: np.ndarray, weights: np.ndarray
) -> float:
    """The inverse temperature at which the rows' mean top probability is nearest `confidence`.

    The usual fit to the log-likelihood needs labels. `accuracy.assess` passes its estimate.
    """

    def excess(value: float) -> float:
        return (
            float(weighted_mean(tempered(probabilities, value).max(axis=1), weights)) - confidence
        )

    low, high = _INVERSE_TEMPERATURES
    if excess(low) >= 0:
        return low
    return high if excess(high) <= 0 else scipy.optimize.brentq(excess, low, high, xtol=1e-3)
