import gc
import logging
from pathlib import Path

import jax
import numpy as np
import pytest

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.runtime import jit_cache

SOURCE, LABELS, TARGET, _ = blobs(rows=(150, 1000), columns=5, classes=2)


@pytest.fixture
def compilations(caplog):
    """Gives a function that counts the programs compiled so far."""
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        yield lambda: sum(line.startswith("Compiling") for line in caplog.messages)


def fit(rows):
    return shiftax.adapt(SOURCE[:rows], LABELS[:rows], TARGET[:rows], method="source_only")


def test_predicting_any_number_of_rows_seldom_compiles(compilations):
    model = fit(100)
    whole, before = model.predict_proba(np.tile(TARGET, (2, 1))), compilations()
    for rows in range(2, 983, 20):
        np.testing.assert_allclose(model.predict_proba(TARGET[:rows]), whole[:rows], atol=1e-6)
    assert compilations() == before > 0


def test_data_of_a_similar_size_compiles_nothing(compilations):
    fit(100)
    before = compilations()
    fit(131)
    assert compilations() == before


def test_sizes_are_few_and_waste_little_on_long_tables():
    rows = np.arange(1, 100_000, 7)
    sizes = np.array([jit_cache.padded_size(count) for count in rows])
    assert (sizes >= rows).all() and len(set(sizes)) < 30
    assert (sizes <= 1.25 * rows)[rows > 2560].all()


@slow_to_compile
@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="Only Linux shows its mappings.")
def test_old_programs_are_dropped_and_the_hosts_own_are_kept(compilations):
    def mappings_after(sizes):
        for size in sizes:
            jit_cache.run(jax.numpy.sin, np.zeros(size, np.float32))
        gc.collect()
        return Path("/proc/self/maps").read_bytes().count(b"\n")

    hosts = jax.jit(lambda x: x + 1)
    hosts(1.0)
    most = jit_cache.MAX_PROGRAMS
    full = mappings_after(range(2, 2 + most))
    assert mappings_after(range(100, 100 + most)) < full + most
    before = compilations()
    hosts(2.0)
    assert compilations() == before


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(4000,), (5120, 1000), (2_000_000,), (1_000_000, 3)])
def test_sums_of_any_length_stay_accurate(shape):
    def sums(x):
        return jax.numpy.sum(x), jax.numpy.sum(x * x, axis=0)

    x = np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)
    total, squares = jit_cache.run(sums, x)
    np.testing.assert_allclose(total, x.sum(dtype=float), rtol=1e-5)
    np.testing.assert_allclose(squares, np.square(x, dtype=float).sum(axis=0), rtol=1e-4)
