"""Continuous recordings, cut by `window`, over all six pairs of the three wearers.

    python experiments/recording_study.py [--seeds=3,4] [--timing]

It is compared with the same windows cut by hand and passed as arrays, and with a target at twice
the sampling rate. With twenty chosen labels it stands beside a forest on band powers that has the
same twenty, and both are scored on the other windows.
"""

import itertools
import time
import warnings

import numpy as np
import pandas as pd
import scipy.signal
from absl import app, flags
from sklearn.ensemble import RandomForestClassifier

import shiftax
import store
from shiftax.benchmarks.datasets import downloads

_SEEDS = flags.DEFINE_list("seeds", "3,4", "Of the fits.")
_TIMING = flags.DEFINE_bool("timing", False, "Only times a pair, and ten times its samples.")
_CHANNELS, _SAMPLES = ["x", "y", "z"], 104
_LABELS_WEIGHT = 10


def _fitted(source: pd.DataFrame, target: pd.DataFrame, **options: object) -> shiftax.Model:
    x, later = source.drop(columns="label"), target.drop(columns="label")
    return shiftax.adapt(x, source.label, later, time="time", window=2, **options)  # type: ignore[arg-type]


def _by_hand(recording: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    whole = recording[: len(recording) // _SAMPLES * _SAMPLES]
    labels = whole.label.groupby(np.arange(len(whole)) // _SAMPLES).agg(lambda one: one.mode()[0])
    return whole[_CHANNELS].to_numpy(float).reshape(-1, _SAMPLES, 3), labels.to_numpy(object)


def _twice_the_rate(recording: pd.DataFrame) -> pd.DataFrame:
    samples = scipy.signal.resample_poly(recording[_CHANNELS].astype(float), 2, 1, padtype="mean")
    times = np.arange(len(samples)) / _SAMPLES
    return pd.DataFrame(samples, columns=_CHANNELS).assign(
        time=times, label=recording.label.to_numpy().repeat(2)
    )


def _band_powers(windows: np.ndarray) -> np.ndarray:
    """For each channel, the log power in 13 bands of 2 Hz."""
    power = np.abs(np.fft.rfft(windows, axis=1)[:, 1:]) ** 2
    return np.log(power.reshape(len(windows), 13, 4, 3).mean(axis=2) + 1).reshape(len(windows), -1)


def _measured(source: pd.DataFrame, target: pd.DataFrame, seed: int) -> dict[str, float]:
    (x, y), (later, truth) = _by_hand(source), _by_hand(target)
    samples, faster = target.drop(columns="label"), _twice_the_rate(target)
    model = _fitted(source, target, seed=seed)
    predicted = {
        "window=2": model.predict(samples),
        "cut by hand": shiftax.adapt(x, y, later, seed=seed).predict(later),
        "twice the rate": _fitted(source, faster, seed=seed).predict(faster.drop(columns="label")),
        "twice the rate, at predict": model.predict(faster.drop(columns="label")),
    }
    figures = {name: np.mean(labels == truth) for name, labels in predicted.items()}
    assert model.estimate is not None
    figures["its interval holds"] = model.estimate.low <= figures["window=2"] <= model.estimate.high

    is_given = np.isin(np.arange(len(truth)), model.rows_to_label(samples))
    taught = _fitted(source, target, seed=seed, target_y=np.where(is_given, truth, np.array(None)))
    forest = RandomForestClassifier(random_state=seed).fit(
        _band_powers(np.r_[x, later[is_given]]),
        np.r_[y, truth[is_given]],
        np.r_[np.ones(len(y)), np.full(is_given.sum(), _LABELS_WEIGHT)],
    )
    figures["twenty labels"] = np.mean((taught.predict(samples) == truth)[~is_given])
    figures["forest with them"] = forest.score(_band_powers(later[~is_given]), truth[~is_given])
    return {name: 100 * float(value) for name, value in figures.items()}


def _seconds(pair: list[pd.DataFrame], repeats: int) -> float:
    """Each repeat has its own noise, since copies of a window would be merged."""
    random, longer = np.random.default_rng(0), []
    for recording in pair:
        rows = pd.concat([recording] * repeats, ignore_index=True)
        rows[_CHANNELS] = rows[_CHANNELS] + random.normal(size=(len(rows), 3))
        longer.append(rows.assign(time=np.arange(len(rows)) * 2 / _SAMPLES))
    start = time.perf_counter()
    _fitted(*longer)
    return time.perf_counter() - start


def main(_: list[str]) -> None:
    warnings.simplefilter("ignore")
    if (root := downloads.data_folder(None)) is None:
        raise SystemExit("Set SHIFTAX_DATA_DIR to the folder that holds the recordings.")
    wearers = {path.name[:8]: pd.read_csv(path) for path in sorted(root.glob("recordings/*.gz"))}
    if _TIMING.value:
        pair = [*wearers.values()][:2]
        short, long = [_seconds(pair, repeats) for repeats in (1, 1, 10)][1:]
        print(
            f"{short:.1f} s warm, and {long:.1f} s for ten times the samples: ×{long / short:.1f}"
        )
        store.keep_time("`adapt` on two recordings, warm", short)
        store.keep_time("The same on ten times the samples", long)
        return
    rows = pd.DataFrame(
        {"seed": seed, "task": f"{a}->{b}", **_measured(wearers[a], wearers[b], int(seed))}
        for seed in _SEEDS.value
        for a, b in itertools.permutations(wearers, 2)
    )
    store.keep("recordings", rows)
    for key in ("task", "seed"):
        print(rows.groupby(key).mean(numeric_only=True).round(1).to_string(), end="\n\n")


if __name__ == "__main__":
    app.run(main)
