"""Blanks, categories, text, several sources and suspect data, through both commands."""

import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftax
from marks import slow_to_compile
from shiftax.api import on_files
from shiftax.cli.main import main
from shiftax.data.reading.tabular import limits
from shiftax.model import fitting
from table_files import TOY_CSV, TOY_LABELS, TOY_X
from toy_commands import FIT, TARGET_CSV, fit, predict, refusal, report_text, with_column, write

PLAIN = "--method=source_only"


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def problems(monkeypatch):
    seen, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *one, **o: seen.append(one[1]) or fit(*one, **o))
    return seen


def mixed(seed, colours=("red", "green", "blue")):
    random, y = np.random.default_rng(seed), np.arange(60) % 2
    moods = np.array([["bad", "awful", "poor"], ["good", "great", "fine"]])
    frame = pd.DataFrame(
        {
            "mass": random.normal(y).round(3),
            "colour": random.choice(colours, 60),
            "ward": random.choice([3, 7, 12], 60),
            "tame": random.random(60) < 0.5,
            "note": [f"it was {random.choice(moods[k])} on day {i}" for i, k in enumerate(y)],
            "label": np.array(["NA", "EU"])[y],
        }
    )
    frame.loc[::7, "mass"] = frame.loc[::11, "colour"] = None
    return frame


def blobs(seed, drift=0.0):
    y, centres = np.arange(300) % 3, np.random.default_rng(9).normal(0, 0.65, (3, 24))
    x = centres[y] + np.random.default_rng(seed).normal(size=(300, 24)) + drift
    return pd.DataFrame(x.round(4)).add_prefix("f").assign(label=y)


def accuracy(target, *flags, skip=0):
    files = {"source": blobs(0).to_csv(index=False), "target": target.to_csv(index=False)}
    return np.mean((np.array(fit(*flags, **files)["prediction"], int) == target.label)[skip:])


def test_a_mixed_table_gives_one_result_in_every_form(capsys, monkeypatch):
    source, target = mixed(0), mixed(1, ("red", "red", "blue", "pink"))
    files = {"source": source.to_csv(index=False), "target": target.to_csv(index=False)}
    result = fit(PLAIN, "--categories=ward", **files)
    assert np.mean(result["prediction"] == target.label) > 0.9
    summary = " ".join(capsys.readouterr().out.split())
    assert "Numbers: 'mass', 'tame'. Categories: 'colour', 'ward'. Free text: 'note'." in summary
    assert "Filled 15 missing values in the target: 9 in 'mass', 6 in 'colour'." in summary
    assert "'colour' has a category that the source lacks or seldom has ('pink')" in summary

    source.to_excel("source.xlsx", index=False)
    target.to_parquet("target.parquet")
    assert (
        fit(PLAIN, "--categories=ward", "--source=source.xlsx", "--target=target.parquet") == result
    )
    frames = [one.drop(columns="label").astype({"ward": "category"}) for one in (source, target)]
    with pytest.warns(shiftax.ShiftaxWarning, match="'pink'"):
        models = shiftax.adapt(frames[0], source.label, frames[1], method="source_only")
        np.testing.assert_array_equal(
            *(model.predict_proba(frames[1]) for model in (models, shiftax.load("out/model")))
        )

    monkeypatch.setattr(limits, "CELLS_IN_A_BLOCK", 42)
    capsys.readouterr()
    assert predict(new=files["target"])["prediction"] == result["prediction"]
    printed = capsys.readouterr().err
    assert printed.count("'pink'") == printed.count("Filled 15 missing values in new.csv") == 1


def test_two_sources_are_two_domains(problems):
    write("a.csv", TOY_CSV.replace(",a", ",1").replace(",b", ",2"))
    write("b.csv", "label,y,x\n1,0,1\nother,9,9\nother,9,8\n")
    fit(PLAIN, "--source=a.csv", "--source=b.csv")
    assert problems[0].source_domains.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert problems[0].source_x[4].tolist() == [1, 0]
    assert shiftax.load("out/model").classes.tolist() == ["1", "2", "other"]
    assert "a.csv 4 " in report_text() and "b.csv 3 " in report_text()
    assert "same path twice" in refusal(fit, "--source=a.csv", "--source=./a.csv")


def test_a_column_of_domains(problems):
    fit(PLAIN, "--domain=Site", source=with_column(TOY_CSV, "site", "nsns"))
    assert problems[0].source_domains.tolist() == [0, 1, 0, 1]
    assert predict(new=with_column(TARGET_CSV, "site", "eeee"))["site"] == ["e"] * 4
    assert "no column 'site', which --domain names" in refusal(fit, "--domain=site")
    gappy = with_column(TOY_CSV, "site", ["n", "", "n", "s"])
    assert "row 3, column 'site': the domain is" in refusal(fit, "--domain=site", source=gappy)


