"""Fits candidates that differ in what they assume, and lets them vote. See docs/choosing.md."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.shallow import contract
from shiftax.tuning import candidates, shifts, weighing, workbench
from shiftax.tuning.candidates import Candidate
from shiftax.tuning.polls import Poll
from shiftax.tuning.votes import Vote


class Panel(NamedTuple):
    """Fitted candidates with their weights, no adaptation beside them, and the reasons for both."""

    candidates: list[Candidate]
    weights: np.ndarray
    baseline: Candidate
    is_shifted: bool
    reasons: list[str]
    assumes: tuple[str, ...]
    drift: float = 0.0

    @property
    def vote(self) -> Vote:
        return Vote(tuple(one.pipeline for one in self.candidates), tuple(self.weights.tolist()))

    def ranking(self, weights: np.ndarray, *, is_number: bool) -> list[dict[str, Any]]:
        name = "source error" if is_number else "source validation"
        return [
            {"candidate": one.description, "weight": float(weight)}
            | {name: one.validation.score ** (0.5 if is_number else 1)}
            for weight, one in sorted(
                zip(weights, self.candidates, strict=True), key=lambda pair: -pair[0]
            )
        ]


def convene(
    problem: Problem, *, seed: int, own_head: Any, progress: Callable[[int, int], None]
) -> tuple[Panel, Poll]:
    """Takes rows as `samples.of` gives them. No candidate sees a target label.

    The baseline comes last among the candidates. The poll is of the target.
    """
    problem = problem.replace(target_y=None)
    heads = [None] if own_head is None else [None, own_head]
    baselines = [candidates.baseline(problem, head) for head in heads]
    is_small = min(len(problem.source_x), len(problem.target_x)) < MIN_ROWS
    is_shifted = is_small or shifts.measure(problem.source_x, problem.target_x).is_found
    is_adapted, drift = is_shifted and not is_small, 0.0
    if len(problem.source_x) < MIN_ROWS:
        found = [candidates.supervised(baselines[-1], problem, seed=seed)]
    else:
        views, lineup = workbench.Views(problem), candidates.line_up(problem, is_shifted=is_adapted)
        found = workbench.fit(views, lineup, baselines, seed=seed, progress=progress)
    poll = Vote(tuple(one.pipeline for one in found)).poll(problem.target_x)

    if not is_adapted:
        weights = weighing.stacked(found, problem)
    elif problem.num_classes:
        drift = views.drift()
        weights = weighing.for_classes(found, poll.opinions, problem, drift)
    else:
        drift = weighing.chance_of_drift(problem)
        weights = weighing.for_numbers(found, drift)

    assumes: tuple[str, ...] = (contract.SAME_RULE,)
    if is_adapted:
        reason, assumes = (_on_classes if problem.num_classes else _on_numbers)(problem, drift)
        vote = f"{len(found)} candidates vote, by how well their kind does on held-out source rows."
        reasons = [vote, reason]
    elif is_small:
        reasons = [f"Under {MIN_ROWS} distinct rows in a domain are too few: no adaptation."]
    else:
        reasons = ["No shift was found, so nothing was adapted."]
        reasons.append("The learners were weighed on held-out source rows.")
    return Panel(found, weights, found[-1], is_shifted, reasons, assumes, drift), poll


def _on_classes(problem: Problem, drift: float) -> tuple[str, tuple[str, ...]]:
    reason = (
        f"A typical feature has drifted by {drift:.2g} deviations. The further that is, the less "
        "say have the candidates that assume no drift."
    )
    looks = "each class looks as it does in the source, but for a drift in the features"
    if problem.target_shares is not None:
        return reason, (looks, "the class shares that were given are right")
    reason += " Those that keep the source's class mix count less if the others see it changed."
    return reason, (looks, "the target's class mix is not far from the source's")


def _on_numbers(_: Problem, drift: float) -> tuple[str, tuple[str, ...]]:
    reason = (
        f"Candidates that undo the move in the features' means were given {drift:.0%} of the "
        "say: the further off the source's own pattern a move is, the likelier it is the "
        "instrument's."
    )
    cause = "the instrument did, and the labels' mean did not"
    if drift <= 0.5:
        cause = "the labels did, and the instrument did not"
    return reason, (f"the features' means moved because {cause}",)
