"""The default model's size, and its time to predict beside scikit-learn's default random forest.

    python experiments/benchmark_predict.py

Both learn two classes from 3,000 rows of 40 features, and predict from a pandas DataFrame.
"""

import functools
import tempfile
from pathlib import Path

import pandas as pd
from absl import app
from sklearn.ensemble import RandomForestClassifier

import shiftax
import store
import timing


def main(_: list[str]) -> None:
    source_x, labels, target_x = timing.shifted_classes(100_000, 40, classes=2)
    source, target = (pd.DataFrame(x).add_prefix("x") for x in (source_x[:3000], target_x))
    model = shiftax.adapt(source, labels[:3000], target[:3000])
    forest = RandomForestClassifier(random_state=0).fit(source, labels[:3000])
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    print(f"The saved model has {size / 1e3:.0f} kB.\n")
    print("| Rows | shiftax | Random forest | Ratio |\n|---|---|---|---|")
    for rows, repeats in (1, 200), (100_000, 3):
        ours, theirs = (
            1e3 * timing.seconds(functools.partial(one.predict, target[:rows]), repeats=repeats)
            for one in (model, forest)
        )
        print(f"| {rows:,} | {ours:.2f} ms | {theirs:.2f} ms | {theirs / ours:.1f} |")
        job = f"`model.predict`, a batch of {rows:,}"
        store.keep_time(job, ours / 1e3, "Random forest", theirs / 1e3)


if __name__ == "__main__":
    app.run(main)
