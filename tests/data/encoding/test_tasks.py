import dataclasses

import numpy as np
import pytest

from shiftax import ShiftaxError
from shiftax.data.encoding.labels import Labels
from shiftax.data.reading.tables import from_frame
from table_files import read_text

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.normal(size=150).round(2)


def task_of(labels, task=None, **options):
    table = from_frame(np.zeros((len(labels), 1)), name="x")
    return Labels.of(
        dataclasses.replace(table, labels=np.asarray(labels)), task, name="y", **options
    )


def task_in_file(folder, labels, task=None, first="1"):
    table = read_text(folder, "x;label\n" + "".join(f"{first};{label}\n" for label in labels))
    return Labels.of(table, task, name="table.csv")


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


def test_counts_are_regression_unless_the_user_says_otherwise(tmp_path):
    labels = RANDOM.poisson(10, 1000)
    task = task_in_file(tmp_path, labels)
    assert task.classes is None and "--task=classification" in task.notes[0] and not task.warnings
    assert task_of(labels, "classification").num_classes == len(set(labels))
    assert task_of(labels, "regression").y.dtype == np.float64


def test_whole_amounts_that_seldom_repeat_are_regression():
    prices = RANDOM.integers(900, size=300)
    assert task_of(prices).classes is None and "task='classification'" in task_of(prices).notes[0]
    assert task_of(prices, "classification").num_classes == len(set(prices))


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
    task = task_of([*AMOUNTS, -1234])
    assert np.flatnonzero(task.weights == 0).tolist() == [150]
    assert "Row 150 of y: the label -1234 is far" in task.warnings[0]


@pytest.mark.parametrize(
    ("labels", "code"),
    [(AMOUNTS + 50, -999), (AMOUNTS + 50, 9999), (AMOUNTS + 50, -1), (np.arange(150) % 3, -999)],
)
def test_rows_whose_label_is_a_code_for_missing_are_left_out_and_counted(labels, code):
    coded = np.r_[[code] * 15, labels]
    task = task_of(coded)
    assert task.weights.tolist() == [0] * 15 + [1] * 150 and not task.warnings
    assert task.y[15:].tolist() == labels.tolist()
    assert f"Left out 15 of the source's rows, whose label is '{code}'" in task.notes[0]
    assert task_of(coded, as_is=True).weights.all()
    target = dataclasses.replace(from_frame(np.zeros((2, 1)), name="t"), labels=coded[14:16])
    for found, warnings in (task.to_measure(target), task.to_learn(target.labels, str)):
        np.testing.assert_array_equal(found, [task.unknown, labels[0]])
        assert not warnings


def test_a_class_numbered_99_or_minus_1_stays_and_any_label_can_be_declared_missing():
    assert task_of(["a", "b", "-999"] * 9).classes.tolist() == ["a", "b"]
    assert task_of([-1, 1, 2, 99] * 20).classes.tolist() == [-1, 1, 2, 99]
    assert task_of(["a", "b", "?"], codes=["?"]).weights.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    "pair",
    [
        ("cat", "Cat"),
        ("1", "1.0"),
        ("cat", "cat."),
        ("cat", "ｃａｔ"),
        ("not spam", "not_spam"),
        (1, "1.0"),
    ],
)
def test_spellings_of_a_class_are_one_class(pair):
    labels = np.array([*pair, pair[0], "dog"], object)
    task = task_of(labels)
    assert task.classes[task.y].tolist() == [pair[0]] * 3 + ["dog"]
    assert f"{str(pair[1])!r} as {str(pair[0])!r}" in task.notes[0]
    assert task_of(labels, as_is=True).num_classes == 3


def test_merged_numbers_in_a_file_are_the_clean_files_integers(tmp_path):
    assert task_in_file(tmp_path, ["1", "1.0", "10", "2"]).classes.tolist() == [1, 2, 10]


def test_labels_of_which_none_matches_measure_nothing():
    target = dataclasses.replace(from_frame([[0], [0]], name="t"), labels=np.array(["x", None]))
    truth, warnings = task_of(["a", "b"]).to_measure(target)
    assert truth is None and "lacks: 'x'. Accuracy is not measured" in warnings[0]


def test_single_letters_and_numbered_parts_stay_apart():
    assert task_of(["a", "A", "AA", "Aa", "aa", "1_11", "11_1", "111"]).num_classes == 8
    assert task_of(["AaBb", "AABB", "aabb", "1.1", "1.10", "8E1", "80"]).num_classes == 7
    with pytest.raises(ShiftaxError, match=r"spellings of one class.*as_is"):
        task_of(["cat", "Cat"])


def test_signs_tell_labels_apart():
    assert task_of(["-1", "1", "A+", "A-", "A", "1-2", "12", "<=50K", ">50K"]).num_classes == 9


def test_classes_that_are_handed_over():
    def learn(*labels):
        given = np.array(labels, object), "row {}".format
        extended, warnings = task.with_classes_of(*given, "as_is")
        return extended.to_learn(*given)[0], warnings

    task = task_of(["007", "=x", "cat", "type 1"])
    assert learn(" CAT", None, np.nan, "", 7.0, "'=x")[0].tolist() == [2, -1, -1, -1, 0, 1]
    with pytest.raises(ShiftaxError, match=r"row 1: .* 'cta'\. Did you mean 'cat'"):
        learn("cat", "cta")
    codes, (warning,) = learn("bird", "cat", "type 2")
    assert codes.tolist() == [2, 3, 5] and "no class 'bird', 'type 2'. The model learns" in warning


def test_numbers_that_are_handed_over():
    def learn(*labels):
        return task_of(AMOUNTS).to_learn(np.array(labels, object), "row {}".format)

    np.testing.assert_array_equal(learn(1, None, np.nan, "0,5")[0], [1, np.nan, np.nan, 0.5])
    with pytest.raises(ShiftaxError, match="row 1: the label 'high'"):
        learn(1, "high")
    assert "row 0: the label 1500 is far" in learn(1500)[1][0]
