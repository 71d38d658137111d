"""Sweeps beside the loops that they replace, and the time and memory that `auto` takes.

python experiments/benchmark_tuning.py --measure=jda_sweep
python experiments/benchmark_tuning.py --measure=deep_sweep
python experiments/benchmark_tuning.py --measure=auto [--rows=20000]  # cold, one size a process
python experiments/benchmark_tuning.py --measure=many_classes         # 2,000 rows in 500 classes
python experiments/benchmark_tuning.py --measure=growth [--sets=100]  # memory, over many data sets
"""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
from absl import app, flags, logging
from threadpoolctl import threadpool_limits

import shiftax
import store
from shiftax import preprocessing, tuning
from shiftax.benchmarks.datasets.matrices import load_domain
from shiftax.cli.main import BLAS_THREADS
from shiftax.methods import registry
from shiftax.problem import Problem
from shiftax.runtime import jit_cache
from timing import peak_gigabytes, seconds, shifted_classes

MEASURES = ("jda_sweep", "deep_sweep", "auto", "many_classes", "growth")
MEASURE = flags.DEFINE_enum("measure", "jda_sweep", MEASURES, "What to measure.")
SETS = flags.DEFINE_integer("sets", 100, "For growth: how many data sets.", lower_bound=2)
ROWS = flags.DEFINE_integer("rows", 2000, "For auto: the rows of each domain.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "The benchmarks' folder.")


def compare(name: str, members: list[dict], *, repeats: int, **shared: Any) -> None:
    """Both sides fit each member on SURF caltech->amazon, and give the target's labels."""
    method = registry.get(name)
    data_dir = Path(DATA_DIR.value) if DATA_DIR.value else None
    caltech, amazon = (load_domain("surf", one, data_dir=data_dir) for one in ("caltech", "amazon"))
    problem = Problem.of(caltech.x, caltech.y, amazon.x, num_classes=10)
    problem = jax.device_put(preprocessing.fit(method.preprocessing or (), problem)[1])
    data = problem.source_x, problem.source_y, problem.target_x

    def swept() -> list:
        outcomes = tuning.sweep(name, *data, num_classes=10, members=members, **shared)
        return [outcome.probabilities.argmax(axis=1) for outcome in outcomes]

    predict = jax.jit(lambda fitted, x: fitted.predict(x))

    def single(member: dict) -> np.ndarray:
        settings = {**method.defaults, **shared, **member, "seed": np.uint32(0)}
        assert method.fit is not None
        fit = method.fit if method.is_deep else functools.partial(jit_cache.run, method.fit)
        return np.argmax(predict(fit(problem, **settings), problem.target_x), axis=1)

    def looped() -> list:
        return [single(member) for member in members]

    same = np.mean(np.equal(swept(), looped()))
    sweep_time, loop_time = (seconds(work, repeats=repeats) for work in (swept, looped))
    print(
        f"{name} {shared}, {len(members)} members, warm: sweep {sweep_time:.2f} s, "
        f"loop {loop_time:.2f} s, ratio {sweep_time / loop_time:.2f}; {same:.1%} the same labels"
    )
    settings = ", ".join(f"`{key}={value}`" for key, value in shared.items())
    job = f"A sweep of {len(members)} `{name}` fits with {settings}, warm"
    store.keep_time(job, sweep_time, "A loop of fits", loop_time)


def measure_auto() -> None:
    source, labels, target = shifted_classes(ROWS.value, 800)
    counts = [np.round(np.exp(x)) for x in (source, target)]  # so that square roots are tried
    elapsed = seconds(lambda: shiftax.adapt(counts[0], labels, counts[1]))
    print(f"{ROWS.value:,} rows a domain, cold: {elapsed:.1f} s, {peak_gigabytes():.2f} GB")


def measure_many_classes() -> None:
    source, labels, target = shifted_classes(ROWS.value, 24, classes=ROWS.value // 4)
    elapsed = seconds(lambda: shiftax.adapt(source, labels, target, task="classification"))
    print(f"{labels.max() + 1} classes, cold: {elapsed:.1f} s, {peak_gigabytes():.2f} GB")


def measure_growth() -> None:
    """Each data set has its own numbers of rows, features and classes, so most compile afresh."""
    random, held = np.random.default_rng(0), []
    for done in range(1, SETS.value + 1):
        rows, features, classes = random.integers((100, 5, 2), (1200, 40, 6)).tolist()
        source, labels, target = shifted_classes(rows, features, classes=classes)
        shiftax.adapt(source, labels, target[: random.integers(rows // 2, rows)])
        held.append(psutil.Process().memory_info().rss / 1e9)
        if done % 10 == 0 or done == SETS.value:
            growth = max(held) - held[0]
            print(f"{done} data sets: {held[-1]:.2f} GB, at most {growth:.2f} over the first's")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    print("Device:", jax.devices()[0].device_kind)
    with threadpool_limits(BLAS_THREADS, "blas"):
        if MEASURE.value == "jda_sweep":
            members = tuning.grid(regularization=np.geomspace(0.01, 10, 16).tolist())
            for dim in 30, 100:
                compare("jda", members, repeats=3, dim=dim)
        elif MEASURE.value == "deep_sweep":
            members = tuning.grid(
                mmd_weight=[0.1, 0.4, 1.0, 2.0], confusion_weight=[0.01, 0.03, 0.1, 0.3]
            )
            compare("dan_dc", members, repeats=1, steps=200)
        elif MEASURE.value == "auto":
            measure_auto()
        elif MEASURE.value == "many_classes":
            measure_many_classes()
        else:
            measure_growth()


if __name__ == "__main__":
    app.run(main)
