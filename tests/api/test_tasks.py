import dataclasses

import numpy as np
import pytest

from shiftax import ShiftaxError, ShiftaxWarning
from shiftax.api.tasks import Task
from shiftax.data.tables import from_frame
from table_files import read_text

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.normal(size=150).round(2)


def task_of(labels, task=None):
    table = from_frame(np.zeros((len(labels), 1)), name="x")
    return Task.of(dataclasses.replace(table, labels=np.asarray(labels)), task, name="y")


def task_in_file(folder, labels, task=None, first="1"):
    table = read_text(folder, "x;label\n" + "".join(f"{first};{label}\n" for label in labels))
    return Task.of(table, task, name="table.csv")


@pytest.mark.parametrize("labels", [AMOUNTS, AMOUNTS[:8], AMOUNTS + 1.7e9])
def test_fractions_with_many_values_are_regression(labels):
    task = task_of(labels)
    assert task.classes is None and task.y.tolist() == labels.tolist()
    assert "the task is regression" in task.notes[0]
    assert not task_of(labels, "regression").notes


@pytest.mark.parametrize(
    "labels",
    [
        RANDOM.integers(1, 11, 300) / 2,
        RANDOM.integers(100, size=3000),
        np.arange(2000) % 500,
        RANDOM.binomial(6, 0.5, 300) * 1.0,
    ],
)
def test_ratings_and_codes_stay_classes(labels):
    assert task_of(labels).classes.tolist() == sorted(set(labels))


@pytest.mark.parametrize("labels", [RANDOM.poisson(10, 1000), RANDOM.integers(900, size=300)])
def test_counts_stay_classes_with_a_warning(labels, tmp_path):
    with pytest.warns(ShiftaxWarning, match="look like counts.*--task=regression"):
        assert task_in_file(tmp_path, labels).num_classes == len(set(labels))
    assert task_of(labels, "classification").num_classes == len(set(labels))
    assert task_of(labels, "regression").y.dtype == np.float64


def test_labels_are_read_as_the_files_features_are(tmp_path):
    labels = ["1 700 000 000,25", "−2,5", "1,234"]
    assert task_in_file(tmp_path, labels, "regression").y.tolist() == [1700000000.25, -2.5, 1.234]
    assert task_in_file(tmp_path, ["1,234", "2"], "regression", first="0,5").y.tolist() == [
        1.234,
        2,
    ]
    with pytest.raises(ShiftaxError, match=r"row 2: the label '1\.234' is not plainly"):
        task_in_file(tmp_path, ["1.234", "2"], "regression")


@pytest.mark.parametrize(
    ("labels", "task", "message"),
    [
        ([2.5] * 4, "regression", r"Every label of y is 2\.5"),
        ([*AMOUNTS, np.nan], None, "Row 150 of y has no label"),
        ([*AMOUNTS, np.inf], None, "Row 150 of y: the label 'inf'"),
        ([*AMOUNTS, "12 kg"], None, "Row 150 of y: the label '12 kg'"),
        ([*AMOUNTS, "NA"], None, "Row 150 of y: the label 'NA'"),
        ([1, 2], "regresion", "Did you mean 'regression'"),
    ],
)
def test_mistakes_are_explained(labels, task, message):
    with pytest.raises(ShiftaxError, match=message):
        task_of(labels, task)


def test_a_wild_label_gets_no_weight():
    with pytest.warns(ShiftaxWarning, match="Row 150 of y: the label -999 is far"):
        assert np.flatnonzero(task_of([*AMOUNTS, -999]).weights == 0).tolist() == [150]


@pytest.mark.parametrize(
    "pair", [("cat", "Cat"), ("1", "1.0"), ("cat", "cat."), ("not spam", "not_spam")]
)
def test_labels_that_differ_only_in_spelling_are_named(pair):
    with pytest.warns(ShiftaxWarning, match="only in spelling") as caught:
        assert task_of([*pair, "dog"]).num_classes == 3
    assert all(repr(label) in str(caught[0].message) for label in pair)


def test_signs_tell_labels_apart():
    assert task_of(["-1", "1", "A+", "A-", "A", "1-2", "12", "<=50K", ">50K"]).num_classes == 9


def test_classes_that_are_handed_over():
    def learn(*labels):
        return task.to_learn(np.array(labels, object), "row {}".format).tolist()

    task = task_of(["007", "=x", "cat", "type 1"])
    assert learn(" CAT", None, np.nan, "", 7.0, "'=x") == [2, -1, -1, -1, 0, 1]
    with pytest.raises(ShiftaxError, match=r"row 1: .* 'cta'\. Did you mean 'cat'"):
        learn("cat", "cta")
    with pytest.warns(ShiftaxWarning, match="no class 'bird', 'type 2', so the model cannot know"):
        assert learn("bird", "cat", "type 2") == [-1, 2, -1]


def test_numbers_that_are_handed_over():
    def learn(*labels):
        return task_of(AMOUNTS).to_learn(np.array(labels, object), "row {}".format)

    np.testing.assert_array_equal(learn(1, None, np.nan, "0,5"), [1, np.nan, np.nan, 0.5])
    with pytest.raises(ShiftaxError, match="row 1: the label 'high'"):
        learn(1, "high")
    with pytest.warns(ShiftaxWarning, match="row 0: the label 1500 is far"):
        learn(1500)
