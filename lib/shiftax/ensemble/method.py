"""Combines methods into one: fits and weights them, learns from target labels, and distils."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.special

from shiftax.diagnostics import calibration, class_shares, evidence, validation
from shiftax.diagnostics.evidence import Evidence
from shiftax.diagnostics.shifts import Shift
from shiftax.ensemble import correction, student, views, weights
from shiftax.ensemble.correction import Correction
from shiftax.ensemble.members import (
    FittedMember,
    Member,
    MethodLike,
    PreprocessingCache,
    fit_members,
)
from shiftax.ensemble.student import Student
from shiftax.errors import ShiftaxError
from shiftax.methods import Method, contract
from shiftax.methods.predictors import MemberOutputs, in_batches
from shiftax.preprocessing import MIN_ROWS, Scaling, domains
from shiftax.problem import Problem, Rows
from shiftax.pytrees import pytree
from shiftax.runtime import threads
from shiftax.runtime.progress import Progress
from shiftax.settings import Setting, Values
from shiftax.shallow import heads

Members = Sequence["MethodLike | Member"]
# Gives the members for a problem, and for whether its features have drifted.
MemberChoice = Callable[[Problem, bool], Sequence[Member]]
# A member's description, its weight, and its score on held-out source rows.
Ranked = dict[str, str | float]
# As a part of the greatest weight.
_LEAST_WEIGHT = 0.02


class Explanation(NamedTuple):
    """The by-products of an ensemble's fit. `teacher` is the ensemble behind its student."""

    ranking: list[Ranked]
    reasons: list[str]
    evidence: Evidence
    teacher: "Ensemble"


