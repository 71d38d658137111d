"""How well `auto` does, and how well with its rule picked again without the suite in question.

    python experiments/auto_study.py [--suites=tables,tables_skewed] [--told_shares]

Target labels score, and pick the rule for "left out" on the other suites.
"""

import itertools

import numpy as np
import pandas as pd
from absl import app, flags

import hearings
from shiftax.runner import evaluation
from shiftax.tuning import choices, weighing

_SUITES = flags.DEFINE_list("suites", "tables,tables_skewed", "As in a config.")
_TOLD = flags.DEFINE_bool("told_shares", False, "Gives auto the target's actual class shares.")
_HARM = 2
# Each constant at a half of its shipped value, at that value, and at twice it.
_RULES = [
    weighing.Rule(*np.multiply(weighing.Rule(), factors))
    for factors in itertools.product((0.5, 1, 2), repeat=len(weighing.Rule()))
]


def _accuracies(heard: hearings.Hearing) -> dict[object, float]:
    panel, problem, opinions = heard.panel, heard.task.problem, heard.poll.opinions

    def accuracy(outputs: np.ndarray) -> float:
        return evaluation.score(outputs, heard.task)["accuracy"]

    def under(rule: weighing.Rule) -> float:
        weights = panel.weights
        if panel.is_shifted:
            weights = weighing.for_classes(panel.candidates, opinions, problem, panel.drift, rule)
        choice = choices.of_panel(panel._replace(weights=weights), problem, heard.poll)
        return accuracy(choice.vote.decide(heard.poll))

    return {
        "no adaptation": accuracy(opinions[-1]),
        "auto": under(weighing.Rule()),
        "oracle": max(map(accuracy, opinions)),
        **dict(enumerate(map(under, _RULES))),
    }


def main(_: list[str]) -> None:
    every = hearings.every(_SUITES.value, told_shares=_TOLD.value)
    rows = pd.DataFrame([{**heard.key, **_accuracies(heard)} for heard in every])
    tried = list(range(len(_RULES)))
    for suite in rows.suite.unique():
        others = rows[(rows.suite != suite) | (rows.suite.nunique() == 1)]
        best = hearings.over_suites(others, ["kind"])[tried].mean().idxmax()
        rows.loc[rows.suite == suite, "left out"] = rows[best]
    shown = ["no adaptation", "auto", "left out", "oracle"]
    hearings.show("Accuracy", rows.groupby(["suite", "kind"])[shown].mean().unstack())
    means = hearings.over_suites(rows, ["kind"])[shown]
    hearings.show("Mean over suites", means.groupby("kind").agg(["mean", "std"]))
    is_harmed = rows[shown[1:3]].lt(rows["no adaptation"] - _HARM, axis=0)
    harms = is_harmed.groupby([rows.kind, rows.seed]).sum()
    hearings.show(f"Tasks more than {_HARM} points under no adaptation", harms.unstack())


if __name__ == "__main__":
    app.run(main)
