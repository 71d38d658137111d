"""Wall time and peak memory of `shiftax fit` and `shiftax predict` on two large CSV files.

    python experiments/benchmark_fit.py [--rows=100000] [--features=50] [--categories=0]

The data are ten Gaussian classes, and each of the target's features drifts in gain and offset.
Columns of categories have from 2 to 1,000 values, which hint at the class. With them, 2% of all
cells are blank. Repeat --rows to see how time and memory grow.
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

_ROWS = flags.DEFINE_multi_integer("rows", [100_000], "Rows in each domain.", lower_bound=10)
_FEATURES = flags.DEFINE_integer("features", 50, "Columns of numbers.", lower_bound=1)
_CATEGORIES = flags.DEFINE_integer("categories", 0, "Columns of categories.", lower_bound=0)
_METHOD = flags.DEFINE_string("method", "auto", "The method to fit.")
_CLASSES = 10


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


def _measure(folder: Path, command: str, *arguments: str) -> str:
    cache = folder / f"cache_{command}"
    caches = {"SHIFTAX_CACHE_DIR": str(cache), "JAX_COMPILATION_CACHE_DIR": str(cache / "compiled")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "shiftax", command, *arguments], cwd=folder, env=os.environ | caches
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"shiftax {command} ended with the status {process.returncode}.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return f"| `{command}` | {seconds:.0f} s | {cpu_seconds:.0f} s | {peak_bytes / 1e9:.2f} GB |"


def main(_: list[str]) -> None:
    fit = ("--source=source.csv", "--target=target.csv", "--workdir=out")
    predict = ("--model=out/model", "--input=target.csv", "--output=again.csv")
    lines = []
    for rows in _ROWS.value:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write_tables(folder, rows, _FEATURES.value, _CATEGORIES.value)
            for command in (("fit", *fit, f"--method={_METHOD.value}"), ("predict", *predict)):
                lines.append(f"| {rows:,} + {rows:,} {_measure(folder, *command)}")
    print(f"\n{_FEATURES.value} columns of numbers and {_CATEGORIES.value} of categories:\n")
    header = "| Rows | Command | Wall time | CPU time | Peak memory |\n|---|---|---|---|---|"
    print(header, *lines, sep="\n")


if __name__ == "__main__":
    app.run(main)
