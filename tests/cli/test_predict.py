import io
import sys
from pathlib import Path

import pandas as pd
import pytest

import shiftax
from shiftax.api import on_files
from shiftax.api.reading import Reader
from shiftax.cli.main import main
from shiftax.data.reading.tabular import limits
from table_files import TOY_X
from toy_commands import PREDICT, TARGET_CSV, contents, predict, refusal, with_column, write

LABELS = ["猫", "猫", "b", "b"]
LONG_CSV = TARGET_CSV + TARGET_CSV.removeprefix("x,y\n") * 4


@pytest.fixture(autouse=True)
def saved_from_python(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    source = pd.DataFrame(TOY_X, columns=["x", "y"])
    shiftax.adapt(source, LABELS, source + 0.05, method="source_only").save("out/model")


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr(limits, "CELLS_IN_A_BLOCK", 8)


def test_standard_output_is_utf8_whatever_the_locale(monkeypatch):
    predict()
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stdout)
    main(PREDICT)
    assert stdout.buffer.getvalue() == Path("new_predictions.csv").read_bytes()
    assert (
        stdout.buffer.getvalue()
        .decode()
        .startswith("prediction,confidence,outlier,probability_b,probability_猫\n猫,0.")
    )


def test_more_columns_can_be_copied():
    new = with_column(with_column(TARGET_CSV, '"a, b"', "1234"), "id", "pqrs")
    result = predict('--ignore="a, b"', "--ignore=id", new=new)
    assert (result["a, b"], result["id"]) == (list("1234"), list("pqrs"))


def test_pieces_join_into_one_table_past_the_limit_on_rows(short_pieces, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    assert predict(new=LONG_CSV)["prediction"] == LABELS * 5


def test_rows_are_written_before_the_end_is_read(short_pieces):
    write("new.csv", LONG_CSV + "1,oops\n")
    stream = io.StringIO()
    with pytest.raises(shiftax.ShiftaxError, match="row 22"):
        on_files.predict(Path("out/model"), Path("new.csv"), stream, Reader())
    assert len(stream.getvalue().splitlines()) > 16


def test_a_row_that_overflows_is_an_outlier():
    result = predict(new=f"{LONG_CSV}1e300,1e300\n")
    assert result["outlier"] == ["0"] * 20 + ["1"] and float(result["confidence"][-1]) < 0.6


def test_a_late_error_leaves_the_earlier_output(short_pieces):
    row, message = "1,oops", "new.csv, row 22"
    predict("--output=new_predictions.csv")
    write("new.csv", f"{LONG_CSV}{row}\n")
    earlier = contents(".")
    assert message in refusal(predict, new=f"{LONG_CSV}{row}\n")
    assert contents(".") == earlier


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--model=", "Give --model=PATH"),
        ("--model=out", "Did you mean out/model?"),
        ("--input=absent.csv", "absent.csv does not exist"),
        ("--input=out", "the model was fitted to a table"),
        ("--output=new.csv", "it is also an input"),
        ("--output=out", "not a plain file"),
        ("--output=new.csv/x.csv", "Choose another --output"),
    ],
)
def test_mistakes_are_explained(flag, message):
    assert message in refusal(predict, flag)
    assert Path("new.csv").read_text() == TARGET_CSV
