"""Combines methods into one: fits and weights them, learns from target labels, and distils."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from shiftax import threads
from shiftax.diagnostics import active_learning, calibration, class_shares, evidence, validation
from shiftax.diagnostics.evidence import Evidence
from shiftax.diagnostics.shifts import Shift
from shiftax.ensemble import correction, student, views, weights
from shiftax.ensemble.correction import Correction
from shiftax.ensemble.members import FittedMember, Member, PreprocessingCache, fit_members
from shiftax.errors import ShiftaxError
from shiftax.methods import Method, contract
from shiftax.pipeline import MemberOutputs, Pipeline, Predictor, in_batches
from shiftax.preprocessing import MIN_ROWS, Scaling, domains, projection
from shiftax.problem import Problem, Rows
from shiftax.pytrees import pytree
from shiftax.settings import Setting
from shiftax.shallow import heads
from shiftax.shallow.heads.trees import Forest

# Gives the members for a problem, and for whether its features have drifted.
MemberChoice = Callable[[Problem, bool], Sequence[Member]]


class Explanation(NamedTuple):
    """The by-products of an ensemble's fit. `teacher` is the ensemble behind a student."""

    ranking: list[dict[str, Any]]
    reasons: list[str]
    evidence: Evidence
    teacher: Predictor | None = None


