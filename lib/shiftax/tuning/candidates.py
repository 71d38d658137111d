"""The candidates of the automatic choice: a few learners, on a few alignments of the domains."""

from typing import Any, NamedTuple

from shiftax import methods
from shiftax.problem import Problem
from shiftax.tuning.pipelines import Pipeline
from shiftax.tuning.recipes import Recipe
from shiftax.tuning.validation import Validation, on_source


class Learner(NamedTuple):
    """A method with its settings, and the supervised learner that is validated in its place.

    One that `holds_mix` pushes its predictions towards the source's class shares.
    """

    method: str
    settings: dict[str, Any]
    stand_in: str
    holds_mix: bool = False


_SELF_TRAINING = {"iterations": 8, "cost": 5.0, "balance": 0.7, "balance_classes": False}
LEARNERS = {
    "logistic": Learner("source_only", {"cost": 5.0}, "logistic"),
    "ridge": Learner("source_only", {"classifier": "ridge"}, "ridge"),
    "kernel": Learner("source_only", {"classifier": "kernel_ridge"}, "kernel"),
    "trees": Learner("source_only", {"classifier": "trees"}, "trees"),
    "held self-training": Learner("self_training", _SELF_TRAINING, "logistic", True),
    "held graph": Learner("graph", {}, "kernel", True),
    "free graph": Learner("graph", {"balance": 0.7, "own_shares": 1.0}, "kernel"),
}

# The learners on each alignment. The very first gives the model its features.
Lineup = dict[str, tuple[str, ...]]
_SUPERVISED, _HELD = ("kernel", "trees"), ("held graph", "held self-training")
SHIFTED: Lineup = {
    "domain_mix": (*_SUPERVISED, *_HELD, "free graph"),
    "domain": ("held graph",),
    "source": ("logistic", *_SUPERVISED, *_HELD, "free graph"),
}
SHARES_KNOWN: Lineup = dict.fromkeys(("domain_mix", "source"), ("logistic", *_SUPERVISED, *_HELD))
UNSHIFTED: Lineup = {"source": ("logistic", *_SUPERVISED)}
NUMBERS: Lineup = dict.fromkeys(("offset", "domain"), ("ridge", *_SUPERVISED))
NUMBERS["source"] = _SUPERVISED  # Its ridge is the baseline, which always votes.
# With fewer rows in a class, self-training's quotas are a row or two, and it is slow besides.
_ROWS_OF_A_CLASS = 10


class Candidate(NamedTuple):
    """`validation` is that of its stand-in."""

    description: str
    is_aligned: bool
    pipeline: Pipeline
    validation: Validation
    holds_mix: bool = False

    @staticmethod
    def of(
        recipe: Recipe, pipeline: Pipeline, validation: Validation, holds_mix: bool = False
    ) -> "Candidate":
        return Candidate(
            recipe.describe(), recipe.scales_by_domain, pipeline, validation, holds_mix
        )


def baseline(problem: Problem, head: Any = None) -> Recipe:
    """No adaptation: a linear model, or the given head, on the source's z-scores."""
    given = {} if head is None else {"classifier": head}
    return Recipe.of(methods.get("source_only"), **given).suited_to(problem)


def supervised(recipe: Recipe, problem: Problem, *, seed: int) -> Candidate:
    scaling, scaled = recipe.scale(problem)
    pipeline = recipe.fit_scaled(scaling, scaled, seed=seed)
    return Candidate.of(recipe, pipeline, on_source(recipe, scaled, seed=seed))


def line_up(problem: Problem, *, is_shifted: bool) -> list[tuple[str, str]]:
    """The alignment and the learner of each candidate that suits the problem."""
    if problem.num_classes is None:
        lineup = NUMBERS if is_shifted else {"source": NUMBERS["source"]}
    elif not is_shifted:
        lineup = UNSHIFTED
    else:
        lineup = SHIFTED if problem.target_shares is None else SHARES_KNOWN
    is_sparse = len(problem.target_x) < _ROWS_OF_A_CLASS * (problem.num_classes or 0)
    return [
        (alignment, learner)
        for alignment, learners in lineup.items()
        for learner in learners
        if not (is_sparse and LEARNERS[learner].method == "self_training")
    ]
