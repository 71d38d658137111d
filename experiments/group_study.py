"""Whether the estimates hold where each person has several rows, with no flag given.

    python experiments/group_study.py [--splits=20] [--seed=100]

Each suite of `grouped` is pooled and split in half by person, again and again, so nothing has
shifted. The same is done with generated people whose labels are numbers. The control is told that
the rows are independent. Target labels only score.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from absl import app, flags

import shiftax
import store
from shiftax.benchmarks.datasets import downloads

_SPLITS = flags.DEFINE_integer("splits", 20, "How many random splits of each suite.")
_SEED = flags.DEFINE_integer("seed", 100, "That of the first split.")
_CONTROL = flags.DEFINE_bool("control", False, 'Gives group="".')


def _generated(random: np.random.Generator, people: int = 300) -> pd.DataFrame:
    """Traits that identify a person, noisy measurements, and a personal effect that none shows."""
    person = np.arange(people).repeat(random.integers(2, 11, people))
    traits, effects = random.normal(size=(people, 4))[person], random.normal(size=people)[person]
    x = np.c_[traits, random.normal(size=(len(person), 2))]
    label = x[:, 0] + x[:, 4] / 2 + effects + random.normal(0, 0.3, len(person))
    return (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(label=label)
        .set_index(pd.Index(person, name="person_id"))
        .reset_index()
    )


def _splits() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    if (root := downloads.data_folder(None)) is None:
        raise SystemExit("Set SHIFTAX_DATA_DIR to the folder that holds the suites.")
    for name in ("labour_panel", "liver_visits", "generated"):
        for seed in range(_SEED.value, _SEED.value + _SPLITS.value):
            random, files = np.random.default_rng(seed), sorted((root / "grouped" / name).glob("*"))
            rows = pd.concat(map(pd.read_parquet, files)) if files else _generated(random)
            people = random.permutation(rows.iloc[:, 0].unique())
            is_source = rows.iloc[:, 0].isin(people[: len(people) // 2])
            yield name, rows[is_source], rows[~is_source]


def _measured(source: pd.DataFrame, target: pd.DataFrame) -> dict[str, float]:
    x, later = source.drop(columns="label"), target.drop(columns="label")
    model = shiftax.adapt(x, source.label, later, group="" if _CONTROL.value else None)
    assert model.estimate is not None
    predicted, labels = model.predict(later, allow_drift=True), target.label.to_numpy()
    figures = {"shift declared (%)": 100.0 * (model.reasons[0] != "No shift was found.")}
    if model.classes is None:
        low, high = model.predict_interval(later, allow_drift=True)
        figures["rows in their interval (%)"] = 100 * np.mean((low <= labels) & (labels <= high))
        true, unit = np.sqrt(np.mean(np.square(predicted - labels))), 1
    else:
        true, unit = np.mean(predicted == labels), 100
    return figures | {
        "true": unit * true,
        "estimate": unit * model.estimate.value,
        "width": unit * (model.estimate.high - model.estimate.low),
        "interval holds (%)": 100.0 * (model.estimate.low <= true <= model.estimate.high),
    }


def main(_: list[str]) -> None:
    warnings.simplefilter("ignore")
    rows = pd.DataFrame({"suite": name, **_measured(*pair)} for name, *pair in _splits())
    store.keep("groups_ignored" if _CONTROL.value else "groups", rows)
    print(rows.groupby("suite", sort=False).mean().round(2).T.to_string())


if __name__ == "__main__":
    app.run(main)
