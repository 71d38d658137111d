"""A deep objective behind the contract of a method."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from shiftax import deep, models, settings
from shiftax.problem import Problem
from shiftax.pytrees import pytree
from shiftax.shallow import contract, maps
from shiftax.shallow.classifiers import Linear
from shiftax.shallow.contract import Method
from shiftax.shallow.stages import Fit


@pytree
class NetworkFit:
    """Any trained network, with the face of a `Fit`."""

    fitted: deep.Fitted
    details: ClassVar[None] = None
    training: ClassVar[None] = None

    def predict(self, x: Any) -> jax.Array:
        return deep.predict_proba(self.fitted, x)

    def transform(self, x: Any, *, domain: str = "target") -> jax.Array:
        return deep.transform(self.fitted, x, domain=domain)


def _as_stages(fitted: deep.Fitted) -> Fit:
    """The default dense head as a feature map and a linear head, which save as any other."""
    layers = fitted.params
    feature_map = tuple(
        step
        for layer in (layers["fc6"], layers["fc7"])
        for step in (maps.Project(layer["kernel"]), maps.Translate(layer["bias"]), maps.Rectify())
    )
    output = Linear(layers["fc8"]["kernel"], layers["fc8"]["bias"])
    return Fit(feature_map, feature_map, output, target_labels=jnp.zeros(0, jnp.int32))


def as_method(name: str, objective: type[deep.Objective]) -> Method:
    def fit(
        problem: Problem,
        *,
        seed: Any,
        network: models.Network | None = None,
        monitor: deep.Monitor | None = None,
        progress: Callable[[int, int], object] | None = None,
        **given: Any,
    ) -> Fit | NetworkFit:
        def take(kind: type) -> Any:
            return kind(**{field.name: given[field.name] for field in dataclasses.fields(kind)})

        fitted = deep.fit(
            problem.source_x,
            problem.source_y,
            problem.target_x,
            num_classes=problem.num_classes or 0,
            objective=take(objective),
            seed=seed,
            network=network,
            training=take(deep.Training),
            monitor=monitor or (deep.Monitor(progress=progress) if progress else None),
        )
        return _as_stages(fitted) if network is None else NetworkFit(fitted)

    return Method(
        name,
        contract.summary_of(objective),
        fit,
        settings.declared(objective) | settings.declared(deep.Training),
        preprocessing=("domain_zscore", "network_length"),
        assumes=(contract.SAME_MIX,),
        is_deep=True,
    )


DEEP = {name: as_method(name, objective) for name, objective in deep.OBJECTIVES.items()}
