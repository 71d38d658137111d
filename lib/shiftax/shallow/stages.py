"""What the shallow methods share: how a `fit` takes its data, and the stages that it returns.

Labelled target rows join the source when the head is trained. Together, k of them get k / (k + 100)
of the source's total weight, but each counts at least as much as one source row.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Protocol, cast

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.errors import check_choice
from shiftax.kernels import as_float
from shiftax.problem import Problem
from shiftax.pytrees import pytree, static
from shiftax.shallow import maps

# These mark the fields of a method's details that have a value for each row, and so for padding.
SourceRows = Annotated[jax.Array, "source"]
PooledRows = Annotated[jax.Array, "pooled"]

# k labelled target rows together weigh k / (k + this) of the source, and each at least as one row.
_LABELS_FOR_HALF_WEIGHT = 100


class TrainingSet(NamedTuple):
    """The labels and weights that a head is trained on: the source's rows, then the target's."""

    labels: PooledRows
    weights: PooledRows

    @staticmethod
    def of(problem: Problem, source_weights: jax.Array | None = None) -> "TrainingSet":
        """The source, and those target rows whose labels the user handed over."""
        source_weights = problem.source_weights if source_weights is None else source_weights
        known = problem.target_weights * problem.is_labelled
        factor = jnp.sum(problem.source_weights) / (jnp.sum(known) + _LABELS_FOR_HALF_WEIGHT)
        given = jnp.where(
            problem.is_labelled, 0 if problem.target_y is None else problem.target_y, 0
        )
        return TrainingSet(
            jnp.concatenate([problem.source_y, given.astype(problem.source_y.dtype)]),
            jnp.concatenate([source_weights, known * jnp.maximum(factor, 1)]),
        )

    def train(self, head: Any, problem: Problem, source: jax.Array, target: jax.Array) -> Any:
        """Trains on the features of both domains, or of the source if only it has labels."""
        chex.assert_equal_shape_suffix([source, target], 1)
        x = source if problem.target_y is None else jnp.concatenate([source, target])
        labels, weights = self.labels[: len(x)], self.weights[: len(x)]
        return head.fit(x, labels, num_classes=problem.num_classes, weights=weights)


@pytree
class Fit:
    """A fitted method. `Fit.train` makes one from a method's stages.

    Attributes:
      source_map: Takes source rows to the head's features.
      target_map: The same for target rows and new rows.
      classifier: The trained head: a classifier or a regressor.
      target_labels: The prediction for each target row, [m]. A `Pipeline` keeps None.
      details: A named tuple of what is particular to the method; its `fit` says what.
      training: What the head was trained on.
      correction: Added to the head's margins, [C].
      is_regression: Whether the head's one output is a number.
    """

    source_map: maps.FeatureMap
    target_map: maps.FeatureMap
    classifier: Any
    target_labels: Any
    details: Any = None
    training: TrainingSet | None = None
    correction: jax.Array | None = None
    is_regression: bool = static(default=False)

    @staticmethod
    def train(
        problem: Problem,
        classifier: Any,
        source_map: maps.FeatureMap = (),
        target_map: maps.FeatureMap | None = None,
        *,
        source_weights: jax.Array | None = None,
        details: Any = None,
    ) -> "Fit":
        """Trains the head on the mapped rows. By default one map serves both domains.

        A map is a tuple of steps, each a pytree that is called on rows [n, d].
        """
        target_map = source_map if target_map is None else target_map
        source = maps.apply(source_map, problem.source_x)
        target = maps.apply(target_map, problem.target_x)
        training = TrainingSet.of(problem, source_weights)
        head = training.train(classifier, problem, source, target)
        is_regression = problem.num_classes is None
        labels = head.margins(target)[:, 0] if is_regression else head.predict(target)
        return Fit(source_map, target_map, head, labels, details, training, None, is_regression)

    def transform(self, x: ArrayLike, *, domain: str = "target") -> jax.Array:
        """The adapted features of rows x [n, d] from the given domain, "source" or "target"."""
        check_choice("domain", domain, ("source", "target"))
        return maps.apply(self.source_map if domain == "source" else self.target_map, as_float(x))

    def predict(self, x: ArrayLike) -> jax.Array:
        """For target rows x [n, d], uncalibrated probabilities [n, C] or regression outputs [n, 1].

        They are NaN if the head had no row to train on.
        """
        outputs = self.classifier.margins(self.transform(x))
        if not self.is_regression:
            outputs = jax.nn.softmax(outputs + (0 if self.correction is None else self.correction))
        if self.training is None:
            return outputs
        return jnp.where(jnp.any(self.training.weights > 0), outputs, jnp.nan)


class TargetShares(NamedTuple):
    """The classes' estimated shares of the target."""

    target_shares: jax.Array


class PureFit(Protocol):
    """A method's public `fit`. `on_problem` is the same function of a `Problem`, and not jitted."""

    on_problem: Callable[..., Fit]

    def __call__(
        self, source_x: ArrayLike, source_y: ArrayLike, target_x: ArrayLike, **keywords: object
    ) -> Fit: ...


def on_arrays(*static: str) -> Callable[[Callable[..., Fit]], PureFit]:
    """Turns `fit(problem, **settings)` into a jitted function of the arguments of `Problem.of`.

    The named settings are static, and the others are traced.
    """
    data = inspect.signature(Problem.of).parameters

    def decorate(solve: Callable[..., Fit]) -> PureFit:
        def fit(*arrays: ArrayLike, **keywords: Any) -> Fit:
            fields = {name: keywords.pop(name) for name in data if name in keywords}
            return solve(Problem.of(*arrays, **fields).as_floats(), **keywords)

        _, *settings = inspect.signature(solve).parameters.values()
        signature = inspect.Signature([*data.values(), *settings], return_annotation=Fit)
        functools.update_wrapper(fit, solve).__dict__.update(
            __signature__=signature, on_problem=solve
        )
        return cast(PureFit, jax.jit(fit, static_argnames=("num_classes", "metric", *static)))

    return decorate


@functools.partial(jax.jit, static_argnames="domain")
def transform(fitted: Fit, x: ArrayLike, *, domain: str = "target") -> jax.Array:
    """The adapted features of rows x [n, d] from the given domain, "source" or "target"."""
    return fitted.transform(x, domain=domain)


@jax.jit
def predict_proba(fitted: Fit, x: ArrayLike) -> jax.Array:
    """Class probabilities [n, C] of target rows x [n, d]: an uncalibrated confidence."""
    return fitted.predict(x)
