"""Chooses among a sweep's members without target labels, by the scorers that `select` names.

`information`
    Picks the member whose predictions are confident and varied. It costs nothing.
`agreement`
    Picks the member that agrees most with the others. A killed sweep starts its task again.
`reverse_validation`
    Picks the member whose pseudo-labels train the best linear model for the source. It costs a
    logistic regression for each member, and cannot use images that are read from disk.
`source_validation`
    Picks the member that does best on a held-out third of the source. The sweep runs twice.

The scorers are for classification. `results.csv` gains a column `<scorer>_score` for each. A
further table shows how each scorer's pick does for every task and seed, beside the oracle's, which
is picked with the target's labels. Of members with tied scores the first is taken, and the table's
title says how often that happened.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from shiftax.benchmarks import tasks
from shiftax.diagnostics.validation import HELD_OUT, TRAINS, source_folds
from shiftax.errors import ShiftaxError
from shiftax.problem import Problem
from shiftax.shallow.classifiers import LogisticRegression
from shiftax.tuning import scorers

SCORERS = ("information", "agreement", "reverse_validation", "source_validation")


def scores(
    scorer: str, problem: Problem, outputs: np.ndarray, sweep: Callable[[Problem], np.ndarray]
) -> np.ndarray:
    """Each member's score, [M]. Higher is better, and a member that diverged gets NaN.

    Args:
      scorer: One of SCORERS.
      problem: With its rows scaled.
      outputs: The members' probabilities on its target, [M, m, C].
      sweep: Gives those for another problem.
    """
    is_live, is_sound = problem.target_weights > 0, np.isfinite(outputs).all(axis=(1, 2))
    found, probabilities = np.full(len(outputs), np.nan), outputs[is_sound][:, is_live]
    labels = probabilities.argmax(axis=2)
    if scorer == "information":
        found[is_sound] = [*map(scorers.information, probabilities)]
    elif scorer == "agreement":
        found[is_sound] = scorers.agreement(labels) if len(labels) > 1 else 0
    elif scorer == "reverse_validation":
        if not isinstance(problem.source_x, np.ndarray):
            raise ShiftaxError("reverse_validation needs features, and not images. Choose another.")
        source_x, target_x = (
            x.reshape(len(x), -1).astype(np.float32)
            for x in (problem.source_x, problem.target_x[is_live])
        )
        found[is_sound] = [
            scorers.reverse_validation(
                LogisticRegression(), source_x, problem.source_y, target_x, one
            )
            for one in labels
        ]
    else:  # The sweep runs again without a third of the source, and predicts that.
        held = np.flatnonzero((roles := source_folds(problem)[:, 0]) == HELD_OUT)
        weights = problem.source_weights * (roles == TRAINS)
        part = tasks.with_idle_rows(problem, tasks.taken(problem.source_x, held))
        predicted = sweep(part.replace(source_weights=weights))[:, -len(held) :].argmax(axis=2)
        found[is_sound] = np.mean(predicted == problem.source_y[held], axis=1)[is_sound]
    return found


def picks(runs: pd.DataFrame, measure: str, select: Sequence[str]) -> pd.DataFrame:
    """Of one swept method's runs, the one that each scorer picks for each task and seed.

    `method` becomes the scorer's name. "oracle" picks by the measure, and so with target labels.
    """
    columns = {name: f"{name}_score" for name in select} | {"oracle": measure}
    best = [
        runs.sort_values(column, ascending=False, kind="stable")
        .drop_duplicates(["task", "seed"])
        .sort_index()
        .assign(method=name)
        for name, column in columns.items()
    ]
    return pd.concat(best)


def ties(runs: pd.DataFrame, select: Sequence[str]) -> Iterator[str]:
    """Says of each scorer how often several of one method's members share its best score."""
    for name in select:
        by_pick = runs.groupby(["task", "seed"])[f"{name}_score"]
        is_tied = by_pick.agg(lambda scores: (scores == scores.max()).sum() > 1)
        if is_tied.any():
            yield f"{name} is tied in {is_tied.sum()} of {len(is_tied)} picks, and takes the first"
