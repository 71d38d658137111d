"""An ensemble's members, and how they are fitted. What several share is computed once."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import jax
import numpy as np

from shiftax import methods, preprocessing
from shiftax.diagnostics.validation import Validation, cross_validate
from shiftax.ensemble import views
from shiftax.errors import ShiftaxError, check_choice
from shiftax.methods import contract, registry
from shiftax.methods.config import MethodConfig
from shiftax.methods.predictors import (
    Pipeline,
    Predictor,
    cast,
    cast_rows,
    in_batches,
    without_explanation,
)
from shiftax.preprocessing import Scaling, geometry
from shiftax.problem import Problem
from shiftax.runtime import threads
from shiftax.runtime.progress import Progress

if TYPE_CHECKING:  # Flax is slow to load.
    from shiftax.deep import Objective

MethodLike: TypeAlias = "str | methods.Method | Objective"
Alignment = Literal["source", "domain", "domain_mix", "offset"]
# A longer table spends little of its time compiling, and each fit in progress holds much memory.
_ROWS_FOR_FEWER_THREADS = 5120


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
      splits_columns: Whether it splits on single columns, as a tree does. With an `alignment` it
        then gets the user's own, and not rows of unit length or principal components. It may be
        a function of the source's rows.
    """

    method: MethodLike
    settings: Mapping[str, object] = dataclasses.field(default_factory=dict)
    preprocessing: Sequence[str] | None = None
    alignment: Alignment | None = None
    proxy: "Member | None" = None
    fixed_prior: bool | None = None
    gets_source_shares: bool = False
    min_rows_per_class: int = 0
    all_rows: bool = False
    splits_columns: bool | Callable[[np.ndarray], bool] = False

    def config(self) -> MethodConfig:
        """Checks the member, and fills in its method's defaults."""
        config = MethodConfig.of(self.method, self.preprocessing, **self.settings)
        if self.alignment is not None:
            check_choice("alignment", self.alignment, typing.get_args(Alignment))
            if self.preprocessing is not None or config.method.preprocessing is None:
                raise ShiftaxError("alignment is not for an ensemble, or beside preprocessing.")
        if not isinstance(self.proxy, Member | None):
            raise ShiftaxError(f"proxy must be a Member, as in Member({self.proxy!r}).")
        return config

    def suits(self, problem: Problem) -> bool:
        if problem.num_classes is None:
            return registry.get(self.method).regresses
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


class _Prepared(NamedTuple):
    config: MethodConfig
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

    def prepare(self, member: Member) -> _Prepared:
        """The member's config, its fitted preprocessing, and the problem as it is to see it."""
        config = member.config().suited_to(self.problem)
        if member.alignment is None:
            own, problem = config.scale(self.problem)
            scaling = self._scaled[()].scaling.then(own)
        else:
            scaled = self._aligned(member.alignment)
            splits = member.splits_columns
            if not (splits(self.problem.source_x) if callable(splits) else splits):
                scaled = self._with_last_steps(scaled)
            config = dataclasses.replace(config, preprocessing=scaled.steps)
            scaling, problem = scaled.scaling, cast_rows(scaled.problem)
        if member.all_rows and len(self._whole.source_x) > len(problem.source_x):
            source_x = in_batches(lambda x: cast(scaling(x, domain="source")), self._whole.source_x)
            whole = self._whole.rows(slice(None), slice(len(problem.target_x)))
            problem = whole.replace(source_x=source_x, target_x=problem.target_x, views=())
        if member.gets_source_shares and problem.target_shares is None:
            problem = problem.replace(target_shares=problem.source_shares)
        return _Prepared(config, scaling, problem)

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
    members: Sequence[Member], cache: PreprocessingCache, seed: int, progress: Progress
) -> list[FittedMember]:
    """Fits and cross-validates the members, several at a time."""
    prepared = {member: cache.prepare(member) for member in members}
    fitted_as = {member: _first_with_same_fit(member, prepared) for member in members}
    wanted = [_validated_for(member, cache.problem) for member in members]
    validated_as = [_first_alike(one, wanted) for one in wanted]

    rows = len(cache.problem.source_x)
    jobs: dict[tuple[str, Member], Callable[[], Any]] = {}
    for member in fitted_as.values():
        config, _, problem = prepared[member]
        jobs["fit", member] = functools.partial(config.fit_scaled, Scaling(), problem, seed=seed)
    for member in dict.fromkeys(validated_as):
        config, _, problem = prepared.get(member) or cache.prepare(member)
        jobs["folds", member] = functools.partial(
            cross_validate, config, problem, seed=seed, rows=rows
        )

    done = {}
    results = threads.run(jobs.values(), 2 if rows > _ROWS_FOR_FEWER_THREADS else threads.THREADS)
    for key, result in zip(jobs, results, strict=True):
        done[key] = result
        progress(len(done), len(jobs))
    return [
        _described(
            member, prepared[member], done["fit", fitted_as[member]], done["folds", one], cache
        )
        for member, one in zip(members, validated_as, strict=True)
    ]


def _described(
    member: Member,
    prepared: _Prepared,
    predictor: Any,
    validation: Validation,
    cache: PreprocessingCache,
) -> FittedMember:
    config, assumes = prepared.config, prepared.config.method.assumes
    fixed_prior = contract.SAME_MIX in assumes if member.fixed_prior is None else member.fixed_prior
    predictor = without_explanation(predictor)
    return FittedMember(
        description=config.describe() + (f", on the {cache.view}" if cache.view else ""),
        predictor=dataclasses.replace(predictor, scaling=prepared.scaling.then(predictor.scaling)),
        validation=validation,
        is_aligned=config.aligns or _has_map_for_each_domain(predictor),
        fixed_prior=fixed_prior and cache.problem.target_shares is None,
        learns_map=contract.LINEAR_SHIFT in assumes,
        is_supervised=not config.method.reads_target,
    )


def _has_map_for_each_domain(predictor: Predictor) -> bool:
    """It shows that a user's method aligns the domains, whatever that declares."""
    if not isinstance(predictor, Pipeline) or not isinstance(predictor.fitted, methods.Fit):
        return False
    maps = predictor.fitted.source_map, predictor.fitted.target_map
    source, target = map(jax.tree.leaves, maps)
    return len(source) != len(target) or not all(map(np.array_equal, source, target))


def _kind(member: Member) -> tuple:
    """Equal for members that differ only in their alignment."""
    steps = bool(member.alignment) or member.preprocessing
    return member.method, member.settings, steps, member.all_rows, member.splits_columns


def _first_alike(member: Member, members: Sequence[Member]) -> Member:
    key = _kind(member), member.alignment
    return next(other for other in members if (_kind(other), other.alignment) == key)


def _validated_for(member: Member, problem: Problem) -> Member:
    """The member that is cross-validated for this one. Folds of one source need no aligning."""
    validated = member.proxy or member
    if not member.alignment:
        return validated
    # In regression, a line through several unaligned sources says little of one through each.
    is_apart = problem.num_classes is None and np.ptp(problem.source_domains) > 0
    return dataclasses.replace(validated, alignment=member.alignment if is_apart else "source")


def _first_with_same_fit(member: Member, prepared: Mapping[Member, _Prepared]) -> Member:
    """A supervised member's fit serves for all alignments that leave the source the same."""
    config, _, problem = prepared[member]
    if config.method.reads_target:
        return member
    return next(
        other
        for other, (_, _, its) in prepared.items()
        if _kind(other) == _kind(member) and np.array_equal(its.source_x, problem.source_x)
    )
