import numpy as np
import pytest

from shiftax.data.encoding import labels


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [
        ([1, 2], ["2", 1.0, "1.0", None, "x"], [1, 0, 0, -1, 2]),
        (["1.0", "2.0"], [2, 1], [1, 0]),
        (["01", "1"], ["01", 1, "1.0"], [0, 1, 2]),
        ([False, True], ["TRUE", 0], [1, 0]),
        (["café", "nan"], ["cafe\u0301", "NaN", "sNaN"], [0, 1, 2]),
        (["a", "A", "b"], ["A", "B", " a"], [1, 2, 0]),
        ([2**53, 5], [5, 2**53 + 1], [1, 2]),
    ],
)
def test_labels_match_by_text_and_then_by_value(classes, given, expected):
    assert labels.match(np.array(given, object), np.array(classes)).tolist() == expected
