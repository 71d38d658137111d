"""Many settings of one method as one compiled, vmapped program.

Members run in chunks of at most 16 a device and about 2 GB. On a CPU, each core takes two networks
at a time, since more overflow its cache. On images that are read from disk, members run one by one.
"""

import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jax.typing import ArrayLike

from shiftax import methods
from shiftax.errors import ShiftaxError
from shiftax.methods import contract, registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem, Rows
from shiftax.runtime import jit_cache, threads
from shiftax.settings import Values
from shiftax.shallow import heads

if TYPE_CHECKING:
    from shiftax.models.adapters import NetworkLike

# A member as it was given, and the values of its traced settings.
_Member = tuple[Values, dict[str, Any]]
# More would gain little speed, and lose more work to a kill.
_MAX_MEMBERS_PER_DEVICE = 16
# On a CPU, more networks than this overflow a core's cache, so each core takes a chunk of its own.
_NETWORKS_PER_CORE, _MAX_CORES = 2, 8
# XLA uses 256-bit vectors by default. With AVX-512, these make a sweep of networks about 5% faster.
_NETWORK_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


class Outcome(NamedTuple):
    """One member of a sweep: its settings as given, and the target's probabilities [m, C]."""

    member: Values
    probabilities: np.ndarray
    diverged: bool


def grid(**values: Iterable[object]) -> list[dict[str, Any]]:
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
    method: object,
    source_x: Rows | ArrayLike,
    source_y: ArrayLike,
    target_x: Rows | ArrayLike,
    *,
    num_classes: int | None,
    members: Iterable[Values],
    network: "NetworkLike | None" = None,
    max_bytes: int = 2**31,
    **shared: object,
) -> Iterator[Outcome]:
    """Fits a method once for each member, and yields the outcomes as chunks of them finish.

    Members that differ only in floats and `seed` share one compilation. Each such group runs in
    equal chunks that are spread over this host's devices. A member whose probabilities are not
    finite, or whose selection keeps no row, is marked as diverged, and harms no other.

    Args:
      method: A method's name, or a `methods.Method` or `deep.Objective` of your own.
      source_x: Source rows, already scaled.
      source_y: Their classes, in 0..C−1.
      target_x: Target rows, already scaled.
      num_classes: C, or None for regression.
      members: Settings by name, as from `grid` or `random_draws`. `seed` is 0 unless given.
      network: For a deep method, as in `deep.fit`; by default the dense head.
      max_bytes: The working memory that a chunk may take on each device.
      **shared: Settings of every member.
    """
    chosen = registry.get(method, prefer_deep=network is not None)
    problem = Problem.of(source_x, source_y, target_x, num_classes=num_classes)
    return sweep_problem(chosen, problem, members, network, max_bytes, shared)


def sweep_problem(
    chosen: methods.Method,
    problem: Problem,
    members: Iterable[Values],
    network: "NetworkLike | None" = None,
    max_bytes: int = 2**31,
    shared: Values | None = None,
) -> Iterator[Outcome]:
    """`sweep`, on a problem whose rows are already scaled."""
    jit_cache.check_not_forked()
    if chosen.fit is None:
        raise ShiftaxError(f"{chosen.name} chooses its own settings, so it cannot be swept.")
    if network is not None:
        from shiftax.models.adapters import as_network  # Flax is slow to load.

        contract.check_network(chosen, network)
        network = as_network(network, problem.num_classes or 1)
    groups: dict[tuple, list[_Member]] = {}
    for member in members:
        given = {**(shared or {}), **member}
        seed = np.uint32(given.pop("seed", 0))
        settings = MethodConfig.of(chosen, (), **given).suited_to(problem).settings
        if not heads.is_traceable(head := settings.get("classifier", "")):
            raise ShiftaxError(f"{heads.name_of(head)} runs outside JAX, so it cannot be swept.")
        traced = {name: value for name, value in settings.items() if isinstance(value, float)}
        fixed = tuple(item for item in settings.items() if item[0] not in traced)
        groups.setdefault(fixed, []).append((member, traced | {"seed": seed}))

    if not all(isinstance(x, np.ndarray | jax.Array) for x in (problem.source_x, problem.target_x)):
        return _in_turn(chosen, groups, problem, network)
    data = jax.device_put(problem)
    return itertools.chain.from_iterable(
        _run_group(chosen, fixed, group, data, network, max_bytes)
        for fixed, group in groups.items()
    )


def _in_turn(
    method: methods.Method, groups: Mapping[tuple, list], problem: Problem, network: object
) -> Iterator[Outcome]:
    """Rows that are read from disk cannot be traced, so their members are fitted one by one."""
    for fixed, group in groups.items():
        for member, values in group:
            seed = values.pop("seed")
            fitted = method.run(problem, dict(fixed) | values, seed=seed, network=network)
            outputs = fitted.predict(problem.target_x)
            yield Outcome(member, outputs, not np.isfinite(outputs).all())


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run_chunk(
    method: methods.Method, fixed: tuple, varied: dict, common: dict, data: Problem
) -> jax.Array:
    def on_device(varied: dict, common: dict, data: Problem) -> jax.Array:
        def member(values: dict) -> jax.Array:
            assert method.fit is not None
            return method.fit(data, **dict(fixed), **common, **values).predict(data.target_x)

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
    group: list[_Member],
    data: Problem,
    network: object,
    max_bytes: int,
) -> Iterator[Outcome]:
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

    per_device, workers, options = _MAX_MEMBERS_PER_DEVICE, 1, {}
    if method.is_deep and devices == 1 and jax.local_devices()[0].platform == "cpu":
        per_device, workers = _NETWORKS_PER_CORE, min(os.cpu_count() or 1, _MAX_CORES)
        options = _NETWORK_CPU_OPTIONS
    while True:
        chunks = math.ceil(len(group) / (per_device * devices))
        per_device = math.ceil(len(group) / (chunks * devices))
        size = per_device * devices
        program = _run_chunk.lower(method, fixed, chunk(0, size), common, data).compile(options)
        memory = program.memory_analysis()
        needed = memory.temp_size_in_bytes + memory.output_size_in_bytes if memory else 0
        if needed <= max_bytes or per_device == 1:
            break
        per_device = max(per_device * max_bytes // needed, 1)

    def run(start: int) -> np.ndarray:
        return np.asarray(program(chunk(start, size), common, data))

    starts = range(0, len(group), size)
    jobs = (functools.partial(run, start) for start in starts)
    at_once = min(workers, max(max_bytes // max(needed, 1), 1))
    for start, results in zip(starts, threads.in_order(jobs, at_once), strict=True):
        for (member, _), probabilities in zip(group[start : start + size], results, strict=False):
            yield Outcome(member, probabilities, not np.isfinite(probabilities).all())
