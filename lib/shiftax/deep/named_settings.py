"""An objective's and a training's settings under flat names, for configs and sweeps.

Where two of them have a setting of the same name, the later one is called name_2.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from shiftax import settings
from shiftax.deep.objective import Objective, components, free_name, with_components
from shiftax.deep.training import Training


def declared(objective: Objective) -> dict[str, settings.Setting]:
    """Every setting, with the objective's own values as the defaults."""
    return {name: setting for own in _by_owner(objective) for name, _, setting in own}


def build(objective: Objective, values: Mapping[str, Any]) -> tuple[Objective, Training]:
    """The objective and the training that have these values, which may be traced."""
    training, *parts = (
        dataclasses.replace(owner, **{field: values[name] for name, field, _ in own})
        for owner, own in zip(_owners(objective), _by_owner(objective), strict=True)
    )
    return with_components(objective, iter(parts)), training


def _owners(objective: Objective) -> list[Any]:
    return [Training(), *components(objective)]


def _by_owner(objective: Objective) -> Iterator[list[tuple[str, str, settings.Setting]]]:
    """Each setting's flat name, its field and its declaration."""
    taken: list[str] = []
    for owner in _owners(objective):
        own = []
        for field, setting in settings.declared(type(owner), **vars(owner)).items():
            taken.append(free_name(field, taken))
            own.append((taken[-1], field, setting))
        yield own
