"""An ensemble's members, and how they are fitted. What several share is computed once."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from shiftax import methods, preprocessing, threads
from shiftax.diagnostics.validation import Validation, cross_validate
from shiftax.ensemble import views
from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import contract
from shiftax.pipeline import MethodConfig, Pipeline, Predictor, cast, cast_rows, in_batches
from shiftax.preprocessing import Scaling, geometry
from shiftax.problem import Problem
from shiftax.shallow.heads import Boosting

Alignment = Literal["source", "domain", "domain_mix", "offset"]
# A longer table spends little of its time compiling, and each fit in progress holds much memory.
_ROWS_FOR_FEWER_THREADS = 5120
# Of a wider table, boosting reads the principal components.
_MOST_COLUMNS_TO_BOOST = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """A method in an ensemble, with what the ensemble needs to know to weigh it.

    Attributes:
      method: A name, a `methods.Method` or a `deep.Objective`.
      settings: Its settings, where they are not the defaults.
      preprocessing: Its steps, by default the method's own.
      alignment: Instead of `preprocessing`, use the steps that suit the data. "source" scales both
        domains by the source's statistics, "domain" each by its own, "domain_mix" likewise but
        allowing for label shift, and "offset" only subtracts each domain's mean.
      proxy: A cheaper member whose score on held-out source rows stands for this one's. By default
        it is cross-validated itself.
      fixed_prior: Whether it pushes its predictions towards the source's class shares. By default,
        whether the method assumes that the shares are the same.
      gets_source_shares: Whether the source's class shares stand in for unknown `target_shares`.
      min_rows_per_class: It is left out if the target has fewer rows than this for each class.
      all_rows: Whether it trains on all of a long source, and not on the ensemble's subsample.
    """

    method: Any
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    preprocessing: Sequence[str] | None = None
    alignment: Alignment | None = None
    proxy: "Member | None" = None
    fixed_prior: bool | None = None
    gets_source_shares: bool = False
    min_rows_per_class: int = 0
    all_rows: bool = False

    def config(self) -> MethodConfig:
        """Checks the member, and fills in its method's defaults."""
        config = MethodConfig.of(self.method, self.preprocessing, **self.settings)
        if self.alignment is not None:
            check_choice("alignment", self.alignment, typing.get_args(Alignment))
            if self.preprocessing is not None or config.method.is_ensemble:
                raise ShiftaxError("alignment is not for an ensemble, or beside preprocessing.")
        if not isinstance(self.proxy, Member | None):
            raise ShiftaxError(f"proxy must be a Member, as in Member({self.proxy!r}).")
        return config

    def suits(self, problem: Problem) -> bool:
        if problem.num_classes is None:
            return methods.get(self.method).regresses
        return len(problem.target_x) >= self.min_rows_per_class * problem.num_classes


class FittedMember(NamedTuple):
    """A member after fitting.

    Attributes:
      description: Its method, settings and preprocessing, in words.
      predictor: The fitted method.
      validation: Its own on held-out source rows, or its proxy's.
      is_aligned: Whether it undoes a drift in the features.
      fixed_prior: Whether it assumes, without being told, that the class shares are the source's.
      learns_map: Whether its method undoes a linear change of the features.
      is_supervised: Whether its method reads nothing of the target.
    """

    description: str
    predictor: Predictor
    validation: Validation
    is_aligned: bool
    fixed_prior: bool = False
    learns_map: bool = False
    is_supervised: bool = False


class _Scaled(NamedTuple):
    steps: tuple[str, ...]
    scaling: Scaling
    problem: Problem


class PreprocessingCache:
    """Fits each sequence of preprocessing steps to one view of a problem only once.

    `whole` is that problem with further rows after its own, for members that take them all.
    """

    def __init__(self, problem: Problem, whole: Problem, view: str) -> None:
        select, self.problem = views.restricted(problem, view)
        self.view, self._whole = view, whole
        self._scaled: dict[tuple[str, ...], _Scaled] = {(): _Scaled((), select, self.problem)}
        self._last_steps: Scaling | None = None

    @functools.cached_property
    def _geometry(self) -> geometry.Geometry:
        if self.problem.num_classes is None:
            return geometry.Geometry((), "zscore", ())
        return preprocessing.suited(self.problem)

    def drift(self) -> float:
        """How far a typical column has moved beyond what label shift explains, in deviations."""
        aligned, plain = (self._aligned(by).problem for by in ("domain_mix", "source"))
        moves = np.sqrt(np.mean(np.square(aligned.target_x - plain.target_x), axis=0))
        return float(moves.sum() / (plain.source_x.std(axis=0).sum() or 1))

    def prepare(self, member: Member) -> tuple[MethodConfig, Scaling, Problem]:
        """The member's config, its fitted preprocessing, and the problem as it is to see it."""
        config = member.config().suited_to(self.problem)
        if member.alignment is None:
            own, problem = config.scale(self.problem)
            scaling = self._scaled[()].scaling.then(own)
        else:
            scaled = self._aligned(member.alignment)
            # Trees split on the user's own columns, which the last steps would mix.
            x = self.problem.source_x
            is_narrow = x.shape[1] <= _MOST_COLUMNS_TO_BOOST and geometry.has_units(x)
            if config.head != "trees" and not (isinstance(config.head, Boosting) and is_narrow):
                scaled = self._with_last_steps(scaled)
            config = dataclasses.replace(config, preprocessing=scaled.steps)
            scaling, problem = scaled.scaling, cast_rows(scaled.problem)
        if member.all_rows and len(self._whole.source_x) > len(problem.source_x):
            source_x = in_batches(lambda x: cast(scaling(x, domain="source")), self._whole.source_x)
            whole = self._whole.rows(slice(None), slice(len(problem.target_x)))
            problem = whole.replace(source_x=source_x, target_x=problem.target_x, views=())
        if member.gets_source_shares and problem.target_shares is None:
            problem = problem.replace(target_shares=problem.source_shares)
        return config, scaling, problem

    def _aligned(self, alignment: Alignment) -> _Scaled:
        steps = self._geometry._replace(after=()).steps
        offset = (*steps("source"), "domain_offset")
        return self._after(offset if alignment == "offset" else steps(alignment))

    def _after(self, steps: tuple[str, ...]) -> _Scaled:
        if steps not in self._scaled:
            earlier = self._after(steps[:-1])
            scaling, problem = preprocessing.fit(steps[-1:], earlier.problem)
            self._scaled[steps] = _Scaled(steps, earlier.scaling.then(scaling), problem)
        return self._scaled[steps]

    def _with_last_steps(self, scaled: _Scaled) -> _Scaled:
        """All alignments share the last steps, so the principal components are found once."""
        steps, problem = scaled.steps + self._geometry.after, scaled.problem
        if steps not in self._scaled:
            last = self._last_steps or preprocessing.fit(self._geometry.after, problem)[0]
            problem = problem.replace(
                source_x=last(problem.source_x), target_x=last(problem.target_x)
            )
            self._scaled[steps] = _Scaled(steps, scaled.scaling.then(last), problem)
            self._last_steps = last
        return self._scaled[steps]