def test_what_is_known_of_the_target_reaches_the_fit(problems):
    fit(PLAIN, "--target_shares=b=75%,a=25%", "--metric=balanced_accuracy")
    assert problems[0].target_shares.tolist() == [0.25, 0.75]
    assert problems[0].metric == "balanced_accuracy"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target_shares=0.9,0.1"], "as in cat=0.9,dog=0.1"),
        (["--target_shares=a=1"], "lacks the class 'b'"),
        (["--metric=auc"], "metric cannot be 'auc'"),
        (["--task=regression"], "source.csv, row 2: the label 'a'"),
        (["--label=x", "--ignore=label", "--task=regression", "--target_shares=equal"], "classes"),
        (["--missing=z=0"], "--missing names 'z'"),
    ],
)
def test_mistaken_flags(flags, message):
    assert message in refusal(fit, *flags)


@pytest.mark.parametrize("name", ["y.npy", "y.txt"])
def test_npy_with_a_file_of_labels(name):
    np.save("x.npy", TOY_X)
    np.save("y.npy", TOY_LABELS)
    write("y.txt", "label\n" + "\n".join(TOY_LABELS) + "\n")
    flags = "--source=x.npy", "--target=x.npy", f"--source_labels={name}"
    assert fit(*flags)["prediction"] == TOY_LABELS == predict("--input=x.npy")["prediction"]
    assert "Give its labels with --source_labels" in refusal(fit, *flags[:2])
    np.save("x.npy", TOY_X[:3])
    assert "one label for each of the 3 rows" in refusal(fit, *flags)


def test_a_repeated_name_that_is_ignored():
    text = "name,name,a,b,label\np,c1,1,0,x\np,c2,1,0.1,x\np,c3,0,1,y\np,c4,0.1,1,y\n"
    assert fit("--ignore=name", source=text, target=text)["prediction"] == [*"xxyy"]


def test_a_row_of_totals_is_no_class(capsys):
    fit(source=TOY_CSV + "2.1,2.1,Total\n")
    assert "source.csv, row 6 ('Total') looks like a row of totals" in capsys.readouterr().err
    assert shiftax.load("out/model").classes.tolist() == ["a", "b"]


@slow_to_compile
@pytest.mark.parametrize("method", ["coral", "self_training"])
def test_one_wild_row_does_not_spoil_the_others(method):
    clean, flag = blobs(1, drift=0.5), f"--method={method}"
    wild = clean.copy()
    wild.iloc[0, :-1] = -1234
    assert accuracy(clean, flag, skip=1) - 0.02 < accuracy(wild, flag, skip=1) > 0.8
    assert "target.csv, row 2, column" in report_text()


def test_list_in_a_narrow_encoding(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    main(["list"])
    stdout.flush()
    assert b"jda_surf" in stdout.buffer.getvalue()


def test_a_full_disk_names_the_file(monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(on_files, "write_rows", fail)
    assert "predictions.csv" in refusal(fit)


def test_the_next_fit_clears_a_killed_ones_drafts():
    Path("out/model").mkdir(parents=True)
    names = [".report.{}.html", ".predictions.{}.csv", "model/.model.{}.json", ".mine.{}.txt"]
    paths = [Path("out", name.format("0a" * 16)) for name in names]
    for path in paths:
        path.touch()
    fit()
    assert [path.exists() for path in paths] == [False, False, False, True]


@pytest.mark.slow
def test_a_table_of_numbers_loads_only_what_it_needs():
    fit()
    script = "import sys; from shiftax.cli.main import main; main(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, *FIT], text=True).split()
    assert not {"flax", "h5py", "openpyxl", "sklearn.feature_extraction.text"} & set(loaded)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")
def test_each_real_suite_gives_one_result_in_every_form(benchmark_data):
    folder = benchmark_data("tables") / "tables"
    suites = json.loads((folder / "index.json").read_text())
    for suite in (name for name in suites if suites[name]["task"] == "classification"):
        names = suites[suite]["tasks"][0].split("->")
        source, target = (pd.read_parquet(folder / suite / f"{name}.parquet") for name in names)
        x, y = source.drop(columns="label"), source.label
        expected = shiftax.adapt(x, y, target[x.columns], method="coral").predict(target[x.columns])
        for suffix in ("parquet", "csv", "xlsx"):
            for name, frame in (("s", source), ("t", target)):
                save = getattr(frame, "to_" + suffix.replace("xlsx", "excel"))
                save(f"{name}.{suffix}", index=False)
            result = fit("--method=coral", f"--source=s.{suffix}", f"--target=t.{suffix}")
            is_empty = target[x.columns].isin(["?"]).all(axis=1)  # One comment is only that.
            wanted = np.where(is_empty, "", expected.astype(str)).tolist()
            assert result["prediction"] == wanted, (suite, suffix)
            assert predict(f"--input=t.{suffix}")["prediction"] == result["prediction"]
