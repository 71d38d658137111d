"""What the studies of `auto` share: their tasks, a store of results, and means over suites."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from absl import flags

from shiftax.benchmarks import suites
from shiftax.benchmarks.tasks import Origin, Suite, Task

GROUPS = "natural_shifts,more_tables,tables,tables_skewed,images"
SUITES = flags.DEFINE_list("suites", GROUPS, "As in a config. NAME:BACKBONE embeds images by that.")
_ROWS = flags.DEFINE_integer("max_rows", None, "Keeps at most this many rows of a domain.")
_STORE = flags.DEFINE_string(
    "store", "runs/studies", "Keeps results as pickles, to resume. Empty it if the code changes."
)
_Result = TypeVar("_Result")


class Run(NamedTuple):
    """One task of a suite, with one seed."""

    group: str
    path: str
    suite: Suite
    name: str
    seed: int

    @property
    def key(self) -> dict[str, object]:
        family = Path(self.path.removesuffix(suites.SKEWED)).name
        return {"group": self.group, "suite": family, "task": self.name, "seed": self.seed}

    def load(self) -> Task:
        origin = Origin(backbone=self.group.partition(":")[2] or "dinov2_small")
        return self.suite.load(self.name, origin, seed=self.seed, max_rows=_ROWS.value)

    def stored(self, kind: str, compute: Callable[["Run"], _Result]) -> _Result:
        """What `compute` gives for this run, computed only once."""
        parts = self.group, self.key["suite"], self.name, self.seed, _ROWS.value or "all"
        file = " ".join(map(str, parts)).replace("->", " ").replace(":", " ").replace("/", " ")
        if not (path := Path(_STORE.value, kind, file)).exists():
            with warnings.catch_warnings(action="ignore"):
                result = compute(self)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(result))
        return pickle.loads(path.read_bytes())


def runs(seeds: Sequence[int | str], *, regresses: bool = False) -> Iterator[Run]:
    for group in SUITES.value:
        for path, suite in suites.find(group.partition(":")[0]).items():
            for name in suite.tasks if suite.regresses == regresses else ():
                yield from (Run(group, path, suite, name, int(seed)) for seed in seeds)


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
