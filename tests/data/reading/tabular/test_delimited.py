import numpy as np
import pytest

from shiftax.data.reading.tabular import text as text_files
from shiftax.errors import ShiftaxError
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
    assert_is_toy(table := read_text(tmp_path, "\n".join(lines)))
    assert table.left_out == {"Unnamed: 0": "row names"}


def test_data_above_the_header_is_refused_and_a_title_with_a_number_is_not(tmp_path):
    with pytest.raises(ShiftaxError, match="row 1 looks like data, and is above the header, row 2"):
        read_text(tmp_path, "5,5,c\n" + TOY_CSV)
    assert_is_toy(read_text(tmp_path, "Year,2024\nSite,North,12\n" + TOY_CSV))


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
        ('Title\n\nx,y,label\n1,0,"two\nlines"\n\n1\n', "row 7, column 'y'"),
    ],
)
def test_errors_name_the_file_and_the_place(tmp_path, text, message):
    with pytest.raises(ShiftaxError, match=rf"table\.csv.*{message}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("label", ["é", "crème brûlée", "año", "°C €5", "Tromsø"])
def test_what_a_spreadsheet_saves_needs_no_flag(tmp_path, encoding, label):
    (path := tmp_path / "table.csv").write_text(f"x,label\n1,{label}\n", encoding)
    table = read(path)
    assert table.labels.tolist() == [label] and bool(table.notes) == (encoding == "cp1252")


def test_an_accent_that_comes_late_and_another_code_page(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_BLOCK", 64)
    (path := tmp_path / "table.csv").write_text("x,label\n" + "1,a\n" * 99 + "1,è\n", "cp1252")
    assert read(path).labels[-1] == "è"
    path.write_text("x,label\n1,кот\n", "cp1251")
    assert read(path, encoding="cp1251").labels.tolist() == ["кот"]
    with pytest.raises(ShiftaxError, match=r"is not utf-8 text.*--encoding"):
        read(path, encoding="utf-8")


@pytest.mark.parametrize("header", ["400,402,404", "404.00,402.00,400.00", "4e2;402,0;404,0"])
def test_a_grid_is_matched_by_value(tmp_path, header):
    row, columns = ("1;2;3" if ";" in header else "1,2,3"), ["400.0", "402.0", "404.0"]
    table = read_text(tmp_path, f"{header}\n{row}\n", columns=columns, need_labels=False)
    assert table.x.tolist() == [[3, 2, 1] if header.startswith("404") else [1, 2, 3]]
    with pytest.raises(ShiftaxError, match=r"no column '402\.0', '404\.0'.*'403'"):
        read_text(tmp_path, "400,403,406\n1,2,3\n", columns=columns, need_labels=False)


@pytest.mark.parametrize(("width", "level"), [(4, 1), (12, 500)])
def test_a_grid_is_a_header_even_with_no_label_column(tmp_path, width, level):
    x = np.random.default_rng(0).normal(level, size=(3, width))
    np.savetxt(path := tmp_path / "t.csv", [400 + 2 * np.arange(width), *x], delimiter=",")
    np.testing.assert_array_equal(read(path, need_labels=False).x, x)
    np.savetxt(path, np.sort(x), delimiter=",")
    with pytest.raises(ShiftaxError, match="no header"):
        read(path, need_labels=False)


def test_a_binary_file_is_refused(tmp_path):
    (path := tmp_path / "table.csv").write_bytes(bytes(range(256)) * 9)
    with pytest.raises(ShiftaxError, match=r"table\.csv is not text.*--encoding"):
        read(path)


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
    table = read(tmp_path / "table.txt")
    np.testing.assert_array_equal(table.x, [[1.5, 2], [2.25, np.nan]])
    assert (table.columns, table.labels.tolist()) == (("a", "b"), ["cat", "dog"])


def test_decimal_commas_between_commas_are_not_taken_for_row_names(tmp_path):
    with pytest.raises(ShiftaxError, match="stray separator"):
        read_text(tmp_path, "x,y,label\n1,5,0,a\n2,5,1,b\n")


def test_a_header_is_found_below_many_long_rows_of_notes(tmp_path):
    notes = (",".join(["a long remark on this column"] * 300) + "\n") * 30
    header = ",".join([*(f"x{column}" for column in range(299)), "label"])
    table = read_text(tmp_path, notes + header + "\n" + ("1," * 299 + "a\n") * 2)
    assert table.x.shape == (2, 299)
