"""How the check of new rows does on real tables: its false alarms, and the faults that it catches.

    python experiments/drift_study.py [--suites=tables] [--store=runs/drift]

The first task of each suite is fitted with a quarter of the target held out. Each model is saved
in the store, so a second run fits nothing; delete the store after a change to the fit.

A fault changes the unit of one column of the held-out rows, swaps two, or sticks one at a value.
It is harmful if it costs over 10 points of accuracy or of R², with `allow_drift=True`. It is caught
if the batch is refused, or if most of the rows that it spoils are marked.

The expected accuracy, or RMSE, is compared with the true one on the held-out rows, and on up to
three domains of the suite that the fit did not see. Target labels only score.
"""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags

import shiftax
import store
from shiftax.benchmarks.datasets import downloads
from shiftax.diagnostics import monitoring

_SUITES = flags.DEFINE_list("suites", "tables,more_tables,natural_shifts", "Groups of suites.")
_STORE = flags.DEFINE_string("store", "runs/drift", "Keeps each task's model, to resume.")
_UNITS = {"× 1000": (1000, 0), "÷ 1000": (0.001, 0), "× 2.54": (2.54, 0), "÷ 2.54": (1 / 2.54, 0)}
_UNITS |= {"°C to °F": (1.8, 32)}
_COLUMNS_TRIED = 20
_HARM = 0.1


def _fitted(folder: Path, entry: dict[str, Any], saved: Path) -> tuple[Any, pd.DataFrame]:
    """The suite's model, and its held-out rows."""
    source, target = (
        pd.read_parquet(folder / f"{name}.parquet") for name in entry["tasks"][0].split("->")
    )
    is_held = np.zeros(len(target), bool)
    is_held[np.random.default_rng(1).permutation(len(target))[: len(target) // 4]] = True
    if not (saved / "model.json").exists():
        source_x, target_x = (x.drop(columns="label") for x in (source, target[~is_held]))
        shiftax.adapt(source_x, source.label, target_x, task=entry["task"]).save(saved)
    return shiftax.load(saved), target[is_held]


def _false_alarms(model: Any, x: pd.DataFrame, labels: pd.Series) -> dict[str, float]:
    def refused(batches: Any) -> int:
        return sum(bool(model.drift(batch).out_of_range) for batch in batches)

    figures: dict[str, float] = {
        f"refused batches of {name}": refused(x[at : at + size] for at in range(0, len(x), size))
        for name, size in {"1": 1, "20": 20, "all": len(x)}.items()
    }
    classes = () if model.classes is None else labels.unique()
    figures["refused batches of one class"] = refused(x[labels == one] for one in classes)
    return figures | {"rows": len(x), "marked rows": model.drift(x).outliers.sum()}


def _faults(model: Any, x: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """In random columns of numbers that have over ten values."""
    numbers = x[list(model.columns)].select_dtypes("number").astype(float)
    varied = numbers.columns[numbers.nunique() > 10]
    tried = np.random.default_rng(0).permutation(varied)[:_COLUMNS_TRIED].tolist()
    for name, other in zip(tried, tried[1:] + tried[:1], strict=True):
        for kind, (factor, offset) in _UNITS.items():
            yield kind, x.assign(**{name: factor * numbers[name] + offset})
        yield "swap", x.assign(**{name: numbers[other], other: numbers[name]})
        yield "stuck", x.assign(**{name: numbers[name].dropna().iloc[0]})


def _harmful(model: Any, x: pd.DataFrame, labels: pd.Series) -> Iterator[dict[str, Any]]:
    def losses(rows: pd.DataFrame) -> np.ndarray:
        predicted = model.predict(rows, allow_drift=True)
        if model.classes is None:
            return np.square(predicted - labels.to_numpy()) / labels.var()
        return 1.0 * (predicted != labels.to_numpy())

    sound = losses(x)
    for kind, rows in _faults(model, x):
        if (costs := losses(rows) - sound).mean() > _HARM:
            drift = model.drift(rows)
            is_refused, marked = bool(drift.out_of_range), drift.outliers[costs > _HARM].mean()
            yield {
                "fault": kind,
                "task": "regression" if model.classes is None else "classes",
                "refused": is_refused,
                "caught": is_refused or marked > 0.5,
                "spoilt rows marked": marked,
            }


def _expectations(model: Any, files: dict[str, list[pd.DataFrame]]) -> Iterator[dict[str, Any]]:
    for kind, rows in ((name, one) for name in files for one in files[name]):
        x, labels = rows.drop(columns="label"), rows.label.to_numpy()
        drift, predicted = model.drift(x), model.predict(x, allow_drift=True)
        if model.classes is None:
            true = np.sqrt(np.mean(np.square(predicted - labels)))
            errors = np.abs(np.log(np.divide([drift.expected.value, model.estimate.value], true)))
        else:
            true = np.mean(predicted == labels)
            errors = np.abs(np.subtract([drift.expected.value, model.estimate.value], true))
        yield {
            "task": "regression" if model.classes is None else "classes",
            "rows": kind,
            "error": 100 * errors[0],
            "error of the fit's estimate": 100 * errors[1],
            "interval holds": 100.0 * (drift.expected.low <= true <= drift.expected.high),
            "said to have drifted": 100.0 * (drift.weighted >= monitoring.LITTLE_DRIFT),
        }


def main(_: list[str]) -> None:
    warnings.simplefilter("ignore")
    if (root := downloads.data_folder(None)) is None:
        raise SystemExit("Set SHIFTAX_DATA_DIR to the folder that holds the suites.")
    alarms, faults, expected = {}, [], []
    for group in _SUITES.value:
        for name, entry in json.loads((root / group / "index.json").read_bytes()).items():
            model, held = _fitted(root / group / name, entry, Path(_STORE.value, group, name))
            x = held.drop(columns="label")
            alarms[group, name] = _false_alarms(model, x, held.label)
            faults += [one | {"group": group} for one in _harmful(model, x, held.label)]
            seen = entry["tasks"][0].split("->")
            others = [
                one for one in sorted((root / group / name).iterdir()) if one.stem not in seen
            ]
            files = {"held out": [held], "another domain": [*map(pd.read_parquet, others[:3])]}
            expected += [
                one | {"suite": name, "group": group} for one in _expectations(model, files)
            ]

    store.keep("expected", pd.DataFrame(expected))
    store.keep("false_alarms", pd.DataFrame(alarms).T)
    store.keep("faults", pd.DataFrame(faults))
    by_suite = pd.DataFrame(expected).groupby(["task", "rows", "group", "suite"]).mean()
    for keys in (["task", "rows"], ["task", "rows", "group"]):
        means = by_suite.groupby(keys).mean().assign(suites=by_suite.groupby(keys).size())
        print(means.round(1).to_string(), end="\n\n")
    print(pd.DataFrame(alarms).T.groupby(level=0).sum().T.astype(int).to_string(), end="\n\n")
    table = pd.DataFrame(faults).assign(all="units and swaps")
    for key in ("fault", "group", "task", "all"):
        groups = (table if key == "fault" else table[table.fault != "stuck"]).groupby(key)
        shares = 100 * groups[["refused", "caught", "spoilt rows marked"]].mean()
        print(shares.round().assign(harmful=groups.size()).to_string(), end="\n\n")


if __name__ == "__main__":
    app.run(main)
