import collections
import dataclasses

import numpy as np
import pandas as pd
import pytest

from encoded_frames import encoded, table
from shiftax import ShiftaxError
from shiftax.data.encoding import kinds
from shiftax.data.encoding.looks import Declared


def decide(*arguments):
    return [kind.__name__.lower() for kind in kinds.decide(*arguments)]


SENTENCES = ["the screen is too dim", "it broke in a week", "Works as it should", "so far so good"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([1.5, None, 2, 3], "numbers"),
        (["1,5", "?", "2", "NA"], "numbers"),
        ([True, None, False, True], "numbers"),
        ([None, "", "NA", "?"], "empty"),
        (["red", "red", "blue", "green"], "categories"),
        (["36 months", "60 months"] * 2, "categories"),
        (["10-19", "20-29", "9th", "11th"] * 2, "categories"),
        (["Market 1", "Junction 12"] * 2, "categories"),
        (["May", "June"] * 2, "categories"),
        (["none", "none", "some", "some", "1"], "categories"),
        (pd.Categorical([1, 2, 3, 4]), "categories"),
        (["r1", "r2", "r3"], "ids"),
        (["Braund, Mr. Owen Harris", "Heikkinen, Miss. Laina", "Allen, Mr. W. Henry"], "ids"),
        (["2024-05-01", "2024-05-02"] * 3, "dates"),
        (["1/2/2024 10:30 PM", "3/2/2024 1:30 AM"] * 3, "dates"),
        (["1 May 2024", "May 2, 2024", "Mon, 6 May 2024 10:30:00 GMT"] * 3, "dates"),
        *(
            ([day] * 3, "dates")
            for day in ("01/2023", "2023-Q1", "2023-W05", "01JAN2023", "Jan/23")
        ),
        (pd.to_datetime(["2024-05-01"] * 3), "dates"),
        (pd.to_timedelta([1, 2, 3], "h"), "numbers"),
        *(([value] * 3, "categories") for value in ("1:10", "4-4-2", "1.2.0")),
        (["Storm Hits The Coast Again", "Markets Fall On Rate Fears"], "text"),
        ([1.5, "-", "-", "Missing"], "numbers"),
        (SENTENCES * 3, "categories"),
        (SENTENCES, "text"),
        (["这个手机的屏幕太暗了", "用了一个星期就坏了", "到目前为止一切都很好"], "text"),
    ],
)
def test_what_a_column_is_taken_for(cells, kind):
    assert decide(table({"c": cells}), Declared()) == [kind]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 2, "12 kg", 2], "row 2, column 'c d': '12 kg' is not a finite number"),
        ([1, 1, "1.2.3", 1], "row 2, column 'c d': '1.2.3' is not a finite number"),
        ([1.5, 2.5, "none", "none", "none"], "'none' is not a finite number.*--missing"),
        ([1, "#DIV/0!"], "row 1, column 'c d': '#DIV/0!'"),
        (["$5", "$7.50"] * 3, "units or signs"),
        (["12%", "15 %"] * 3, "units or signs"),
        ([f"{mass} kg" for mass in range(20)] * 3, "units or signs"),
    ],
)
def test_what_is_refused_names_the_way_out(cells, message):
    with pytest.raises(ShiftaxError, match=f"(?s){message}.*--ignore='c d'"):
        encoded({"c d": cells})


def test_ambiguous_numbers_do_not_become_categories():
    with pytest.raises(ShiftaxError, match="'1,234' is ambiguous"):
        encoded({"c": ["1,234", "2,500"] * 3})


def test_the_target_follows_the_source():
    with pytest.raises(ShiftaxError, match="target, row 0, column 'c': 'red' is not a finite"):
        encoded({"c": [1, 2]}, {"c": ["red", "red"]})


def test_a_row_of_units_is_named():
    with pytest.raises(ShiftaxError, match=r"(?s)row 0.*row of units"):
        encoded({"a": ["mm", 1, 2], "b": ["kg", 3, 4]})


def test_flags_override():
    cells = table({"a": [1, 2], "b": ["r1", "r2"], "c": pd.Categorical([1, 2])})
    found = decide(cells, Declared(categories=["A"], text=["b"], numbers=["c"]))
    assert found == ["categories", "text", "numbers"]
    with pytest.raises(ShiftaxError, match="--text names 'd', which is not a feature"):
        decide(cells, Declared(text=["d"]))
    with pytest.raises(ShiftaxError, match="in both --categories and --text"):
        decide(cells, Declared(categories=["b"], text=["b"]))


@dataclasses.dataclass(frozen=True)
class Compass:
    column: int
    title = "Directions"
    pieces = ("east", "north")
    POINTS = ("N", "E", "S", "W")

    @staticmethod
    def recognises(column):
        return column.name == "wind"

    @classmethod
    def fit(cls, source, target, column, options):
        return cls(column)

    def __call__(self, table, domain="target"):
        return np.equal.outer(table.words_in(self.column), self.POINTS) @ np.array(
            [[0, 1.0], [1, 0], [0, -1], [-1, 0]]
        )

    def new_in(self, table):
        return collections.Counter(
            one for one in table.words_in(self.column) if one not in self.POINTS
        )


def test_a_new_kind_takes_one_class_and_one_entry(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", (Compass, *kinds.KINDS))
    found = encoded({"wind": [*"NESW"] * 6}, {"wind": ["E", "up"] * 6})
    assert found.target_x[:2].tolist() == [[1, 0], [0, 0]]
    assert "Directions: 'wind'." in found.notes and "In 6 of 12 rows" in " ".join(found.notes)
