"""Seeded properties: real features do as well as with `as_is`, and spoilers as a clean table."""

import numpy as np
import pandas as pd
import pytest

import shiftax

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

N = 400
SEEDS = [
    *((seed, "source_only") for seed in range(3)),
    pytest.param(3, "auto", marks=pytest.mark.slow),
]

# Each gives the source's and the target's values.
REAL = {
    "sorted": lambda r: (np.sort(r.gamma(4, 50, N)), r.gamma(4, 50, N)),
    "both sorted": lambda r: np.sort(r.integers(100, 9000, (2, N))),
    "all distinct": lambda r: np.split(r.permutation(2 * N) + r.integers(50), 2),
    "sweep": lambda r: (np.arange(N) + 20, r.integers(20, N + 20, N)),
    "grid": lambda r: np.tile(np.linspace(0, r.integers(2, 50), N), (2, 1)),
    "inner loop": lambda r: np.tile(np.arange(N) % 40 * 5.0, (2, 1)),
    "extreme tier": lambda r: r.choice([5, 20, 50, 100, r.choice([999, 9999])], (2, N)),
    "zero tier": lambda r: (r.uniform(50, 99, N) * (r.random(N) < 0.7), r.uniform(50, 99, N)),
    "constant": lambda r: (r.choice([10, 20, 30, 40, 50], N), np.full(N, r.choice([10, 50]))),
    "large": lambda r: r.uniform(1.5e9, 1.7e9, (2, N)).round(),
}


def accuracy(source, y, target, truth, **options):
    return np.mean(shiftax.adapt(source, y, target, **options).predict(target) == truth)


@pytest.mark.parametrize(("seed", "method"), SEEDS)
@pytest.mark.parametrize("shape", REAL)
def test_a_real_feature_does_as_well_as_when_it_is_taken_as_it_is(shape, seed, method):
    random = np.random.default_rng(seed)
    values = REAL[shape](random)
    data = []
    for x in values:
        others = random.normal(size=(N, 3))
        ranks = np.searchsorted(np.sort(values[0]), x) / N
        y = 6 * (ranks - 0.45) + 0.5 * others[:, 0] + random.normal(0, 0.3, N) > 0
        data += [pd.DataFrame(others, columns=[*"abc"]).assign(x=x), y]
    assert accuracy(*data, method=method) >= accuracy(*data, method=method, as_is="x") - 0.02


def coded(code):
    return lambda r, x, y, start: x.assign(a=x.a.mask(x.a.isna(), code))


# Each takes a domain's table, its labels, and the number of rows before it.
SPOILERS = {
    "row number": lambda r, x, y, start: x.assign(x=np.arange(N) + 1),
    "running id": lambda r, x, y, start: x.assign(x=np.arange(N) + start + 1000),
    "id in words": lambda r, x, y, start: x.assign(x=[f"S-{start + row:05}" for row in range(N)]),
    "clock": lambda r, x, y, start: x.assign(x=np.cumsum(r.uniform(0.5, 1.5, N)) + 1.2 * start),
    "stopwatch": lambda r, x, y, start: x.assign(x=np.cumsum(r.exponential(1, N))),
    "unix time": lambda r, x, y, start: x.assign(x=1.7e9 + 60 * (np.arange(N) + start)),
    "date": lambda r, x, y, start: x.assign(x=pd.date_range("2020", periods=2 * N)[start:][:N]),
    "leak": lambda r, x, y, start: x.assign(x=0 if start else y + r.random(N) / 2),
    "blank leak": lambda r, x, y, start: x.assign(x=np.nan if start else 7 * y),
    "leak in words": lambda r, x, y, start: x.assign(x="p" if start else np.array([*"pqr"])[y]),
    "code below": coded(-999),
    "code above": coded(9999),
    "short code": coded(-1),
}


@pytest.mark.parametrize(("seed", "method"), SEEDS)
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_an_id_a_clock_a_leak_or_a_code_does_as_well_as_the_clean_table(spoiler, seed, method):
    random = np.random.default_rng(seed)
    clean, spoilt = [], []
    for start, order in ((0, [0, 1, 2]), (N, [1, 2, 0])):
        y = np.array(order)[np.arange(N) * 3 // N]
        x = pd.DataFrame(random.normal(20 + 2 * np.eye(3, 4)[y]), columns=[*"abcd"])
        x = x.assign(a=x.a.mask(random.random(N) < 0.1))
        clean += [x, y]
        spoilt += [SPOILERS[spoiler](random, x, y, start), y]
    assert accuracy(*spoilt, method=method) >= accuracy(*clean, method=method) - 0.02
