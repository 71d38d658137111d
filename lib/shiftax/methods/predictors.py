"""What a fit gives: a predictor of unscaled rows, such as one method behind its preprocessing."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from shiftax.preprocessing import Scaling
from shiftax.problem import Problem, Rows
from shiftax.pytrees import pytree
from shiftax.runtime import jit_cache
from shiftax.shallow import heads

BATCH_ROWS = 5120
# A compiled program takes one of these numbers of rows, so that new rows seldom need another.
_COMPILED_ROWS = (160, 1280)
_VALUES_IN_A_BATCH = 2**21


class MemberOutputs(NamedTuple):
    """What M predictors give for the same n rows.

    Attributes:
      outputs: Probabilities [M, n, C], or regression outputs [M, n, 1].
      weights: The members' weights [M].
    """

    outputs: np.ndarray
    weights: np.ndarray

    def pooled(self) -> np.ndarray:
        """The weighted mean, [n, C]. In regression it is the interquartile mean, since one
        member that extrapolates can be far out.
        """
        weights = self.weights / self.weights.sum()
        if self.outputs.shape[2] > 1:
            return np.tensordot(weights, self.outputs, 1)
        order = np.argsort(self.outputs, axis=0)
        ends = np.cumsum(weights[order], axis=0)
        parts = np.clip(ends, 0.25, 0.75) - np.clip(ends - weights[order], 0.25, 0.75)
        return 2 * np.sum(parts * np.take_along_axis(self.outputs, order, axis=0), axis=0)

    def disagreement(self) -> np.ndarray:
        """In regression, the members' mean squared distance from their pooled output, [n]."""
        return self.weights @ np.square(self.outputs - self.pooled())[..., 0] / self.weights.sum()


class Predictor(Protocol):
    """A fitted method that takes unscaled rows: a `Pipeline`, an ensemble, or its student."""

    def predict(self, x: Rows) -> np.ndarray:
        """For target rows [n, d], class probabilities [n, C] or regression outputs [n, 1]."""

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        """`predict` as a pure JAX function, of rows that have had `origin` [d] taken off."""

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        """The adapted features of rows from the given domain, "source" or "target"."""

    def member_outputs(self, x: Rows) -> MemberOutputs:
        """Each member's predictions. A single method is its own only member."""

    @property
    def scaling(self) -> Scaling:
        """The preprocessing."""

    @property
    def explanation(self) -> Any:
        """What an ensemble found out while it was fitted, or None."""


@pytree
class Pipeline:
    """One fitted method, behind its fitted preprocessing.

    Attributes:
      scaling: The preprocessing.
      fitted: What the method's `fit` returned: a `Fit`, or a network with the same functions.
      head: A head that runs outside JAX, and takes the place of the method's own.
    """

    scaling: Scaling
    fitted: Any
    head: heads.HostHead | None = None
    explanation: ClassVar[None] = None

    def predict(self, x: Rows) -> np.ndarray:
        return self._scaled_in_batches(self._predict, x, "target")

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        rows = self.scaling.apply(x, origin)
        fitted = jax.tree.map(jnp.asarray, self.fitted)
        if self.head is None:
            return fitted.predict(rows)
        outputs = self.head.apply(fitted.transform(rows))
        if fitted.correction is None:
            return outputs
        return jax.nn.softmax(jnp.log(outputs + 1e-30) + fitted.correction)

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return self._scaled_in_batches(lambda rows: self._transform(rows, domain), x, domain)

    def member_outputs(self, x: Rows) -> MemberOutputs:
        return MemberOutputs(self.predict(x)[None].astype(np.float64), np.ones(1))

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        if self.head is None:
            return self._compiled(type(self.fitted).predict, rows)
        outputs = self.head.outputs(self._transform(rows, "target"))
        if self.fitted.correction is None:
            return outputs
        return scipy.special.softmax(np.log(outputs + 1e-30) + self.fitted.correction, axis=1)

    def _transform(self, rows: np.ndarray, domain: str) -> np.ndarray:
        if getattr(self.fitted, f"{domain}_map", None) == ():
            return cast(rows)
        return self._compiled(type(self.fitted).transform, rows, domain=domain)

    def _compiled(self, function: Callable, rows: np.ndarray, **keywords: str) -> np.ndarray:
        # Training-only fields are dropped, since their shapes would force a new compilation.
        unread = dict.fromkeys({"details", "target_labels", "training"} & vars(self.fitted).keys())
        fitted = dataclasses.replace(self.fitted, **unread)
        size = _batch_size(rows, _COMPILED_ROWS[len(rows) > _COMPILED_ROWS[0]])

        def on_batch(part: np.ndarray) -> np.ndarray:
            padded = jit_cache.padded(cast(part), size)
            return jit_cache.run(function, fitted, padded, **keywords)[: len(part)]

        return in_batches(on_batch, rows, size)

    def _scaled_in_batches(self, function: Callable, x: Rows, domain: str) -> np.ndarray:
        def on_batch(rows: np.ndarray) -> np.ndarray:
            return function(self.scaling(rows, domain=domain) if self.scaling.target else rows)

        return in_batches(on_batch, x, _batch_size(x, BATCH_ROWS))


def in_batches(
    function: Callable[[np.ndarray], np.ndarray], x: Rows, size: int = BATCH_ROWS
) -> np.ndarray:
    """Applies a row-wise function to `size` rows at a time, which bounds its memory."""

    def batch(start: int) -> np.ndarray:
        if isinstance(x, np.ndarray):  # A slice copies nothing.
            return x[start : start + size]
        return x[np.arange(start, min(start + size, len(x)))]

    return np.concatenate([function(batch(start)) for start in range(0, len(x), size)])


def cast(x: Any) -> Any:
    """Casts float64 to JAX's own precision. Other rows, such as lazy images, pass as they are."""
    if not isinstance(x, np.ndarray):
        return x
    with np.errstate(over="ignore"):  # An infinite result is reported where it is used.
        return x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)


def without_explanation(predictor: Any) -> Any:
    """The explanation holds rows, and is needed only until the predictor is calibrated."""
    return dataclasses.replace(predictor, explanation=None) if predictor.explanation else predictor


def cast_rows(problem: Problem) -> Problem:
    return problem.replace(source_x=cast(problem.source_x), target_x=cast(problem.target_x))


def _batch_size(x: Rows, most: int) -> int:
    return min(most, max(_VALUES_IN_A_BATCH // math.prod(x.shape[1:]), 16))
