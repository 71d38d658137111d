"""A method with its preprocessing and settings, before and after it is fitted."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from shiftax import jit_cache, methods, preprocessing, settings
from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import Fit, Method, contract
from shiftax.preprocessing import Scaling
from shiftax.problem import Problem, Rows
from shiftax.pytrees import pytree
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


def cast_rows(problem: Problem) -> Problem:
    return problem.replace(source_x=cast(problem.source_x), target_x=cast(problem.target_x))


def _batch_size(x: Rows, most: int) -> int:
    return min(most, max(_VALUES_IN_A_BATCH // math.prod(x.shape[1:]), 16))


@dataclasses.dataclass(frozen=True, eq=False)
class MethodConfig:
    """What to fit. `MethodConfig.of` checks it before any data is read.

    Attributes:
      method: The method.
      preprocessing: The names of the steps that come before it.
      settings: A value for each of its settings.
      network: For a deep method, the user's own.
    """

    method: Method
    preprocessing: tuple[str, ...]
    settings: Mapping[str, Any]
    network: Any = None

    @staticmethod
    def of(method: Any, steps: Any = None, /, **given: Any) -> "MethodConfig":
        """Takes whatever `methods.get` does, and fills in the default steps and settings."""
        network = given.pop("network", None)
        method = methods.get(method, prefer_deep=network is not None)
        if network is not None:
            method.check_takes_network()
        if "regressor" in given and "classifier" in method.settings:
            given["classifier"] = given.pop("regressor")
        steps = method.preprocessing if steps is None else settings.as_tuple(steps)
        if method.is_ensemble and (steps or given.keys() - method.settings.keys()):
            raise ShiftaxError(
                f"{method.name} chooses its own settings. Name a single method to give it some."
            )
        for step in steps:
            check_choice("A preprocessing step", step, preprocessing.NAMES)
        complete = settings.complete(method.name, method.settings, given)
        return MethodConfig(method, steps, complete, network)

    @property
    def head(self) -> Any:
        """The name of its head, the user's estimator, or None if it has no such setting."""
        return self.settings.get("classifier")

    @property
    def scales_by_domain(self) -> bool:
        return any(map(preprocessing.is_by_domain, self.preprocessing))

    @property
    def aligns(self) -> bool:
        """Whether it may undo a drift in the features."""
        is_linear = contract.LINEAR_SHIFT in self.method.assumes
        return self.scales_by_domain or is_linear or self.method.is_ensemble

    def with_head(self, head: Any) -> "MethodConfig":
        return dataclasses.replace(self, settings={**self.settings, "classifier": head})

    def describe(self) -> str:
        changed = ", ".join(
            f"{name}={heads.name_of(value) if name == 'classifier' else value}"
            for name, value in self.settings.items()
            if value != self.method.defaults[name]
        )
        method = f"{self.method.name} ({changed})" if changed else self.method.name
        return f"{method} after {', '.join(self.preprocessing) or 'no preprocessing'}"

    def check(self, problem: Problem) -> list[str]:
        """Runs the method's own check of the data, and gives its warning, if it has one."""
        warning = self.method.check(problem, self.settings)
        return [warning] if isinstance(warning, str) else []

    def suited_to(self, problem: Problem) -> "MethodConfig":
        """Refuses a problem that it cannot solve. In regression, a default head becomes ridge."""
        self.check(problem)
        if problem.num_classes is None and not self.method.regresses:
            able = dict.fromkeys(method.name for method in methods.every() if method.regresses)
            raise ShiftaxError(
                f"{self.method.name} needs classes, and these labels are numbers to predict. "
                f"Choose from: {', '.join(able)}."
            )
        if not isinstance(self.head, str):
            return self
        if problem.num_classes:
            check_choice("classifier", self.head, heads.CLASSIFIERS)
        elif self.head == self.method.defaults["classifier"]:
            return self.with_head("ridge")
        else:
            check_choice("regressor", self.head, heads.REGRESSORS)
        return self

    def scale(self, problem: Problem) -> tuple[Scaling, Problem]:
        """Fits the preprocessing. An ensemble's members do their own, from the float64 rows."""
        scaling, scaled = preprocessing.fit(self.preprocessing, problem)
        return scaling, scaled if self.method.is_ensemble else cast_rows(scaled)

    def fit(self, problem: Problem, *, seed: int, **context: Any) -> Predictor:
        """`context` holds a `progress` function and, for a deep method, a `monitor`."""
        return self.suited_to(problem).fit_scaled(*self.scale(problem), seed=seed, **context)

    def fit_scaled(
        self, scaling: Scaling, scaled: Problem, *, seed: int, **context: Any
    ) -> Predictor:
        """Fits the method to what `scale` gave."""
        given = {**self.settings, "seed": np.uint32(seed)}
        if self.method.is_ensemble:
            return self.method.fit(scaled, **context, **given)
        if self.method.is_deep:
            fitted = self.method.fit(scaled, network=self.network, **context, **given)
            return Pipeline(scaling, fitted)
        is_on_host = self.head is not None and not heads.is_traceable(self.head)
        if is_on_host:
            own = self.method.defaults["classifier"] if scaled.num_classes else "ridge"
            given["classifier"] = own if self.method.reads_head else heads.UNTRAINED
        read = scaled
        if is_on_host and self.method is methods.SHALLOW["source_only"]:
            # Its compiled fit then gives only the row weights, so one column will do.
            read = scaled.replace(source_x=scaled.source_x[:, :1], target_x=scaled.target_x[:, :1])
        padded = read.padded(self.method.padded_rows(scaled.source_x.shape[1], self.settings))
        fitted = jit_cache.run(_without_target_labels(self.method), padded, **given)
        fitted = fitted.unpadded(len(scaled.source_x), len(scaled.target_x))
        fitted = dataclasses.replace(fitted, target_labels=None)
        head = self._train_on_host(fitted, scaled, seed) if is_on_host else None
        return Pipeline(scaling, fitted, head)

    def _train_on_host(self, fitted: Fit, scaled: Problem, seed: int) -> heads.HostHead | None:
        """Trains the head on the features, rows and weights that the method chose."""
        assert fitted.training is not None
        labels, weights = fitted.training
        if not weights.any():
            return None
        adapt = Pipeline(Scaling(), fitted).transform
        x = adapt(scaled.source_x, domain="source")
        if weights[len(x) :].any():
            x = np.concatenate([x, adapt(scaled.target_x)])
        labels, weights = labels[: len(x)], weights[: len(x)]
        head = heads.build(self.head, 1.0, seed)
        return head.fit(x, labels, num_classes=scaled.num_classes, weights=weights)


@functools.lru_cache(jit_cache.MAX_PROGRAMS)
def _without_target_labels(method: Method) -> Callable[..., Fit]:
    """The method's `fit`, with zeros for `target_labels`.

    A pipeline predicts in a program of its own, so computing them would compile that code twice.
    """

    @functools.wraps(method.fit)
    def fit(problem: Problem, **given: Any) -> Fit:
        if not isinstance(fitted := method.fit(problem, **given), Fit):
            raise ShiftaxError(f"{method.name} must return a Fit, as Fit.train does.")
        return dataclasses.replace(fitted, target_labels=jnp.zeros_like(fitted.target_labels))

    return fit
