"""Each hospital of heart_disease predicted from the other three, kept apart and pooled.

    python experiments/several_sources.py [--suite=heart_disease] [--methods=auto,coral]

Reads SHIFTAX_DATA_DIR/tables/SUITE/*.parquet, a file for each domain. Target labels only score.
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import shiftax

_SUITE = flags.DEFINE_string("suite", "heart_disease", "A folder of domains.")
_METHODS = flags.DEFINE_list("methods", "source_only,coral,auto", "The methods to fit.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Fits of each.", lower_bound=1)


def _accuracy(rows: pd.DataFrame, target: str, method: str, seed: int, *, apart: bool) -> float:
    x, is_source = rows.drop(columns=["label", "domain"]), rows.domain != target
    domains = rows.domain[is_source] if apart else None
    with warnings.catch_warnings(action="ignore", category=shiftax.ShiftaxWarning):
        data = x[is_source], rows.label[is_source], x[~is_source]
        model = shiftax.adapt(*data, method=method, seed=seed, source_domains=domains)
        return 100 * float(np.mean(model.predict(x[~is_source]) == rows.label[~is_source]))


def main(_: list[str]) -> None:
    folder = Path(os.environ["SHIFTAX_DATA_DIR"], "tables", _SUITE.value)
    paths = sorted(folder.glob("*.parquet"))
    rows = pd.concat([pd.read_parquet(path).assign(domain=path.stem) for path in paths])
    targets = [path.stem for path in paths]
    print(
        "| Method | Sources |",
        " | ".join(targets),
        "| Mean |\n" + "|---" * (len(targets) + 3) + "|",
    )
    for method in _METHODS.value:
        for name, apart in (("pooled", False), ("apart", True)):
            scores = np.array(
                [
                    [_accuracy(rows, target, method, seed, apart=apart) for target in targets]
                    for seed in range(_SEEDS.value)
                ]
            )
            cells = " | ".join(f"{score:.1f}" for score in scores.mean(axis=0))
            mean = f"{scores.mean():.1f} ± {scores.mean(axis=1).std():.1f}"
            print(f"| `{method}` | {name} | {cells} | {mean} |", flush=True)


if __name__ == "__main__":
    app.run(main)
