"""Combines methods into one: fits and weights them, learns from target labels, and distils."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from shiftax import threads
from shiftax.diagnostics import evidence, validation
from shiftax.diagnostics.evidence import Evidence
from shiftax.ensemble import correction, student, weights
from shiftax.ensemble.correction import Correction
from shiftax.ensemble.members import FittedMember, Member, PreprocessingCache, fit_members
from shiftax.errors import ShiftaxError
from shiftax.methods import Method, contract
from shiftax.pipeline import MemberOutputs, Pipeline, Predictor, in_batches
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem, Rows
from shiftax.pytrees import pytree
from shiftax.settings import Setting
from shiftax.shallow import heads

# Gives the members for a problem, and for whether its domains differ.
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
      correction: What target labels taught, if there were any.
      explanation: It is not needed to predict, and is not saved.
    """

    members: tuple[Predictor, ...]
    weights: np.ndarray
    correction: Correction | None = None
    explanation: Explanation | None = None

    def predict(self, x: Rows) -> np.ndarray:
        def on_batch(rows: np.ndarray) -> np.ndarray:
            members = self.member_outputs(rows)
            if self.correction is None:
                return members.pooled()
            return self.correction(members.outputs, self.transform(rows))

        return in_batches(on_batch, x)

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        if len(self.members) > 1 or self.correction:  # Only a model of format 1 or 2 holds these.
            raise ShiftaxError("This model was saved before shiftax had `apply`. Fit it again.")
        return self.members[0].apply(x, origin)

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return self.members[0].transform(x, domain=domain)

    def member_outputs(self, x: Rows) -> MemberOutputs:
        jobs = [functools.partial(member.predict, x) for member in self.members]
        return MemberOutputs(np.stack([*threads.run(jobs)], dtype=float), np.asarray(self.weights))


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
        that gives them from the problem, and from whether its domains differ. Members that need
        classes are left out in regression.
      summary: One line, for `shiftax list`.
    """
    listed = [] if callable(members) else _checked(members)

    def choose(problem: Problem, is_shifted: bool) -> list[Member]:
        return _checked(members(problem, is_shifted)) if callable(members) else listed

    def fit(
        problem: Problem, *, seed: int, classifier: Any = None, progress: Any = None
    ) -> student.Student:
        sample = validation.subsample(problem, int(seed))
        weighted = fit_weighted(choose, sample, seed=int(seed), head=classifier, progress=progress)
        return distilled(with_labels(weighted, sample), int(seed))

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
      features: The target's adapted features, [m, d].
      reasons: Why they are weighted so, in sentences.
      is_shifted, assumes, drift: As in `Evidence`.
    """

    members: list[FittedMember]
    on_target: MemberOutputs
    features: np.ndarray
    reasons: list[str]
    is_shifted: bool
    assumes: tuple[str, ...] = (contract.SAME_RULE,)
    drift: float = 0.0


def fit_weighted(
    choose: MemberChoice, sample: Problem, *, seed: int, head: Any = None, progress: Any = None
) -> Weighted:
    """Fits and weights the members on a subsample. The user's own `head` is the baseline."""
    problem = sample.replace(target_y=None)
    is_shifted, is_small = evidence.is_shifted(problem), evidence.is_small(problem)
    is_adapted = is_shifted and not is_small
    baseline = Member("source_only", {} if head is None else {"classifier": head})
    wanted = choose(problem, is_adapted)
    others = [member for member in wanted if member.suits(problem)]
    if not others:
        raise ShiftaxError(
            "No member of the ensemble suits this problem. For regression, a method of your own "
            "needs Method.of(..., regresses=True)."
        )
    others += [] if head is None else [Member("source_only")]
    chosen = [*others, baseline] if len(problem.source_x) >= MIN_ROWS else [baseline]

    cache = PreprocessingCache(problem)
    fitted = fit_members(chosen, cache, seed=seed, progress=progress)
    members = [
        one._replace(is_baseline=member is baseline)
        for member, one in zip(chosen, fitted, strict=True)
    ]
    equal = Ensemble(tuple(member.predictor for member in members), np.ones(len(members)))
    outputs = equal.member_outputs(problem.target_x).outputs

    drift, assumes = 0.0, Weighted._field_defaults["assumes"]
    if is_adapted:
        if problem.num_classes:
            drift = cache.drift()
            member_weights = weights.for_classes(members, outputs, problem, drift)
        else:
            drift = weights.drift_probability(problem)
            member_weights = weights.for_regression(members, drift)
        reason, assumes = _explain_shift(problem, drift)
        reasons = [f"{len(members)} members are weighted by how they do on held-out source rows."]
        reasons.append(reason)
    else:
        member_weights = weights.by_stacking(members, problem)
        reasons = ["No shift was found.", "The members were stacked on held-out source rows."]
        if is_small:
            reasons = [f"Under {MIN_ROWS} distinct rows in a domain are too few to adapt to."]
    if unsuited := [one.config().method.name for one in wanted if not one.suits(problem)]:
        reasons.append(
            f"Left out as unsuited to this problem: {', '.join(dict.fromkeys(unsuited))}."
        )
    on_target, features = MemberOutputs(outputs, member_weights), equal.transform(problem.target_x)
    return Weighted(members, on_target, features, reasons, is_shifted, assumes, drift)


def with_labels(weighted: Weighted, sample: Problem) -> Ensemble:
    """The ensemble of the weighted members, corrected by the subsample's target labels, if any."""
    members, on_target, reasons = weighted.members, weighted.on_target, list(weighted.reasons)
    ensemble = Ensemble(tuple(member.predictor for member in members), on_target.weights)
    source_score = float(on_target.weights @ [member.validation.score for member in members])
    outputs, member_weights = on_target.pooled(), on_target.weights
    if sample.is_labelled.any():
        learned, held_out = correction.fit(sample, on_target, weighted.features, source_score)
        ensemble = dataclasses.replace(ensemble, correction=learned)
        outputs, member_weights = learned(on_target.outputs, weighted.features), learned.weights
        outputs[sample.is_labelled] = held_out
        what = "the weights, the class shares" if sample.num_classes else "the offset, the gain"
        reasons.append(f"The target labels then corrected {what} and the predictions near them.")

    baseline = [member.is_baseline for member in members].index(True)
    found = Evidence(
        problem=sample,
        outputs=outputs,
        members=on_target,
        are_own_members=True,
        source_score=source_score,
        baseline=members[baseline].predictor,
        unadapted=on_target.outputs[baseline],
        is_shifted=weighted.is_shifted,
        assumes=weighted.assumes,
        drift=weighted.drift,
    )
    ranking = [
        _ranked(members[at], member_weights[at], sample)
        for at in np.argsort(-member_weights, kind="stable")
    ]
    return dataclasses.replace(ensemble, explanation=Explanation(ranking, reasons, found))


def distilled(ensemble: Ensemble, seed: int) -> student.Student:
    """The student that is shipped, with the ensemble's explanation and its own outputs in that."""
    assert ensemble.explanation is not None
    found = ensemble.explanation.evidence
    problem, shipped = found.problem, None
    if np.count_nonzero(ensemble.weights) == 1 and ensemble.correction is None:
        shipped = student.of_linear(ensemble.members[ensemble.weights.argmax()])
    if shipped is None:
        first = ensemble.members[0]
        assert isinstance(first, Pipeline | student.Student)
        is_shifted = found.is_shifted and not evidence.is_small(problem)
        shipped = student.distil(ensemble, first.scaling, problem, is_shifted=is_shifted, seed=seed)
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
    return reason, (looks, "the target's class mix is not far from the source's")
