import re

import pytest

from shiftax.errors import ShiftaxError
from table_files import read_text


def read_labels(folder, labels, **options):
    text = "x,label\n" + "".join(f"1,{label}\n" for label in labels)
    return read_text(folder, text, **options).labels


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("#DIV/0!", "'#DIV/0!' is not a finite number"),
        ("inf", "'inf' is not a finite number"),
        ("1e999", "'1e999' is not a finite number"),
        ("NaN", "'NaN' is not a finite number"),
        ("", "the value is missing"),
        ('"1,234"', "'1,234' is ambiguous"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, cell, problem):
    with pytest.raises(ShiftaxError, match=re.escape(f"table.csv, row 3, column 'y': {problem}")):
        read_text(tmp_path, f"x,y,label\n1,2,a\n3,{cell},b\n")


def test_a_text_column_is_refused_or_carried_as_given(tmp_path):
    text = "row id,zip,x,label\nr1,007,1,a\nr2,1.50,2,b\n"
    with pytest.raises(ShiftaxError, match=r"(?s)column 'row id'.*--ignore='row id'"):
        read_text(tmp_path, text)
    table = read_text(tmp_path, text, ignore=["row id", "ZIP"])
    assert table.columns == ("x",)
    assert table.carried.to_dict("list") == {"row id": ["r1", "r2"], "zip": ["007", "1.50"]}


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7"],
        ["NA", "null", "None", "nan"],
        ["1.0", "2.0"],
        ["True", "False"],
        ["+1", "-1"],
        ["猫", "é", "=1+1", "<script>"],
        ["1", "9" * 30],
        [-1, 0, 12],
    ],
)
def test_labels_come_back_as_given(tmp_path, labels):
    assert read_labels(tmp_path, labels).tolist() == labels


def test_a_target_may_lack_labels(tmp_path):
    assert read_labels(tmp_path, [0, "", "#N/A"], need_labels=False).tolist() == [0, None, None]
    assert read_labels(tmp_path, ["", " "], need_labels=False) is None


@pytest.mark.parametrize("label", ["", " ", "#REF!", "x" * 1001])
def test_a_source_row_needs_a_proper_label(tmp_path, label):
    with pytest.raises(ShiftaxError, match="row 3, column 'label': the label is"):
        read_labels(tmp_path, ["a", label])
