"""What the studies of `auto` share: its candidates' outputs on each task, computed only once."""

import pickle
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from absl import flags

from shiftax.runner import suites
from shiftax.runner.tasks import Origin, Task
from shiftax.tuning import auto, choices, samples
from shiftax.tuning.polls import Poll

_SEEDS = flags.DEFINE_integer("seeds", 3, "How many.", lower_bound=1)
_STORE = flags.DEFINE_string(
    "store", "runs/hearings", "Keeps the outputs, as pickles. Empty it if a candidate changes."
)


class Hearing(NamedTuple):
    """The poll is of the whole target. Numbers are z-scores, and the panel has no pipelines."""

    suite: str
    name: str
    seed: int
    task: Task
    panel: auto.Panel
    poll: Poll

    @property
    def key(self) -> dict[str, object]:
        family = self.suite.removesuffix(suites.SKEWED)
        kind = "plain" if family == self.suite else "skewed"
        return {"suite": Path(family).name, "kind": kind, "task": self.name, "seed": self.seed}


def every(
    names: Sequence[str], *, regresses: bool = False, told_shares: bool = False
) -> Iterator[Hearing]:
    found = {key: suite for name in names for key, suite in suites.find(name).items()}
    for key, suite in found.items():
        for name in suite.tasks if suite.regresses == regresses else ():
            for seed in range(_SEEDS.value):
                file = f"{Path(key).name} {name.replace('->', ' ')} {seed}{' told' * told_shares}"
                if not (path := Path(_STORE.value, file)).exists():
                    with warnings.catch_warnings(action="ignore"):
                        task = suite.load(name, Origin(backbone="dinov2_small"), seed=seed)
                        heard = Hearing(key, name, seed, *_hear(task, seed, told_shares))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(pickle.dumps(heard))
                yield pickle.loads(path.read_bytes())


def _hear(task: Task, seed: int, told_shares: bool) -> tuple[Task, auto.Panel, Poll]:
    problem, truth = choices.standardised(task.problem), task.truth
    if problem.num_classes is None:
        mean, spread = choices.label_scale(task.problem)
        truth = (truth - mean) / spread
    if told_shares:
        problem = problem.replace(target_shares=task.actual_shares)
    sample = samples.of(problem, seed)
    panel, _ = auto.convene(sample, seed=seed, own_head=None, progress=lambda done, total: None)
    bare = [one._replace(pipeline=None) for one in panel.candidates]  # type: ignore[arg-type]
    poll = panel.vote.poll(problem.target_x)
    return Task(problem, truth), panel._replace(candidates=bare, baseline=bare[-1]), poll


def over_suites(rows: pd.DataFrame, by: list[str], *, is_geometric: bool = False) -> pd.DataFrame:
    """For each seed, the mean over suites of the mean over a suite's tasks."""
    means = rows.drop(columns="task").groupby([*by, "seed", "suite"]).mean(numeric_only=True)
    if is_geometric:
        return np.exp(np.log(means).groupby([*by, "seed"]).mean())
    return means.groupby([*by, "seed"]).mean()


def show(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)
