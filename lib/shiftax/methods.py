"""The one table from a method's name to its contract, with settings as plain keywords."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import jax

from shiftax import deep, shallow
from shiftax.errors import check_choice
from shiftax.shallow import classifiers

CLASSIFIERS: dict[str, Callable[[Any, Any], classifiers.Classifier]] = {
    "nearest_neighbour": lambda cost, seed: classifiers.NearestNeighbour(),
    "svm": lambda cost, seed: classifiers.LinearSVM(cost),
    "logistic": lambda cost, seed: classifiers.LogisticRegression(cost),
    "elm": lambda cost, seed: classifiers.ExtremeLearningMachine(seed, cost),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """A method behind the one contract.

    Attributes:
      fit: `fit(source_x, source_y, target_x, *, num_classes, seed, **settings)` gives a pytree.
        It needs every setting in `defaults`. A deep one also takes `network` and `monitor`.
      predict_proba: `predict_proba(fitted, x)`.
      transform: `transform(fitted, x, *, domain)`.
      defaults: Every setting. A float is traced; anything else is static.
      preprocessing: The steps that `adapt` applies unless it is told otherwise.
    """

    name: str
    summary: str
    fit: Callable[..., Any]
    predict_proba: Callable[..., jax.Array]
    transform: Callable[..., jax.Array]
    defaults: Mapping[str, Any]
    preprocessing: tuple[str, ...]
    is_deep: bool = False

    def __reduce__(self) -> tuple:
        """Pickles as its name, since scikit-learn's tools pickle fitted estimators."""
        return functools.partial(get, prefer_deep=self.is_deep), (self.name,)


def _shallow(
    module: ModuleType,
    preprocessing: tuple[str, ...] = ("domain_zscore", "domain_centre"),
    **required: Any,
) -> Method:
    parameters = inspect.signature(module.fit).parameters

    def fit(*data: Any, seed: Any, classifier: str, cost: Any, **settings: Any) -> Any:
        seeded = {"seed": seed} if "seed" in parameters else {}
        ending = CLASSIFIERS[classifier](cost, seed)
        return module.fit(*data, classifier=ending, **seeded, **settings)

    defaults = required | {
        name: parameter.default
        for name, parameter in parameters.items()
        if parameter.default is not parameter.empty and name != "seed"
    }
    defaults |= {"classifier": defaults["classifier"].name, "cost": 1.0}
    name = module.__name__.rpartition(".")[2]
    contract = (fit, module.predict_proba, module.transform)
    return Method(name, _summary(module), *contract, defaults, preprocessing)


def _fit_deep(objective: type[deep.Objective], *data: Any, **settings: Any) -> deep.Fitted:
    def take(kind: type) -> Any:
        return kind(**{field.name: settings.pop(field.name) for field in dataclasses.fields(kind)})

    settings |= {"objective": take(objective), "training": take(deep.Training)}
    return deep.fit(*data, **settings)


def _deep(name: str, objective: type[deep.Objective]) -> Method:
    defaults = dataclasses.asdict(objective()) | dataclasses.asdict(deep.Training())
    contract = (functools.partial(_fit_deep, objective), deep.predict_proba, deep.transform)
    preprocessing = ("domain_zscore", "network_length")
    return Method(name, _summary(objective), *contract, defaults, preprocessing, is_deep=True)


def _summary(documented: object) -> str:
    return (documented.__doc__ or "").partition("\n")[0]


SHALLOW = {
    method.name: method
    for method in (
        _shallow(shallow.source_only, ("source_zscore",)),
        _shallow(shallow.pca, dim=30),
        _shallow(shallow.tca, dim=30, regularization=1.0),
        _shallow(shallow.gfk, dim=20),
        _shallow(shallow.gfs, dim=20),
        _shallow(shallow.scl, dim=25),
        _shallow(shallow.coral),
        _shallow(shallow.jda, dim=30, regularization=1.0),
        # Scaling each domain by itself would hide which source rows are unlike the target.
        _shallow(shallow.score, ("source_zscore", "source_centre")),
        _shallow(shallow.self_training),
    )
}
DEEP = {name: _deep(name, objective) for name, objective in deep.OBJECTIVES.items()}
NAMES = tuple(SHALLOW | DEEP)


def get(name: str, *, prefer_deep: bool = False) -> Method:
    """Looks up a method. `source_only` is the network's baseline if `prefer_deep` is set."""
    check_choice("method", name, NAMES)
    return (SHALLOW | DEEP if prefer_deep else DEEP | SHALLOW)[name]
