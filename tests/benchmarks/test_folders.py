"""Folders of the user's own as suites, from the files to the printed tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import shiftax
from shiftax.benchmarks import suites
from shiftax.benchmarks.tasks import Origin
from shiftax.cli.main import main
from shiftax.model import fitting

CONFIG = """
from ml_collections import ConfigDict
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

def get_config():
    rows = {
        "forest": {"method": "source_only", "classifier": RandomForestClassifier(3)},
        "line": {"method": "source_only", "regressor": LinearRegression()},
        "told": {"method": "label_shift", "target_shares": "actual"},
    }
    methods = ("source_only", "forest", "line")
    return ConfigDict({"suites": "data", "methods": methods, "rows": rows})
"""


def table(seed, *, classes=2, rows=120):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    size = np.where(random.random(rows) < 0.1, np.nan, random.normal(y + seed / 2))
    colour = np.where(random.random(rows) < 0.2 + 0.5 * (y == 0), "red", "blue")
    return pd.DataFrame({"size": size, "colour": colour, "label": [f"c{one}" for one in y]})


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("pets", "prices"):
        Path("data", name).mkdir(parents=True)
    table(0).to_csv("data/pets/a.csv", index=False)
    table(1).to_parquet("data/pets/b.parquet")
    Path("data/pets/README.txt").write_text("Two shelters.")
    for seed, name in enumerate("ab"):
        x = np.random.default_rng(seed).normal(size=(2, 50))
        prices = pd.DataFrame({"area": x[0], "price": 2 * x[0] + x[1]})
        prices.to_csv(f"data/prices/{name}.csv.gz", index=False)
    Path("data/index.json").write_text(
        '{"pets": {"tasks": ["a->b"]}, "prices": {"label": "price"}}'
    )
    Path("mine.py").write_text(CONFIG)


def run(*flags, workdir="out"):
    main(["run", "--config=mine.py", f"--workdir={workdir}", *flags])
    return pd.read_csv(f"{workdir}/results.csv")


def test_each_row_runs_on_the_kinds_of_suite_that_it_suits_as_adapt_would(capsys):
    results = run().set_index(["suite", "method", "task"]).sort_index()
    assert results.index.tolist() == [
        *(("data/pets", name, "a->b") for name in ("forest", "source_only")),
        *(
            ("data/prices", name, task)
            for name in ("line", "source_only")
            for task in ("a->b", "b->a")
        ),
    ]
    source, target = table(0), table(1)
    labels, truth = source.pop("label"), target.pop("label")
    right = shiftax.adapt(source, labels, target, method="source_only").predict(target) == truth
    assert results.accuracy["data/pets", "source_only", "a->b"] == round(100 * right.mean(), 4)

    a, b = (pd.read_csv(f"data/prices/{name}.csv.gz") for name in "ab")
    rmse = np.sqrt(np.mean((np.polyval(np.polyfit(a.area, a.price, 1), b.area) - b.price) ** 2))
    relative, line = rmse / b.price.std(ddof=0), results.loc["data/prices", "line", "a->b"]
    wanted = [rmse, relative, 1 - relative**2]
    np.testing.assert_allclose([line.rmse, line.relative_rmse, line.r2], wanted, rtol=1e-4)
    assert results.classifier["data/prices", "source_only", "a->b"] == "ridge"
    for text in (
        capsys.readouterr().out,
        *(Path(f"out/table.{end}").read_text("utf-8") for end in ("md", "tex")),
    ):
        assert f"{relative:.3f}" in text and "against source" in text


def test_the_seed_decides_a_forest():
    flags = "--config.methods=forest", "--config.seeds=0,1,2"
    first, again = run(*flags), run(*flags, workdir="again")
    assert first.accuracy.tolist() == again.accuracy.tolist() and first.accuracy.nunique() > 1


def test_only_a_row_that_asks_is_told_the_shares(monkeypatch):

    table(1, rows=200).query("label == 'c0' or index < 50").to_parquet("data/pets/b.parquet")
    seen, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda one, **o: seen.append(o["problem"]) or fit(one, **o))
    run("--config.methods=told,forest")
    np.testing.assert_allclose(seen[0].target_shares, [0.8, 0.2])
    assert len(seen) == 2 and seen[1].target_shares is None
    assert all(problem.target_y is None for problem in seen)


def test_a_run_can_report_the_estimate():
    (row,) = run(
        "--config.suites=data/pets", "--config.methods=coral", "--config.also_show=estimate"
    ).itertuples()
    assert 0 < row.estimate_low < row.estimate < row.estimate_high <= 100 and row.estimate > 1


def test_a_sweep_of_a_regression():
    results = run(
        "--config.suites=data/prices", "--config.methods=source_only", "--config.sweep.cost=1e-6,1"
    )
    errors = results.groupby("cost").relative_rmse.mean()
    assert errors[1] < 0.6 < errors[1e-6]
    assert Path("out/relative_rmse_by_cost.png").exists()


def test_the_skewed_draw():
    table(1, classes=5, rows=500).to_parquet("data/pets/b.parquet")
    [(name, suite)] = suites.find("data_skewed").items()
    with pytest.warns(shiftax.ShiftaxWarning, match="labels that the source lacks"):
        suite.load("a->b", seed=0)
    table(0, classes=5).to_csv("data/pets/a.csv", index=False)
    counts = [np.bincount(suite.load("a->b", seed=seed).truth, minlength=5) for seed in (0, 0, 1)]
    assert name == "data/pets_skewed"
    assert all(sorted(one) == [0, 15, 28, 53, 100] for one in counts)
    assert counts[0].tolist() == counts[1].tolist() != counts[2].tolist()


@pytest.mark.filterwarnings("ignore:.*gives the label away")
def test_max_rows_draws_rows_with_their_labels():
    for name in "ab":
        numbered = pd.DataFrame({"x": np.sin(np.arange(50)), "price": 3 * np.sin(np.arange(50))})
        numbered.to_csv(f"data/prices/{name}.csv.gz", index=False)
    suite = suites.find("data/prices")["data/prices"]
    (problem, truth, *_), other = (suite.load("a->b", seed=seed, max_rows=20) for seed in (0, 1))
    assert len(truth) == len(problem.source_y) == 20 and set(truth) != set(other.truth)
    np.testing.assert_allclose(3 * problem.source_x[:, 0], problem.source_y)
    np.testing.assert_allclose(3 * problem.target_x[:, 0], truth)


def test_feature_files_and_a_relative_path_from_the_data_folder():
    Path("data/features").mkdir()
    for name in ("p", "q"):
        np.savez(f"data/features/{name}.npz", x=np.eye(2)[np.arange(20) % 2], y=np.arange(20) % 2)
    results = run("--data_dir=data", "--config.suites=features", "--config.methods=forest")
    assert results.task.tolist() == ["p->q", "q->p"] and set(results.accuracy) == {100}


def test_image_classes_are_matched_by_name(monkeypatch):
    shades = {"ant": 0, "bee": 100, "cat": 200}
    for domain, names in ("day", ("bee", "cat")), ("night", ("ant", "bee", "cat")):
        for name in names:
            Path("photos", domain, name).mkdir(parents=True)
            Image.new("L", (8, 8), shades[name]).save(f"photos/{domain}/{name}/1.png")
    suite = suites.find("photos")["photos"]
    problem, truth, *_ = suite.load("day->night", seed=0)
    assert (problem.source_x.shape, truth.tolist()) == ((2, 256, 256, 3), [2, 0, 1])
    monkeypatch.setattr(
        "shiftax.data.reading.embedding.embed", lambda paths, **_: np.ones((len(paths), 5))
    )
    assert suite.load("day->night", Origin(None, "tiny"), seed=0).problem.target_x.shape == (3, 5)


def test_changed_tables_are_not_resumed():
    run("--config.methods=forest")
    table(2).to_csv("data/pets/a.csv", index=False)
    with pytest.raises(SystemExit, match=r"differs in resolved.files.data/pets.a.csv"):
        run("--config.methods=forest")


@pytest.mark.parametrize(
    ("index", "flag", "message"),
    [
        ({"pets": {"tasks": ["a->c"]}}, "", "Choose from: a->b, b->a"),
        ({"pest": {}}, "", "pest is not a folder"),
        ({"tasks": ["a->b"]}, "", "not an index of suites"),
        ({"pets": {"task": "ranking"}}, "", "task cannot be 'ranking'"),
        ({"prices": {}}, "", "label"),
        ({"prices": {"label": "price"}}, "methods=jda", "needs classes"),
        ({"prices": {"label": "price"}}, "suites=data_skewed", "no task with classes"),
        ({"pets": {}}, "suites=dta", "Nor is there a folder"),
        ({"pets": {}}, "suites=empty", "needs two domains"),
        ({"pets": {}}, "reading.lable=y", "Did you mean 'label'"),
        ({"pets": {}}, "target_shares=half", "Choose from: source, equal, actual"),
        ({"pets": {}}, "max_rows=-1", "count of rows"),
        ({"pets": {}}, "baseline=forrest", "Did you mean 'forest'"),
    ],
)
def test_a_mistake_is_named_before_any_work(index, flag, message):
    Path("empty").mkdir()
    Path("data/index.json").write_text(json.dumps(index))
    with pytest.raises(SystemExit, match=message):
        run(f"--config.{flag or 'seeds=0'}")
    assert not Path("out").exists()


def test_the_real_tables_give_their_numbers_of_tasks(benchmark_data):
    def count(name, regresses):
        found = suites.find(name, benchmark_data("tables")).values()
        return sum(len(suite.tasks) for suite in found if suite.regresses == regresses)

    assert [count("tables", False), count("tables", True), count("tables_skewed", False)] == [
        36,
        18,
        21,
    ]
