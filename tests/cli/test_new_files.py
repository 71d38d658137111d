"""What `predict` says of next month's file."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftax
from shiftax.data.reading.tabular import limits
from toy_commands import fit, predict, refusal


def month(seed, rows=300, **offsets):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 2)), columns=["dose", "idle"])
    frame["label"] = np.where(frame.dose + random.normal(0, 0.5, rows) > 0, "up", "down")
    return frame.assign(**{name: frame[name] + offset for name, offset in offsets.items()})


@pytest.fixture(autouse=True)
def summary(tmp_path, monkeypatch, capsys):
    """After a fit, predicts a file, and gives what that says on standard error."""
    monkeypatch.chdir(tmp_path)
    fit(
        "--method=source_only",
        source=month(0).to_csv(index=False),
        target=month(1).to_csv(index=False),
    )

    def said(frame, *flags):
        capsys.readouterr()
        predict(*flags, new=frame.to_csv(index=False))
        return " ".join(capsys.readouterr().err.split())

    return said


def test_only_a_drift_in_columns_that_matter_counts(summary):
    assert "Drift Little in these 300 rows" in summary(month(2))
    assert "Drift Little" in summary(month(2, idle=1.2))
    assert re.search(r"Drift Much.*matter most: 'dose' by 1\.\d", summary(month(2, dose=1.2)))
    assert "Too few rows to tell" in summary(month(2, rows=5))


def test_labels_are_scored_and_leave_the_expectation_alone(summary):
    frame = month(2)
    frame.loc[200:, "label"] = None
    said, written = summary(frame), pd.read_csv("new_predictions.csv")
    assert f"Accuracy {np.mean(written.prediction[:200] == frame.label[:200]):.1%}" in said
    assert "200 labels" in said and said.startswith(summary(frame.drop(columns="label")))


def test_the_expected_accuracy_follows_hard_rows_and_a_drift():
    model, frame = shiftax.load("out/model"), month(2, rows=2000)
    files = {"usual": frame, "hard": frame[frame.dose.abs() < 0.4], "moved": month(2, dose=1.2)}
    expected = {}
    for name, rows in files.items():
        x = rows.drop(columns="label")
        expected[name] = one = model.drift(x).expected
        assert name == "moved" or one.low < np.mean(model.predict(x) == rows.label) < one.high
    assert expected["hard"].value < expected["usual"].value - 0.1
    assert expected["moved"].low < expected["usual"].low - 0.1


def test_a_file_in_pieces_is_summed_up_as_a_whole_one(summary, monkeypatch):
    whole = summary(frame := month(2, dose=0.6))
    monkeypatch.setattr(limits, "ROWS_IN_A_BLOCK", 70)
    assert summary(frame) == whole


def test_regression_gets_its_rmse(summary):
    source, target, new = (
        month(seed).assign(label=lambda x: x.dose + x.idle**2) for seed in range(3)
    )
    fit(
        "--method=source_only", source=source.to_csv(index=False), target=target.to_csv(index=False)
    )
    said, written = summary(new), pd.read_csv("new_predictions.csv")
    measured = float(re.search(r"Measured RMSE ([\d.]+\d)", said)[1])
    assert measured == pytest.approx(np.sqrt(np.mean((written.prediction - new.label) ** 2)), 1e-3)
    assert "Expected RMSE probably" in said


def test_the_page_says_the_same_and_takes_the_place_of_no_other_file(summary):
    summary(month(2, dose=1.2).replace("up", "<b>up"), "--report=new.html")
    page = Path("new.html").read_text("utf-8")
    assert "Much in these 300 rows" in page and "&lt;b&gt;up" in page and "<b>up" not in page
    assert "also an input" in refusal(predict, "--report=new.csv")
    assert "the same file" in refusal(predict, "--report=new_predictions.csv")


def test_a_drift_that_makes_the_model_surer_promises_no_more(summary):
    model, moved = shiftax.load("out/model"), month(2, dose=1.5)
    assert model.drift(moved.drop(columns="label")).expected.value <= model.estimate.value
    assert "Cannot be told after so much drift" in summary(moved, "--allow_drift")
    easy = month(2, rows=2000).query("abs(dose) > 0.8").drop(columns="label")
    assert model.drift(easy).expected.value > model.estimate.value


def visits(seed, people=50, rows=6, is_fixed=True):
    frame = month(seed, people).loc[np.arange(people).repeat(rows)].reset_index(names="patient_id")
    frame.patient_id += 100 * seed
    frame.idle = np.random.default_rng(seed + 9).normal(size=len(frame))
    return frame if is_fixed else frame.assign(label=np.where(frame.idle > 0, "up", "down"))


def test_a_few_new_people_with_many_rows_are_no_drift(summary):
    fit(
        "--method=source_only",
        source=visits(0).to_csv(index=False),
        target=visits(1, people=400, rows=2).to_csv(index=False),
    )
    model = shiftax.load("out/model")
    files = [visits(seed, people=8, rows=30).drop(columns="label") for seed in range(2, 22)]
    grouped, plain = (
        np.mean([model.drift(change(x)).weighted >= 0.25 for x in files])
        for change in (lambda x: x, lambda x: x.assign(patient_id=range(len(x))))
    )
    assert grouped < plain - 0.15
    assert model.drift(files[0].assign(dose=files[0].dose + 2)).weighted > 0.75


@pytest.mark.parametrize("is_fixed", [True, False])
def test_an_id_labels_all_its_rows_only_if_the_sources_labels_go_by_id(is_fixed):
    source, target = (visits(seed, is_fixed=is_fixed) for seed in (0, 1))
    target[::6][["patient_id", "label"]][:5].to_csv("known.csv", index=False)
    flags = "--method=source_only", "--target_labels=known.csv"
    files = {"source": source, "target": target.drop(columns="label")}
    texts = {name: frame.to_csv(index=False) for name, frame in files.items()}
    if is_fixed:
        fit(*flags, **texts)
        assert (pd.read_csv("out/predictions.csv").confidence[:30] == 1).all()
    else:
        assert "matches 6 rows" in refusal(fit, *flags, **texts)
