import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import scipy.io

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.benchmarks import configs, execution
from shiftax.cli.main import main
from shiftax.methods import registry

CONFIG = """
from ml_collections import ConfigDict

def get_config():
    config = ConfigDict()
    config.suites = ("pie",)
    config.tasks = ("pie05->pie07",)
    config.methods = ("source_only", "pca")
    config.classifier = "logistic"
    config.published = {"pca": {"pie05->pie07": 12.34}}
    return config
"""
EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def flags(tmp_path):
    """The flags of a small experiment, on generated files in the format of PIE."""
    source, labels, target, truth = blobs()
    (tmp_path / "pie").mkdir()
    for name, x, y in ("PIE05", source, labels), ("PIE07", target, truth):
        scipy.io.savemat(tmp_path / "pie" / f"{name}.mat", {"fea": x, "gnd": y[:, None] + 1})
    (tmp_path / "mine.py").write_text(CONFIG)
    return [f"--config={tmp_path}/mine.py", f"--data_dir={tmp_path}", f"--workdir={tmp_path}/out"]


def test_a_run_prints_its_table_and_records_itself(flags, tmp_path, capsys):
    main(["run", *flags, "--config.seeds=0,1", "--config.dim", "2"])
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert list(table.columns[:4]) == ["task", "method", "seed", "accuracy"]
    assert list(zip(table.method, table.seed, strict=True))[1:3] == [("source_only", 1), ("pca", 0)]
    assert set(table.classifier) == {"logistic"}
    assert table.accuracy.between(80, 100).all()
    printed = capsys.readouterr().out
    assert f"{table.accuracy[2]:.2f} ± 0.00" in printed
    assert "12.34" in printed
    assert json.loads((tmp_path / "out" / "config.json").read_text())["dim"] == 2
    assert "jax" in json.loads((tmp_path / "out" / "versions.json").read_text())


def test_finished_runs_are_kept_and_another_config_is_refused(flags, tmp_path, monkeypatch):
    results = tmp_path / "out" / "results.csv"
    main(["run", *flags, "--config.methods=source_only"])
    first = results.read_text()
    made, single = [], execution._Runner._single
    monkeypatch.setattr(
        execution._Runner, "_single", lambda self, run: made.append(run.method) or single(self, run)
    )
    main(["run", *flags])
    assert made == ["pca"]
    assert results.read_text().startswith(first)

    before = results.read_text()
    with pytest.raises(SystemExit, match=r"different config \(it differs in cost\)"):
        main(["run", *flags, "--config.cost=2"])
    assert results.read_text() == before


def test_a_foreign_results_file_is_not_overwritten(flags, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.csv").write_text("my,own\n1,2\n")
    with pytest.raises(SystemExit, match="cannot be resumed"):
        main(["run", *flags])
    assert (tmp_path / "out" / "results.csv").read_text() == "my,own\n1,2\n"


@slow_to_compile
def test_a_sweep_gives_a_tidy_table_and_figures(flags, tmp_path, capsys):
    sweep = ["--config.sweep.cost=0.1,1", "--config.sweep.dim=1,2", "--config.methods=pca"]
    main(["run", *flags, *sweep])
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert sorted(zip(table.cost, table.dim, strict=True)) == [(0.1, 1), (0.1, 2), (1, 1), (1, 2)]
    assert not table.diverged.any()
    assert "oracle" in capsys.readouterr().out
    figures = {path.stem for path in (tmp_path / "out").glob("*.png")}
    assert figures == {"accuracy_by_cost", "accuracy_by_dim", "heat_map"}


@pytest.mark.slow
def test_a_killed_sweep_resumes(flags, tmp_path):
    arguments = ["run", *flags, "--config.methods=pca", "--config.sweep.cost=0.1,1"]
    arguments.append("--config.sweep.dim=1,2,3,4")
    results = tmp_path / "out" / "results.csv"
    with subprocess.Popen([sys.executable, "-m", "shiftax", *arguments]) as process:
        while not results.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    partial = results.read_text()
    assert len(pd.read_csv(results)) < 8
    main(arguments)
    assert results.read_text().startswith(partial)
    assert (
        len(pd.read_csv(results).drop_duplicates(["cost", "dim"])) == len(pd.read_csv(results)) == 8
    )


@pytest.mark.slow
def test_a_deep_run_logs_and_plots_and_its_script_draws_the_curves(flags, tmp_path):
    overrides = {"network": "dense", "methods": "dan", "steps": 20, "tasks": "pie05->pie07"}
    arguments = [*flags, *(f"--config.{key}={value}" for key, value in overrides.items())]
    subprocess.run([sys.executable, EXPERIMENTS / "accuracy_by_step.py", *arguments], check=True)
    folder = tmp_path / "out" / "training" / "pie" / "pie05_to_pie07" / "dan" / "seed_0"
    last = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
    [accuracy] = pd.read_csv(tmp_path / "out" / "results.csv").accuracy
    assert (last["step"], last["accuracy"]) == (20, accuracy)
    figures = {path.name for path in (tmp_path / "out").rglob("*.png")}
    assert figures == {"curves.png", "features.png", "accuracy_by_step.png"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], "Did you mean 'run'"),
        (["run"], "--config=NAME"),
        (["run", "--config=jda_serf"], "Did you mean 'jda_surf'"),
        (["run", "--config=jda_surf", "--config.dim"], "needs a value"),
        (["run", "--wrokdir=x"], "shiftax run --help"),
        (["run", "jda_surf"], "Unexpected argument 'jda_surf'"),
    ],
)
def test_a_mistake_is_one_line(arguments, message):
    with pytest.raises(SystemExit, match=message) as stop:
        main(arguments)
    assert "\n" not in stop.value.code


