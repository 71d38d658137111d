"""The fields of an objective and of `Training` as flat settings, for configs and sweeps.

Where two of them have a setting of the same name, the later one is called name_2.
"""

import dataclasses
from collections.abc import Iterator

from shiftax import settings
from shiftax.deep.objective import Objective, components, unique_name, with_components
from shiftax.deep.training import Training


def declared(objective: Objective) -> dict[str, settings.Setting]:
    """Every setting, with the objective's own values as the defaults."""
    return {name: setting for own in _by_owner(objective) for name, _, setting in own}


def build(objective: Objective, values: settings.Values) -> tuple[Objective, Training]:
    """Builds the objective and the `Training` from flat settings, which may be traced."""
    for_training, *for_parts = (
        {field: values[name] for name, field, _ in own} for own in _by_owner(objective)
    )
    parts = (
        dataclasses.replace(part, **fields)
        for part, fields in zip(components(objective), for_parts, strict=True)
    )
    return with_components(objective, parts), Training(**for_training)


def _by_owner(objective: Objective) -> Iterator[list[tuple[str, str, settings.Setting]]]:
    """Yields (flat name, field, declaration) triples for `Training`, then for each component."""
    taken: list[str] = []
    for owner in (Training(), *components(objective)):
        own = []
        for field, setting in settings.declared(type(owner), **vars(owner)).items():
            taken.append(unique_name(field, taken))
            own.append((taken[-1], field, setting))
        yield own
