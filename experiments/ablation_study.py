"""What each part of `auto` gains: its members, its weights, and its use of twenty labels.

    python experiments/ablation_study.py [--suites=natural_shifts]

Each part is taken out in turn from the ensemble before distillation. A figure is the change that
this makes. Nothing here is fitted to target labels but the constants of the weights, and the last
row picks those again without the suite in question. estimate_study.py ablates the estimate.
"""

import itertools
from collections.abc import Iterator, Mapping
from unittest import mock

import numpy as np
import pandas as pd
from absl import app, flags

import member_outputs
import studies
from member_outputs import Stored
from shiftax.benchmarks import evaluation
from shiftax.diagnostics import active_learning, constants
from shiftax.ensemble import weights
from shiftax.methods.predictors import MemberOutputs

_SEEDS = flags.DEFINE_list("seeds", "0", "What is kept was chosen with seeds 0 to 2, and 5.")
_LABELS = 20
# The constants under which a part does nothing.
_WEIGHTS: dict[str, Mapping] = {
    "source accuracy": {"TEMPERATURE": np.inf},
    "factor for no drift": {"UNALIGNED_FACTOR": 1},
    "its decay with the drift": {"DRIFT_SCALE": np.inf},
    "factor for a fixed prior": {"FIXED_PRIOR_FACTOR": 1},
    "its decay with the change": {"SHARE_SCALE": np.inf},
    "margins' ratio": {"MARGIN_POWER": 0},
    "its fall with agreement": {"DISAGREEMENT": 1e-9},
    "veto": {"COLLAPSE_GAIN": np.inf},
    "prior's correction under a drift": {"STEP_UNDER_DRIFT": 0},
}
_LEARNING: dict[str, Mapping] = {
    "members' new weights": {"LOG_WEIGHT_PER_HIT": 0},
    "label-free part": {"MOST_LABEL_FREE": 0},
    "kernel on features": {"CLASS_KERNEL": np.multiply(constants.CLASS_KERNEL, [1, 0, 1, 1, 1, 1])},
    "kernel on outputs": {"CLASS_KERNEL": np.multiply(constants.CLASS_KERNEL, [1, 1, 1, 0, 1, 1])},
}
_PICKED = "TEMPERATURE", "DRIFT_SCALE", "SHARE_SCALE", "MARGIN_POWER"
_GRID = [
    {name: factor * getattr(constants, name) for name, factor in zip(_PICKED, factors, strict=True)}
    for factors in itertools.product((0.5, 1, 2), repeat=len(_PICKED))
]


def _accuracy(
    stored: Stored, changes: Mapping = {}, *, without: str = "", rows: object = ()
) -> float:
    """With other constants, without a member, or with the labels of these rows."""
    weighted, task = stored.weighted, stored.task.with_labels(np.asarray(rows))
    is_kept = np.array(stored.names) != without
    members = [*itertools.compress(weighted.members, is_kept)]
    outputs = weighted.on_target.outputs[is_kept]
    with mock.patch.dict(vars(constants), changes):
        if weighted.shift and weighted.shift.is_drift:
            found = weights.for_classes(members, outputs, stored.task.problem, weighted.drift)
        else:
            found = weights.by_stacking(members, stored.task.problem)
        weighted = weighted._replace(members=members, on_target=MemberOutputs(outputs, found))
        evidence = stored._replace(weighted=weighted).finished(task)[1]
    return evaluation.score(evidence.outputs, task)["accuracy"]


def _changes(stored: Stored, seed: int) -> Iterator[tuple[object, float]]:
    yield "whole ensemble", (whole := _accuracy(stored))
    for name in stored.names[:-1]:
        yield f"member: {name}", _accuracy(stored, without=name) - whole
    for name, changes in _WEIGHTS.items():
        yield f"weights: {name}", _accuracy(stored, changes) - whole
    for at, changes in enumerate(_GRID):
        yield at, _accuracy(stored, changes) - whole

    size, weighted = len(stored.task.truth), stored.weighted
    seen = weighted.on_target, weighted.features, stored.task.problem.target_weights
    rows = active_learning.centres(*seen, _LABELS, np.zeros(size, bool))
    yield "with twenty labels", (whole := _accuracy(stored, rows=rows))
    for name, changes in _LEARNING.items():
        yield f"labels: {name}", _accuracy(stored, changes, rows=rows) - whole
    drawn = np.random.default_rng(seed).permutation(size)[:_LABELS]
    yield "labels: choice of rows", _accuracy(stored, rows=drawn) - whole


def main(_: list[str]) -> None:
    every = studies.runs(_SEEDS.value)
    rows = pd.DataFrame(
        [run.key | dict(_changes(member_outputs.of(run), run.seed)) for run in every]
    )
    rows, tried = rows.fillna(0).copy(), list(range(len(_GRID)))
    for suite in rows.suite.unique():
        others = rows[(rows.suite != suite) | (rows.suite.nunique() == 1)]
        best = studies.over_suites(others, ["group"])[tried].mean().idxmax()
        rows.loc[rows.suite == suite, "with the suite left out"] = rows[best]
    means = studies.over_suites(rows.drop(columns=tried), ["group"]).groupby("group").mean()
    studies.show("Accuracy, and its change without a part", means.T.sort_index(), 2)


if __name__ == "__main__":
    app.run(main)