def fit_members(
    members: Sequence[Member], cache: PreprocessingCache, seed: int, progress: Callable
) -> list[FittedMember]:
    """Fits and cross-validates the members, several at a time."""
    prepared = {member: cache.prepare(member) for member in members}
    same_fit = {member: _member_with_same_fit(member, prepared) for member in members}
    jobs: dict[Hashable, Callable[[], Any]] = {}
    for member in same_fit.values():
        config, _, problem = prepared[member]
        jobs[member] = functools.partial(config.fit_scaled, Scaling(), problem, seed=seed)
    rows = len(cache.problem.source_x)
    validated = {member: _validated_for(member, cache.problem) for member in members}
    for name, one in {(_kind(one), one.alignment): one for one in validated.values()}.items():
        config, _, problem = prepared.get(one) or cache.prepare(one)
        jobs[name] = functools.partial(cross_validate, config, problem, seed=seed, rows=rows)

    results = threads.run(jobs.values(), 2 if rows > _ROWS_FOR_FEWER_THREADS else threads.THREADS)
    done = {}
    for key, result in zip(jobs, results, strict=True):
        done[key] = result
        progress(len(done), len(jobs))

    def fitted(member: Member) -> FittedMember:
        config, scaling, _ = prepared[member]
        predictor, assumes = done[same_fit[member]], config.method.assumes
        changes = {} if predictor.explanation is None else {"explanation": None}
        keeps_mix = contract.SAME_MIX in assumes
        fixed_prior = keeps_mix if member.fixed_prior is None else member.fixed_prior
        return FittedMember(
            description=config.describe() + (f", on the {cache.view}" if cache.view else ""),
            predictor=dataclasses.replace(
                predictor, scaling=scaling.then(predictor.scaling), **changes
            ),
            validation=done[_kind(validated[member]), validated[member].alignment],
            is_aligned=config.aligns or _has_map_for_each_domain(predictor),
            fixed_prior=fixed_prior and cache.problem.target_shares is None,
            learns_map=contract.LINEAR_SHIFT in assumes,
            is_supervised=config.method.name == "source_only",
        )

    return [*map(fitted, members)]


def _has_map_for_each_domain(predictor: Predictor) -> bool:
    """It shows that a user's method aligns the domains, whatever that declares."""
    if not isinstance(predictor, Pipeline) or not isinstance(predictor.fitted, methods.Fit):
        return False
    maps = predictor.fitted.source_map, predictor.fitted.target_map
    source, target = map(jax.tree.leaves, maps)
    return len(source) != len(target) or not all(map(np.array_equal, source, target))


def _kind(member: Member) -> Hashable:
    """The same for members that differ only in their alignment, and so share their settings."""
    steps = "aligned" if member.alignment else str(member.preprocessing)
    return id(member.method), id(member.settings), steps


def _validated_for(member: Member, problem: Problem) -> Member:
    """The member that is cross-validated for this one. Folds of one source need no aligning."""
    validated = member.proxy or member
    if not member.alignment:
        return validated
    # In regression, a line through several unaligned sources says little of one through each.
    is_apart = problem.num_classes is None and np.ptp(problem.source_domains) > 0
    return dataclasses.replace(validated, alignment=member.alignment if is_apart else "source")


def _member_with_same_fit(
    member: Member, prepared: Mapping[Member, tuple[MethodConfig, Scaling, Problem]]
) -> Member:
    """A supervised member's fit serves for all alignments that leave the source the same."""
    config, _, problem = prepared[member]
    if config.method.name != "source_only":
        return member
    return next(
        other
        for other, (_, _, its) in prepared.items()
        if _kind(other) == _kind(member) and np.array_equal(its.source_x, problem.source_x)
    )
