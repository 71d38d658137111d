"""The contract that every method meets, and the assumptions that one can declare."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from jax.typing import ArrayLike

from shiftax import settings as declarations
from shiftax.errors import ShiftaxError
from shiftax.methods.compiled import Compiled
from shiftax.methods.predictors import Predictor
from shiftax.problem import Problem
from shiftax.settings import Setting, Values
from shiftax.shallow import heads
from shiftax.shallow.stages import Fit

SAME_MIX = "the classes are about as common in the target as in the source"
SAME_RULE = "rows that look alike have the same label in both domains"
OVERLAP = "the target's rows lie among the source's"
CLUSTERS = "the target's classes form clusters"
LINEAR_SHIFT = "the shift is a linear change of the features"
SAME_PIVOTS = "common features mean the same in both domains"
SAME_CLASSES = "each class looks the same in both domains"


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """A method behind the one contract. `Method.of` makes one from a function.

    Attributes:
      name: What `adapt`, configs and sweeps call it.
      summary: One line.
      run: `run(problem, settings, *, seed, **context)` gives a `Predictor`, from scaled rows. The
        context may hold a `network`, a `monitor` and a `progress` function.
      fit: The same as a pure function `fit(problem, *, seed, **settings)`, which a sweep maps over
        the settings. It gives a pytree with the `predict` of a `Fit`. None if there is none.
      settings: Each one's default and check. A float is traced; anything else is static.
      preprocessing: The steps that `adapt` applies unless it is told otherwise. None if
        it scales the rows itself, and takes no steps.
      assumes: What must hold for it to help, in words for the report.
      regresses: Whether it can do regression too.
      check: `check(problem, settings)` raises for data that it cannot take, or returns a warning.
      is_deep: Whether it trains a network.
      reads_target: Whether it reads the target's rows. A supervised baseline does not.
    """

    name: str
    summary: str
    run: Callable[..., Predictor]
    fit: Callable[..., Any] | None
    settings: Mapping[str, Setting]
    preprocessing: tuple[str, ...] | None
    assumes: tuple[str, ...] = ()
    regresses: bool = False
    check: Callable[[Problem, Values], str | None] = lambda problem, settings: None
    is_deep: bool = False
    reads_target: bool = True

    @staticmethod
    def of(
        name: str,
        solve: Callable[..., Fit],
        *,
        preprocessing: tuple[str, ...] = ("domain_zscore", "domain_centre"),
        defaults: Values | None = None,
        reads_head: bool = True,
        padded_rows: Callable[[int, Values], int] = lambda columns, settings: 1,
        **declared: Any,
    ) -> "Method":
        """The method `solve(problem, **settings)`, whose keywords with defaults are its settings.

        The keyword `classifier` gets the head that the user names, and `seed` gets the seed.

        Args:
          name: Its name.
          solve: A pure JAX function of a `Problem`, or one of the `fit` functions in `shallow`.
            The first line of its docstring is the summary.
          preprocessing: Its default steps.
          defaults: For keywords that have none in the signature.
          reads_head: False if it never uses its head's predictions, which saves training one
            before a scikit-learn head.
          padded_rows: From the number of columns and the settings, the fewest rows to pad to.
          **declared: `assumes`, `regresses`, `check` and `reads_target`.
        """
        solve = getattr(solve, "on_problem", solve)
        parameters = inspect.signature(solve).parameters
        if "source_x" in parameters:
            raise ShiftaxError(f"{name} must take a Problem, as in solve(problem, *, dim=10).")
        settings = declarations.declared(solve, **defaults or {})
        settings.pop("seed", None)
        if "classifier" in parameters:
            settings |= heads.settings(parameters["classifier"].default)

        def fit(problem: Problem, *, seed: ArrayLike, **given: Any) -> Fit:
            if "classifier" in parameters:
                given["classifier"] = heads.build(given["classifier"], given.pop("cost"), seed)
            if "seed" in parameters:
                given["seed"] = seed
            return solve(problem.as_floats(), **given)

        fit.__name__ = f"fit_{re.sub(r'[^0-9a-zA-Z]', '_', name)}"  # It names its compiled code.
        head = settings["classifier"].default if "classifier" in settings else None
        run = Compiled(name, fit, head, reads_head, declared.get("reads_target", True), padded_rows)
        return Method(name, summary_of(solve), run, fit, settings, preprocessing, **declared)

    @property
    def defaults(self) -> Values:
        return {name: setting.default for name, setting in self.settings.items()}


def check_network(method: Method, network: object) -> None:
    if network is not None and not method.is_deep:
        raise ShiftaxError(f"{method.name} is not a deep method, so it takes no network.")


def summary_of(documented: object) -> str:
    return (documented.__doc__ or "").partition("\n")[0]
