"""Wall time and peak memory of `shiftax fit` and `shiftax predict` on two large CSV files.

    python experiments/benchmark_fit.py [--rows=100000] [--features=50] [--categories=0]

The data are ten Gaussian classes, and each of the target's features drifts in gain and offset.
Columns of categories have from 2 to 1,000 values, which hint at the class. With them, 2% of all
cells are blank. Repeat --rows to see how time and memory grow.
The peer is a script with pandas and scikit-learn's default boosting, which does not adapt.
Each command is a new process with an empty cache, so its time includes loading and compiling.
Needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import store

_ROWS = flags.DEFINE_multi_integer("rows", [100_000], "Rows in each domain.", lower_bound=10)
_FEATURES = flags.DEFINE_integer("features", 50, "Columns of numbers.", lower_bound=1)
_CATEGORIES = flags.DEFINE_integer("categories", 0, "Columns of categories.", lower_bound=0)
_METHOD = flags.DEFINE_string("method", "auto", "The method to fit.")
_CLASSES = 10
_PEER = """
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

source, target = pd.read_csv("source.csv"), pd.read_csv("target.csv").drop(columns="label")
labels = source.pop("label")
for name in source.select_dtypes(exclude="number"):
    common = source[name].value_counts().index[:255]  # The most that it takes.
    for table in source, target:
        table[name] = pd.Categorical(table[name].where(table[name].isin(common)), common)
predictions = HistGradientBoostingClassifier(random_state=0).fit(source, labels).predict(target)
pd.DataFrame({"prediction": predictions}).to_csv("peer.csv", index=False)
"""


def _write_tables(folder: Path, rows: int, features: int, categories: int) -> None:
    random = np.random.default_rng(0)
    means = random.normal(0, 0.5, (_CLASSES, features))
    drift = random.lognormal(0, 0.3, features), random.normal(0, 1, features)
    no_drift = np.ones(features), np.zeros(features)
    for name, (gain, offset) in (("source", no_drift), ("target", drift)):
        labels = random.integers(_CLASSES, size=rows)
        x = (means[labels] + random.normal(size=(rows, features))) * gain + offset
        table = pd.DataFrame(x).add_prefix("x")
        for column, values in enumerate(np.geomspace(2, 1000, categories).astype(int)):
            codes = (random.zipf(1.5, rows) + labels * (random.random(rows) < 0.3)) % values
            table[f"c{column}"] = "kind " + pd.Series(codes).astype(str)
        if categories:
            table = table.mask(random.random(table.shape) < 0.02)
        table.assign(label=labels).to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")


def _measure(folder: Path, name: str, *arguments: str) -> tuple[float, float, float]:
    """A Python process's wall time and CPU time in seconds, and its peak memory in gigabytes."""
    cache = folder / f"cache_{name}"
    caches = {"SHIFTAX_CACHE_DIR": str(cache), "JAX_COMPILATION_CACHE_DIR": str(cache / "compiled")}
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=os.environ | caches)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{name} ended with the status {process.returncode}.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9


def main(_: list[str]) -> None:
    fit = "--source=source.csv", "--target=target.csv", "--workdir=out", f"--method={_METHOD.value}"
    predict = "--model=out/model", "--input=target.csv", "--output=again.csv"
    commands = {
        "script": ("peer.csv", "-c", _PEER),
        "fit": ("out/predictions.csv", "-m", "shiftax", "fit", *fit),
        "predict": ("again.csv", "-m", "shiftax", "predict", *predict),
    }
    lines = []
    columns = _FEATURES.value + _CATEGORIES.value
    for rows in _ROWS.value:
        with tempfile.TemporaryDirectory() as temporary:
            folder, times = Path(temporary), {}
            _write_tables(folder, rows, _FEATURES.value, _CATEGORIES.value)
            truth = pd.read_csv(folder / "target.csv").label
            for name, (output, *arguments) in commands.items():
                times[name], cpu_seconds, gigabytes = _measure(folder, name, *arguments)
                accuracy = np.mean(pd.read_csv(folder / output).prediction == truth)
                if name != "script":
                    job = f"`shiftax {name}`, {rows:,} rows a domain of {columns} columns, cold"
                    peer = ("Boosting script", times["script"]) if name == "fit" else (None, None)
                    store.keep_time(job, times[name], *peer, gigabytes=gigabytes)
                lines.append(
                    f"| {rows:,} + {rows:,} | `{name}` | {times[name]:.0f} s "
                    f"| {times[name] / times['script']:.1f} | {cpu_seconds:.0f} s "
                    f"| {gigabytes:.2f} GB | {accuracy:.1%} |"
                )
    print(f"\n{_FEATURES.value} columns of numbers and {_CATEGORIES.value} of categories:\n")
    header = (
        "| Rows | Command | Wall time | Over the script's | CPU time | Peak memory | Accuracy |"
    )
    print(header, "|---" * 7 + "|", *lines, sep="\n")


if __name__ == "__main__":
    app.run(main)
