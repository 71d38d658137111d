"""The heads that a shallow method can end in, by name."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.settings import ABOVE_ZERO, Setting
from shiftax.shallow import classifiers
from shiftax.shallow.heads import regressors
from shiftax.shallow.heads.boosting import Boosting
from shiftax.shallow.heads.kernel import KernelRidge, KernelSVM
from shiftax.shallow.heads.scikit_learn import Estimator
from shiftax.shallow.heads.trees import Trees


class HostHead(Protocol):
    """A trained head that runs outside JAX: a forest, or the user's own estimator."""

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """Class probabilities [n, C], or regression outputs [n, 1]."""

    def apply(self, x: jax.Array) -> jax.Array:
        """The same as a pure JAX function."""


class _Untrained:
    """Holds the place of a head that is trained after the compiled fit."""

    def fit(
        self, x: jax.Array, y: jax.Array, *, num_classes: int | None, weights: jax.Array
    ) -> classifiers.Linear:
        matrix = jnp.zeros((x.shape[1], num_classes or 1), x.dtype)
        return classifiers.Linear(matrix, matrix[0])


UNTRAINED = "untrained"
_BY_NAME: dict[str, Callable[[ArrayLike, ArrayLike], object]] = {
    "nearest_neighbour": lambda cost, seed: classifiers.NearestNeighbour(),
    "svm": lambda cost, seed: classifiers.LinearSVM(cost),
    "logistic": lambda cost, seed: classifiers.LogisticRegression(cost),
    "elm": lambda cost, seed: classifiers.ExtremeLearningMachine(seed, cost),
    "kernel_svm": lambda cost, seed: KernelSVM(cost),
    "kernel_ridge": lambda cost, seed: KernelRidge(cost),
    "trees": lambda cost, seed: Trees(seed),
    "ridge": lambda cost, seed: regressors.Ridge(cost),
    "pls": lambda cost, seed: regressors.PartialLeastSquares(),
}
_TREES_IN_A_FOLD = 24
CLASSIFIERS = ("nearest_neighbour", "svm", "logistic", "elm", "kernel_svm", "kernel_ridge", "trees")
REGRESSORS = ("ridge", "pls", "kernel_ridge", "trees")


def settings(default: object) -> dict[str, Setting]:
    """What a method with a keyword `classifier` lets the user set."""
    name = getattr(default, "name", default if isinstance(default, str) else "logistic")
    return {"classifier": Setting(name, checked), "cost": Setting(1.0, ABOVE_ZERO)}


def build(head: object, cost: ArrayLike, seed: ArrayLike) -> Any:
    """The head of that name, or one that wraps a scikit-learn estimator."""
    if isinstance(head, str) and head == UNTRAINED:
        return _Untrained()
    if isinstance(head, str):
        return _BY_NAME[head](cost, seed)
    return dataclasses.replace(_wrapped(head), seed=seed)


def _wrapped(estimator: object) -> Any:
    """A scikit-learn estimator as a head, unless it is one already."""
    is_head = isinstance(estimator, Estimator | Trees | Boosting)
    return estimator if is_head else Estimator(estimator)


def is_traceable(head: object) -> bool:
    """scikit-learn cannot run inside compiled code, so its heads are trained after it."""
    return isinstance(head, str) and head != "trees"


def for_a_fold(head: object, seed: int) -> object:
    """The head, or a cheaper one whose held-out score is about the same."""
    return Trees(seed, _TREES_IN_A_FOLD) if head == "trees" else head


def name_of(head: object) -> str:
    if isinstance(head, Boosting):
        return head.name
    return head if isinstance(head, str) else type(_wrapped(head).estimator).__name__


def checked(setting: str, head: object) -> object:
    if isinstance(head, type):
        raise ShiftaxError(f"{setting} must be an instance, as in {head.__name__}().")
    if not hasattr(head, "fit"):
        check_choice(setting, head, _BY_NAME)
    return head
