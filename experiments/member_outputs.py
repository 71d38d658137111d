"""What the studies of `auto` share: its members' outputs on each task, computed only once."""

import pickle
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from absl import flags

from shiftax import fitting
from shiftax.benchmarks import suites
from shiftax.benchmarks.tasks import Origin, Task
from shiftax.diagnostics import rmse, validation
from shiftax.diagnostics.calibration import Calibrated
from shiftax.diagnostics.evidence import Evidence
from shiftax.diagnostics.validation import Validation
from shiftax.ensemble import auto, method
from shiftax.pipeline import MemberOutputs

GROUPS = "natural_shifts,more_tables,tables,tables_skewed"
_SEEDS = flags.DEFINE_list("seeds", "1,2", "The methods were developed with seed 0.")
_STORE = flags.DEFINE_string(
    "store", "runs/member_outputs", "Keeps the outputs, as pickles. Empty it if a member changes."
)


class Stored(NamedTuple):
    """The members' outputs on the whole target of one task. Regression labels are z-scores."""

    group: str
    suite: str
    name: str
    seed: int
    task: Task
    weighted: method.Weighted
    support: np.ndarray | None

    @property
    def key(self) -> dict[str, object]:
        family = Path(self.suite.removesuffix(suites.SKEWED)).name
        return {"group": self.group, "suite": family, "task": self.name, "seed": self.seed}

    @property
    def members(self) -> MemberOutputs:
        return self.weighted.on_target

    def finished(self, task: Task) -> tuple[Calibrated, Evidence]:
        """The ensemble under the task's target labels and shares, and its evidence."""
        new = ((0, 0), (0, (task.problem.num_classes or 1) - self.members.outputs.shape[2]))
        weighted = self.weighted._replace(  # No member predicts a class that only the labels have.
            on_target=self.members._replace(outputs=np.pad(self.members.outputs, ((0, 0), *new))),
            members=[
                one._replace(validation=Validation(score, np.pad(errors, new)))
                for one in self.weighted.members
                for score, errors in [one.validation]
            ],
        )
        ensemble = method.finished(weighted, task.problem, self.seed)
        assert ensemble.explanation is not None
        evidence = ensemble.explanation.evidence
        predictor = Calibrated(ensemble, support=self.support)
        return predictor.with_known_shares(task.problem, evidence.outputs), evidence


def every(
    names: Sequence[str], *, regresses: bool = False, told_shares: bool = False
) -> Iterator[Stored]:
    found = [(group, *pair) for group in names for pair in suites.find(group).items()]
    for group, key, suite in found:
        for name in suite.tasks if suite.regresses == regresses else ():
            for seed in map(int, _SEEDS.value):
                file = f"{Path(key).name} {name.replace('->', ' ')} {seed}{' told' * told_shares}"
                if not (path := Path(_STORE.value, file)).exists():
                    with warnings.catch_warnings(action="ignore"):
                        task = suite.load(name, Origin(backbone="dinov2_small"), seed=seed)
                        stored = Stored(group, key, name, seed, *_fit(task, seed, told_shares))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(pickle.dumps(stored))
                yield pickle.loads(path.read_bytes())


def _fit(task: Task, seed: int, told: bool) -> tuple[Task, method.Weighted, np.ndarray | None]:
    problem, truth, support = fitting.standardised(task.problem), task.truth, None
    if problem.num_classes is None:
        mean, spread = fitting.label_scale(task.problem)
        truth, support = (truth - mean) / spread, (rmse.support(task.problem) - mean) / spread
    if told:
        problem = problem.replace(target_shares=task.actual_shares)
    sample, whole = validation.with_all_rows(problem, seed)
    weighted = method.fit_weighted(auto.members, sample, whole, seed=seed)
    predictors = tuple(member.predictor for member in weighted.members)
    ensemble = method.Ensemble(predictors, weighted.on_target.weights)
    # The studies need no predictor, and the trees would fill the disk.
    bare = [one._replace(predictor=None) for one in weighted.members]  # type: ignore[arg-type]
    weighted = weighted._replace(
        members=bare,
        on_target=ensemble.member_outputs(problem.target_x),
        features=ensemble.transform(problem.target_x),
    )
    target = {name: value for name, value in vars(problem).items() if name.startswith("target")}
    return Task(sample.replace(**target), truth), weighted, support


def brier(probabilities: np.ndarray, task: Task) -> float:
    """The Brier score, summed over the classes, of which the last holds all that are unknown."""
    known, classes = task.truth >= 0, probabilities.shape[1]
    labels = np.eye(classes + 1)[np.minimum(task.truth[known], classes)]
    return float(np.square(np.pad(probabilities[known], ((0, 0), (0, 1))) - labels).sum(1).mean())


def over_suites(rows: pd.DataFrame, by: list[str], *, is_geometric: bool = False) -> pd.DataFrame:
    """For each seed, the mean over suites of the mean over a suite's tasks."""
    means = rows.drop(columns="task").groupby([*by, "seed", "suite"]).mean(numeric_only=True)
    if is_geometric:
        return np.exp(np.log(means).groupby([*by, "seed"]).mean())
    return means.groupby([*by, "seed"]).mean()


def show(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)
