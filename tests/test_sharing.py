"""Processes and threads that share a folder, and what a process must survive or obey."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import sklearn

import shiftax
from marks import slow_to_compile
from shiftax.benchmarks import configs, experiments
from shiftax.benchmarks.workdir import Workdir
from shiftax.cli.main import main
from shiftax.runtime import files, threads
from table_files import TOY_CSV, TOY_X
from toy_commands import FIT, TARGET_CSV, columns

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

ROUNDS = 50
# Runs a command in step with its twin: once for each line of standard input.
ON_CUE = """
import contextlib, io, sys
from shiftax.cli.main import main
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()):
        main(line.split())
    print(flush=True)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def together(*jobs):
    start = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (start.wait(), job())[1], jobs))


def rounds_of_two_processes(commands):
    """Yields each round's number, after both of `commands(number)` have succeeded."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    first, second = (subprocess.Popen([sys.executable, "-c", ON_CUE], **pipes) for _ in range(2))
    with first, second:
        for number in range(ROUNDS):
            for process, command in zip((first, second), commands(number), strict=True):
                print(command, file=process.stdin, flush=True)
            assert first.stdout.readline() == second.stdout.readline() == "\n"
            yield number


def write_suite(*domains):
    Path("suite").mkdir()
    for name in domains:
        Path("suite", f"{name}.csv").write_text(TOY_CSV)


@slow_to_compile
def test_two_threads_save_to_one_folder_while_a_third_loads():
    first, second = (
        shiftax.adapt(TOY_X * scale, [*labels], TOY_X + 0.05, method="source_only")
        for scale, labels in [(1, "aabb"), (2, "ccdd")]
    )
    first.save("model")
    for _ in range(ROUNDS):
        loaded = together(
            lambda: first.save("model"), lambda: second.save("model"), lambda: shiftax.load("model")
        )[-1]
        assert {loaded.classes[0], shiftax.load("model").classes[0]} <= {"a", "c"}
        assert len(list(Path("model").glob("arrays-*"))) == 1


@pytest.mark.slow
def test_two_fits_on_one_folder_leave_one_whole_result():
    Path("target.csv").write_text(TARGET_CSV)
    Path("a.csv").write_text(TOY_CSV.replace(",a", ",ant"))
    Path("b.csv").write_text(TOY_CSV.replace(",a", ",auk").replace("0.1", "0.2"))
    fit = "fit --target=target.csv --workdir=out --method=source_only --source="
    for _ in rounds_of_two_processes(lambda _: (fit + "a.csv", fit + "b.csv")):
        label = shiftax.load("out/model").classes[0]
        assert columns("out/predictions.csv")["prediction"][0] == label
        assert {"ant": "a.csv", "auk": "b.csv"}[label] in Path("out/report.html").read_text("utf-8")
        assert not Path("out/to_label_2.csv").exists()


@pytest.mark.slow
def test_two_run_jobs_on_one_folder_keep_all_results():
    write_suite("a", "b")
    run = "run --config=auto_tables --config.suites=suite --config.methods=linear"
    run += " --config.seeds=0,1"

    def commands(number):
        return [f"{run} --workdir=out{number} --config.tasks={task}" for task in ("a->b", "b->a")]

    for number in rounds_of_two_processes(commands):
        assert sorted(pd.read_csv(f"out{number}/results.csv").task) == ["a->b"] * 2 + ["b->a"] * 2
        assert len(json.loads(Path(f"out{number}/config.json").read_text())["tasks"]) == 2


def opened(folder, **overrides):
    overrides = {"suites": "suite", "methods": "jda", **overrides}
    experiment = experiments.read(configs.load("auto_benchmarks", overrides), None)
    return Workdir(Path(folder), experiment), experiments.runs(experiment)


@slow_to_compile
def test_two_threads_add_results_to_one_folder_and_a_shared_run_counts_once():
    write_suite("a", "b")
    workdir, runs = opened("out", seeds=",".join(map(str, range(ROUNDS))))
    other = opened("out", seeds=",".join(map(str, range(ROUNDS))))[0]
    for first, second in zip(runs[:ROUNDS], runs[ROUNDS:], strict=True):
        together(lambda run=first: workdir.add(run, {}), lambda run=second: other.add(run, {}))
    workdir.add(runs[-1], {})
    assert len(pd.read_csv("out/results.csv")) == len(workdir.results(runs)) == 2 * ROUNDS


def test_a_job_with_other_settings_cannot_mix_its_results_in():
    write_suite("a", "b")
    (first, runs), (second, _) = opened("out", dim="1"), opened("out", dim="2")
    first.write_config()
    second.write_config()
    first.add(runs[0], {})
    with pytest.raises(shiftax.ShiftaxError, match="different config"):
        second.add(runs[1], {})


def test_a_draft_in_use_is_not_cleared():
    with files.replacing(Path("out.csv")) as draft:
        draft.write_text("whole")
        together(lambda: files.clear_drafts(Path(), "out"))
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "whole")]


def test_names_stay_text_in_results_tables_and_the_terminal(capsys):
    write_suite("=x", "b\x1b[2J")
    Path("mine.py").write_text(
        "from ml_collections import ConfigDict\n"
        "def get_config():\n"
        "    rows = {'[x](y)': {'method': 'source_only'}, '@z': {'method': 'pca'}}\n"
        "    return ConfigDict({'suites': ('suite',), 'methods': tuple(rows), 'rows': rows})\n"
    )
    for _ in range(2):  # The second resumes, and must know the runs again.
        main(["run", "--config=mine.py", "--workdir=out"])
    results = columns("out/results.csv")
    assert results["task"][0] == r"'=x->b\x1b[2J" and results["method"] == ["[x](y)", "'@z"] * 2
    table, printed = Path("out/table.md").read_text("utf-8"), capsys.readouterr()
    assert r"[x\](y)" in table and "=x->b" in printed.out
    assert "\x1b" not in table + Path("out/table.tex").read_text("utf-8") + "".join(printed)


def test_threads_work_under_the_callers_settings():
    def settings():
        of_jax = jax.default_matmul_precision.value, jax.numpy_rank_promotion.value
        return *of_jax, sklearn.get_config()["working_memory"], np.geterr()["under"]

    with (
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("warn"),
        sklearn.config_context(working_memory=7),
        np.errstate(under="warn"),
    ):
        assert list(threads.run([settings] * 2)) == [("highest", "warn", 7, "warn")] * 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork.")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("refits", [False, True])
def test_a_forked_worker_fails_at_once_and_names_spawn(refits):
    def fit():
        return shiftax.adapt(TOY_X, [*"aabb"], TOY_X, method="source_only")

    def work():
        try:
            (fit() if refits else model).predict(TOY_X)
        except shiftax.ShiftaxError as error:
            Path("message").write_text(str(error))

    model, worker = fit(), multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(60)
    worker.kill()
    assert '"spawn"' in Path("message").read_text()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="It sends a POSIX signal.")
def test_ctrl_c_stops_a_fit_at_any_moment_and_keeps_the_earlier_results(request):
    Path("source.csv").write_text(TOY_CSV)
    Path("target.csv").write_text(TARGET_CSV)
    Path("out").mkdir()
    Path("out/predictions.csv").write_text("earlier")
    command = [sys.executable, "-m", "shiftax", *FIT, "--method=dan", "--set=steps=100000000"]
    # A shell starts its background jobs with the signal ignored, which the fit would inherit.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    for seconds in np.geomspace(0.2, 4, 20):
        fit = subprocess.Popen(command)
        request.addfinalizer(fit.kill)
        time.sleep(seconds)
        fit.send_signal(signal.SIGINT)
        assert fit.wait(60) != 0
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]
