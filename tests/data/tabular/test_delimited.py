import numpy as np
import pytest

from shiftax.errors import ShiftaxError, ShiftaxWarning
from table_files import TOY_CSV, assert_is_toy, read, read_text

pytestmark = pytest.mark.filterwarnings("error")

SEMICOLONS = TOY_CSV.replace(",", ";").replace(".", ",")
AS_PEOPLE_SAVE_IT = {
    "clean": TOY_CSV,
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and decimal points": TOY_CSV.replace(",", ";"),
    "quoted decimal commas": TOY_CSV.replace("0.1", '"0,1"'),
    "tabs": TOY_CSV.replace(",", "\t"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "pipes": TOY_CSV.replace(",", "|"),
    "CRLF": TOY_CSV.replace("\n", "\r\n"),
    "CR": TOY_CSV.replace("\n", "\r"),
    "no last newline": TOY_CSV.strip(),
    "byte-order mark": "\ufeff" + TOY_CSV.replace("x", '"x"'),
    "blank rows": "\n" + TOY_CSV.replace("a\n", "a\n\n,,\n  \n") + "\n\n",
    "title": "Measurements\n\n" + TOY_CSV,
    "padded title": "Measurements,,\n,,\n" + TOY_CSV,
    "title with commas": "Site A, north, May, final\n" + SEMICOLONS,
    "title that names the label": "Predict,label\n" + TOY_CSV,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "trailing separators": TOY_CSV.replace("\n", ",,\n"),
    "trailing separators below the header": TOY_CSV.replace("a\n", "a,\n"),
    "empty first column": "".join(f",{line}\n" for line in TOY_CSV.split()),
    "Label": TOY_CSV.replace("label", "Label"),
    "padding": TOY_CSV.replace(",", " , ").replace("\n", "\u00a0\n"),
}


@pytest.mark.parametrize("variant", AS_PEOPLE_SAVE_IT)
def test_reads_as_the_clean_file(tmp_path, variant):
    table = read_text(tmp_path, AS_PEOPLE_SAVE_IT[variant])
    assert_is_toy(table)
    assert table.columns == ("x", "y")


@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
def test_pandas_index_is_not_a_feature(tmp_path, name):
    lines = [f"{i},{line}" for i, line in zip([name, 0, 1, 2, 3], TOY_CSV.split(), strict=True)]
    with pytest.warns(ShiftaxWarning, match="row names"):
        assert_is_toy(read_text(tmp_path, "\n".join(lines)))


def test_numbers_above_the_header_are_not_dropped_silently(tmp_path):
    with pytest.warns(ShiftaxWarning, match="above the header, row 2"):
        assert_is_toy(read_text(tmp_path, "5,5,c\n" + TOY_CSV))


def test_columns_may_be_named_by_numbers(tmp_path):
    assert read_text(tmp_path, "400.5,401,label\n1,2,a\n").columns == ("400.5", "401")
    target = read_text(tmp_path, "401,400.5\n1,2\n", columns=["400.5", "401"], need_labels=False)
    assert target.x.tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y,label\n", "no rows of data"),
        (TOY_CSV.removeprefix("x,y,label\n"), "no header: row 1"),
        ("x,y,label\n1,0,a\n1,0,5,a\n", "row 3, column 4: 'a' has no name"),
        ("x,,label\n1,0,a\n", "row 2, column 2: '0' has no name"),
        ('x,y,label\n1,0,"a\n1,0,b\n', "row 2 is not valid CSV"),
        ("x,y,label\n1,0,a\n1\n", "row 3, column 'y'"),
        ('Title\n\nx,y,label\n1,0,"two\nlines"\n\n1,inf,a\n', "row 7, column 'y'"),
    ],
)
def test_errors_name_the_file_and_the_place(tmp_path, text, message):
    with pytest.raises(ShiftaxError, match=rf"table\.csv.*{message}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(tmp_path, encoding):
    path = tmp_path / "table.csv"
    path.write_text("x,label\n1,é\n", encoding=encoding)
    with pytest.raises(ShiftaxError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding).labels.tolist() == ["é"]


def test_unknown_encoding(tmp_path):
    with pytest.raises(ShiftaxError, match="--encoding=klingon is not known"):
        read_text(tmp_path, TOY_CSV, encoding="klingon")


def test_a_blank_row_in_a_single_column_is_a_missing_value(tmp_path):
    assert read_text(tmp_path, "x\n1\n2\n\n", need_labels=False).x.tolist() == [[1], [2]]
    table = read_text(tmp_path, 'x\n1\n""\n\n2\n', need_labels=False)
    np.testing.assert_array_equal(table.x.ravel(), [1, np.nan, np.nan, 2])


@pytest.mark.parametrize("separator", " ,\t")
def test_a_table_as_r_writes_it(tmp_path, separator):
    text = '"a" "b" "label"\n"1" 1.5 2 "cat"\n"2" 2.25 NA "dog"\n'
    (tmp_path / "table.txt").write_text(text.replace(" ", separator))
    with pytest.warns(ShiftaxWarning, match="row names"):
        table = read(tmp_path / "table.txt")
    np.testing.assert_array_equal(table.x, [[1.5, 2], [2.25, np.nan]])
    assert (table.columns, table.labels.tolist()) == (("a", "b"), ["cat", "dog"])


def test_decimal_commas_between_commas_are_not_taken_for_row_names(tmp_path):
    with pytest.raises(ShiftaxError, match="stray separator"):
        read_text(tmp_path, "x,y,label\n1,5,0,a\n2,5,1,b\n")
