"""From files to predictions with no flag: no row is lost, and no column spoils the fit."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftax
from marks import slow_to_compile
from shiftax.cli.main import main
from shiftax.data.reading.tabular import limits
from shiftax.model import fitting
from toy_commands import PREDICT, fit, predict, refusal, write

Y = np.arange(300) // 100  # Sorted by class, so that a counter tells it.
PLAIN = "--method=source_only"


def blobs(seed, drift=0.0):
    centres = np.random.default_rng(9).normal(0, 0.65, (3, 24))
    x = centres[Y] + np.random.default_rng(seed).normal(size=(300, 24)) + drift
    return pd.DataFrame(x.round(4)).add_prefix("f").assign(label=Y)


SOURCE, TARGET = blobs(0), blobs(1, drift=0.3)


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def fit_frames(source=SOURCE, target=TARGET, *flags):
    files = {"source": source.to_csv(index=False), "target": target.to_csv(index=False)}
    return fit(*flags or [PLAIN], **files)


def accuracy(result):
    return np.mean(np.array(result["prediction"], int) == Y)


SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "npy": lambda frame, path: np.save(path, frame.drop(columns="label").to_numpy()),
}


@slow_to_compile
@pytest.mark.parametrize("suffix", SAVERS)
def test_an_empty_row_keeps_its_place_and_changes_no_other(suffix, monkeypatch):
    clean, empty = fit_frames(), [0, 100, 101]
    rows = np.insert(np.arange(300), [0, 99, 99], -1)
    SAVERS[suffix](TARGET.reindex(rows), f"gappy.{suffix}")
    fitted = fit_frames(
        SOURCE.astype(object).reindex(rows), TARGET, PLAIN, f"--target=gappy.{suffix}"
    )
    monkeypatch.setattr(limits, "CELLS_IN_A_BLOCK", 2500)
    for result in (fitted, predict(f"--input=gappy.{suffix}")):
        assert [result[name][row] for name in result for row in empty] == [""] * 18
        assert np.delete(result["prediction"], empty).tolist() == clean["prediction"]
        confidence = np.delete(result["confidence"], empty).astype(float)
        np.testing.assert_allclose(confidence, np.array(clean["confidence"], float), atol=1e-3)
    assert not {*pd.read_csv("out/to_label.csv").target_row - 1} & {*empty}


def test_a_last_row_of_separators_is_a_row_and_a_blank_line_is_not():
    text = TARGET.to_csv(index=False).replace("\n", "\n\n") + "," * 24 + "\n\n"
    result = fit(PLAIN, source=SOURCE.to_csv(index=False), target=text)
    assert result["prediction"] == [*fit_frames()["prediction"], ""]


def test_a_row_with_only_an_id_keeps_it():
    target = TARGET.assign(id=[f"r{row}" for row in range(300)])
    target.iloc[299, :24] = np.nan
    result = fit_frames(SOURCE, target)
    assert [column[299] for column in result.values()] == ["", "", "r299", *[""] * 4]


@slow_to_compile
def test_ids_names_dates_and_leaks_are_copied_named_and_no_features(capsys):
    def spoilt(frame, start):
        rows = np.arange(start, start + 300)
        return frame.assign(
            row_id=[f"{row:04}" for row in rows],
            clock=(1.7e9 + 61.25 * rows).astype(str),
            name=[f"Person {row}" for row in rows],
            month=[f"{row % 12 + 1:02}/2023" for row in rows],
            score="0" if start else (Y + np.random.default_rng(0).random(300)),
        )

    clean, target = fit_frames(), spoilt(TARGET, 300)
    capsys.readouterr()
    extra = {name: target[name].tolist() for name in target.columns[25:]}
    assert fit_frames(spoilt(SOURCE, 0), target) == clean | extra
    printed, model = capsys.readouterr(), shiftax.load("out/model")
    assert all(repr(name) in printed.out and repr(name) in model.notes[0] for name in extra)
    assert "Warning" not in printed.err and len(model.columns) == 24
    assert predict(new=target.to_csv(index=False)) == clean | extra
    assert predict(new=TARGET.to_csv(index=False)) == clean
    assert "clock" in fit_frames(spoilt(SOURCE, 0), target, PLAIN, "--as_is=row_id")
    assert "row_id" in shiftax.load("out/model").columns


@slow_to_compile
@pytest.mark.parametrize("method", ["jda", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize("code", [-999, 9999])
def test_a_code_for_missing_costs_little_in_fit_and_in_predict(method, code, capsys):
    is_lost = np.random.default_rng(0).random(TARGET.shape) < [0.05] * 24 + [0]
    coded, flag = TARGET.mask(is_lost, code), f"--method={method}"
    floor = accuracy(fit_frames(SOURCE, TARGET, flag)) - 0.03
    assert accuracy(predict(new=coded.to_csv(index=False))) > floor > 0.8
    assert f"Warning: Read as missing: '{code}'" in capsys.readouterr().err
    assert accuracy(fit_frames(SOURCE, coded, flag)) > floor


def test_codes_among_regression_labels_teach_nothing(capsys):
    source, target = (one.assign(label=50 + 9 * one.f0) for one in (SOURCE, TARGET))
    source.loc[:14, "label"] = -999
    expected = np.array(fit_frames(source[15:], target)["prediction"], float)
    for flags in ([], ["--as_is=label", "--missing=label=-999"]):
        predicted = np.array(fit_frames(source, target, PLAIN, *flags)["prediction"], float)
        np.testing.assert_allclose(predicted, expected, atol=0.01)
        assert "Left out 15 of the source's rows" in " ".join(capsys.readouterr().out.split())


def test_ignore_warns_only_of_a_column_that_neither_table_has(capsys):
    fit_frames(SOURCE, TARGET.assign(remark="x"), PLAIN, "--ignore=remark")
    assert "Warning" not in capsys.readouterr().err
    fit_frames(SOURCE, TARGET, PLAIN, "--ignore=remark")
    assert "Neither table has a column 'remark'" in capsys.readouterr().err


def test_all_problems_are_listed_before_the_fit(monkeypatch):
    monkeypatch.delattr(fitting, "fit")
    source, target = SOURCE.astype(object), TARGET.copy()
    source.loc[3, "label"], source.loc[4, "f1"], target.loc[5, "f2"] = None, "12 kg", 1e30
    with pytest.raises(SystemExit, match=r"(?s)3 problems.*row 5 has no label.*12 kg.*1e\+30"):
        fit_frames(source, target)
    assert "--missing=1e30" in refusal(fit_frames, SOURCE, target)


def test_the_model_holds_no_path_and_no_rare_category():
    def with_contact(frame, name):
        common = np.array(["web", "shop"])[np.arange(300) % 2]
        own = [f"{name}{row // 2}@example.org" for row in range(300)]
        return frame.assign(contact=np.where(np.arange(300) < 90, own, common))

    Path("private").mkdir()
    for name, frame in (("sue", SOURCE), ("tom", TARGET)):
        frame = with_contact(frame.drop(columns="label"), name).assign(label=Y)
        frame.assign(f0=frame.f0.mask(frame.f0 > 2)).to_csv(f"private/{name}.csv", index=False)
    fit(PLAIN, "--source=private/sue.csv", "--target=private/tom.csv")
    saved = b"".join(path.read_bytes() for path in Path("out/model").iterdir())
    assert b"shop" in saved and b"Filled" in saved
    assert not any(part in saved for part in (b"example.org", b"private", b".csv"))


def test_control_characters_never_reach_the_terminal(capsys, monkeypatch):
    name = "\x1b[2J"
    source, target = (
        one.assign(label=one.label.map(f"{name}{{}}".format)).rename(columns={"f0": name})
        for one in (SOURCE, TARGET[:100])
    )
    write(f"{name}.csv", target.to_csv(index=False))
    result = fit_frames(source, target, PLAIN, "--set=preprocessing=source_zscore")
    assert result["prediction"][0] == f"{name}0"
    assert "\x1b" not in refusal(fit, f"--target={name}.csv") + "".join(capsys.readouterr())

    monkeypatch.setattr(sys, "stdout", terminal := io.StringIO())
    terminal.isatty = lambda: True
    main([*PREDICT, f"--input={name}.csv"])
    assert r"\x1b[2J0," in terminal.getvalue() and "\x1b" not in terminal.getvalue()


def test_spectra_with_a_file_of_labels_and_a_partitioned_target():
    clean, grid = fit_frames(), 400.0 + 2 * np.arange(24)
    SOURCE.drop(columns="label").set_axis(grid, axis=1).to_csv("x.csv", index=False)
    SOURCE.label.rename("kind").to_csv("y.csv")
    target = TARGET.set_axis([*grid.astype(int).astype(str), "label"], axis=1)
    target.to_parquet("parts", partition_cols=["label"], index=False)
    assert fit(PLAIN, "--source=x.csv", "--source_labels=y.csv", "--target=parts") == clean
    assert predict("--input=parts")["prediction"] == clean["prediction"]