def test_list_and_help(capsys):
    main(["list"])
    main(["--help"])
    main(["run", "--help"])
    printed = capsys.readouterr().out
    for name in (*configs.bundled(), "rrevgrad_cat", "auto", "office31", "predict", "--data_dir"):
        assert name in printed


@pytest.mark.slow
def test_two_hosts_share_a_run(flags, tmp_path, unused_port):
    deep = ["--config.network=dense", "--config.methods=dan", "--config.steps=10"]
    command = [sys.executable, "-m", "shiftax", "run", *flags, *deep, "--num_processes=2"]
    command.append(f"--coordinator=127.0.0.1:{unused_port}")
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    hosts = [subprocess.Popen([*command, f"--process_id={n}"], env=environment) for n in (0, 1)]
    try:
        assert [host.wait(300) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    assert len(pd.read_csv(tmp_path / "out" / "results.csv")) == 1


def test_a_resumed_run_keeps_both_versions_and_every_setting(flags, tmp_path, monkeypatch):
    def read(name):
        return json.loads((tmp_path / "out" / f"{name}.json").read_text())

    main(["run", *flags, "--config.methods=source_only"])
    first = read("versions")
    monkeypatch.setattr("platform.python_version", lambda: "9.9")
    for _ in range(2):
        main(["run", *flags, "--config.methods=pca"])
    assert first.pop("earlier") == [] and read("versions")["python"] == "9.9"
    assert read("versions")["earlier"] == [first | {"finished_runs": 1}]
    for name in ("source_only", "pca"):
        method, resolved = registry.get(name), read("config")["resolved"]["rows"][name]
        stated = {
            "method": name,
            "preprocessing": [*method.preprocessing],
            "classifier": "logistic",
        }
        assert resolved == {"classification": method.defaults | stated}

    settings = registry.get("pca").settings
    monkeypatch.setitem(settings, "dim", settings["dim"]._replace(default=1))
    with pytest.raises(SystemExit, match=r"differs in resolved.rows.pca.classification.dim"):
        main(["run", *flags])


def test_a_new_row_may_join_a_folder_but_none_with_runs_may_change(flags, tmp_path):
    main(["run", *flags, "--config.methods=pca"])
    main(
        [
            "run",
            *flags,
            "--config.methods=source_only",
            "--config.rows.source_only.cost=2",
            "--config.rows.pca.dim=1",
        ]
    )
    with pytest.raises(SystemExit, match="differs in rows"):
        main(["run", *flags, "--config.methods=pca", "--config.rows.pca.dim=1"])
    main(["run", *flags, "--config.rows.source_only.cost=2"])
    assert len(pd.read_csv(tmp_path / "out" / "results.csv")) == 2


def test_outputs_that_are_not_finite_are_marked_as_diverged(flags, tmp_path, capsys):
    data = scipy.io.loadmat(tmp_path / "pie" / "PIE07.mat")
    scipy.io.savemat(
        tmp_path / "pie" / "PIE07.mat", {"fea": 1e300 * data["fea"], "gnd": data["gnd"]}
    )
    main(["run", *flags, "--config.methods=source_only"])
    [run] = pd.read_csv(tmp_path / "out" / "results.csv").itertuples()
    assert run.diverged and pd.isna(run.accuracy) and "diverged" in capsys.readouterr().out


@slow_to_compile
@pytest.mark.parametrize("sweep", [[], ["--config.sweep.budget=0.5,0.6"]])
def test_the_largest_seeds(flags, tmp_path, sweep):
    chosen = "--config.methods=score", "--config.rule=random", f"--config.seeds={2**31},{2**32 - 1}"
    main(["run", *flags, *chosen, *sweep])
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert set(table.seed) == {2**31, 2**32 - 1} and (table.accuracy > 70).all()
