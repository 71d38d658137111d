"""Calibration of any fitted method: class shares, blanks, thresholds and interval widths.

Probabilities are shrunk towards the class shares, as `shrunk` describes. A blank shrinks its row
further, by as much as its column matters to the model. That is measured for each column at the fit,
so it also holds for blanks that only new rows have.

The fit's `metric` changes no probability, and moves only the threshold. For the balanced accuracy,
a row gets the class whose probability is highest for its share.
"""

import jax
import numpy as np
import scipy

from shiftax.methods.predictors import Predictor, in_batches
from shiftax.problem import Problem, Rows
from shiftax.pytrees import Array, pytree

_LEAST_PROBABILITY = 1e-6


@pytree
class Noise:
    """A regression error, in z-scores, follows Student's t.

    Its squared scale is floor × the relative variance at the predicted level + factor × the
    members' disagreement on the row. The relative variance is interpolated between `levels`.
    """

    floor: float
    factor: float
    degrees_of_freedom: float
    levels: np.ndarray | None = None
    relative_variances: np.ndarray | None = None

    def variances(self, predictions: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
        if self.levels is None or self.relative_variances is None:
            return self.floor + self.factor * disagreement
        relative = np.interp(predictions, self.levels, self.relative_variances)
        return self.floor * relative + self.factor * disagreement


@pytree
class Novelty:
    """Gives a part of each row's probability to the class of the rows that are like no other.

    Attributes:
      prototypes: Predicts which of K prototypes a row belongs to.
      outcomes: [K, C], with a 1 where a prototype is of that class. Other rows are 0.
    """

    prototypes: Predictor
    outcomes: np.ndarray

    def mixed(self, probabilities: Array, memberships: Array) -> Array:
        unknown = memberships @ self.outcomes
        return probabilities * (1 - unknown.sum(axis=1, keepdims=True)).clip(0) + unknown


@pytree
class Calibrated:
    """A fitted method, and the corrections of its outputs in the order in which they are applied.

    Attributes:
      predictor: The fitted method.
      class_factors: They multiply the probabilities, to meet known class shares, [C].
      inverse_temperature: Below 1 it shrinks the probabilities towards `shares`, and above 1 it
        sharpens them. That changes no label.
      shares: [C]. A model of format 1 or 2 has none, and its temperature is a plain one.
      blank_variances: What a blank in each column leaves unknown: the variance of the log-odds or,
        in regression, of the z-score, [d].
      class_weights: They multiply the probabilities only to choose a label, [C].
      label_mean, label_spread: They turn predicted z-scores back into the labels' units.
      support: The least and the greatest label that there can be, [2].
      noise: In regression, the distribution of the errors.
      novelty: Rejects rows as unknown.
    """

    predictor: Predictor
    class_factors: np.ndarray | None = None
    inverse_temperature: float = 1.0
    shares: np.ndarray | None = None
    blank_variances: np.ndarray | None = None
    class_weights: np.ndarray | None = None
    label_mean: float = 0.0
    label_spread: float = 1.0
    support: np.ndarray | None = None
    noise: Noise | None = None
    novelty: Novelty | None = None

    def predict(self, x: Rows, blanks: np.ndarray | None = None) -> np.ndarray:
        """Class probabilities [n, C], or regression outputs [n, 1]."""
        outputs = self.correct(self.predictor.predict(x).astype(np.float64), self.lost(blanks))
        if self.novelty is None:
            return outputs
        return self.novelty.mixed(outputs, self.novelty.prototypes.predict(x))

    def apply(self, x: jax.Array, origin: np.ndarray, lost: jax.Array) -> jax.Array:
        """`predict` as a pure JAX function, of rows that have had `origin` taken off."""
        outputs = self.correct(self.predictor.apply(x, origin), lost)
        if self.novelty is None:
            return outputs
        return self.novelty.mixed(outputs, self.novelty.prototypes.apply(x, origin))

    def correct(self, outputs: Array, lost: np.ndarray | jax.Array = np.zeros(1)) -> Array:
        """Applies the corrections to the outputs of `predictor`."""
        if self.class_factors is not None:
            outputs = reweighted(outputs, self.class_factors)
        if self.shares is not None:
            return shrunk(outputs, self.shares, self.inverse_temperature, lost)
        if self.inverse_temperature != 1:
            return tempered(outputs, self.inverse_temperature)
        return self.within_support(outputs * self.label_spread + self.label_mean)

    def lost(self, blanks: np.ndarray | None) -> np.ndarray:
        """The variance that each row's blanks [n, k] add, [n]; or [1], if there are none."""
        if blanks is None or self.blank_variances is None:
            return np.zeros(1)
        return blanks @ self.blank_variances[: blanks.shape[1]]

    def within_support(self, values: Array) -> Array:
        return values if self.support is None else values.clip(*self.support)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class, by the threshold that suits the metric."""
        return decided(probabilities, self.class_weights)

    def undecided(self, problem: Problem) -> np.ndarray | None:
        """The probabilities [C] at which `decide` finds all possible classes level, or None."""
        if problem.num_classes is None:
            return None
        weights = np.ones(problem.num_classes) if self.class_weights is None else self.class_weights
        if problem.target_shares is not None:
            weights = weights * (problem.target_shares > 0)
        return normalised(1 / np.where(weights > 0, weights, np.inf))

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return self.predictor.transform(x, domain=domain)

    def interval(
        self, x: Rows, predictions: np.ndarray, coverage: float, lost: np.ndarray | float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """In regression, the ends of the intervals around the rows' predictions, [n].

        `lost` is a further variance of each row's z-score, [n].
        """
        assert self.noise is not None
        disagreement = in_batches(
            lambda rows: self.predictor.member_outputs(rows).disagreement(), x
        )
        levels = (predictions - self.label_mean) / self.label_spread
        variances = self.noise.variances(levels, disagreement) + lost
        quantile = scipy.special.stdtrit(self.noise.degrees_of_freedom, (1 + coverage) / 2)
        widths = self.label_spread * quantile * np.sqrt(variances)
        return self.within_support(predictions - widths), self.within_support(predictions + widths)


def threshold_weights(problem: Problem, probabilities: np.ndarray) -> np.ndarray | None:
    """`Calibrated.class_weights`: for the balanced accuracy, the inverse of each class's share."""
    if problem.metric != "balanced_accuracy":
        return None
    shares, is_live = problem.target_shares, problem.target_weights > 0
    if shares is None:
        shares = weighted_mean(probabilities[is_live], problem.target_weights[is_live])
        # Part of the source's shares, so that a class that seems absent is not blown up.
        shares = 0.9 * shares + 0.1 * problem.source_shares
        shares *= (problem.source_shares > 0) | np.isin(range(len(shares)), problem.given_labels)
    return 1 / np.where(shares > 0, shares, np.inf)


def decided(probabilities: np.ndarray, class_weights: np.ndarray | None) -> np.ndarray:
    return np.argmax(probabilities * (1 if class_weights is None else class_weights), axis=1)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean over the n rows of values [n] or [..., n, C]."""
    return weights @ values / weights.sum()


def normalised(probabilities: Array) -> Array:
    return probabilities / probabilities.sum(axis=-1, keepdims=True)


def reweighted(probabilities: Array, factors: np.ndarray) -> Array:
    """Multiplies probabilities [n, C] by a factor for each class, and normalises them."""
    return normalised((probabilities + 1e-12) * factors)


def tempered(probabilities: Array, inverse_temperature: float) -> Array:
    """Temperature scaling: softmax(inverse_temperature · log p)."""
    relative = probabilities / probabilities.max(axis=-1, keepdims=True)
    is_zero = relative == 0  # Raised as 1, for a finite gradient.
    return normalised((relative + is_zero) ** inverse_temperature * ~is_zero)


def shrunk(
    probabilities: Array,
    shares: np.ndarray,
    inverse_temperature: float,
    lost: np.ndarray | jax.Array,
) -> Array:
    """Calibrates probabilities towards the class shares: p^β · shares^(1 − β), normalised.

    A plain temperature would push a rare class towards one half. No share counts for more than
    that of the row's likeliest class, so its label stays. A variance `lost` [n] in the log-odds
    lowers β, by the probit approximation (MacKay 1992). Above 1, β only sharpens.
    """
    xp = probabilities.__array_namespace__()
    power = inverse_temperature / xp.sqrt(1 + np.pi / 8 * inverse_temperature**2 * lost)[:, None]
    capped = xp.minimum(shares, xp.asarray(shares)[probabilities.argmax(axis=1)][:, None])
    logits = power * xp.log(probabilities + _LEAST_PROBABILITY)
    logits = logits + xp.maximum(1 - power, 0) * xp.log(capped + _LEAST_PROBABILITY)
    return normalised(xp.exp(logits - logits.max(axis=1, keepdims=True)) * (shares > 0))
