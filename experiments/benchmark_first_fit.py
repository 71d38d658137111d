"""`shiftax fit` on small CSV files, beside a script with pandas and a random forest.

    python experiments/benchmark_first_fit.py [--repeats=3] [--task=regression]
    python experiments/benchmark_first_fit.py --rows=300 --features=15000

By default the files have about 1,000 + 1,000 rows of 30 features in 5 classes. Each command is a
new process. A repeat starts with an empty cache, and then fits new data with other numbers of rows.
"""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import store
from timing import process_seconds

_REPEATS = flags.DEFINE_integer("repeats", 3, "The median of how many.", lower_bound=1)
_METHOD = flags.DEFINE_string("method", "auto", "The method to fit.")
_TASK = flags.DEFINE_enum("task", "classification", ("classification", "regression"), "Of labels.")
_ROWS = flags.DEFINE_integer("rows", 1000, "About how many rows each file has.")
_FEATURES = flags.DEFINE_integer("features", 30, "How many columns.")
_CLASSES = 5
_PEER = """
import pandas as pd
from sklearn.ensemble import {forest}

source, target = pd.read_csv("source.csv"), pd.read_csv("target.csv")
labels = source.pop("label")
predictions = {forest}().fit(source, labels).predict(target)
pd.DataFrame({{"prediction": predictions}}).to_csv("predictions.csv", index=False)
"""


def _write_tables(folder: Path, random: np.random.Generator) -> None:
    means = random.normal(0, 0.5, (_CLASSES, _FEATURES.value))

    def draw() -> tuple[pd.DataFrame, np.ndarray]:
        labels = random.integers(_CLASSES, size=round(_ROWS.value * random.uniform(0.9, 1.1)))
        x = random.normal(means[labels])
        amounts = labels + random.normal(0, 0.3, len(x))
        return pd.DataFrame(x).add_prefix("x"), amounts if _TASK.value == "regression" else labels

    source, labels = draw()
    target = draw()[0] * random.lognormal(0, 0.3, _FEATURES.value)
    target += random.normal(0, 1, _FEATURES.value)
    source.assign(label=labels).to_csv(folder / "source.csv", index=False, float_format="%.6g")
    target.to_csv(folder / "target.csv", index=False, float_format="%.6g")


def main(_: list[str]) -> None:
    forest = "RandomForestRegressor" if _TASK.value == "regression" else "RandomForestClassifier"
    files = "--source=source.csv", "--target=target.csv", "--workdir=out"
    commands = [
        ("-m", "shiftax", "fit", *files, f"--method={_METHOD.value}"),
        ("-c", _PEER.format(forest=forest)),
    ]
    random = np.random.default_rng(0)
    times: dict[str, list[list[float]]] = {"Empty cache": [], "New data of a similar size": []}
    for _repeat in range(_REPEATS.value):
        with tempfile.TemporaryDirectory() as name:
            for pairs in times.values():
                _write_tables(Path(name), random)
                pairs.append([process_seconds(Path(name), *command) for command in commands])
    print("| | `shiftax fit` | The script | Ratio |\n|---|---|---|---|")
    for case, pairs in times.items():
        ours, peer = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {case} | {ours:.1f} s | {peer:.1f} s | {ours / peer:.1f} |")
        job = f"`shiftax fit`, {_ROWS.value:,} rows a domain of {_FEATURES.value} features"
        store.keep_time(f"{job}, {case.lower()}", ours, "Random forest script", peer)


if __name__ == "__main__":
    app.run(main)
