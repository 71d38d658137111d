import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from shallow_reference import blobs
from shiftax import files, jit_cache, threads, trace_cache
from shiftax.cli.main import main
from shiftax.shallow.classifiers import Linear

X = np.arange(6, dtype=np.float32).reshape(2, 3)
TRACES = []


def raised(x, *, power, factor=1.0):
    TRACES.append(power)
    return Linear(factor * x**power, jnp.sum(x, axis=0))


def as_new_process(x=X, power=2, **keywords):
    jit_cache._program.cache_clear()
    with trace_cache.enabled():
        return jit_cache.run(raised, x, power=power, **keywords)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("psutil.Process.create_time", lambda _: float("inf"))
    TRACES.clear()
    return files.cache_folder() / "traced"


def test_a_stored_program_serves_other_values_without_a_trace():
    as_new_process(factor=1.0)
    result = as_new_process(X + 1, factor=3.0)
    np.testing.assert_array_equal(result.weights, 3 * (X + 1) ** 2)
    np.testing.assert_array_equal(result.bias, [5, 7, 9])
    assert len(TRACES) == 1


def test_other_settings_shapes_and_types_get_programs_of_their_own():
    as_new_process()
    np.testing.assert_array_equal(as_new_process(power=3).weights, X**3)
    assert as_new_process(X.T).bias.shape == (2,)
    assert as_new_process(X.astype(np.int32)).bias.dtype == np.int32
    with jax.default_matmul_precision("highest"):
        as_new_process()
    assert len(TRACES) == 5


def test_an_edit_of_the_source_or_an_upgrade_outdates_every_program(tmp_path, monkeypatch):
    source = shutil.copytree(trace_cache._SOURCE / "shallow", tmp_path / "source" / "shallow")
    monkeypatch.setattr(trace_cache, "_SOURCE", source.parent)
    monkeypatch.setattr(trace_cache, "_code", trace_cache._code.__wrapped__)
    as_new_process()
    as_new_process()
    assert len(TRACES) == 1
    with (source / "heads" / "kernel.py").open("a") as stream:
        stream.write("RIDGE = 1\n")
    as_new_process()
    assert len(TRACES) == 2
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    as_new_process()
    assert len(TRACES) == 3


def test_nothing_is_stored_if_the_source_was_edited_after_the_process_began(folder, monkeypatch):
    monkeypatch.setattr("psutil.Process.create_time", lambda _: 0.0)
    np.testing.assert_array_equal(as_new_process().weights, X**2)
    assert not folder.exists()


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda old: old[:-9], lambda old: old[:99] + b"\0\1" + old[101:]]
)
def test_a_damaged_program_is_replaced(folder, damage):
    as_new_process()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        np.testing.assert_array_equal(as_new_process().weights, X**2)
    assert len(TRACES) == 2


def test_a_cache_that_cannot_be_written_does_no_harm(folder):
    folder.parent.write_text("A file is in the folder's way.")
    np.testing.assert_array_equal(as_new_process().weights, X**2)


def test_only_the_block_and_its_threads_store_programs(folder):
    jit_cache.run(raised, X, power=4)
    assert not folder.exists()
    with trace_cache.enabled(), threads.Pool() as pool:
        pool.submit(jit_cache.run, raised, X, power=5).result()
    jit_cache.run(raised, X, power=6)
    assert len([*folder.iterdir()]) == 1


@pytest.fixture
def fit():
    source, labels, target, _ = blobs(rows=(90, 80), columns=4, shift=1.5)
    pd.DataFrame(source).add_prefix("x").assign(label=labels).to_csv("source.csv", index=False)
    pd.DataFrame(target).add_prefix("x").to_csv("target.csv", index=False)
    return ["fit", "--source=source.csv", "--target=target.csv", "--workdir=out"]


def test_a_users_own_method_is_never_stored(fit, folder, tmp_path):
    """Its code is no part of the key, so an edit of it would go unseen."""
    (tmp_path / "mine.py").write_text(
        "from shiftax.methods import Fit, Method\n"
        "def solve(problem, classifier='logistic'):\n"
        "    return Fit.train(problem, classifier)\n"
        "METHOD = Method.of('source_only', solve)\n"
    )
    main([*fit, "--method=mine.py:METHOD"])
    assert (tmp_path / "out" / "predictions.csv").exists() and not folder.exists()


@pytest.mark.slow
def test_a_second_process_finds_every_program_and_predicts_the_same(fit, folder, tmp_path):
    def outcome():
        subprocess.run([sys.executable, "-m", "shiftax", *fit], check=True)
        stored = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
        return stored, (tmp_path / "out" / "predictions.csv").read_text()

    first = outcome()
    assert len(first[0]) > 5 and outcome() == first
