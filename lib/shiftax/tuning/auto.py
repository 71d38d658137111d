"""Chooses and combines methods without target labels. docs/choosing.md explains and measures it."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.tuning import candidates
from shiftax.tuning.candidates import BASELINE, Candidate, Workbench
from shiftax.tuning.pipelines import Pipeline
from shiftax.tuning.votes import Vote

# The budget of work, in rows of each domain: every candidate is fitted to a sample, and those
# that vote are fitted again to a larger one.
SEARCH_ROWS = 3000
FINAL_ROWS = 20_000
MAX_VOTERS = 8

# A score is in units of source accuracy. The weights were picked with benchmarks' target labels.
WEIGHTS = {
    "source validation": 1.0,
    "agreement": 0.5,
    "mix risk": -0.7,
    "balance risk": -0.4,
    "drift risk": -0.2,
}
TEMPERATURE = 0.025
MARGIN = 0.01
_MIN_WEIGHT = 0.03


class Choice(NamedTuple):
    """`ranking` has a dict for each candidate, best first: `candidate`, `weight`, its scores."""

    vote: Vote
    ranking: list[dict[str, Any]]
    reasons: list[str]
    details: dict[str, np.ndarray] = {}  # noqa: RUF012
    kept: np.ndarray | None = None


def choose(
    problem: Problem,
    *,
    seed: int,
    progress: Callable[[int, int], None] | None = None,
) -> Choice:
    """Takes raw features, and labels 0..C−1 among which every class occurs."""
    problem = problem.rows(problem.source_weights > 0, problem.target_weights > 0)
    source_x, target_x = problem.source_x, problem.target_x
    everything = Workbench(source_x, problem.source_y, target_x, problem.num_classes or 0, seed)
    if min(len(source_x), len(target_x)) < MIN_ROWS:
        reason = f"Under {MIN_ROWS} rows in a domain are too few to compare methods: no adaptation."
        ranking = [{"candidate": BASELINE.describe(), "weight": 1.0}]
        return Choice(Vote((everything.fit(BASELINE),)), ranking, [reason])

    search = sample(everything, SEARCH_ROWS)
    lineup, fits = candidates.line_up(search), itertools.count(1)

    def done() -> None:
        if progress is not None:
            progress(next(fits), len(lineup.recipes) + MAX_VOTERS)

    found = candidates.examine(search, lineup, done)
    scores = score([candidate.evidence for candidate in found])
    weights = vote_weights(scores)
    order = np.lexsort((-scores, -weights))
    voters = [found[index] for index in order if weights[index]]

    final, pipelines = sample(everything, FINAL_ROWS), []
    for voter in voters:
        bench = everything if voter.recipe is BASELINE else final
        pipeline = voter.pipeline if bench is search else bench.fit(voter.recipe)
        factor = sharpness(voter.probabilities) if len(voters) > 1 else 1.0
        pipelines.append(_sharpened(pipeline, factor))
        done()
    ranking = [
        {"candidate": found[index].recipe.describe(), "weight": float(weights[index])}
        | {"score": float(scores[index]), **found[index].evidence}
        for index in order
    ]
    vote = Vote(tuple(pipelines), tuple(weights[order[: len(voters)]].tolist()))
    return Choice(vote, ranking, _reasons(found, voters, is_sample=search is not everything))


def sample(bench: Workbench, rows: int) -> Workbench:
    """About `rows` rows of each domain, with every class of the source in its share."""
    if max(len(bench.source_x), len(bench.target_x)) <= rows:
        return bench
    random = np.random.default_rng(bench.seed)
    order, labels = random.permutation(len(bench.source_y)), bench.source_y
    classes = (order[labels[order] == label] for label in range(bench.num_classes))
    source = np.concatenate([one[: max(len(one) * rows // len(labels), 3)] for one in classes])
    target = random.permutation(len(bench.target_x))[:rows]
    data = (bench.source_x[source], labels[source], bench.target_x[target])
    return Workbench(*data, bench.num_classes, bench.seed)


def score(
    evidence: Sequence[Mapping[str, float]], weights: Mapping[str, float] = WEIGHTS
) -> np.ndarray:
    return np.array([sum(weights[name] * one[name] for name in weights) for one in evidence])


def vote_weights(scores: np.ndarray) -> np.ndarray:
    """The best few share the vote. The first, the baseline, has it all unless clearly beaten."""
    if scores.max() < scores[0] + MARGIN:
        return np.eye(len(scores))[0]
    weights = scipy.special.softmax(scores / TEMPERATURE)
    weights[np.argsort(-scores, kind="stable")[MAX_VOTERS:]] = 0
    weights[weights < _MIN_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def sharpness(probabilities: np.ndarray) -> float:
    """The factor that makes the median lead in log-odds 2, so that no voter shouts down another."""
    runner_up, winner = np.log(np.sort(probabilities.astype(float), axis=1)[:, -2:] + 1e-30).T
    return float(2 / max(np.median(winner - runner_up), 1e-3))


def _sharpened(pipeline: Pipeline, factor: float) -> Pipeline:
    classifier = pipeline.fitted.classifier.times(factor)
    fitted = dataclasses.replace(pipeline.fitted, classifier=classifier)
    return dataclasses.replace(pipeline, fitted=fitted)


def _reasons(found: list[Candidate], voters: list[Candidate], *, is_sample: bool) -> list[str]:
    rows = f" on about {SEARCH_ROWS:,} rows of each domain" if is_sample else ""
    reasons = [f"{len(found)} candidates were compared{rows}, without target labels."]
    baseline, best = found[0].evidence, voters[0].evidence
    if len(voters) == 1 and voters[0].recipe is BASELINE:
        reasons.append("None scored clearly above no adaptation, which is therefore kept.")
    else:
        reasons.append(
            f"The leader is {voters[0].recipe.describe()}. Its classifier gets "
            f"{best['source validation']:.1%} of held-out source rows right, in the target's "
            f"estimated class mix, and its agreement with the other candidates is "
            f"{best['agreement']:.2f}. No adaptation has {baseline['source validation']:.1%} and "
            f"{baseline['agreement']:.2f}."
        )
    if len(voters) > 1:
        reasons.append(f"The best {len(voters)} vote, with weights that follow their scores.")
    if any(-WEIGHTS["mix risk"] * one.evidence["mix risk"] > TEMPERATURE for one in found):
        reasons.append(
            "The target's classes seem to be mixed differently from the source's, so candidates "
            "that scale each domain by itself were marked down. If you know that the mix is the "
            "same, try source_only with the preprocessing domain_zscore."
        )
    if -WEIGHTS["drift risk"] * baseline["drift risk"] > TEMPERATURE:
        reasons.append(
            "The target lies far from the source, so candidates that scale it by the source "
            "were marked down."
        )
    return reasons
