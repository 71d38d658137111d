"""Evidence on a named method, which has no other candidates to be compared with."""

from collections.abc import Callable

import numpy as np

from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.tuning import candidates, shifts, validation
from shiftax.tuning.auto import Panel
from shiftax.tuning.candidates import Candidate
from shiftax.tuning.evidence import Evidence
from shiftax.tuning.pipelines import Pipeline
from shiftax.tuning.recipes import Recipe

# Each costs a fit.
FOLDS = 4


def hear(
    recipe: Recipe,
    pipeline: Pipeline,
    problem: Problem,
    refit: Callable[[Problem], Pipeline],
    *,
    seed: int,
) -> Evidence:
    """The witnesses are the method's head, on the domains as they are and on their own z-scores."""
    plain, is_small = (
        problem.replace(target_y=None),
        min(len(problem.source_x), len(problem.target_x)) < MIN_ROWS,
    )
    usual = candidates.baseline(plain)
    own = usual if is_small else candidates.baseline(plain, recipe.settings.get("classifier"))
    unaligned = candidates.supervised(own, plain, seed=seed)

    def beside(other: Recipe, fitted: Pipeline | None = None) -> Candidate:
        return Candidate.of(other, fitted or other.fit(plain, seed=seed), unaligned.validation)

    is_usual = own.settings["classifier"] == usual.settings["classifier"]
    baseline = unaligned if is_usual else beside(usual)
    aligned = beside(Recipe(own.method, ("domain_zscore",), own.settings))
    heard = [beside(recipe, pipeline), unaligned, aligned]

    is_shifted = is_small or shifts.measure(problem.source_x, problem.target_x).is_found
    panel = Panel(heard, np.full(3, 1 / 3), baseline, is_shifted, [], recipe.method.assumes)
    poll, labelled = (
        panel.vote.poll(problem.target_x, with_features=False),
        np.flatnonzero(problem.is_labelled),
    )
    beliefs = poll.opinions[0]  # A view, so that the poll too forgets what the method learned.
    dealt = validation.folds(problem.target_y[labelled], FOLDS) if len(labelled) else labelled
    for fold in np.unique(dealt):
        held, known = labelled[dealt == fold], problem.target_y.copy()
        known[held] = -1 if problem.num_classes else np.nan
        beliefs[held] = refit(problem.replace(target_y=known)).predict(problem.target_x[held])
    return Evidence(problem, panel, poll, beliefs, baseline.pipeline.predict(problem.target_x))
