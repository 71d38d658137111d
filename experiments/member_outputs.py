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
from shiftax.diagnostics import validation
from shiftax.diagnostics.calibration import Calibrated
from shiftax.diagnostics.evidence import Evidence
from shiftax.ensemble import auto, method
from shiftax.pipeline import MemberOutputs

_SEEDS = flags.DEFINE_integer("seeds", 3, "How many.", lower_bound=1)
_STORE = flags.DEFINE_string(
    "store", "runs/member_outputs", "Keeps the outputs, as pickles. Empty it if a member changes."
)


class Stored(NamedTuple):
    """The members' outputs on the whole target of one task. Regression labels are z-scores."""

    suite: str
    name: str
    seed: int
    task: Task
    weighted: method.Weighted

    @property
    def key(self) -> dict[str, object]:
        family = self.suite.removesuffix(suites.SKEWED)
        kind = "plain" if family == self.suite else "skewed"
        return {"suite": Path(family).name, "kind": kind, "task": self.name, "seed": self.seed}

    @property
    def members(self) -> MemberOutputs:
        return self.weighted.on_target

    def finished(self, task: Task) -> tuple[Calibrated, Evidence, np.ndarray]:
        """The ensemble under the task's target labels and shares, its evidence and its outputs."""
        ensemble = method.with_labels(self.weighted, task.problem)
        assert ensemble.explanation is not None
        evidence = ensemble.explanation.evidence
        predictor = Calibrated(ensemble).adjusted_to_prior(task.problem, evidence.outputs)
        return predictor, evidence, predictor.correct(evidence.outputs)


def every(
    names: Sequence[str], *, regresses: bool = False, told_shares: bool = False
) -> Iterator[Stored]:
    found = {key: suite for name in names for key, suite in suites.find(name).items()}
    for key, suite in found.items():
        for name in suite.tasks if suite.regresses == regresses else ():
            for seed in range(_SEEDS.value):
                file = f"{Path(key).name} {name.replace('->', ' ')} {seed}{' told' * told_shares}"
                if not (path := Path(_STORE.value, file)).exists():
                    with warnings.catch_warnings(action="ignore"):
                        task = suite.load(name, Origin(backbone="dinov2_small"), seed=seed)
                        stored = Stored(key, name, seed, *_fit(task, seed, told_shares))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(pickle.dumps(stored))
                yield pickle.loads(path.read_bytes())


def _fit(task: Task, seed: int, told_shares: bool) -> tuple[Task, method.Weighted]:
    problem, truth = fitting.standardised(task.problem), task.truth
    if problem.num_classes is None:
        mean, spread = fitting.label_scale(task.problem)
        truth = (truth - mean) / spread
    if told_shares:
        problem = problem.replace(target_shares=task.actual_shares)
    weighted = method.fit_weighted(auto.members, validation.subsample(problem, seed), seed=seed)
    predictors = tuple(member.predictor for member in weighted.members)
    ensemble = method.Ensemble(predictors, weighted.on_target.weights)
    # The studies need no predictor, and the trees would fill the disk.
    bare = [one._replace(predictor=None) for one in weighted.members]  # type: ignore[arg-type]
    return Task(problem, truth), weighted._replace(
        members=bare,
        on_target=ensemble.member_outputs(problem.target_x),
        features=ensemble.transform(problem.target_x),
    )


def over_suites(rows: pd.DataFrame, by: list[str], *, is_geometric: bool = False) -> pd.DataFrame:
    """For each seed, the mean over suites of the mean over a suite's tasks."""
    means = rows.drop(columns="task").groupby([*by, "seed", "suite"]).mean(numeric_only=True)
    if is_geometric:
        return np.exp(np.log(means).groupby([*by, "seed"]).mean())
    return means.groupby([*by, "seed"]).mean()


def show(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)
