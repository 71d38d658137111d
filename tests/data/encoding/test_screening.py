"""Which columns are left out, and which values are missing. Both kinds of error are tested."""

import json

import numpy as np
import pandas as pd
import pytest

from encoded_frames import encoded, table
from shiftax import ShiftaxError
from shiftax.api.reading import Reader
from shiftax.data.encoding.preparing import prepare
from shiftax.data.encoding.tally import Tally

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(RANDOM.normal(size=(300, 4)), columns=[*"abcd"])
LABELS = np.arange(300) // 100
BOTH, ORDER = np.arange(600), RANDOM.permutation(600)
CLOCK = np.cumsum(RANDOM.exponential(50, 600))
PRICES = np.sort(RANDOM.choice(np.arange(100, 5000), (2, 300), replace=False)).ravel()
TELLING = CLEAN.assign(d=CLEAN.d + 2 * LABELS, c=CLEAN.c + 2 * (LABELS == 1))
EVERY_20TH = np.arange(300) % 20 == 0


def with_column(name, source, target, labels=LABELS, **declared):
    tables = CLEAN.assign(**{name: source}), CLEAN.assign(**{name: target})
    return encoded(*tables, labels=labels, **declared)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", BOTH),
        ("n", BOTH % 300 + 1.0),
        ("n", ORDER + 1000),
        ("n", BOTH * 60),
        ("n", BOTH[::-1] * 0.01),
        ("t", CLOCK),
        ("t", np.round(CLOCK / 100)),
        ("t", 1.7e9 + CLOCK),
        ("t", 1.7e12 + 1000 * CLOCK[np.r_[ORDER[ORDER < 300], ORDER[ORDER >= 300]]]),
        ("t", 20230101 + ORDER % 28),
        ("Sample date", 45000 + ORDER % 90),
        ("day", BOTH // 5),
        ("n", BOTH // 5),
        ("month", 202001 + BOTH // 300 * 100 + BOTH % 300 // 25),
        ("customerid", PRICES * 7),
        ("patient_id", ORDER * 977),
        ("PatientID", BOTH // 10),
        ("order no", ORDER * 977),
        ("id", [f"{row}" if row % 5 else f"{row}b" for row in BOTH]),
        ("who", [f"Person {row // 3}" for row in BOTH]),
        ("who", [f"{row * 7919:x}@example.org" for row in BOTH]),
        ("month", [f"{row % 12 + 1:02}/2023" for row in BOTH]),
    ],
)
def test_an_id_a_clock_a_name_or_a_date_is_left_out_unless_the_user_wants_it(name, values):
    result = with_column(name, values[:300], values[300:])
    np.testing.assert_array_equal(result.source_x, CLEAN)
    assert repr(name) in result.notes[0] and "--as_is=" in result.notes[0] and not result.warnings
    for option in ("as_is", "numbers") if not isinstance(values[0], str) else ("categories",):
        kept = with_column(name, values[:300], values[300:], **{option: [name]})
        assert name in kept.source.columns


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("price", PRICES),
        ("sales_to_date", RANDOM.uniform(3e4, 5e4, 600)),
        ("clock_speed", RANDOM.uniform(3e4, 5e4, 600)),
        ("price", np.r_[RANDOM.integers(1e5, 2.5e5, 300), RANDOM.integers(2.5e5, 5e5, 300)]),
        ("tier", RANDOM.choice([199, 299, 499, 999], 600)),
        ("paid", ORDER * 977),
        ("dose", np.tile(np.linspace(0, 1, 300), 2)),
        ("year", 2015 + BOTH // 60),
        ("reaction_time", RANDOM.gamma(9, size=600) * np.where(BOTH < 300, 1, 1000)),
        ("level", 1.7e9 + RANDOM.normal(size=600) + 50 * (BOTH >= 300)),
        ("spend", np.where(ORDER % 5, RANDOM.normal(50, 5, 600), 0)),
        ("gain", np.where(ORDER % 50, np.where(ORDER % 9, 0, RANDOM.gamma(2, 5e3, 600)), 99999)),
        ("percent", np.minimum(RANDOM.integers(60, 110, 600), 99)),
        ("price", RANDOM.choice([49, 99, 199, 499, 599, 999], 600)),
        ("degrees", np.round(RANDOM.normal(0, 5, 600))),
        ("side", ORDER % 3 - 1),
        ("log_count", np.log2(RANDOM.negative_binomial(1, 0.05, 600) + 0.5)),
        ("longitude", np.where(BOTH < 300, RANDOM.normal(10, 1, 600), -122)),
    ],
)
def test_a_real_feature_keeps_its_place_and_its_values_with_no_warning(name, values):
    result = with_column(name, values[:300], values[300:])
    np.testing.assert_array_equal(np.r_[result.source_x, result.target_x][:, 4], values)
    assert not result.warnings


@pytest.mark.parametrize(("name", "step"), [("Time (s)", 0.02), ("x", 1)])
def test_a_clock_that_starts_again_is_left_out_where_the_features_tell_the_classes(name, step):
    table = TELLING.assign(**{name: np.arange(300) * step})
    np.testing.assert_array_equal(encoded(table, labels=LABELS).source_x, TELLING)
    assert name in encoded(table, labels=LABELS, as_is=[name]).source.columns


def test_a_sorted_feature_stays_though_the_target_lies_beyond_it():
    area, ages = np.sort(RANDOM.uniform(500, 2000, 300)), np.sort(RANDOM.integers(18, 50, 300))
    labels = 200 * area + RANDOM.normal(0, 5e3, 300)
    assert not with_column("area", area, RANDOM.uniform(2000, 3500, 300), labels).source.left_out
    assert not with_column("age", ages, ages + 32, 1 * (CLEAN.a.to_numpy() > 0)).source.left_out


def test_a_zero_is_missing_in_the_source_alone_and_gets_a_warning_in_the_target_alone():
    values = CLEAN.a + 20
    assert with_column("x", values.mask(EVERY_20TH, 0), values).source_x[:, 4].all()
    result = with_column("x", values, values.mask(EVERY_20TH, 0))
    assert result.target_x[0, 4] == 0 and "--missing=x=0" in result.warnings[0]


def test_a_leak_is_found_in_a_small_target():
    source, target = TELLING.assign(out=LABELS), TELLING[::25].assign(out=0)
    assert "out" in encoded(source, target, labels=LABELS).source.left_out


def test_the_only_feature_stays_but_ids_alone_teach_nothing():
    assert encoded({"x": range(50)}).source.columns == ("x",)
    with pytest.raises(ShiftaxError, match=r"nothing to learn from: 'x' .*--as_is"):
        encoded({"x": ["r1", "r2", "r3"]})


LEAKS = [
    (LABELS, LABELS),
    (np.array([7.5, -1, 3])[LABELS], LABELS),
    (np.array([*"xyz"])[LABELS], LABELS),
    (np.where(LABELS == 0, np.nan, 1), np.minimum(LABELS, 1)),
    (CLEAN.a.to_numpy() * 1.8 + 32, CLEAN.a.to_numpy()),
]
NOISY_LEAKS = [
    (LABELS + RANDOM.random(300), LABELS),
    (np.where(EVERY_20TH, RANDOM.integers(3, size=300), LABELS), LABELS),
    (np.where(LABELS == 1, RANDOM.gamma(2, 30, 300), 0), LABELS),
    (np.exp(CLEAN.a.to_numpy() + RANDOM.normal(0, 0.1, 300)), CLEAN.a.to_numpy()),
]


@pytest.mark.parametrize(("leak", "labels"), LEAKS + NOISY_LEAKS)
@pytest.mark.parametrize("in_target", [0, None, "absent", "0 or blank", "one entry"])
def test_a_leaked_label_that_the_target_lacks_is_left_out(leak, labels, in_target):
    forms = {"0 or blank": [0, None] * 150, "one entry": [leak[-1]] + [None] * 299}
    clean = CLEAN if in_target != 0 else TELLING
    target = clean if in_target == "absent" else clean.assign(code=forms.get(in_target, in_target))
    result = encoded(clean.assign(code=leak), target, labels=labels)
    assert result.source.columns == (*"abcd",) and "'code' (it gives the label" in result.notes[0]


@pytest.mark.parametrize(("leak", "labels"), LEAKS)
def test_a_copy_of_the_label_that_the_target_has_stays_with_a_warning(leak, labels):
    (warning,) = with_column("code", leak, leak, labels).warnings
    assert "'code'" in warning and "gives the label away" in warning


def test_an_ordinary_feature_that_is_constant_in_the_target_stays():
    survived = (RANDOM.random(300) < np.where(ORDER[:300] % 3, 0.19, 0.74)).astype(int)
    sex = np.where(ORDER[:300] % 3, "male", "female")
    assert "sex" in with_column("sex", sex, "female", survived).source.columns
    assert "dose" in with_column("dose", LABELS + CLEAN.a, 0).source.columns
    with pytest.raises(ShiftaxError, match="target has no column 'dose'"):
        encoded(CLEAN.assign(dose=LABELS + CLEAN.a), CLEAN, labels=LABELS)


def test_a_rare_class_or_a_strong_feature_is_no_leak():
    rare = (np.arange(300) < 5).astype(int)
    assert not encoded(CLEAN.assign(flag=np.arange(300) % 2), labels=rare).warnings
    assert not encoded(CLEAN.assign(a=CLEAN.a + 50 * LABELS), labels=LABELS).warnings


@pytest.mark.parametrize(
    ("code", "centre"),
    [(-999, 0), (9999, 0), (-999.9, 0), (-200, 20), (-1, 20), (99, 5), (-9, 5), ("-", 0)],
)
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_code_is_read_as_missing_unless_the_user_says_that_it_is_real(code, centre, dtype):
    source = (CLEAN + centre).astype(dtype)
    cells = source.a.astype(object if code == "-" else dtype)
    target = source.assign(a=cells.mask(EVERY_20TH, np.float32(code) if code == -999.9 else code))
    result = encoded(source, target)
    blanked = encoded(source, source.assign(a=source.a.mask(EVERY_20TH)))
    np.testing.assert_allclose(result.target_x, blanked.target_x, rtol=1e-6)
    np.testing.assert_array_equal(result.encoder(table(target)), result.target_x)
    assert f"Read as missing: '{code}' in 'a'" in result.notes[0] and not result.warnings
    if code != "-":
        assert encoded(source, target, as_is=["a"]).target_x[0, 0] == pytest.approx(code)


def test_a_code_is_found_among_large_amounts_and_beside_an_outlier():
    income = np.where(EVERY_20TH, -999, RANDOM.lognormal(10, 1, 300))
    source = CLEAN.assign(income=income, a=np.where(EVERY_20TH, -999, CLEAN.a))
    source.loc[1, "a"] = 1e6
    assert (encoded(source).source_x > -999).all()


@pytest.mark.parametrize("code", [-999, -9999.9, 999, -99, "missing"])
def test_new_rows_may_bring_a_code_that_the_fit_never_met(code):
    encoder, row = encoded(CLEAN).encoder, {"a": [code], "b": [1], "c": [25], "d": [-9]}
    assert encoder(table(row)).tolist() == [[CLEAN.a.median(), 1, 25, -9]]
    assert f"'{code}' in 'a'" in Tally(encoder, "new", table(row)).surprises()[0]
    if code != "missing":
        assert encoded(CLEAN, as_is=["a"]).encoder(table(row))[0, 0] == code


def test_all_that_needs_the_user_is_listed_at_once():
    source = CLEAN.assign(fee="$5", e=CLEAN.a, b=["oops", *CLEAN.b[1:]])
    target = CLEAN.assign(fee="$5", c=[1e30, *CLEAN.c[1:]], d=[np.inf, *CLEAN.d[1:]])
    with pytest.raises(ShiftaxError, match="has 5 problems") as refusal:
        encoded(source, target)
    causes = ["no column 'e'", "'fee'", "'oops'", "'inf'", "column 'c': 1e+30 is too far"]
    lines = str(refusal.value).splitlines()[1:]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))
    assert encoded(CLEAN, target.assign(d=0.5), missing=["1e30"]).target_x[0, 2] < 1


@pytest.mark.slow
@pytest.mark.parametrize("group", ["tables", "more_tables", "natural_shifts"])
def test_the_real_suites_get_no_question_and_lose_only_an_unknown_cholesterol(
    benchmark_data, group
):
    folder, decided = benchmark_data(group) / group, []
    for suite, about in json.loads((folder / "index.json").read_text()).items():
        for task in about["tasks"]:
            paths = [folder / suite / f"{name}.parquet" for name in task.split("->")]
            source, _, target = Reader().both(paths[:1], paths[1])
            if source.columns != ("text",):  # Slow to encode, and a lone column cannot be left out.
                prepared = prepare(source, target)
                is_number = about["task"] == "regression" and suite != "wine_quality"  # 7 grades.
                assert (prepared.labels.classes is None) == is_number
                decided += [note.split(".")[0] for note in prepared.notes if "as_is" in note]
    assert decided == ["Read as missing: '0' in 'chol'"] * (1 if group == "tables" else 0)
