"""The contract that every method meets, and the assumptions that one can declare."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from shiftax import settings as declarations
from shiftax.errors import ShiftaxError
from shiftax.problem import HOST_FIELDS, Problem
from shiftax.settings import Setting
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
      fit: `fit(problem, *, seed, **settings)` needs every setting, and gives a pytree with the
        `predict` and `transform` of a `Fit`. It is pure, unless the method is an ensemble.
      settings: Each one's default and check. A float is traced; anything else is static.
      preprocessing: The steps that `adapt` applies unless it is told otherwise.
      assumes: What must hold for it to help, in words for the report.
      regresses: Whether it can do regression too.
      check: `check(problem, settings)` raises for data that it cannot take, or returns a warning.
      is_deep: Whether `fit` runs a loop of its own, and takes `network`, `monitor` and `progress`.
      is_ensemble: Whether `fit` fits other methods, each after its own preprocessing. It then runs
        outside `jit`, takes `progress`, and gives a `Predictor`.
      reads_head: Whether `fit` may use its head's predictions, such as for pseudo-labels. If not,
        no JAX head is trained before one that runs outside JAX.
      padded_rows: `padded_rows(columns, settings)` is how many rows each domain is padded to at
        least. More idle rows let more data sets share a compiled program.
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
    is_ensemble: bool = False
    reads_head: bool = True
    padded_rows: Callable[[int, Mapping[str, Any]], int] = lambda columns, settings: 1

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
          solve: A pure JAX function of a `Problem`, or of its fields as keywords, as the shallow
            `fit` functions are. The first line of its docstring is the summary.
          preprocessing: Its default steps.
          defaults: For keywords that have none in the signature.
          **declared: `assumes`, `regresses`, `check` and `reads_head`.
        """
        parameters = inspect.signature(solve).parameters
        settings = declarations.declared(solve, **defaults or {})
        takes_fields = "source_x" in parameters
        for name_of_data in ("seed", "source_weights", "target_weights"):
            settings.pop(name_of_data, None)
        if "classifier" in parameters:
            settings |= heads.settings(parameters["classifier"].default)

        def fit(problem: Problem, *, seed: Any, **given: Any) -> Fit:
            if "classifier" in parameters:
                given["classifier"] = heads.build(given["classifier"], given.pop("cost"), seed)
            if "seed" in parameters:
                given["seed"] = seed
            if takes_fields:
                fields = {k: v for k, v in vars(problem).items() if k not in HOST_FIELDS}
                return solve(**fields, **given)
            return solve(problem.as_floats(), **given)

        fit.__name__ = f"fit_{re.sub(r'[^0-9a-zA-Z]', '_', name)}"  # It names its compiled code.
        return Method(name, summary_of(solve), fit, settings, preprocessing, **declared)

    def check_takes_network(self) -> None:
        if not self.is_deep:
            raise ShiftaxError(f"{self.name} is not a deep method, so it takes no network.")

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: setting.default for name, setting in self.settings.items()}


def summary_of(documented: object) -> str:
    return (documented.__doc__ or "").partition("\n")[0]
