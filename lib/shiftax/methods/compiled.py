"""Runs a shallow method as one compiled program, on rows that are padded to a few sizes."""

import dataclasses
import functools
import typing
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from shiftax.errors import ShiftaxError
from shiftax.methods.predictors import Pipeline, cast_rows
from shiftax.preprocessing import Scaling
from shiftax.problem import Problem
from shiftax.runtime import jit_cache
from shiftax.settings import Values
from shiftax.shallow import heads
from shiftax.shallow.stages import Fit, PooledRows, SourceRows


@dataclasses.dataclass(frozen=True, eq=False)
class Compiled:
    """The `Method.run` of a pure function.

    Attributes:
      name: The method's.
      fit: As `Method.fit`.
      default_head: The name of its own classifier, if it has that setting.
      reads_head: Whether `fit` may use its head's predictions, such as for pseudo-labels. If not,
        no JAX head is trained before one that runs outside JAX.
      reads_target: As in `Method`.
      padded_rows: `padded_rows(columns, settings)` is how many rows each domain is padded to at
        least. More idle rows let more data sets share a compiled program.
    """

    name: str
    fit: Callable[..., Fit]
    default_head: str | None
    reads_head: bool
    reads_target: bool
    padded_rows: Callable[[int, Values], int]

    def __call__(self, problem: Problem, settings: Values, *, seed: int, **_: object) -> Pipeline:
        problem = read = cast_rows(problem)
        given, head = {**settings, "seed": np.uint32(seed)}, settings.get("classifier")
        is_on_host = head is not None and not heads.is_traceable(head)
        if is_on_host:
            own = self.default_head if problem.num_classes else "ridge"
            given["classifier"] = own if self.reads_head else heads.UNTRAINED
        if is_on_host and not (self.reads_head or self.reads_target):
            # Its compiled fit then gives only the row weights, so one column will do.
            read = read.replace(source_x=read.source_x[:, :1], target_x=read.target_x[:, :1])

        padded = read.padded(self.padded_rows(problem.source_x.shape[1], settings))
        fitted = unpadded(jit_cache.run(_without_target_labels(self), padded, **given), problem)
        trained = _trained_on_host(head, fitted, problem, seed) if is_on_host else None
        return Pipeline(Scaling(), dataclasses.replace(fitted, target_labels=None), trained)


def unpadded(fitted: Fit, problem: Problem) -> Fit:
    """A fit to `problem.padded()`, without what it holds for the rows of padding."""
    source_rows, target_rows = len(problem.source_x), len(problem.target_x)

    def trimmed(record: typing.Any) -> typing.Any:
        if not hasattr(record, "_replace"):
            return record
        for name, hint in typing.get_type_hints(type(record), include_extras=True).items():
            values = getattr(record, name)
            if hint == SourceRows:
                record = record._replace(**{name: values[:source_rows]})
            elif hint == PooledRows:
                target = values[-len(fitted.target_labels) :][:target_rows]
                record = record._replace(**{name: np.concatenate([values[:source_rows], target])})
        return record

    details, training = trimmed(fitted.details), trimmed(fitted.training)
    labels = fitted.target_labels[:target_rows]
    return dataclasses.replace(fitted, target_labels=labels, details=details, training=training)


def _trained_on_host(
    head: object, fitted: Fit, problem: Problem, seed: int
) -> heads.HostHead | None:
    """Trains the head on the features, rows and weights that the method chose."""
    assert fitted.training is not None
    labels, weights = fitted.training
    if not weights.any():
        return None
    adapt = Pipeline(Scaling(), fitted).transform
    x = adapt(problem.source_x, domain="source")
    if weights[len(x) :].any():
        x = np.concatenate([x, adapt(problem.target_x)])
    labels, weights = labels[: len(x)], weights[: len(x)]
    return heads.build(head, 1.0, seed).fit(
        x, labels, num_classes=problem.num_classes, weights=weights
    )


@functools.lru_cache(jit_cache.MAX_PROGRAMS)
def _without_target_labels(method: Compiled) -> Callable[..., Fit]:
    """The method's `fit`, with zeros for `target_labels`.

    A pipeline predicts in a program of its own, so computing them would compile that code twice.
    """

    @functools.wraps(method.fit)
    def fit(problem: Problem, **given: object) -> Fit:
        if not isinstance(fitted := method.fit(problem, **given), Fit):
            raise ShiftaxError(f"{method.name} must return a Fit, as Fit.train does.")
        return dataclasses.replace(fitted, target_labels=jnp.zeros_like(fitted.target_labels))

    return fit