@pytree
class Ensemble:
    """A fitted ensemble, which is a `Predictor` as its members are.

    Attributes:
      members: The first one gives the features.
      weights: Their weights, from no target label, [M].
      class_factors: They correct the prior to the estimated class shares, [C].
      correction, forest: What target labels taught, if there were any.
      label_free_part: The part that the members keep beside those two.
      is_new: Which classes only those labels have, [C].
      scaling: For its student, if the members see different views.
      explanation: It is not needed to predict, and is not saved.
    """

    members: tuple[Predictor, ...]
    weights: np.ndarray
    class_factors: np.ndarray | None = None
    correction: Correction | None = None
    forest: Forest | None = None
    label_free_part: float | None = None
    is_new: np.ndarray | None = None
    scaling: Scaling | None = None
    explanation: Explanation | None = None

    def predict(self, x: Rows) -> np.ndarray:
        def on_batch(rows: np.ndarray) -> np.ndarray:
            features = self.transform(rows) if self.correction else rows
            return self.combined(self.member_outputs(rows).outputs, rows, features)

        return in_batches(on_batch, x)

    def combined(self, outputs: np.ndarray, x: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The ensemble's outputs, from its members' [M, n, C] on rows with these features."""
        pooled = MemberOutputs(outputs, np.asarray(self.weights)).pooled()
        if self.class_factors is not None:
            pooled = calibration.reweighted(pooled, self.class_factors)
        if self.correction is None:
            return pooled
        corrected = self.correction(outputs, features)
        if self.forest is None:
            return corrected
        voted = self.forest.outputs(correction.forest_inputs(x, features, is_target=True))
        assert self.label_free_part is not None and self.is_new is not None
        return correction.mixed(corrected, voted, pooled, self.label_free_part, self.is_new)

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        if len(self.members) > 1 or self.correction:  # Only a model of format 1 or 2 holds these.
            raise ShiftaxError("This model was saved before shiftax had `apply`. Fit it again.")
        return self.members[0].apply(x, origin)

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return self.members[0].transform(x, domain=domain)

    def member_outputs(self, x: Rows) -> MemberOutputs:
        # Many members share their preprocessing, which on a wide table is most of the work.
        groups: dict[int, list[int]] = {}
        for at, member in enumerate(self.members):
            groups.setdefault(id(getattr(member, "scaling", member)), []).append(at)

        def predict(places: list[int]) -> dict[int, np.ndarray]:
            members: list[Any] = [self.members[at] for at in places]
            if len(members) == 1:
                return {places[0]: members[0].predict(x)}
            scaled = in_batches(members[0].scaling, x)
            bare = (dataclasses.replace(member, scaling=Scaling()) for member in members)
            return {at: one.predict(scaled) for at, one in zip(places, bare, strict=True)}

        jobs = [functools.partial(predict, places) for places in groups.values()]
        found = {at: one for part in threads.run(jobs) for at, one in part.items()}
        outputs = np.stack([found[at] for at in range(len(found))], dtype=float)
        return MemberOutputs(outputs, np.asarray(self.weights))


def combine(
    name: str, members: Sequence[Any] | MemberChoice, *, summary: str = "An ensemble of methods."
) -> Method:
    """Makes one method of several, which it weights without target labels as `auto` does.

    No adaptation always joins them, as the baseline. The result goes wherever a method does: to
    `adapt`, into a config, to `methods.register`, or into another ensemble.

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

    def fit(
        problem: Problem, *, seed: int, classifier: Any = None, progress: Any = None
    ) -> student.Student:
        sample, whole = validation.with_all_rows(problem, seed := int(seed))
        weighted = fit_weighted(
            choose, sample, whole, seed=seed, head=classifier, progress=progress
        )
        return distilled(finished(weighted, sample, seed), whole, seed)

    settings = {"classifier": Setting(None, heads.checked)}
    return Method(name, summary, fit, settings, (), regresses=True, is_ensemble=True)


def _checked(members: Sequence[Any]) -> list[Member]:
    if isinstance(members, str) or not isinstance(members, Sequence) or not members:
        raise ShiftaxError(f"An ensemble takes a list of one method or more, not {members!r}.")
    listed = [member if isinstance(member, Member) else Member(member) for member in members]
    for member in listed:
        member.config()
    return listed


class Weighted(NamedTuple):
    """Fitted members that have seen no target label.

    Attributes:
      members: The members.
      on_target: Their outputs on the target, and their weights.
      source_features, features: The adapted features of the source and the target.
      reasons: Why they are weighted so, in sentences.
      shift, assumes, drift: As in `Evidence`.
      scaling: As in `Ensemble`.
    """

    members: list[FittedMember]
    on_target: MemberOutputs
    source_features: np.ndarray
    features: np.ndarray
    reasons: list[str]
    shift: Shift | None
    assumes: tuple[str, ...]
    drift: float
    scaling: Scaling | None = None


class _View(NamedTuple):
    """The members that were fitted to one view, with their outputs, weights and drift there."""

    members: list[FittedMember]
    on_target: MemberOutputs
    drift: float


def fit_weighted(
    choose: MemberChoice,
    sample: Problem,
    whole: Problem | None = None,
    *,
    seed: int,
    head: Any = None,
    progress: Any = None,
) -> Weighted:
    """Fits and weights the members, on what `with_all_rows` gives. `head` is the baseline's."""
    problem = sample.replace(target_y=None)
    shift = evidence.shift_of(problem)
    is_adapted = shift is not None and shift.is_drift
    baseline = Member("source_only", {} if head is None else {"classifier": head})
    names = views.names(problem) if len(problem.source_x) >= MIN_ROWS else [""]
    wanted: list[Member] = []
    chosen: list[Member] = []
    fitted: dict[str, _View] = {}
    for done, name in enumerate(names):
        own = views.restricted(problem, name)
        wanted += (asked := choose(own, is_adapted))
        chosen += (suited := _suited(asked, baseline, own))
        cache = PreprocessingCache(own, whole and views.restricted(whole, name))
        report = progress and functools.partial(_report_part, progress, done, len(names))
        fitted[name] = _fit_view(suited, cache, is_adapted, seed, report)
    leading, scaling, on_views = fitted[names[0]], None, []
    members, on_target = leading.members, leading.on_target
    if names != [""]:
        fitted[""] = _fit_view([baseline], PreprocessingCache(problem, whole), False, seed, None)
        members, on_target, shares = _joined(fitted, problem, is_adapted)
        leading = fitted[max(names, key=shares.__getitem__)]
        scaling = views.scaling(problem, shares, has_drifted=is_adapted)
        listed = ", ".join(f"the {name} {shares[name]:.0%}" for name in names)
        on_views = [f"Each member sees one view of the rows. The views' weights are: {listed}."]

    drift = leading.drift
    if is_adapted:
        reason, assumes = _explain_shift(problem, drift)
        reasons = [f"{len(members)} members are weighted by how they do on held-out source rows."]
        reasons += [reason, *on_views]
    else:
        reason, assumes = _explain_no_drift(shift)
        reasons = [reason, "The members were stacked on held-out source rows.", *on_views]
    if whole is not None and len(whole.source_x) > len(problem.source_x):
        rest = (
            "Boosting trains on all of them, and the others"
            if any(one.all_rows for one in chosen)
            else "The members train"
        )
        reasons.append(
            f"The source has {len(whole.source_x):,} distinct rows. {rest} on a sample of "
            f"{len(problem.source_x):,}."
        )
    if unsuited := [one.config().method.name for one in wanted if not one.suits(problem)]:
        reasons.append(
            f"Left out as unsuited to this problem: {', '.join(dict.fromkeys(unsuited))}."
        )
    transform = members[0].predictor.transform
    features = transform(problem.source_x, domain="source"), transform(problem.target_x)
    return Weighted(members, on_target, *features, reasons, shift, assumes, drift, scaling)


def _suited(wanted: Sequence[Member], baseline: Member, problem: Problem) -> list[Member]:
    """Those members that suit the problem, and then the baseline."""
    others = [member for member in wanted if member.suits(problem)]
    if not others:
        raise ShiftaxError(
            "No member of the ensemble suits this problem. For regression, a method of your own "
            "needs Method.of(..., regresses=True)."
        )
    others += [Member("source_only")] if baseline.settings else []
    return [*others, baseline] if len(problem.source_x) >= MIN_ROWS else [baseline]


def _report_part(progress: Any, parts_done: int, parts: int, done: int, total: int) -> None:
    progress(parts_done * total + done, parts * total)


def _fit_view(
    chosen: list[Member], cache: PreprocessingCache, is_adapted: bool, seed: int, progress: Any
) -> _View:
    """Takes what `_suited` gives."""
    problem, drift = cache.problem, 0.0
    *others, baseline = fit_members(chosen, cache, seed=seed, progress=progress)
    members = [*others, baseline._replace(is_baseline=True)]
    equal = Ensemble(tuple(member.predictor for member in members), np.ones(len(members)))
    outputs = equal.member_outputs(problem.target_x).outputs
    if not is_adapted:
        member_weights = weights.by_stacking(members, problem)
    elif problem.num_classes:
        drift = cache.drift()
        member_weights = weights.for_classes(members, outputs, problem, drift)
    else:
        drift = domains.drift_probability(problem)
        member_weights = weights.for_regression(members, drift)
    return _View(members, MemberOutputs(outputs, member_weights), drift)


def _joined(
    fitted: dict[str, _View], problem: Problem, is_adapted: bool
) -> tuple[list[FittedMember], MemberOutputs, dict[str, float]]:
    """All views' members, those of the heaviest first, with their outputs; and the views' weights.

    The view "" holds the baseline on all columns.
    """
    members = {name: views.widened(view.members, problem, name) for name, view in fitted.items()}
    if is_adapted:
        named = {name: view for name, view in fitted.items() if name}
        found = weights.for_views([view[:2] for view in named.values()], problem)
        shares = dict(zip(named, found.tolist(), strict=True)) | {"": 0.0}
        each = {name: shares[name] * view.on_target.weights for name, view in fitted.items()}
    else:
        stacked = weights.by_stacking([one for own in members.values() for one in own], problem)
        ends = np.cumsum([*map(len, members.values())])
        each = dict(zip(fitted, np.split(stacked, ends[:-1]), strict=True))
        shares = {name: float(own.sum()) for name, own in each.items()}
    order = sorted(fitted, key=lambda name: -shares[name])
    outputs = np.concatenate([fitted[name].on_target.outputs for name in order])
    on_target = MemberOutputs(outputs, np.concatenate([each[name] for name in order]))
    return [one for name in order for one in members[name]], on_target, shares


def finished(weighted: Weighted, sample: Problem, seed: int) -> Ensemble:
    """The weighted members as an ensemble, with the prior corrected and target labels learned."""
    members, on_target, reasons = weighted.members, weighted.on_target, list(weighted.reasons)
    shift, features, member_weights = weighted.shift, weighted.features, on_target.weights
    source_score = float(member_weights @ [member.validation.score for member in members])
    errors = np.tensordot(member_weights, [member.validation.errors for member in members], 1)
    held_out, shares, factors = validation.outputs_of(errors, sample), None, None
    if sample.num_classes:
        drift = weighted.drift if shift and shift.is_drift else None
        shares = class_shares.posterior(sample, held_out, on_target.pooled(), drift)
        if shift and shift.is_found and sample.target_shares is None:
            factors = class_shares.prior_factors(
                sample, on_target.pooled(), shares.mean, is_drift=shift.is_drift
            )
    predictors = tuple(member.predictor for member in members)
    ensemble = Ensemble(predictors, member_weights, factors, scaling=weighted.scaling)
    outputs = label_free = ensemble.combined(on_target.outputs, sample.target_x, features)

    is_labelled, label_weights = sample.is_labelled, None
    if is_labelled.any():
        learned, out_of_fold = correction.fit(sample, on_target, features, source_score)
        ensemble, member_weights = (
            dataclasses.replace(ensemble, correction=learned),
            learned.weights,
        )
        if sample.num_classes:
            forest, voted = correction.fit_forest(sample, weighted.source_features, features, seed)
            is_new, unlearned = sample.source_shares == 0, label_free[is_labelled]
            is_wrong = unlearned.argmax(axis=1) != sample.target_y[is_labelled]
            part = correction.label_free_part(is_wrong, source_score)
            ensemble = dataclasses.replace(
                ensemble, forest=forest, label_free_part=part, is_new=is_new
            )
            out_of_fold = correction.mixed(out_of_fold, voted, unlearned, part, is_new)
            label_weights = active_learning.label_weights(
                on_target.outputs, features, sample.target_weights, is_labelled
            )
        outputs = ensemble.combined(on_target.outputs, sample.target_x, features)
        outputs[is_labelled] = out_of_fold
        what = "the weights, the class shares" if sample.num_classes else "the offset, the gain"
        reasons.append(f"The target labels then corrected {what} and the predictions near them.")

    baseline = [member.is_baseline for member in members].index(True)
    found = Evidence(
        problem=sample,
        outputs=outputs,
        label_free=label_free,
        members=on_target,
        are_own_members=True,
        source_score=source_score,
        held_out=held_out,
        baseline=members[baseline].predictor,
        unadapted=on_target.outputs[baseline],
        shift=shift,
        assumes=weighted.assumes,
        drift=weighted.drift,
        shares=shares,
        class_factors=factors,
        label_weights=label_weights,
    )
    ranking = [
        _ranked(members[at], member_weights[at], sample)
        for at in np.argsort(-member_weights, kind="stable")
    ]
    return dataclasses.replace(ensemble, explanation=Explanation(ranking, reasons, found))


def distilled(ensemble: Ensemble, whole: Problem, seed: int) -> student.Student:
    """The student that is shipped, with the ensemble's explanation and its own outputs in that."""
    assert ensemble.explanation is not None
    found = ensemble.explanation.evidence
    problem, shipped = found.problem, None
    is_single = np.count_nonzero(ensemble.weights) == 1 and ensemble.correction is None
    if is_single and not projection.is_needed(whole):
        only = ensemble.members[ensemble.weights.argmax()]
        shipped = student.of_linear(only, ensemble.class_factors)
    if shipped is None:
        first = ensemble.members[0]
        assert isinstance(first, Pipeline | student.Student)
        has_drifted = found.shift is not None and found.shift.is_drift
        scaling = ensemble.scaling or first.scaling
        shipped = student.distil(ensemble, scaling, whole, has_drifted=has_drifted, seed=seed)
    # The student has seen the labelled rows' labels, so those keep their out-of-fold outputs.
    outputs = np.where(
        problem.is_labelled[:, None], found.outputs, shipped.predict(problem.target_x)
    )
    explanation = ensemble.explanation._replace(
        evidence=found._replace(outputs=outputs),
        teacher=dataclasses.replace(ensemble, explanation=None),
    )
    return dataclasses.replace(shipped, explanation=explanation)


def _ranked(member: FittedMember, weight: float, problem: Problem) -> dict[str, Any]:
    score = member.validation.score
    scored = {"source validation": score} if problem.num_classes else {"source error": score**0.5}
    return {"candidate": member.description, "weight": float(weight), **scored}


def _explain_no_drift(shift: Shift | None) -> tuple[str, tuple[str, ...]]:
    """The reason for aligning nothing, and what that assumes."""
    if shift is None:
        reason = f"Under {MIN_ROWS} distinct rows in a domain are too few to adapt to."
        return reason, (contract.SAME_RULE,)
    if not shift.is_label_shift:
        return "No shift was found.", (contract.SAME_RULE,)
    reason = (
        "Other class shares explain the target, so the prior was corrected and nothing aligned."
    )
    return reason, (contract.SAME_CLASSES,)


def _explain_shift(problem: Problem, drift: float) -> tuple[str, tuple[str, ...]]:
    """The reason for the weights, and what they assume."""
    if problem.num_classes is None:
        reason = (
            f"Members that undo the move in the features' means were given {drift:.0%} of the "
            "weight: the further a move is from the source's own pattern, the likelier it is the "
            "instrument's."
        )
        cause = "the instrument did, and the labels' mean did not"
        if drift <= 0.5:
            cause = "the labels did, and the instrument did not"
        return reason, (f"the features' means moved because {cause}",)
    reason = (
        f"A typical feature has drifted by {drift:.2g} standard deviations. The further that is, "
        "the less weight have the members that assume no drift."
    )
    looks = "each class looks as it does in the source, but for a drift in the features"
    if problem.target_shares is not None:
        return reason, (looks, "the class shares that were given are right")
    reason += " Those that keep the source's class shares count less if the others see them change."
    reason += " The prior was then moved halfway to the estimated class shares."
    return reason, (looks, "the target's class mix is not far from the source's")
