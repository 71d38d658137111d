import csv
import io

import numpy as np
import pandas as pd
import pytest

from shiftax.api.outputs import write_predictions


def written(predictions, carried, *, header=True):
    stream = io.StringIO(newline="")
    results = {"prediction": predictions, "confidence": [0.1] * len(predictions)}
    write_predictions(stream, results, pd.DataFrame(carried), {}, header=header)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


def test_columns():
    assert written(np.array([3, -1]), {"id": ["007", None], "prediction": [1, 2]}) == [
        ["prediction", "confidence", "id", "input_prediction"],
        ["3", "0.1", "007", "1"],
        ["-1", "0.1", "", "2"],
    ]
    assert written(["a"], {}, header=False) == [["a", "0.1"]]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_a_formula_becomes_text_wherever_it_stands(text):
    header, row = written([text], {text: [text]})
    assert header[2] == row[0] == row[2] == "'" + text


@pytest.mark.parametrize(
    "text", ["-1", "+1", "-1.5e-3", "-0,5", "-", "a=b", "<script>", 'a,"b"', "a\rb", "a\nb", "猫"]
)
def test_everything_else_is_unchanged(text):
    assert written([text], {"note": [text]}, header=False) == [[text, "0.1", text]]
