"""What survey tools export: lists of choices, and more than one row of headers."""

import csv

import numpy as np
import pandas as pd
import pytest

from shiftax.data.encoding.domains import encode
from shiftax.data.encoding.looks import Declared
from shiftax.data.reading.tables import from_frame, read_cells, read_chunks
from shiftax.data.reading.tabular import limits
from shiftax.errors import ShiftaxError
from table_files import read, read_text

CHOICES = ["2,7", "4", "1,10", "3,4"] * 10
SCORES = [5.125, 6, 4.5, 3] * 10


@pytest.fixture(params=[6, 500_000], ids=["many blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(limits, "CELLS_IN_A_BLOCK", request.param)


@pytest.mark.parametrize("form", [",", ";", "parquet", "frame"])
def test_choices_beside_decimal_points_are_asked_about_and_then_categories(tmp_path, blocks, form):
    frame = pd.DataFrame({"q": CHOICES, "score": [1] * 36 + SCORES[:4]})
    if form == "frame":
        table = from_frame(frame, name="x")
    elif form == "parquet":
        frame.to_parquet(tmp_path / "t.parquet")
        table = read(tmp_path / "t.parquet", need_labels=False)
    else:
        text = frame.to_csv(index=False, sep=form, float_format="%g")
        table = read_text(tmp_path, text, need_labels=False)
    assert table.x[-4:, 1].tolist() == SCORES[:4]
    with pytest.raises(ShiftaxError, match=r"(?s)'2,7'.*categories="):
        encode(table, table)
    encoded = encode(table, table, declared=Declared(categories=["q"]))
    assert {*CHOICES} <= {piece for _, piece in encoded.encoder.pieces}
    for row in range(4):
        alone = from_frame(frame[row : row + 1], name="x", columns=table.columns)
        np.testing.assert_array_equal(encoded.encoder(alone)[0], encoded.target_x[row])


def test_a_new_row_keeps_the_decimal_comma_that_the_fit_found():
    frame = pd.DataFrame({"x": ["2,7", "1,05", "3"], "y": [0.5, 1.5, 2.5]})
    table = from_frame(frame, name="x")
    new = from_frame(frame[:1], name="x", columns=table.columns)
    assert encode(table, table).encoder(new).tolist() == [[2.7, 0.5]]


def test_a_longer_list_shows_that_pairs_are_choices(tmp_path, blocks):
    table = read_text(tmp_path, "q;age;label\n" + "2,7;30;a\n" * 3 + "1,3,5;40;b\n")
    assert table.words[0].tolist() == ["2,7"] * 3 + ["1,3,5"]


def test_choices_as_labels_are_no_numbers(tmp_path):
    assert np.isnan(read_text(tmp_path, "x;label\n0.5;2,7\n1;1,3\n").label_numbers).all()
    assert read_text(tmp_path, "x;label\n0,5;2,7\n1;1,3\n").label_numbers.tolist() == [2.7, 1.3]


@pytest.mark.parametrize(
    ("cells", "other"),
    [
        (["2,7", "4", "1,5"], "3"),
        (["1,234", "7", "0,5"], "3"),
        (["1,234", "7", "8"], "0,25"),
        (["2,7", "4", "1,05"], "1.2"),
        (["1,05", "4", "2,7"], "1.2"),
        (["2,7", "4", "5,5"], "1.2"),
        (["21,7", "20", "19,5"], "1.2"),
    ],
)
def test_decimal_commas_are_numbers_whichever_block_shows_them(tmp_path, blocks, cells, other):
    text = "x;y;label\n{};1;a\n{};1;a\n{};{};b\n".format(*cells, other)
    table = read_text(tmp_path, text)
    assert table.x[:, 0].tolist() == [float(cell.replace(",", ".")) for cell in cells]
    assert not table.words


NAMES = ["Q1", "Q2", "Q3", "label"]
QUESTIONS = ["Do you like it?", "Would you,\nif asked, buy it?", "Why?", "Did you?"]
IDS = [f'{{"ImportId":"QID{number}"}}' for number in range(4)]
ANSWERS = np.random.default_rng(0).choice(["Yes", "No", "Maybe"], (40, 4)).tolist()


def save(folder, rows):
    with (folder / "survey.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return folder / "survey.csv"


@pytest.mark.parametrize(
    "headers", [[QUESTIONS, IDS], [IDS], [QUESTIONS, [one.replace('"', "'") for one in IDS]]]
)
def test_the_headers_that_qualtrics_marks_are_no_rows(tmp_path, headers):
    path, labels = save(tmp_path, [NAMES, *headers, *ANSWERS]), [row[3] for row in ANSWERS]
    (piece,) = read_chunks(path, label="label", columns=NAMES[:3])
    assert read(path).labels.tolist() == piece.labels.tolist() == labels
    assert "Qualtrics" in piece.notes[0]
    assert read_cells(path, np.array([0]), label="label").iloc[0].tolist() == ANSWERS[0][:3]
    for options in {}, {"columns": NAMES}:
        with pytest.raises(ShiftaxError, match="x, row 0 looks like a further header"):
            from_frame(pd.read_csv(path)[:5], name="x", **options)


@pytest.mark.parametrize("header", [QUESTIONS, ["Response", "Response", "Response", ""]])
def test_a_further_header_with_no_mark_is_refused(tmp_path, header):
    path = save(tmp_path, [NAMES, header, *ANSWERS])
    with pytest.raises(ShiftaxError, match="row 2 looks like a further header"):
        read(path)
    with pytest.raises(ShiftaxError, match="row 0 looks like a further header"):
        from_frame(pd.read_csv(path), name="x", columns=NAMES[:3], is_partial=True)


@pytest.mark.parametrize(
    "rows",
    [
        [["Never", "Often", "Seldom", "Yes"], *ANSWERS],
        [["", "", "", "Rare"], *ANSWERS],
        [[f"{name} {row}" for name in NAMES] for row in range(40)],
    ],
    ids=["rare answers", "no answers", "free text"],
)
def test_an_unusual_first_row_is_data(tmp_path, rows):
    assert len(read(save(tmp_path, [NAMES, *rows]))) == len(rows)
