import datetime
import zipfile

import numpy as np
import openpyxl
import pytest
import xlsxwriter

from shiftax.errors import ShiftaxError
from table_files import TOY_LABELS, TOY_X, assert_is_toy, read

TOY = [["x", "y", "label"], *([*x, y] for x, y in zip(TOY_X.tolist(), TOY_LABELS, strict=True))]


def save(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def edit_xml(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))


def test_finds_a_table_away_from_the_corner(tmp_path):
    rows = [["Measurements"], [], *([None, *row] for row in TOY)]
    assert_is_toy(read(save(tmp_path, empty=[], data=rows)))


def test_reads_past_a_wrong_recorded_size(tmp_path):
    path = save(tmp_path, data=TOY)
    edit_xml(path, b'ref="A1:C5"', b'ref="A1:C2"')
    assert_is_toy(read(path))


def test_picks_the_one_sheet_with_the_table(tmp_path):
    assert_is_toy(table := read(save(tmp_path, notes=[["By hand"]], data=TOY)))
    assert "'data' is read, and not 'notes'" in table.warnings[0]
    with pytest.raises(ShiftaxError, match=r"several sheets.*'train', 'test'"):
        read(save(tmp_path, train=TOY, test=TOY))
    with pytest.raises(ShiftaxError, match=r"several sheets.*'old', 'new'"):
        read(save(tmp_path, new=TOY, old=[[*row, "remark"] for row in TOY]))


def test_formulas_give_their_saved_results(tmp_path):
    path = save(tmp_path, data=[*TOY[:2], [1, "=A3/10", "a"], *TOY[3:]])
    with pytest.raises(ShiftaxError, match="row 3, column B: the formula has no saved result"):
        read(path)
    edit_xml(path, b"</f><v />", b"</f><v>0.1</v>")
    assert_is_toy(read(path))


@pytest.mark.parametrize("has_results", [False, True])
def test_xlsxwriters_zeros_are_no_results(tmp_path, has_results):
    with xlsxwriter.Workbook(path := tmp_path / "table.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(TOY):
            sheet.write_row(number, 0, row)
            if number:
                sheet.write_formula(number, 1, f"={row[1]}", value=row[1] if has_results else 0)
    if has_results:
        assert_is_toy(read(path))
        return
    with pytest.raises(ShiftaxError, match="row 2, column B: the formula has no saved result"):
        read(path)
    edit_xml(path, b' fullCalcOnLoad="1"', b"")  # As a spreadsheet program saves true zeros.
    assert not read(path).x[:, 1].any()


def test_a_merged_cell_gives_its_value_to_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(path := save(tmp_path, data=[["A title"], *TOY]))
    for cells in ("A1:C1", "A3:A4", "C3:C4", "C5:C6"):
        book.active.merge_cells(cells)
    book.save(path)
    assert_is_toy(read(path))


def test_errors_use_the_sheets_row_numbers(tmp_path):
    table = read(save(tmp_path, data=[[], *TOY, [], [1, "#DIV/0!", "a"]]))
    assert table.place(4, 1).endswith("row 8, column 'y'") and table.words[1][4] == "#DIV/0!"


def test_a_row_may_end_in_blanks(tmp_path):
    table = read(save(tmp_path, data=[["label", "x", "y"], ["a", 1]]))
    np.testing.assert_array_equal(table.x, [[1, np.nan]])


def test_strict_open_xml_is_named(tmp_path):
    path = save(tmp_path, data=TOY)
    for usual, strict in [
        (b"officeDocument/2006/relationships", b"officeDocument/relationships"),
        (b"spreadsheetml/2006/main", b"spreadsheetml/main"),
    ]:
        edit_xml(path, b"schemas.openxmlformats.org/" + usual, b"purl.oclc.org/ooxml/" + strict)
    with pytest.raises(ShiftaxError, match="Strict Open XML"):
        read(path)


def test_cells_keep_their_look(tmp_path):
    rows = [["day", "x", "label"], [datetime.date(2024, 5, 1), "2.5", 3.0]]
    table = read(save(tmp_path, data=rows), ignore=["day"])
    assert (table.x.item(), table.labels.item(), table.carried.day[0]) == (2.5, 3, "2024-05-01")
