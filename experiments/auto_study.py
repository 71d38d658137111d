"""How well `auto` does, and how well with its rule picked again without the suite in question.

    python experiments/auto_study.py [--suites=natural_shifts] [--told_shares]

Target labels score, and pick the rule for "left out" on the other suites.
"""

import itertools

import numpy as np
import pandas as pd
from absl import app, flags

import member_outputs
from shiftax.benchmarks import evaluation
from shiftax.ensemble import weights

_SUITES = flags.DEFINE_list("suites", member_outputs.GROUPS, "As in a config.")
_TOLD = flags.DEFINE_bool("told_shares", False, "Gives auto the target's actual class shares.")
_HARM = 2
# Each constant at a half of its shipped value, at that value, and at twice it.
_RULES = [
    weights.Rule(*np.multiply(weights.Rule(), factors))
    for factors in itertools.product((0.5, 1, 2), repeat=len(weights.Rule()))
]


def _accuracies(stored: member_outputs.Stored) -> dict[object, float]:
    weighted, task, outputs = stored.weighted, stored.task, stored.members.outputs

    def accuracy(probabilities: np.ndarray) -> float:
        return evaluation.score(probabilities, task)["accuracy"]

    def under(rule: weights.Rule) -> float:
        members = stored.members
        if weighted.shift and weighted.shift.is_drift:
            shares = weights.for_classes(
                weighted.members, outputs, task.problem, weighted.drift, rule
            )
            members = members._replace(weights=shares)
        reweighted = stored._replace(weighted=weighted._replace(on_target=members))
        predictor, evidence = reweighted.finished(task)
        return accuracy(predictor.correct(evidence.outputs))

    return {
        "no adaptation": accuracy(outputs[-1]),
        "auto": under(weights.Rule()),
        "oracle": max(map(accuracy, outputs)),
        **dict(enumerate(map(under, _RULES))),
    }


def main(_: list[str]) -> None:
    every = member_outputs.every(_SUITES.value, told_shares=_TOLD.value)
    rows = pd.DataFrame([{**stored.key, **_accuracies(stored)} for stored in every])
    tried = list(range(len(_RULES)))
    for suite in rows.suite.unique():
        others = rows[(rows.suite != suite) | (rows.suite.nunique() == 1)]
        best = member_outputs.over_suites(others, ["group"])[tried].mean().idxmax()
        rows.loc[rows.suite == suite, "left out"] = rows[best]
    shown = ["no adaptation", "auto", "left out", "oracle"]
    member_outputs.show("Accuracy", rows.groupby(["group", "suite"])[shown].mean())
    means = member_outputs.over_suites(rows, ["group"])[shown]
    member_outputs.show("Mean over suites", means.groupby("group").agg(["mean", "std"]))
    is_harmed = rows[shown[1:3]].lt(rows["no adaptation"] - _HARM, axis=0)
    harms = is_harmed.groupby([rows.group, rows.seed]).sum()
    member_outputs.show(f"Tasks more than {_HARM} points under no adaptation", harms.unstack())


if __name__ == "__main__":
    app.run(main)
