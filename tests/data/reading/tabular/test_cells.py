import numpy as np
import pytest

from shiftax.data.encoding.preparing import prepare
from shiftax.errors import ShiftaxError
from table_files import read_text


def read_labels(folder, labels, **options):
    text = "x,label\n" + "".join(f"1,{label}\n" for label in labels)
    return read_text(folder, text, **options).labels


def prepared(folder, text):
    table = read_text(folder, text)
    return prepare(table, table)


@pytest.mark.parametrize("cell", ["inf", "1e999"])
def test_an_infinite_cell_is_named(tmp_path, cell):
    with pytest.raises(ShiftaxError, match=f"table.csv, row 3, column 'y': '{cell}' is not a fin"):
        prepared(tmp_path, f"x,y,label\n1,2,a\n3,{cell},b\n")


@pytest.mark.parametrize("blank", ["", " ", "NA", "N/A", "NaN", "null", "?", "#N/A"])
def test_cells_are_numbers_words_or_missing(tmp_path, blank):
    table = read_text(tmp_path, f"x,y,label\n1,red ,NA\n{blank},{blank},b\n2,3,b\n")
    np.testing.assert_array_equal(table.x, [[1, np.nan], [np.nan, np.nan], [2, 3]])
    assert {column: words.tolist() for column, words in table.words.items()} == {
        1: ["red", None, None]
    }
    assert table.labels[0] == "NA"


def test_a_column_of_words_does_not_decide_the_decimal_mark(tmp_path):
    table = read_text(tmp_path, 'x,y,label\n1.234,red,a\n2,blue,a\n3,"1,2",b\n')
    assert table.x[:, 0].tolist() == [1.234, 2, 3]


def test_a_row_of_units_is_named(tmp_path):
    with pytest.raises(ShiftaxError, match=r"(?s)row 2.*row of units"):
        prepared(tmp_path, "a,b,label\nmm,kg,\n1.5,2,cat\n2.5,3,dog\n")


def test_ignored_columns_are_carried_as_given(tmp_path):
    text = "row id,zip,x,label\nr1,007,1,a\nr2,1.50,2,b\n"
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
    with pytest.raises(ShiftaxError, match=r"row 3( has no label|, column 'label': the label)"):
        prepared(tmp_path, f"x,label\n1,a\n2,{label}\n")
