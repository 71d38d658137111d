"""A method with its preprocessing and settings, ready to be fitted."""

import dataclasses

from shiftax import preprocessing, settings
from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import contract, registry
from shiftax.methods.contract import Method
from shiftax.methods.predictors import Predictor
from shiftax.preprocessing import Scaling
from shiftax.problem import Problem
from shiftax.settings import Values
from shiftax.shallow import heads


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
    settings: Values
    network: object = None

    @staticmethod
    def of(method: object, steps: object = None, /, **given: object) -> "MethodConfig":
        """Takes whatever `methods.get` does, and fills in the default steps and settings."""
        network = given.pop("network", None)
        method = registry.get(method, prefer_deep=network is not None)
        contract.check_network(method, network)
        if "regressor" in given and "classifier" in method.settings:
            given["classifier"] = given.pop("regressor")
        steps = (method.preprocessing or ()) if steps is None else settings.as_tuple(steps)
        if method.preprocessing is None and (steps or given.keys() - method.settings.keys()):
            unknown = ", ".join(sorted(given.keys() - method.settings.keys())) or "preprocessing"
            raise ShiftaxError(
                f"{method.name} chooses its own settings, and takes no {unknown}. "
                "Name a single method to give it some."
            )
        for step in steps:
            check_choice("A preprocessing step", step, preprocessing.NAMES)
        complete = settings.complete(method.name, method.settings, given)
        return MethodConfig(method, steps, complete, network)

    @property
    def head(self) -> object:
        """The name of its head, the user's estimator, or None if it has no such setting."""
        return self.settings.get("classifier")

    @property
    def scales_by_domain(self) -> bool:
        return any(map(preprocessing.is_by_domain, self.preprocessing))

    @property
    def aligns(self) -> bool:
        """Whether it may undo a drift in the features."""
        is_linear = contract.LINEAR_SHIFT in self.method.assumes
        return self.scales_by_domain or is_linear or self.method.preprocessing is None

    def with_head(self, head: object) -> "MethodConfig":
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
            able = dict.fromkeys(method.name for method in registry.every() if method.regresses)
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
        """Fits the preprocessing, and gives the problem after it."""
        return preprocessing.fit(self.preprocessing, problem)

    def fit(self, problem: Problem, *, seed: int, **context: object) -> Predictor:
        """`context` holds a `progress` function and, for a deep method, a `monitor`."""
        suited = self.suited_to(problem)
        scaling, scaled = self.scale(problem)
        return suited.fit_scaled(scaling, scaled, seed=seed, **context)

    def fit_scaled(
        self, scaling: Scaling, scaled: Problem, *, seed: int, **context: object
    ) -> Predictor:
        """Fits the method to what `scale` gave."""
        fitted = self.method.run(scaled, self.settings, seed=seed, network=self.network, **context)
        return dataclasses.replace(fitted, scaling=scaling.then(fitted.scaling))  # type: ignore[type-var]
