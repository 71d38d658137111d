"""Wall time and peak memory of `shiftax fit` and `shiftax predict` on two large CSV files.

    python experiments/benchmark_fit.py [--rows=100000] [--features=50] [--method=auto]

The data are ten Gaussian classes, and each of the target's features drifts in gain and offset.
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
from absl import app, flags

_ROWS = flags.DEFINE_integer("rows", 100_000, "Rows in each domain.", lower_bound=10)
_FEATURES = flags.DEFINE_integer("features", 50, "Features in a row.", lower_bound=1)
_METHOD = flags.DEFINE_string("method", "auto", "The method to fit.")
_CLASSES = 10


def _write_tables(folder: Path, rows: int, features: int) -> None:
    random = np.random.default_rng(0)
    means = random.normal(0, 0.5, (_CLASSES, features))
    drift = random.lognormal(0, 0.3, features), random.normal(0, 1, features)
    no_drift = np.ones(features), np.zeros(features)
    header = ",".join([*(f"x{column}" for column in range(features)), "label"])
    for name, (gain, offset) in (("source", no_drift), ("target", drift)):
        labels = random.integers(_CLASSES, size=rows)
        x = (means[labels] + random.normal(size=(rows, features))) * gain + offset
        table = np.column_stack([x, labels])
        np.savetxt(folder / f"{name}.csv", table, "%.6g", ",", header=header, comments="")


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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_tables(folder, _ROWS.value, _FEATURES.value)
        lines = [
            _measure(folder, "fit", *fit, f"--method={_METHOD.value}"),
            _measure(folder, "predict", *predict),
        ]
    print(f"\n{_ROWS.value:,} + {_ROWS.value:,} rows of {_FEATURES.value} features:\n")
    print("| Command | Wall time | CPU time | Peak memory |", "|---|---|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    app.run(main)
