import pytest

from shiftax.data.reading.tabular.sheet import positional_names
from shiftax.errors import ShiftaxError
from table_files import read_text

pytestmark = pytest.mark.filterwarnings("error")


def read_target(folder, text, columns=("x", "y"), **options):
    return read_text(folder, text, columns=columns, need_labels=False, **options)


def test_matches_by_name_in_any_order_and_case(tmp_path):
    table = read_target(tmp_path, " Y ,LABEL,x\n2,7,1\n")
    assert (table.columns, table.x.tolist(), table.labels.tolist()) == (("x", "y"), [[1, 2]], [7])


def test_case_tells_columns_apart_where_it_must(tmp_path):
    assert read_target(tmp_path, "X,x\n1,2\n", ["x", "X"]).x.tolist() == [[2, 1]]
    with pytest.raises(ShiftaxError, match="no column 'X'"):
        read_target(tmp_path, "x\n1\n", ["X", "x"])


def test_names_a_missing_feature(tmp_path):
    with pytest.raises(ShiftaxError, match="no column 'y'"):
        read_target(tmp_path, "x,z\n1,2\n")


def test_a_few_extra_columns_are_carried_and_many_are_warned_of(tmp_path):
    table = read_target(tmp_path, "id,x,y\nr1,1,2\n")
    assert (table.x.tolist(), table.left_out) == ([[1, 2]], {"id": "not in the source"})
    table = read_target(tmp_path, ",".join("xyabcdefghijk") + "\n" + ",".join("1" * 13))
    assert "'f' and 5 more left out" in table.warnings[0] and table.carried.shape == (1, 0)
    table = read_target(tmp_path, "id,x,y\nr1,1,2\n", ignore=["id", "only in the source"])
    assert table.carried["id"].tolist() == ["r1"]


@pytest.mark.parametrize("header", ["a,b,c,d", "0,1,2,3"])
def test_a_source_without_names_is_matched_by_position(tmp_path, header):
    names = positional_names(4)
    assert read_target(tmp_path, f"{header}\n1,2,3,4\n", names).x.tolist() == [[1, 2, 3, 4]]


def test_a_first_row_that_may_be_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(ShiftaxError, match="row 1 holds numbers, which could be data"):
        read_target(tmp_path, "0,1\n1,0\n", positional_names(2))


def test_a_repeated_name_can_be_ignored(tmp_path):
    table = read_text(tmp_path, "name,name,a,label\np,c1,1,x\n", ignore=["name"])
    assert (table.columns, table.carried.to_numpy().tolist()) == (("a",), [["p", "c1"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x, x ,label\n1,2,a\n", "more than one column named 'x'"),
        ("x,y,class\n1,2,a\n", "no column 'label'; its columns are 'x', 'y', 'class'.*--label"),
        ("Title\nx;y;class\n1,5;2,5;a\n", "its columns are 'x', 'y', 'class'"),
        ("label\na\n", "no columns of features"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(ShiftaxError, match=message):
        read_text(tmp_path, text)