@pytree
class Ensemble:
    """A fitted ensemble, which is a `Predictor` as its members are.

    Attributes:
      members: The first one gives the features.
      weights: Their weights, from no target label, [M].
      class_factors: They correct the prior to the estimated class shares, [C].
      correction: What target labels taught, if there were any.
      label_free_part: The part of each probability that does without the correction.
    """

    members: tuple[Any, ...]
    weights: np.ndarray
    class_factors: np.ndarray | None = None
    correction: Correction | None = None
    label_free_part: float = 0.0
    explanation = None

    @property
    def scaling(self) -> Scaling:
        return self.members[0].scaling

    def predict(self, x: Rows) -> np.ndarray:
        def on_batch(rows: np.ndarray) -> np.ndarray:
            features = self.transform(rows) if self.correction else rows
            return self.combined(self.member_outputs(rows).outputs, features)

        return in_batches(on_batch, x)

    def combined(self, outputs: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The ensemble's outputs, from its members' [M, n, C] on rows with these features."""
        pooled = MemberOutputs(outputs, np.asarray(self.weights)).pooled()
        if self.class_factors is not None:
            pooled = calibration.reweighted(pooled, self.class_factors)
        if self.correction is None:
            return pooled
        part = self.label_free_part
        return part * pooled + (1 - part) * self.correction(outputs, features)

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        raise ShiftaxError("This model is an ensemble that JAX cannot trace. Fit it again.")

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return self.members[0].transform(x, domain=domain)

    def member_outputs(self, x: Rows) -> MemberOutputs:
        # Many members share their preprocessing, which on a wide table is most of the work.
        keys = [tuple(map(id, member.scaling.target)) for member in self.members]
        scalings = {key: member.scaling for key, member in zip(keys, self.members, strict=True)}
        scaled = {key: in_batches(scaling, x) for key, scaling in scalings.items()}
        bare = (dataclasses.replace(member, scaling=Scaling()) for member in self.members)
        pairs = zip(bare, keys, strict=True)
        outputs = threads.run([functools.partial(one.predict, scaled[key]) for one, key in pairs])
        return MemberOutputs(np.stack([*outputs], dtype=float), np.asarray(self.weights))


def combine(
    name: str,
    members: Members | MemberChoice,
    *,
    summary: str = "An ensemble of methods.",
) -> Method:
    """Makes one method of several, which it weights without target labels as `auto` does.

    No adaptation always joins them, as the baseline. The result goes wherever a method does: to
    `adapt`, into a config, to `methods.register`, or into another ensemble, but not into a sweep.
    The rule for the weights was developed for the members of `auto`, and is not measured on others.

    >>> combine("mine", ["coral", Member("jda", {"dim": 10})]).name
    'mine'

    Args:
      name: The ensemble's name.
      members: Each is a name, a `methods.Method`, a `deep.Objective` or a `Member`. Or a function
        that gives them from the problem, and from whether its features have drifted. Members
        that need classes are left out in regression.
      summary: One line, for `shiftax list`.
    """
    listed = [] if callable(members) else _checked(members)

    def choose(problem: Problem, has_drifted: bool) -> list[Member]:
        return _checked(members(problem, has_drifted)) if callable(members) else listed

    def run(
        problem: Problem,
        settings: Values,
        *,
        seed: int,
        progress: Progress | None = None,
        **_: object,
    ) -> Student:
        sample, whole = validation.with_all_rows(problem, seed)
        weighted = fit_weighted(choose, sample, whole, seed, settings["classifier"], progress)
        return distilled(finished(weighted, sample), weighted.scaling, whole, seed)

    settings = {"classifier": Setting(None, heads.checked)}
    return Method(name, summary, run, None, settings, None, regresses=True)


def _checked(members: Members) -> list[Member]:
    if isinstance(members, str) or not isinstance(members, Sequence) or not members:
        raise ShiftaxError(f"An ensemble takes a list of one method or more, not {members!r}.")
    listed = [member if isinstance(member, Member) else Member(member) for member in members]
    for member in listed:
        member.config()
    return listed


class Weighted(NamedTuple):
    """Fitted members that have seen no target label.

    Attributes:
      members: The last is the baseline.
      on_target: Their outputs on the target, and their weights.
      features: The target's adapted features.
      scaling: The preprocessing that a student starts from.
      shift, drift: As in `Evidence`.
      notes: Sentences on the members.
    """

    members: list[FittedMember]
    on_target: MemberOutputs
    features: np.ndarray
    scaling: Scaling
    shift: Shift | None
    drift: float
    notes: Sequence[str] = ()


def fit_weighted(
    choose: MemberChoice,
    sample: Problem,
    whole: Problem,
    seed: int,
    head: object = None,
    progress: Progress | None = None,
) -> Weighted:
    """Fits and weights the members, on what `with_all_rows` gives. `head` is the baseline's."""
    problem, whole = sample.replace(target_y=None), whole.replace(target_y=None)
    shift = evidence.shift_of(problem)
    baselines = [Member("source_only")]
    if head is not None:
        baselines.append(Member("source_only", {"classifier": head}))
    is_tiny = len(problem.source_x) < MIN_ROWS
    names = [""] if is_tiny else views.names(problem)
    by_view: dict[str, Weighted] = {}
    asked: list[Member] = []

    def report(done: int, total: int) -> None:
        if progress:
            progress(len(by_view) * total + done, len(names) * total)

    for name in names:
        cache = PreprocessingCache(problem, whole, name)
        wanted = choose(cache.problem, _has_drifted(shift))
        asked += wanted
        chosen = [*_suited(wanted, problem), *baselines]
        members = fit_members(chosen[-1:] if is_tiny else chosen, cache, seed, report)
        by_view[name] = _weighted(members, cache, problem, shift)

    weighted = by_view.get("")
    if weighted is None:
        cache = PreprocessingCache(problem, whole, "")
        baseline = fit_members(baselines[-1:], cache, seed, lambda *_: None)
        weighted = _joined(by_view, _weighted(baseline, cache, problem, None), problem)
    return weighted._replace(notes=[*weighted.notes, *_on_members(asked, problem, whole)])


def _suited(members: Sequence[Member], problem: Problem) -> list[Member]:
    if suited := [member for member in members if member.suits(problem)]:
        return suited
    raise ShiftaxError(
        "No member of the ensemble suits this problem. For regression, a method of your own needs "
        "Method.of(..., regresses=True)."
    )


def _on_members(asked: Sequence[Member], sample: Problem, whole: Problem) -> Iterator[str]:
    if len(whole.source_x) > len(sample.source_x):
        boosts = any(member.all_rows for member in asked)
        rest = "Boosting trains on all of them, and the others" if boosts else "The members train"
        rows = f"The source has {len(whole.source_x):,} distinct rows."
        yield f"{rows} {rest} on a sample of {len(sample.source_x):,}."
    if unsuited := {one.config().method.name for one in asked if not one.suits(sample)}:
        yield f"Left out as unsuited to this problem: {', '.join(sorted(unsuited))}."


def _has_drifted(shift: Shift | None) -> bool:
    return shift is not None and shift.is_drift


def _weighted(
    members: list[FittedMember], cache: PreprocessingCache, problem: Problem, shift: Shift | None
) -> Weighted:
    equal = Ensemble(tuple(member.predictor for member in members), np.ones(len(members)))
    outputs = equal.member_outputs(problem.target_x).outputs
    if not _has_drifted(shift):
        drift = 0.0
        found = weights.by_stacking(members, problem)
    elif problem.num_classes:
        drift = cache.drift()
        found = weights.for_classes(members, outputs, problem, drift)
    else:
        drift = domains.drift_probability(cache.problem)
        found = weights.for_regression(members, drift)
    features = equal.transform(problem.target_x)
    return Weighted(members, MemberOutputs(outputs, found), features, equal.scaling, shift, drift)


def _joined(by_view: dict[str, Weighted], baseline: Weighted, problem: Problem) -> Weighted:
    """All views' members, those of the heaviest first, and then the baseline on all columns."""
    parts = by_view | {"": baseline}
    has_drifted = _has_drifted(next(iter(by_view.values())).shift)
    found = _across_views([*parts.values()], problem, has_drifted)
    of_members = dict(zip(parts, found, strict=True))
    of_views = {name: own.sum() for name, own in of_members.items()}
    order = [*sorted(by_view, key=lambda name: -of_views[name]), ""]
    outputs = np.concatenate([parts[name].on_target.outputs for name in order])
    listed = ", ".join(f"the {name} {of_views[name]:.0%}" for name in by_view)
    return parts[order[0]]._replace(
        members=[member for name in order for member in parts[name].members],
        on_target=MemberOutputs(outputs, np.concatenate([of_members[name] for name in order])),
        scaling=views.scaling(problem, of_views, has_drifted=has_drifted),
        notes=[f"Each member sees one view of the rows. The views' weights are: {listed}."],
    )


def _across_views(parts: list[Weighted], problem: Problem, has_drifted: bool) -> list[np.ndarray]:
    """Each part's members' weights among those of all parts. The last part is the baseline."""
    if not has_drifted:
        stacked = weights.by_stacking([one for part in parts for one in part.members], problem)
        return np.split(stacked, np.cumsum([len(part.members) for part in parts[:-1]]))
    logits = [weights.for_view(part.members, part.on_target, problem) for part in parts[:-1]]
    shares = scipy.special.softmax([*logits, -np.inf])
    return [share * part.on_target.weights for part, share in zip(parts, shares, strict=True)]


def finished(weighted: Weighted, sample: Problem) -> Explanation:
    """Corrects the prior, learns from the target's labels, and gathers the evidence."""
    members, on_target, features, _, shift, drift, notes = weighted
    source_score = float(on_target.weights @ [member.validation.score for member in members])
    held_out = np.tensordot(on_target.weights, [one.validation.outputs for one in members], 1)
    shares = factors = None
    has_drifted, pooled = _has_drifted(shift), on_target.pooled()
    if sample.num_classes:
        shares = class_shares.posterior(sample, held_out, pooled, drift if has_drifted else None)
        if shift and shift.is_found and sample.target_shares is None:
            factors = class_shares.estimated_factors(
                sample, pooled, shares.mean, is_drift=has_drifted
            )
    ensemble = Ensemble(tuple(member.predictor for member in members), on_target.weights, factors)
    outputs = label_free = ensemble.combined(on_target.outputs, features)
    reasons, assumes = _explained(weighted, sample)
    reasons += notes

    if (is_labelled := sample.is_labelled).any():
        learned, out_of_fold = correction.fit(sample, on_target, features, source_score)
        part = correction.label_free_part(sample, label_free, source_score)
        ensemble = dataclasses.replace(ensemble, correction=learned, label_free_part=part)
        outputs = ensemble.combined(on_target.outputs, features)
        outputs[is_labelled] = part * label_free[is_labelled] + (1 - part) * out_of_fold
        what = "the weights, the class shares" if sample.num_classes else "the offset, the gain"
        reasons.append(f"The target labels then corrected {what} and the predictions near them.")

    found = Evidence(
        problem=sample,
        outputs=outputs,
        label_free=label_free,
        members=on_target,
        are_own_members=True,
        source_score=source_score,
        held_out=held_out,
        baseline=members[-1].predictor,
        unadapted=on_target.outputs[-1],
        shift=shift,
        assumes=assumes,
        drift=drift,
        shares=shares,
        class_factors=factors,
    )
    final = (ensemble.correction or ensemble).weights
    order = np.argsort(-final, kind="stable")
    ranking = [_ranked(members[at], final[at], sample) for at in order]
    return Explanation(ranking, reasons, found, ensemble)


def distilled(explanation: Explanation, scaling: Scaling, whole: Problem, seed: int) -> Student:
    """The student that is shipped, with the ensemble's explanation and its own outputs in that."""
    teacher, found = explanation.teacher, explanation.evidence
    if not teacher.correction:  # That reads all members. Otherwise the lightest are not worth it.
        is_kept = teacher.weights >= _LEAST_WEIGHT * teacher.weights.max()
        members = tuple(itertools.compress(teacher.members, is_kept))
        teacher = dataclasses.replace(teacher, members=members, weights=teacher.weights[is_kept])
    shipped = student.distil(teacher, scaling, whole, _has_drifted(found.shift), seed)
    # The student has seen the labelled rows' labels, so those keep their out-of-fold outputs.
    is_labelled = found.problem.is_labelled[:, None]
    outputs = np.where(is_labelled, found.outputs, shipped.predict(found.problem.target_x))
    explanation = explanation._replace(evidence=found._replace(outputs=outputs))
    return dataclasses.replace(shipped, explanation=explanation)


def _ranked(member: FittedMember, weight: float, problem: Problem) -> Ranked:
    score = member.validation.score
    scored = {"source validation": score} if problem.num_classes else {"source error": score**0.5}
    return {"candidate": member.description, "weight": float(weight), **scored}


def _explained(weighted: Weighted, problem: Problem) -> tuple[list[str], tuple[str, ...]]:
    """The reasons for the weights, and what they assume."""
    shift, drift = weighted.shift, weighted.drift
    stacked = "The members were stacked on held-out source rows."
    if shift is None:
        reason = f"Under {MIN_ROWS} distinct rows in a domain are too few to adapt to."
        return [reason, stacked], (contract.SAME_RULE,)
    if not shift.is_found:
        return ["No shift was found.", stacked], (contract.SAME_RULE,)
    if shift.is_label_shift:
        reason = "Other class shares explain the target, so the prior was corrected and nothing"
        return [f"{reason} aligned.", stacked], (contract.SAME_CLASSES,)
    first = f"{len(weighted.members)} members are weighted by how they do on held-out source rows."
    if problem.num_classes is None:
        reason = (
            f"Members that undo the move in the features' means were given {drift:.0%} of the "
            "weight: the further a move is from the source's own pattern, the likelier it is the "
            "instrument's."
        )
        cause = "the instrument did, and the labels' mean did not"
        cause = cause if drift > 0.5 else "the labels did, and the instrument did not"
        return [first, reason], (f"the features' means moved because {cause}",)
    reason = (
        f"A typical feature has drifted by {drift:.2g} standard deviations. The further that is, "
        "the less weight have the members that assume no drift."
    )
    if any(member.learns_map for member in weighted.members):
        reason += " Those that learn a projection gain as the others' margins shrink on the target."
    looks = "each class looks as it does in the source, but for a drift in the features"
    if problem.target_shares is not None:
        return [first, reason], (looks, "the class shares that were given are right")
    reason += " Those that keep the source's class shares count less if the others see them change."
    reason += " The prior was then moved halfway to the estimated class shares."
    return [first, reason], (looks, "the target's class mix is not far from the source's")
