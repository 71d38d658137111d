"""A deep objective behind the contract of a method."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from shiftax import deep
from shiftax.deep import checks, named_settings, storage
from shiftax.deep.objective import Sum, components
from shiftax.deep.objectives import Cat, FixMatch, InfoMax, Mcc, Shot, Tent
from shiftax.methods import contract
from shiftax.methods.contract import Method
from shiftax.methods.predictors import Pipeline, cast_rows
from shiftax.models.adapters import NetworkLike
from shiftax.preprocessing import Scaling
from shiftax.problem import Problem, Rows
from shiftax.pytrees import pytree
from shiftax.settings import Values
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.stages import Fit, TrainingSet

_BY_DOMAIN, _BY_SOURCE = ("domain_zscore", "network_length"), ("source_zscore", "network_length")
_NAMES = {kind: name for name, kind in deep.OBJECTIVES.items()}
_ASSUMPTIONS = dict.fromkeys((Cat, FixMatch, InfoMax, Mcc, Shot, Tent), contract.CLUSTERS)


@pytree
class NetworkFit:
    """A trained network, with the functions of a `Fit`."""

    fitted: deep.Fitted
    details: ClassVar[None] = None
    training: ClassVar[None] = None

    def predict(self, x: Rows) -> jax.Array:
        if self.fitted.label_scale is None:
            return deep.predict_proba(self.fitted, _shaped(x, self.fitted.row_shape))
        return deep.predict(self.fitted, _shaped(x, self.fitted.row_shape))[:, None]

    def transform(self, x: Rows, *, domain: str = "target") -> jax.Array:
        return deep.transform(self.fitted, _shaped(x, self.fitted.row_shape), domain=domain)

    def network_values(self) -> dict[str, Any]:
        """What a saved model holds of it. NumPy's files have no bfloat16."""
        arrays, about = storage.flattened(self.fitted)
        widened = {
            name: value.astype(jnp.float32) if value.dtype == jnp.bfloat16 else value
            for name, value in arrays.items()
        }
        return {"arrays": widened, "about": about}

    @staticmethod
    def of(values: dict[str, Any], network: Any) -> "NetworkFit":
        """Undoes `network_values`."""
        return NetworkFit(storage.restored(values["arrays"], values["about"], network, "The model"))


def _shaped(x: Any, row_shape: tuple[int, ...] | None) -> Any:
    """Turns rows of pixels back into images. All other rows have their shape already."""
    if row_shape is None or len(row_shape) == 1 or len(x.shape) > 2:
        return x
    return x.reshape(len(x), *row_shape)


def _as_stages(fitted: deep.Fitted) -> Fit:
    """The default dense head as a feature map and a linear head, which save as any other."""
    layers, scale = fitted.params, fitted.label_scale
    feature_map = tuple(
        step
        for layer in (layers["fc6"], layers["fc7"])
        for step in (maps.Project(layer["kernel"]), maps.Translate(layer["bias"]), maps.Rectify())
    )
    kernel, bias = layers["fc8"]["kernel"], layers["fc8"]["bias"]
    if scale is not None:
        kernel, bias = scale["spread"] * kernel, scale["spread"] * bias + scale["mean"]
    no_labels = jnp.zeros(0, jnp.int32)
    return Fit(
        feature_map, feature_map, Linear(kernel, bias), no_labels, is_regression=scale is not None
    )


def _labelled_rows(problem: Problem) -> tuple[Rows, jax.Array, jax.Array, jax.Array]:
    """The source's rows, labels, weights and domains. Labelled target rows are one more domain."""
    if problem.target_y is None:
        return problem.source_x, problem.source_y, problem.source_weights, problem.source_domains
    problem = problem.replace(source_y=jnp.asarray(problem.source_y))  # In a type that JAX has.
    last = jnp.full(len(problem.target_x), problem.source_domains.max() + 1)
    domains = jnp.concatenate([problem.source_domains, last])
    return problem.pooled()[0], *TrainingSet.of(problem), domains


def _name_of(objective: deep.Objective) -> str:
    if not isinstance(objective, Sum):
        return _NAMES.get(type(objective), type(objective).__name__)
    name = " + ".join(map(_name_of, objective.parts))
    return f"{name} without {', '.join(objective.dropped)}" if objective.dropped else name


def is_objective(given: object) -> bool:
    return issubclass(given if isinstance(given, type) else type(given), deep.Objective)


def as_method(given: deep.Objective | type[deep.Objective]) -> Method:
    """The method whose settings are the objective's, at their present values, and `Training`'s."""
    objective = checks.checked_objective(given)

    def fit(
        problem: Problem,
        *,
        seed: ArrayLike,
        network: "NetworkLike | None" = None,
        monitor: deep.Monitor | None = None,
        progress: Callable[[int, int], object] | None = None,
        **values: object,
    ) -> Fit | NetworkFit:
        chosen, training = named_settings.build(objective, values)
        rows, labels, weights, domains = _labelled_rows(problem)
        shape = None if network is None else problem.image_shape
        fitted = deep.fit(
            _shaped(rows, shape),
            labels,
            _shaped(problem.target_x, shape),
            num_classes=problem.num_classes,
            objective=chosen,
            seed=seed,
            network=network,
            training=training,
            monitor=monitor or (deep.Monitor(progress=progress) if progress else None),
            source_weights=weights,
            target_weights=problem.target_weights,
            source_domains=domains,
        )
        return _as_stages(fitted) if network is None else NetworkFit(fitted)

    def run(problem: Problem, settings: Values, *, seed: int, **context: Any) -> Pipeline:
        fitted = fit(cast_rows(problem), seed=np.uint32(seed), **context, **settings)
        return Pipeline(Scaling(), fitted)

    parts = components(objective)
    assumes = (_ASSUMPTIONS.get(type(part), contract.SAME_MIX) for part in parts if part.adapts)
    return Method(
        _name_of(objective),
        contract.summary_of(objective),
        run,
        fit,
        named_settings.declared(objective),
        preprocessing=_BY_DOMAIN if objective.adapts else _BY_SOURCE,
        assumes=tuple(dict.fromkeys(assumes)),
        regresses=objective.regresses,
        is_deep=True,
        reads_target=objective.adapts,
    )


DEEP = {name: as_method(objective) for name, objective in deep.OBJECTIVES.items()}
DEEP["scaling_only"] = dataclasses.replace(
    DEEP["source_only"],
    name="scaling_only",
    summary="A control: the source's loss alone, but each domain is z-scored by itself.",
    preprocessing=_BY_DOMAIN,
)
