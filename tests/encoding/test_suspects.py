import json
import warnings

import numpy as np
import pandas as pd
import pytest

from encoded_frames import encoded
from shiftax import ShiftaxWarning
from shiftax.data.tables import read_table
from shiftax.encoding import odd_rows
from shiftax.encoding.domains import encode
from table_files import read_text

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(RANDOM.normal(size=(300, 4)), columns=[*"abcd"])
LABELS = np.arange(300) // 100


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(300.0)),
        ("n", RANDOM.permutation(300) + 1000),
        ("n", np.arange(300) * 60),
        ("patient_id", RANDOM.permutation(300) * 977),
    ],
)
def test_a_numeric_id(name, values):
    with pytest.warns(ShiftaxWarning, match=f"'{name}' looks like an id.*--ignore={name}"):
        encoded(CLEAN.assign(**{name: values}))


def test_whole_measurements_are_no_id():
    encoded(CLEAN.assign(paid=RANDOM.permutation(300) * 977))


@pytest.mark.parametrize(
    ("leak", "labels"),
    [
        (LABELS, LABELS),
        (np.array([7.5, -1, 3])[LABELS], LABELS),
        (np.array([*"xyz"])[LABELS], LABELS),
        (np.where(LABELS == 0, np.nan, 1), np.minimum(LABELS, 1)),
        (np.linspace(0, 1, 300) * 1.8 + 32, np.linspace(0, 1, 300)),
    ],
)
def test_a_leaked_label(leak, labels):
    with pytest.warns(ShiftaxWarning, match="'code' gives the label away.*--ignore=code"):
        encoded(CLEAN.assign(code=leak), labels=labels)


def test_a_rare_class_or_a_strong_feature_is_no_leak():
    encoded(CLEAN.assign(flag=np.arange(300) % 2), labels=(np.arange(300) < 5).astype(int))
    encoded(CLEAN.assign(a=CLEAN.a + 50 * LABELS), labels=LABELS)


@pytest.mark.parametrize(
    ("code", "centre", "flag"),
    [(-999, 0, "-999"), (9999, 0, "9999"), (-200, 20, "a=-200"), (0, 20, "a=0"), (99, 5, "a=99")],
)
def test_a_code_for_missing(code, centre, flag):
    source = CLEAN + centre
    target = source.assign(a=source.a.mask(np.arange(300) % 20 == 0, code))
    with pytest.warns(ShiftaxWarning, match=f"^target: {code} stands.*'a'.*--missing={flag}\\.$"):
        encoded(source, target)
    assert np.abs(encoded(source, target, missing=[flag]).target_x - centre).max() < 5


def test_wild_and_empty_rows_get_no_weight():
    target = CLEAN.copy()
    target.loc[[3, 8], "b"] = [1e300, -4321]
    with pytest.warns(ShiftaxWarning, match=r"target, row 3, column 'b': 1e\+300 .*likewise row 8"):
        assert np.flatnonzero(encoded(CLEAN, target).target_weights == 0).tolist() == [3, 8]
    with pytest.warns(ShiftaxWarning, match="source, row 300 has no value"):
        assert encoded(CLEAN.reindex(range(301)), CLEAN).source_weights[300] == 0


def test_a_long_tail_is_not_wild():
    assert encoded(np.random.default_rng(0).lognormal(0, 2, (50_000, 2))).source_weights.all()


def test_a_small_source_far_from_the_others_is_not_wild():
    source = pd.concat([CLEAN] * 4 + [CLEAN[:20] + 1000])
    assert encoded(source, CLEAN, domains=np.arange(1220) // 1200).source_weights.all()


@pytest.mark.parametrize("last", ["Total,7.25,9", "Total,,9", "all,7.25,9"])
def test_a_row_of_totals(tmp_path, last):
    rows = "label,a,b\ncat,1.5,2\ndog,2.25,3\ncat,3.5,4\n"
    with pytest.warns(ShiftaxWarning, match="row 5 .* row of totals"):
        assert len(odd_rows.without_totals(read_text(tmp_path, rows + last))) == 3
    assert len(odd_rows.without_totals(read_text(tmp_path, rows + "dog,7.25,1"))) == 4


def test_the_real_suites_get_only_warnings_with_a_cause(benchmark_data):
    folder, warned = benchmark_data("tables") / "tables", []
    for suite, about in json.loads((folder / "index.json").read_text()).items():
        for task in about["tasks"]:
            source, target = (
                read_table(
                    folder / suite / f"{name}.parquet", label="label", ignore=(), need_labels=True
                )
                for name in task.split("->")
            )
            labels = pd.factorize(source.labels)[0]
            with warnings.catch_warnings(record=True, action="always") as caught:
                is_number = about["task"] == "regression"
                encode(
                    odd_rows.without_totals(source),
                    target,
                    labels=source.labels if is_number else labels,
                )
            warned += [str(one.message) for one in caught]
    # Two hospitals write 0 for an unknown cholesterol, and one comment is "?".
    causes = ("--missing=chol=0", "psy.parquet, row 51 has no value")
    assert [sum(cause in message for message in warned) for cause in causes] == [2, 2]
    assert len(warned) == 4
