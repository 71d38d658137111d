"""What a method declares of itself, and its form as a plain function of arrays."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax

from shiftax import settings as declarations
from shiftax.errors import ShiftaxError
from shiftax.problem import Problem
from shiftax.settings import Setting
from shiftax.shallow import heads
from shiftax.shallow.stages import Fit

SAME_MIX = "the classes are about as common in the target as in the source"
SAME_RULE = "rows that look alike have the same label in both domains"
OVERLAP = "the target's rows lie among the source's"
CLUSTERS = "the target's classes form clusters"
LINEAR_SHIFT = "the shift is a linear change of the features"
SAME_CLASSES = "each class looks the same in both domains"


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """A method behind the one contract. `Method.of` makes one from a function.

    Attributes:
      name: What `adapt`, configs and sweeps call it.
      summary: One line.
      fit: `fit(problem, *, seed, **settings)` is pure, and needs every setting. It gives a pytree
        with the `predict` and `transform` of a `Fit`.
      settings: Each one's default and check. A float is traced; anything else is static.
      preprocessing: The steps that `adapt` applies unless it is told otherwise.
      assumes: What must hold for it to help, in words for the report.
      regresses: Whether it can predict a number too.
      check: `check(problem, settings)` raises for data that it cannot take, or returns a warning.
      is_deep: Whether `fit` runs a loop of its own, and takes `network`, `monitor` and `progress`.
    """

    name: str
    summary: str
    fit: Callable[..., Any]
    settings: Mapping[str, Setting]
    preprocessing: tuple[str, ...]
    assumes: tuple[str, ...] = ()
    regresses: bool = False
    check: Callable[[Problem, Mapping[str, Any]], str | None] = lambda problem, settings: None
    is_deep: bool = False

    @staticmethod
    def of(
        name: str,
        solve: Callable[..., Fit],
        *,
        preprocessing: tuple[str, ...] = ("domain_zscore", "domain_centre"),
        defaults: Mapping[str, Any] | None = None,
        **declared: Any,
    ) -> "Method":
        """The method `solve(problem, **settings)`, whose keywords with defaults are its settings.

        The keyword `classifier` gets the head that the user names, and `seed` gets the seed.

        Args:
          name: Its name.
          solve: A pure JAX function. The first line of its docstring is the summary.
          preprocessing: Its default steps.
          defaults: For keywords that have none in the signature.
          **declared: `assumes`, `regresses` and `check`.
        """
        parameters = inspect.signature(solve).parameters
        settings = declarations.declared(solve, **defaults or {})
        settings.pop("seed", None)
        if "classifier" in parameters:
            settings |= heads.settings(parameters["classifier"].default)

        def fit(problem: Problem, *, seed: Any, **given: Any) -> Fit:
            if "classifier" in parameters:
                given["classifier"] = heads.build(given["classifier"], given.pop("cost"), seed)
            if "seed" in parameters:
                given["seed"] = seed
            return solve(problem.as_floats(), **given)

        fit.__name__ = f"fit_{re.sub(r'[^0-9a-zA-Z]', '_', name)}"  # It names its programs.
        return Method(name, summary_of(solve), fit, settings, preprocessing, **declared)

    def check_takes_network(self) -> None:
        if not self.is_deep:
            raise ShiftaxError(f"{self.name} is not a deep method, so it takes no network.")

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: setting.default for name, setting in self.settings.items()}


def summary_of(documented: object) -> str:
    return (documented.__doc__ or "").partition("\n")[0]


_ON_ARRAYS = (
    "`source_x` is [n, d], `source_y` holds n classes from 0 to `num_classes` − 1, and `target_x`\n"
    "is [m, d]. The result holds the `target_labels`, and goes to `predict_proba` and `transform`."
)


def on_arrays(solve: Callable[..., Fit], *static: str) -> Callable[..., Fit]:
    """`solve` as the jitted `fit(source_x, source_y, target_x, *, num_classes, **settings)`."""

    def fit(source_x: Any, source_y: Any, target_x: Any, *, num_classes: int, **given: Any) -> Fit:
        problem = Problem.of(source_x, source_y, target_x, num_classes=num_classes)
        return solve(problem.as_floats(), **given)

    data, settings = ([*inspect.signature(one).parameters.values()] for one in (fit, solve))
    functools.update_wrapper(fit, solve, assigned=("__module__",))
    fit.__doc__ = f"{inspect.getdoc(solve)}\n\n{_ON_ARRAYS}"
    fit.__signature__ = inspect.Signature(data[:-1] + settings[1:])  # type: ignore[attr-defined]
    return jax.jit(fit, static_argnames=("num_classes", *static))


@functools.partial(jax.jit, static_argnames="domain")
def transform(fitted: Fit, x: Any, *, domain: str = "target") -> jax.Array:
    """The adapted features of rows x [n, d] from the given domain, "source" or "target"."""
    return fitted.transform(x, domain=domain)


@jax.jit
def predict_proba(fitted: Fit, x: Any) -> jax.Array:
    """Class probabilities [n, C] of target rows x [n, d]: an uncalibrated confidence."""
    return fitted.predict(x)
