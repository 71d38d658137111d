"""Many settings of one method as one compiled, vmapped program."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from shiftax import methods, models, programs
from shiftax.errors import ShiftaxError
from shiftax.shallow.score import Selection
from shiftax.tuning import settings as method_settings

# More would gain little speed, and lose more work to a kill.
_MAX_MEMBERS_PER_DEVICE = 16


class Outcome(NamedTuple):
    """One member of a sweep: its settings as given, and the target's probabilities [m, C]."""

    member: Mapping[str, Any]
    probabilities: np.ndarray
    diverged: bool


def grid(**values: Iterable[Any]) -> list[dict[str, Any]]:
    """Every combination of the values.

    >>> grid(dim=[10, 20], seed=[0])
    [{'dim': 10, 'seed': 0}, {'dim': 20, 'seed': 0}]
    """
    return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]


def random_draws(count: int, /, *, seed: int, **values: Sequence[Any]) -> list[dict[str, Any]]:
    """Random members. Floats are drawn between their least and greatest; others are picked.

    A range above 0 is drawn log-uniformly, and any other range uniformly.
    """
    random = np.random.default_rng(seed)

    def draw(options: Sequence[Any]) -> Any:
        if not any(isinstance(option, float) for option in options):
            return options[int(random.integers(len(options)))]
        low, high = min(options), max(options)
        if low > 0:
            return math.exp(random.uniform(math.log(low), math.log(high)))
        return random.uniform(low, high)

    return [{name: draw(options) for name, options in values.items()} for _ in range(count)]


def sweep(
    method: str,
    source_x: Any,
    source_y: Any,
    target_x: Any,
    *,
    num_classes: int,
    members: Iterable[Mapping[str, Any]],
    network: models.Network | None = None,
    max_bytes: int = 2**31,
    **shared: Any,
) -> Iterator[Outcome]:
    """Fits a method once for each member, and yields the outcomes as chunks of them finish.

    Members that differ only in floats and `seed` share one compilation. Each such group runs in
    equal chunks that are spread over this host's devices. A member whose probabilities are not
    finite, or whose selection keeps no row, is marked as diverged, and harms no other.

    Args:
      method: A method's name.
      source_x: Source rows, already scaled.
      source_y: Their classes, in 0..C−1.
      target_x: Target rows, already scaled.
      num_classes: C.
      members: Settings by name, as from `grid` or `random_draws`. `seed` is 0 unless given.
      network: For a deep method; by default the dense head.
      max_bytes: The working memory that a chunk may take on each device.
      **shared: Settings of every member.
    """
    chosen = methods.get(method, prefer_deep=network is not None)
    if network is not None and not chosen.is_deep:
        raise ShiftaxError(f"{method} is not a deep method, so it takes no network.")
    groups: dict[tuple, list[tuple[Mapping[str, Any], dict[str, Any]]]] = {}
    for member in members:
        given = {**shared, **member}
        seed = np.uint32(given.pop("seed", 0))
        settings = method_settings.complete(chosen, given)
        method_settings.check_sizes(settings, len(source_x), len(target_x))
        traced = {name: value for name, value in settings.items() if isinstance(value, float)}
        fixed = tuple(item for item in settings.items() if item[0] not in traced)
        groups.setdefault(fixed, []).append((member, traced | {"seed": seed}))

    data = jax.device_put((source_x, source_y, target_x))
    return itertools.chain.from_iterable(
        _run_group(chosen, (*fixed, ("num_classes", num_classes)), group, data, network, max_bytes)
        for fixed, group in groups.items()
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run_chunk(
    method: methods.Method, fixed: tuple, varied: dict, common: dict, data: tuple
) -> Any:
    def on_device(varied: dict, common: dict, data: tuple) -> jax.Array:
        def member(values: dict) -> jax.Array:
            fitted = method.fit(*data, **dict(fixed), **common, **values)
            probabilities = method.predict_proba(fitted, data[2])
            if not method.is_deep and isinstance(fitted.details, Selection):
                return jnp.where(fitted.details.kept.any(), probabilities, jnp.nan)
            return probabilities

        return jax.vmap(member)(varied)

    # Unlike automatic partitioning, this lets each device's loops and solvers run alone.
    return jax.shard_map(
        on_device,
        mesh=Mesh(np.array(jax.local_devices()), "members"),
        in_specs=(jax.P("members"), jax.P(), jax.P()),
        out_specs=jax.P("members"),
        check_vma=False,
    )(varied, common, data)


def _run_group(
    method: methods.Method,
    fixed: tuple,
    group: list[tuple[Mapping[str, Any], dict[str, Any]]],
    data: tuple,
    network: models.Network | None,
    max_bytes: int,
) -> Iterator[Outcome]:
    programs.make_room()
    columns = {name: np.array([values[name] for _, values in group]) for name in group[0][1]}
    # What no member varies stays outside the vmap, so the work that depends on it is shared.
    varied = {name: column for name, column in columns.items() if np.ptp(column) > 0}
    varied = varied or {"seed": columns["seed"]}
    common = {name: column[0] for name, column in columns.items() if name not in varied}
    common |= {"network": network} if network is not None else {}
    devices = jax.local_device_count()

    def chunk(start: int, size: int) -> dict[str, np.ndarray]:
        rows = np.arange(start, start + size)
        return {name: column.take(rows, mode="clip") for name, column in varied.items()}

    per_device = _MAX_MEMBERS_PER_DEVICE
    while True:
        chunks = math.ceil(len(group) / (per_device * devices))
        per_device = math.ceil(len(group) / (chunks * devices))
        size = per_device * devices
        program = _run_chunk.lower(method, fixed, chunk(0, size), common, data).compile()
        memory = program.memory_analysis()
        needed = memory.temp_size_in_bytes + memory.output_size_in_bytes if memory else 0
        if needed <= max_bytes or per_device == 1:
            break
        per_device = max(per_device * max_bytes // needed, 1)

    for start in range(0, len(group), size):
        results = np.asarray(program(chunk(start, size), common, data))
        for (member, _), probabilities in zip(group[start : start + size], results, strict=False):
            yield Outcome(member, probabilities, not np.isfinite(probabilities).all())
