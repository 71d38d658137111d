"""A fitted vote with its reasons, and the last steps that every vote takes."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from shiftax.preprocessing.steps import Sample
from shiftax.problem import Problem
from shiftax.tuning import accuracies, lessons, residuals, shares
from shiftax.tuning.auto import Panel
from shiftax.tuning.evidence import Assessment, Evidence
from shiftax.tuning.polls import Poll
from shiftax.tuning.votes import Vote


class Choice(NamedTuple):
    """What a plan gives.

    Attributes:
      vote: It predicts.
      ranking: A dict for each candidate, best first: `candidate`, `weight`, and its scores.
      reasons: Why, in sentences.
      details: A named method's own arrays.
      kept: The source rows that a named method trained on.
      evidence: On its quality, if the fit has that at hand.
    """

    vote: Vote
    ranking: list[dict[str, Any]]
    reasons: list[str]
    details: dict[str, np.ndarray] = {}  # noqa: RUF012
    kept: np.ndarray | None = None
    evidence: Evidence | None = None


def label_scale(problem: Problem) -> tuple[float, float]:
    """The mean and the spread of numbers, which every method sees as z-scores."""
    if problem.num_classes:
        return 0.0, 1.0
    labels = Sample(np.asarray(problem.source_y, np.float64)[:, None], problem.source_weights)
    return float(labels.mean()[0]), float(labels.deviation()[0]) or 1.0


def standardised(problem: Problem) -> Problem:
    if problem.num_classes:
        return problem
    (mean, spread), known = label_scale(problem), problem.target_y
    return problem.replace(
        source_y=(problem.source_y - mean) / spread,
        target_y=None if known is None else (known - mean) / spread,
    )


def of_panel(panel: Panel, problem: Problem, poll: Poll) -> Choice:
    """The panel's vote, after learning from any target labels. The poll is of the target."""
    vote, weights, reasons = panel.vote, panel.weights, list(panel.reasons)
    evidence = Evidence(problem, panel, poll, vote.believe(poll), poll.opinions[-1])
    if problem.is_labelled.any():
        places, lesson, held_out = lessons.learn(problem, poll, weights, evidence.validation)
        vote, weights = dataclasses.replace(vote, places=places, lesson=lesson), lesson.weights
        evidence = evidence._replace(beliefs=vote.believe(poll))
        evidence.beliefs[problem.is_labelled] = held_out
        taught = "the weights, the class mix" if problem.num_classes else "the offset, the gain"
        reasons.append(f"The target labels then corrected {taught} and the predictions near them.")
    vote = aimed(vote, problem, evidence.beliefs)
    return Choice(
        vote, panel.ranking(weights, is_number=not problem.num_classes), reasons, evidence=evidence
    )


def aimed(vote: Vote, problem: Problem, beliefs: np.ndarray) -> Vote:
    """Held to the shares that are known, and weighing the classes equally if the metric does."""
    if not needs_aiming(problem):
        return vote
    beliefs, counts = (
        beliefs[problem.target_weights > 0],
        problem.target_weights[problem.target_weights > 0],
    )
    mix, factors = problem.target_shares, np.ones(beliefs.shape[1])
    if mix is None:
        # Part of the source's mix, so that a class that seems absent is not blown up.
        mix = 0.9 * shares.mean(beliefs, counts) + 0.1 * problem.source_shares
    else:
        factors = shares.factors_for(mix, beliefs, counts)
    if problem.metric == "balanced_accuracy":
        factors = factors / np.where(mix > 0, mix, np.inf)
    return dataclasses.replace(vote, factors=factors)


def needs_aiming(problem: Problem) -> bool:
    return problem.target_shares is not None or problem.metric == "balanced_accuracy"


def calibrated(vote: Vote, evidence: Evidence) -> tuple[Vote, Assessment]:
    if evidence.problem.num_classes:
        assessment, power = accuracies.assess(evidence, vote.factors)
        return dataclasses.replace(vote, power=power), assessment
    assessment, noise = residuals.assess(evidence, vote)
    return dataclasses.replace(vote, noise=noise), assessment
