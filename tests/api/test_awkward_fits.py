"""Small but real oddities, which must not mislead the vote, its estimate or its report."""

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import shiftax
from marks import slow_to_compile
from toy_commands import fit, report_text

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

RANDOM, Y = np.random.default_rng(0), np.arange(120) % 2
SOURCE, TARGET = RANDOM.normal(size=(2, 120, 4)) + 1.2 * Y[:, None] + [[[0]], [[1]]]
FIRST_TEN = [label if row < 10 else None for row, label in enumerate(Y)]


def plain(*data, **options):
    return shiftax.adapt(*data or (SOURCE, Y, TARGET), method="source_only", **options)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@slow_to_compile
def test_equal_rows_of_a_table_of_few_values_are_not_taken_for_copies():
    source, target = np.random.default_rng(0).integers(2, size=(2, 120, 4))
    model = shiftax.adapt(source, source[:, 0] ^ source[:, 1], target)
    assert (model.predict(target) == target[:, 0] ^ target[:, 1]).all() and model.estimate.low > 0.9


def test_a_target_of_a_few_rows_still_gets_the_curved_learners():
    source, target = np.random.default_rng(0).normal(size=(2, 150, 4))
    model = shiftax.adapt(source, source[:, 0] * source[:, 1] > 0, target[:15])
    assert np.mean(model.predict(target) == (target[:, 0] * target[:, 1] > 0)) > 0.75


@pytest.mark.parametrize("form", [np.asarray, pd.Series])
def test_dates_can_be_handed_over_as_labels(form):
    dates = np.array(["2020-01-01", "2021-01-01", "NaT"], "datetime64[ns]")
    model = plain(
        SOURCE, dates[Y], TARGET, target_y=form(dates[np.where(np.arange(120) < 10, Y, 2)])
    )
    assert "10 target labels" in model.estimate.basis


def test_a_wild_row_is_not_asked_for_and_its_label_teaches_nothing():
    target = np.r_[[[1e9, 0, 0, 0]], TARGET[1:]]
    model = plain(SOURCE, Y, target, target_y=[0] + [None] * 119, metric="balanced_accuracy")
    assert "No target label" in model.estimate.basis and "learned" not in " ".join(model.notes)
    assert 0 not in plain(SOURCE, Y, target).rows_to_label(target, 120)


def test_labelled_rows_are_known_again_in_any_unit():
    model = plain(SOURCE * 1e-12, Y, TARGET * 1e-12, target_y=FIRST_TEN)
    assert sorted(model.rows_to_label(TARGET * 1e-12, 120)) == list(range(10, 120))


def test_the_constant_guess_follows_the_weights_and_known_shares(page):
    plain(SOURCE, np.arange(120) % 3 == 0, TARGET, sample_weight=[20, 1, 1] * 40, report=page)
    assert "always guessing &#39;True&#39;" in page.read_text("utf-8")
    model = plain(target_shares={0: 0, 1: 1}, report=page)
    assert model.estimate.value > 0.95 and "&#39;1&#39; about 99%" in page.read_text("utf-8")


def test_copies_of_labelled_rows_are_not_measured(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    source, target = (pd.DataFrame(x, columns=[*"abcd"]).assign(label=Y) for x in (SOURCE, TARGET))
    target[:10].assign(target_row=range(1, 11)).to_csv("given.csv", index=False)
    files = {"source": source, "target": pd.concat([target[:40]] * 3)}
    texts = {name: frame.to_csv(index=False) for name, frame in files.items()}
    fit("--method=source_only", "--target_labels=given.csv", **texts)
    assert "Measured on 90 target labels" in report_text()


def test_a_class_of_one_row_does_not_stop_the_users_classifier():
    assert plain(SOURCE, np.arange(120) == 3, TARGET, classifier=SVC()).estimate.value > 0.9


def test_survey_weights_in_the_millions_are_taken_as_proportions():
    heavy, light = (plain(sample_weight=size * (1 + Y)).predict(TARGET) for size in (1e40, 60))
    assert np.mean(heavy == light) > 0.99


def test_with_every_row_labelled_no_more_are_asked_for(page):
    assert not len(plain(target_y=Y, report=page).rows_to_label(TARGET))
    assert "Every row of the target has a label" in page.read_text("utf-8")
    with pytest.raises(shiftax.ShiftaxError, match="report must be a file's path"):
        plain(report=True)
