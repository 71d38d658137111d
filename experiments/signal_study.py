"""`auto` on the signal suites, with and without twenty labels, beside two plain baselines.

    python experiments/signal_study.py [--data_dir=DIR] [--seeds=3,4]
    python experiments/signal_study.py --picture=docs/signals.png

The baselines are `auto` on flattened windows, and logistic regression on 32 log band powers of each
channel. Rows that were labelled are not scored.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.signal
from absl import app, flags, logging
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shiftax
import store
from shiftax.benchmarks.datasets import downloads

DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds `signals`.")
SEEDS = flags.DEFINE_list("seeds", ["3"], "The defaults were developed with other seeds.")
PICTURE = flags.DEFINE_string(
    "picture", None, "Draws the docs' picture here, and measures nothing."
)


def band_powers(windows: np.ndarray) -> np.ndarray:
    density = scipy.signal.welch(windows, nperseg=62, axis=1)[1]
    return np.log(density + 1e-12).reshape(len(windows), -1)


def accuracies(source_path: Path, target_path: Path, seed: int) -> dict[str, float]:
    (x, y), (target, truth) = (
        (file["x"].astype(float), file["y"]) for file in map(np.load, (source_path, target_path))
    )
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    flat = x.reshape(len(x), -1), target.reshape(len(target), -1)
    model = shiftax.adapt(x, y, target, seed=seed)
    is_given = np.isin(np.arange(len(truth)), model.rows_to_label(target))
    told = shiftax.adapt(x, y, target, seed=seed, target_y=np.ma.masked_array(truth, ~is_given))
    hits = {
        "band powers": linear.fit(band_powers(x), y).predict(band_powers(target)) == truth,
        "flattened": shiftax.adapt(flat[0], y, flat[1], seed=seed).predict(flat[1]) == truth,
        "auto": model.predict(target) == truth,
        "twenty labels": (told.predict(target) == truth)[~is_given],
    }
    return {name: 100 * one.mean() for name, one in hits.items()}


def draw(folder: Path, path: str) -> None:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    curves, spectra = figure.subplots(1, 2)
    for name, colour in ("subject9", "#0072b2"), ("subject18", "#e69f00"):
        x = np.load(folder / f"hapt_inertial/{name}.npz")["x"][..., 0].astype(float)
        curves.plot(x[np.argsort(x.std(axis=1))[[len(x) // 4, 3 * len(x) // 4]]].T, color=colour)
        frequencies, density = scipy.signal.periodogram(x, window="hann")
        spectra.plot(frequencies[1:], np.log(density[:, 1:]).mean(axis=0), color=colour, label=name)
    curves.set(title="Channel 1: two windows each", xlabel="sample", ylabel="acceleration (g)")
    spectra.set(title="Mean log spectrum", xlabel="cycles per sample")
    spectra.legend()
    figure.savefig(path, dpi=90)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    if (root := downloads.data_folder(Path(DATA_DIR.value) if DATA_DIR.value else None)) is None:
        raise SystemExit("Set SHIFTAX_DATA_DIR to the folder that holds `signals`.")
    folder, rows = root / "signals", {}
    if PICTURE.value:
        draw(folder, PICTURE.value)
        return
    for suite, entry in json.loads((folder / "index.json").read_bytes()).items():
        for task in entry["tasks"]:
            source, target = (folder / suite / f"{name}.npz" for name in task.split("->"))
            for seed in SEEDS.value:
                rows[suite, seed, task] = accuracies(source, target, int(seed))
    by_run = pd.DataFrame(rows).T.rename_axis(["suite", "seed", "task"])
    store.keep("signals", by_run.reset_index())
    means = by_run.groupby(level=[0, 1]).mean()
    print(means.round(1), means.groupby(level=1).mean().round(1), sep="\n\n")


if __name__ == "__main__":
    app.run(main)
