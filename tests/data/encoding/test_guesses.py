"""Each automatic decision on a table, beside its mirror image, where that guess would be wrong."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import shiftax
from encoded_frames import encoded, table
from marks import slow_to_compile
from shiftax import ShiftaxError
from shiftax.data.encoding.labels import Labels

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

N = 300
THREE = np.arange(N) % 3


@pytest.fixture
def random():
    return np.random.default_rng(0)


def frame(random, rows=N, **columns):
    """With two columns of noise."""
    return pd.DataFrame({**columns, "u": random.normal(size=rows), "v": random.normal(size=rows)})


def blobs(random, y, distance=6):
    return pd.DataFrame(distance * np.eye(3)[y] + random.normal(size=(len(y), 3))).add_prefix("f")


def labels_of(x, labels, task=None, **options):
    source = dataclasses.replace(table(x), labels=np.asarray(labels))
    return Labels.of(source, task, name="y", **options)


def fit(source, y, target, **options):
    return shiftax.adapt(source, y, target, **{"method": "source_only", **options})


def rmse(model, x, truth):
    return np.sqrt(np.mean((model.predict(x) - truth) ** 2))


NAMES = [("I-II", "III"), ("CM7", "Cm7"), ("042", "42"), ("AB", "Ab"), ("re-sign", "resign")]


@pytest.mark.parametrize("pair", NAMES)
def test_classes_that_are_spelled_alike_stay_apart_if_the_features_tell_them_apart(pair, random):
    names = np.array([*pair, "other"])
    assert labels_of(blobs(random, THREE), names[THREE]).num_classes == 3
    assert labels_of(blobs(random, THREE // 2), names[THREE]).num_classes == 2


def test_classes_that_stay_apart_are_apart_among_the_targets_labels_too(random):
    given = np.array(["I-II", "III", "IV"])[THREE]
    labels = labels_of(blobs(random, THREE), given)
    truth, _ = labels.to_measure(dataclasses.replace(table(frame(random)), labels=given))
    assert labels.classes[truth].tolist() == given.tolist()


@slow_to_compile
def test_spellings_are_asked_about_if_the_features_tell_nothing_apart(random):
    x, given = frame(random), np.array(["cat", "Cat", "dog"])[THREE]
    with pytest.raises(ShiftaxError, match=r"(?s)'cat' as 'Cat'.*merge_spellings=.*as_is="):
        fit(x, given, x)
    assert len(fit(x, given, x, merge_spellings="label").classes) == 2
    assert len(fit(x, given, x, as_is="label").classes) == 3


def test_each_source_may_have_its_own_spelling(random):
    sites, y = np.arange(N) // 150, THREE // 2
    given = np.array([["cat", "dog"], ["Cat", "Dog"]])[sites, y]
    assert labels_of(blobs(random, y).add(9 * sites, axis=0), given, domains=sites).num_classes == 2


@pytest.mark.parametrize("pair", NAMES)
def test_categories_that_are_spelled_alike_stay_apart_if_their_labels_differ(pair, random):
    x = frame(random, c=np.array([*pair, "43"])[THREE])
    result = encoded(x, labels=THREE)
    assert len(np.unique(result.source_x[:, 2:], axis=0)) == 3
    np.testing.assert_array_equal(result.encoder(table(x[:1])), result.source_x[:1])
    alike = encoded(x, labels=THREE // 2).source_x
    column = alike[:, 0 if pair[0].isdigit() else 2]
    assert column[0] == column[1] != column[2]


def test_categories_stay_apart_if_they_matter_only_together_with_another_column(random):
    x = frame(random, c=np.array(["CM7", "Cm7"])[np.arange(N) % 2])
    labels = ((x.c == "CM7") ^ (x.u > 0)).to_numpy(int)
    assert encoded(x, labels=labels).source_x.shape[1] == 3
    assert encoded(x, labels=labels, merge_spellings=["c"]).source_x.shape[1] == 2


@pytest.mark.parametrize("tiers", [(19, 49, 199, 999), (1, 2, 5, 9999), (5, 10, 20, 99)])
def test_a_real_tier_that_looks_like_a_code_is_learned(tiers, random, tmp_path):
    shares = [0.3, 0.3, 0.3, 0.1], [0.2, 0.2, 0.2, 0.4]
    ranks, later = (random.choice(4, N, p=one) for one in shares)
    source, target = (frame(random, price=np.array(tiers)[one]) for one in (ranks, later))
    fit(source, ranks > 1, target).save(tmp_path)
    model = shiftax.load(tmp_path)
    assert (model.predict(target) == (later > 1)).all() and "missing" not in str(model.notes)


@pytest.mark.parametrize("span", [(50, 100), (3, 4)])
def test_a_control_group_at_dose_0_is_learned(span, random):
    dose = np.where(random.random(N) < 0.4, 0, random.uniform(*span, N))
    target = frame(random, dose=random.uniform(*span, N))
    model = fit(frame(random, dose=dose), dose + random.normal(0, 0.05, N), target)
    for rows in (target, target.assign(dose=0)):
        assert rmse(model, rows, rows.dose) < 0.1


def test_a_code_that_tells_of_the_label_is_filled_and_indicated(random):
    x = frame(random)
    labels = ((x.u > 0) | (THREE == 0)).to_numpy(int)
    result = encoded(x.assign(u=x.u.mask(THREE == 0, -999)), labels=labels)
    assert np.abs(result.source_x).max() < 5
    np.testing.assert_array_equal(result.source_x[:, 2], THREE == 0)


@pytest.mark.parametrize(("codes", "top"), [((98, 99), 5), ((-7, -8, -9), 7), ((997, 998), 10)])
def test_several_codes_do_not_hide_each_other(codes, top, random):
    answers = random.integers(1, top + 1, (N, 4)).astype(float)
    labels, is_lost = answers.sum(axis=1), random.random(answers.shape) < 0.1
    coded = np.where(is_lost, random.choice(codes, answers.shape), answers)
    expected = encoded(np.where(is_lost, np.nan, answers), labels=labels)
    np.testing.assert_array_equal(
        encoded(coded, labels=labels).source_x[:, :4], expected.source_x[:, :4]
    )


def test_far_labels_that_only_come_from_one_shop_are_slips(random):
    x = frame(random, 2000, shop=np.array([*"ABCD"])[np.arange(2000) % 4])
    is_slip = np.arange(2000) % 80 == 0
    labels = labels_of(x, (100 + 10 * x.u) * np.where(is_slip, 100, 1))
    np.testing.assert_array_equal(labels.weights, ~is_slip)


@pytest.mark.parametrize(("value", "every"), [(999, 10), (9999, 10), (4321, 60)])
def test_an_extreme_label_is_real_if_the_features_tell_its_rows(value, every, random):
    is_top, x = np.arange(N) % every == 0, frame(random)
    y = np.where(is_top, value, 50 + 3 * x.u)
    real = labels_of(x.assign(size=random.normal(8 * is_top)), y)
    assert real.weights.all() and real.y.max() == value and not real.warnings
    np.testing.assert_array_equal(labels_of(x, y).weights, ~is_top)


def test_an_extreme_label_is_asked_about_if_the_features_only_hint_at_it(random):
    x = frame(random, size=random.normal(1.2 * (THREE == 0)))
    with pytest.raises(ShiftaxError, match=r"(?s)label 999 .*--as_is=label.*--missing=label=999"):
        labels_of(x, np.where(THREE == 0, 999, 50 + 3 * x.u))


@pytest.mark.parametrize("is_target_sorted", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("temperature_c", np.arange(20, 221)),
        ("age", np.random.default_rng(0).permutation(np.arange(20, 75))[:40]),
        ("angle", np.arange(360)),
        ("hours", np.arange(0, 100, 0.5)),
    ],
)
def test_a_measurement_that_looks_like_a_counter_is_a_feature(
    name, values, is_target_sorted, random
):
    later = values if is_target_sorted else random.choice(values, 200)
    tables = (frame(random, len(one), **{name: one}) for one in (values, later))
    assert not encoded(*tables, labels=values + random.normal(0, 5, len(values))).source.left_out


def test_a_sweep_that_is_split_at_random_is_a_feature_and_shuffled_ids_are_not(random):
    values = random.permutation(2 * N)
    tables = [frame(random, x=part) for part in np.split(values, 2)]
    assert not encoded(*tables, labels=1 * (values[:N] > N)).source.left_out
    assert "x" in encoded(*tables, labels=THREE).source.left_out


@pytest.mark.parametrize("name", ["time", "Zeit"])
@pytest.mark.parametrize("form", ["pause", "jitter", "two recordings"])
def test_an_uneven_clock_is_left_out(name, form, random):
    time = {
        "pause": np.arange(N) * 0.1 + 5 * (np.arange(N) >= 150),
        "jitter": np.cumsum(random.uniform(0.01, 0.2, N)),
        "two recordings": np.arange(N) % 200 * 0.15,
    }[form]
    y, later = np.repeat([0, 1, 2], 100), np.repeat([1, 2, 0], 100)
    source, target = (blobs(random, one, 2).assign(**{name: time}) for one in (y, later))
    assert name in encoded(source, target, labels=y).source.left_out


@pytest.mark.parametrize(("name", "value"), [("rpm", 2500), ("dose", 0), ("rpm", 1750)])
def test_a_setting_that_is_constant_in_the_target_is_a_feature(name, value, random):
    levels = random.choice([0, 1000, 1500, 2000, 2500], N)
    source, target = frame(random, **{name: levels}), frame(random, **{name: value})
    assert not encoded(source, target, labels=levels + random.normal(0, 50, N)).source.left_out


def test_a_constant_is_a_setting_if_the_target_is_like_its_rows_and_else_a_leak(random):
    source = blobs(random, THREE).assign(grade=np.arange(N) % 6 + 1)
    alike, mixed = (blobs(random, y).assign(grade=2) for y in (np.ones(N, int), THREE))
    assert not encoded(source, alike, labels=THREE).source.left_out
    assert "grade" in encoded(source, mixed, labels=THREE).source.left_out


def test_what_the_rows_cannot_settle_is_asked_at_once_with_a_flag_for_each_reading(random):
    y = np.repeat([0, 1, 2], 100)
    source = frame(random, time=np.arange(N) * 0.1, outcome=y, id=np.arange(N))
    target, given = source.assign(outcome=0), np.array(["cat", "Cat", "dog"])[y]
    with pytest.raises(
        ShiftaxError, match=r"(?s)2 problems.*'time'.*clock.*'outcome'.*leaked"
    ) as asked:
        fit(source, y, target)
    for name in ("time", "outcome"):
        assert f"numbers=['{name}']" in str(asked.value) and f"ignore=['{name}']" in str(
            asked.value
        )
    assert fit(source, y, target, numbers="time", ignore="outcome").columns == ("time", "u", "v")
    with pytest.raises(ShiftaxError, match=r"(?s)2 problems.*spellings.*'b'.*not a finite"):
        fit(frame(random, b=["oops", *range(1, N)]), random.permutation(given), frame(random, b=1))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1:58:28", "0:41:07.5", "26:00:00"], [7108, 2467.5, 93600]),
        (["1 day, 0:00:01", "0 days 01:00:00", "2:00:00"], [86401, 3600, 7200]),
        ([f"4:{second:02}" for second in range(30)], range(240, 270)),
        (["<0.05", "0.31", "1.5", "< 0.1"], [0.025, 0.31, 1.5, 0.05]),
        (["≤2", "7", ">90", "<0,5"], [1, 7, 90, 0.25]),
        (["31", ".a", "40", ".b", "."], [31, 35.5, 40, 35.5, 35.5]),
        (["31", ".Z", "40", "._"], [31, 35.5, 40, 35.5]),
    ],
)
@pytest.mark.parametrize("declared", [[], ["c"]])
def test_durations_detection_limits_and_statas_codes_are_numbers(cells, numbers, declared):
    result = encoded({"c": cells}, numbers=declared)
    assert result.source_x[:, 0].tolist() == [*numbers]
    assert result.encoder(table({"c": cells[:1]})).tolist() == [[numbers[0]]]


@pytest.mark.parametrize("cells", [["<18", "18-65", ">65"], ["<30", ">30"], ["1:10", "1:20"]])
def test_a_few_bands_or_ratios_are_categories(cells):
    assert encoded({"c": cells * 5}).encoder.parts[0].known[0] in cells


@pytest.mark.parametrize("codes", [("1.2.10", "1.3.11", "2.1.12"), ("MAR-1", "DEC-1", "10-12-14")])
def test_codes_that_look_like_dates_are_categories_if_they_predict_and_the_target_has_them(
    codes, random
):
    x = frame(random, version=np.array(codes)[THREE])
    assert len(encoded(x, labels=THREE).encoder.parts[0].pieces) == 3
    assert "version" in encoded(x, labels=random.permutation(THREE)).source.left_out
    assert "version" in encoded(x, x.assign(version="3.4.19"), labels=THREE).source.left_out


@slow_to_compile
@pytest.mark.parametrize("form", ["thai", "numbered", "tags"])
def test_cells_that_never_repeat_are_text_if_their_letters_predict(form, random):
    thai = np.array([["ดีมาก", "ชอบ", "อร่อย"], ["แย่", "ผิดหวัง", "ช้า"], ["ร้าน", "วันนี้", "อาหาร"]])
    write = {
        "thai": lambda k: "".join(random.permutation([*thai[2], *random.choice(thai[k], 3)])),
        "numbered": lambda k: f"{['Refund', 'Invoice'][k]} {random.integers(10**6)}",
        "tags": lambda k: f"/{['shop', 'blog'][k]}/item-{random.integers(16**8):x}",
    }[form]
    y = np.arange(N) % 2
    source, target = (pd.DataFrame({"c": [*map(write, y)]}) for _ in range(2))
    assert (fit(source, y, target).predict(target) == y).mean() > 0.95


def test_ids_and_file_names_that_tell_the_class_only_in_the_source_are_no_text(random):
    y = np.arange(N) // 150
    for own, later in [("r{1:04}", "r1{1:03}"), ("{0}_{1}.jpg", "img_{1}.jpg")]:
        source, target = (
            frame(random, c=[form.format(["cat", "dog"][k], row) for row, k in enumerate(y)])
            for form in (own, later)
        )
        assert "c" in encoded(source, target, labels=y).source.left_out


@pytest.mark.parametrize(("every", "distance"), [(66, 200), (250, -1e4)])
def test_a_rare_class_that_lies_far_out_is_learned(every, distance, random):
    is_fault = np.arange(1000) % every == 0
    y = np.where(is_fault, "fault", random.choice(["a", "b"], 1000))
    source, target = (frame(random, 1000, x=random.normal(distance * is_fault)) for _ in range(2))
    np.testing.assert_array_equal(fit(source, y, target).predict(target) == "fault", is_fault)


def test_far_rows_of_any_class_and_a_slip_beside_a_far_class_have_no_say(random):
    is_far = np.arange(1000) % 66 == 0
    x, y = frame(random, 1000, x=random.normal(200 * is_far)), random.integers(2, size=1000)
    np.testing.assert_array_equal(encoded(x, labels=y).source_weights, ~is_far)
    x.loc[1, "x"] = 1e9
    weights = encoded(x, labels=np.where(is_far, 2, y)).source_weights
    assert np.flatnonzero(weights == 0).tolist() == [1]


@pytest.mark.parametrize("word", ["?", "unsure", "skip", "Not sure", "don't know", "??", "N/A"])
def test_a_word_for_no_answer_is_no_label_unless_the_source_has_that_class(word, random):
    def learned(labels):
        given = np.array([word, None], object), str
        extended, warnings = labels.with_classes_of(*given, "as_is")
        assert extended.num_classes == labels.num_classes and not warnings
        return extended.to_learn(*given)[0]

    x = frame(random)
    assert learned(labels_of(x, np.array(["cat", "dog", "fox"])[THREE])).tolist() == [-1, -1]
    assert np.isnan(learned(labels_of(x, x.u))).all()
    assert learned(labels_of(x, np.array([word, "x", "y"])[THREE])).tolist() == [0, -1]


@pytest.mark.parametrize("form", ["poisson", "even"])
def test_whole_labels_are_counts_or_classes_by_the_error_on_held_out_rows(form, random):
    level = random.uniform(0, 1, 600)
    y = random.poisson(3 + 20 * level) if form == "poisson" else np.round(15 * level).astype(int)
    assert labels_of(frame(random, 600, x=random.normal(level, 0.1)), y).classes is None
    centres = random.normal(0, 2, (y.max() + 1, 8))  # The same labels, as arbitrary codes.
    assert labels_of(random.normal(centres[y]), y).num_classes == len(set(y))


def test_numbered_classes_stay_classes_if_the_features_are_weak_and_few_rows_are_asked_about(
    random,
):
    assert labels_of(frame(random), np.arange(N) % 26).num_classes == 26
    with pytest.raises(ShiftaxError, match="--task=regression or --task=classification"):
        labels_of(frame(random, 30), np.arange(30) % 18)


@slow_to_compile
@pytest.mark.parametrize(("people", "rows"), [(200, 3), (40, 5), (15, 10)])
def test_a_model_holds_nobodys_address_and_still_knows_who_is_who(people, rows, random, tmp_path):
    who = np.repeat(np.arange(people), rows)
    source = frame(random, len(who), email=[f"person{one}@example.org" for one in who])
    target = pd.concat([source, source[: 20 * rows].assign(email=lambda x: "new" + x.email)])
    fit(source, who % 2, target).save(tmp_path)
    assert not any(b"example.org" in path.read_bytes() for path in tmp_path.iterdir())
    if people == 15:
        shouted = source.assign(email=source.email.str.upper())
        assert (shiftax.load(tmp_path).predict(shouted) == who % 2).all()


def test_a_column_that_is_blank_in_the_target_is_left_out_if_the_model_would_rely_on_it(random):
    source = frame(random, x=random.normal(THREE))
    assert "x" in encoded(source, source.assign(x=np.nan), labels=THREE).source.left_out
    assert not encoded(source, source.assign(x=source.x[:30]), labels=THREE).source.left_out


def test_a_name_that_may_be_a_measurements_leaves_nothing_out_by_itself(random):
    level, words = random.permutation(200)[:40], np.array(["Refund", "Invoice"])
    y = 1 * (level > 100)
    source = frame(random, 40, N=level, subject=[f"{words[k]} {at}" for at, k in enumerate(y)])
    assert not encoded(source, labels=y).source.left_out


def modest(random, y):
    """Features that give about 75% of two classes."""
    return frame(random, len(y), f=random.normal(1.4 * y))


HALVES = np.arange(N) // 150


@pytest.mark.parametrize("name", ["index", "timestamp", "date", "participant"])
def test_the_order_in_which_the_source_was_collected_is_no_feature_in_shuffled_rows(name, random):
    values = {
        "timestamp": 1.7e9 + 600 * np.arange(N),
        "date": np.array([f"2024-03-{10 + row // 30}" for row in range(N)]),
    }.get(name, np.arange(N) + 1001)
    order = np.arange(N) if name == "participant" else random.permutation(N)
    source = modest(random, HALVES).assign(**{name: values}).iloc[order]
    target = modest(random, random.permutation(HALVES)).assign(**{name: values})
    assert name in encoded(source, target, labels=HALVES[order]).source.left_out


def test_sorted_hours_that_decide_the_class_are_a_feature(random):
    hours = np.sort(random.uniform(0, 20, (2, N)))
    source, target = (modest(random, 1 * (one > 10)).assign(hours=one) for one in hours)
    assert not encoded(source, target, labels=1 * (hours[0] > 10)).source.left_out


def test_a_copy_of_the_classes_that_is_one_word_in_the_target_is_a_leak(random):
    source = modest(random, HALVES).assign(status=np.array(["open", "closed"])[HALVES])
    target = modest(random, HALVES).assign(status="open")
    assert "status" in encoded(source, target, labels=HALVES).source.left_out


def test_blank_cells_do_not_make_a_code_among_the_labels_real(random):
    x, is_lost = frame(random, w=random.normal(size=N)), np.arange(N) % 20 == 0
    y = np.where(is_lost, 999, 50 + 3 * x.u)
    x.loc[is_lost, ["v", "w"]] = np.nan
    np.testing.assert_array_equal(labels_of(x, y).weights, ~is_lost)


def test_a_spelling_that_came_with_a_drifted_batch_is_asked_about(random):
    y, is_late = np.arange(N) % 2, np.arange(N) >= 180
    x = modest(random, y).assign(sensor=random.normal(4 * is_late))
    with pytest.raises(ShiftaxError, match="'Yes' as 'yes'"):
        labels_of(x, np.where(y, np.where(is_late, "Yes", "yes"), "no"))


def test_classes_stay_apart_in_a_table_that_is_sorted_by_what_separates_them(random):
    y = np.arange(N) // 100
    x = frame(random, size=np.sort(random.normal(6 * y)), other=random.normal(6 * (y == 2)))
    assert labels_of(x, np.array(["I-II", "III", "IV"])[y]).num_classes == 3


def test_a_code_that_the_target_has_far_more_often_gets_no_indicator(random):
    x = modest(random, HALVES)
    source = x.assign(u=x.u.mask((HALVES == 1) & (THREE == 0), -999))
    assert (
        encoded(source, x.assign(u=x.u.mask(THREE > 0, -999)), labels=HALVES).target_x.shape[1] == 3
    )
    assert encoded(source, labels=HALVES).target_x.shape[1] == 4


def test_an_ids_prefix_may_be_text_but_its_number_is_not(random):
    sites = np.where(random.random(N) < 0.2 + 0.6 * HALVES, "LON", "NYC")
    result = encoded(
        frame(random, c=[f"{site}-{row:04}" for row, site in enumerate(sites)]), labels=HALVES
    )
    assert len(np.unique(result.source_x[:, 2:].round(6), axis=0)) == 2


def test_next_months_number_is_left_out_though_the_month_predicts_the_label(random):
    source = modest(random, HALVES).assign(period=202301 + np.arange(N) // 30)
    assert "period" in encoded(source, source.assign(period=202311), labels=HALVES).source.left_out


def test_a_column_that_is_named_as_dates_and_has_no_plain_number_is_refused():
    with pytest.raises(ShiftaxError, match="'1,234' is ambiguous"):
        encoded({"date": ["1,234", "2,500"] * 15, "x": range(30)})
