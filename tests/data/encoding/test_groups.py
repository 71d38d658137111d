"""Rows of one person are held out together, and count for less in tests and intervals."""

import numpy as np
import pandas as pd
import pytest

import shiftax
from marks import slow_to_compile
from shiftax.data.encoding.preparing import prepare
from shiftax.data.reading import tables
from shiftax.diagnostics import dependence, metrics, shifts, validation


def patients(seed, count=100, visits=6, first=0, name="patient_id", noise=None):
    """Traits that tell each patient from all others, and say little of the label."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(count, 4))
    is_sick = traits[:, 0] + random.normal(0, 1.5, count) > 0
    pulse = np.random.default_rng([seed, noise or 0]).normal(size=count * visits)
    frame = pd.DataFrame(traits.repeat(visits, axis=0), columns=[*"abcd"]).assign(pulse=pulse)
    frame[name] = first + np.arange(count).repeat(visits)
    return frame.assign(label=np.where(is_sick, "sick", "well").repeat(visits))


def prepared(source, target, ignore=(), **options):
    source = tables.from_frame(source, name="source_x", label="label", ignore=ignore)
    target = tables.from_frame(
        target.drop(columns="label"),
        name="target_x",
        ignore=ignore,
        columns=source.columns,
        is_partial=True,
    )
    return prepare(source, target, ignore=ignore, **options)


def share_held_whole(problem, ids):
    folds = problem.source_folds.argmax(axis=1)
    return (pd.Series(folds).groupby(np.asarray(ids)).nunique() == 1).mean()


def test_the_intraclass_correlation_is_that_of_all_pairs_in_a_group():
    random = np.random.default_rng(0)
    groups = random.integers(12, size=80)
    values = random.normal(size=12)[groups] + random.normal(size=80)
    z = (values - values.mean()) / values.std()
    is_pair = (groups[:, None] == groups) & ~np.eye(80, dtype=bool)
    found = dependence.intraclass_correlation(values, groups)
    assert found == pytest.approx(np.outer(z, z)[is_pair].mean())
    assert dependence.design_effect(np.arange(80) // 5, found) == pytest.approx(1 + 4 * found)


@pytest.mark.parametrize(
    "name", ["patient_id", "PatientID", "subject", "customer no", "pid", "MRN"]
)
@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_repeated_id_is_the_group_and_no_feature(name, is_ignored):
    source = patients(0, name=name)
    found = prepared(source, patients(1, first=500, name=name), ignore=[name] * is_ignored)
    assert found.group == name and name not in found.source.columns
    assert share_held_whole(found.problem, source[name]) == 1


def test_ids_that_do_not_repeat_and_amounts_with_such_names_make_no_groups():
    found = prepared(patients(0, visits=1), patients(1, visits=1, first=500))
    assert found.group is None and found.problem.source_folds is None
    source, target = (patients(seed, name="patients_seen") for seed in (0, 1))
    found = prepared(source.sample(frac=1, random_state=0), target.sample(frac=1, random_state=0))
    assert found.group is None and "patients_seen" in found.source.columns
    assert prepared(patients(0), patients(1, first=500), group="").problem.source_groups is None


def test_codes_of_people_are_ids_but_the_names_of_many_subjects_are_categories():
    def named(seed, spell):
        return patients(seed, 30, name="subject").assign(subject=lambda x: x.subject.map(spell))

    assert prepared(*(named(seed, "P{:03}".format) for seed in (0, 1))).group == "subject"
    words = [first + last for first in ("bio", "geo", "zoo") for last in "abcdefghij"]
    assert prepared(*(named(seed, words.__getitem__) for seed in (0, 1))).group is None


def test_a_few_ids_that_both_domains_have_are_categories():
    source, target = (
        patients(seed, visits=1).assign(store_id=np.arange(100) % 5) for seed in (0, 1)
    )
    found = prepared(source, target)
    assert found.group is None and "Categories: 'store_id'." in found.notes
    source, target = (one.assign(product_id=np.arange(100) % 25) for one in (source, target))
    assert "product_id" in prepared(source, target).source.columns


def test_of_nested_ids_the_one_with_many_groups_of_like_rows_is_taken():
    def nested(seed, first):
        frame = patients(seed, first=first)
        return frame.assign(
            visit_id=10 * first + np.arange(600) // 2, site_id=frame.patient_id // 25
        )

    assert prepared(nested(0, 0), nested(1, 500)).group == "patient_id"


@pytest.mark.parametrize("ignore", [(), ("batch_id",)])
def test_of_crossed_ids_the_one_whose_rows_are_alike_is_taken(ignore):
    source, target = (
        patients(seed, first=500 * seed).assign(batch_id=np.arange(600) % 23 + 50 * seed)
        for seed in (0, 1)
    )
    assert prepared(source, target, ignore).group == "patient_id"
    swapped = {"patient_id": "batch_id", "batch_id": "patient_id"}
    assert prepared(*(one.rename(columns=swapped) for one in (source, target))).group == "batch_id"


def test_files_that_are_sorted_by_class_do_not_pass_for_the_same_people():
    def by_class(seed):
        frame = patients(seed).sort_values("label", kind="stable")
        return frame.assign(a=frame.a + 6 * (frame.label == "sick"), patient_id=np.arange(600) // 6)

    source = by_class(0)
    assert share_held_whole(prepared(source, by_class(1)).problem, source.patient_id) == 1


@pytest.mark.parametrize("value", [7, None])
def test_a_group_column_without_two_values_is_refused(value):
    source = patients(0).assign(ward=value)
    with pytest.raises(shiftax.ShiftaxError, match="under two values"):
        prepared(source, source, ignore=["ward"], group="ward")


@pytest.mark.parametrize(
    ("target", "whole"),
    [
        (patients(0, noise=1), 0),
        (patients(1), 1),
        (pd.concat([patients(0, noise=1)[:300], patients(1, 50, first=500)]), 0.5),
    ],
    ids=["the same people", "others with the same numbers", "half of each"],
)
def test_groups_are_split_as_far_as_the_target_has_the_sources_own(target, whole):
    source = patients(0)
    found = prepared(source, target)
    assert found.group == "patient_id" and "patient_id" not in found.source.columns
    assert share_held_whole(found.problem, source.patient_id) == pytest.approx(whole, abs=0.02)


def test_a_class_that_one_group_has_alone_is_in_every_training_fold():
    source = patients(0)
    source.loc[:5, "label"] = "rare"
    problem = prepared(source, patients(1, first=500)).problem
    for roles in problem.source_folds.T:
        assert len(set(problem.source_y[roles == validation.TRAINS])) == 3


@slow_to_compile
def test_new_people_are_no_shift_but_a_drift_still_is():
    def found(seed, offset=0, **options):
        target = patients(seed + 50, visits=12, first=500)
        target.pulse += offset
        return shifts.measure(
            prepared(patients(seed, visits=12), target, **options).problem
        ).is_found

    assert sum(map(found, range(6))) == 0
    assert sum(found(seed, group="") for seed in range(6)) == 6
    assert found(0, offset=0.3)


def test_a_few_wearers_who_each_have_all_classes_are_domains_and_not_chance():
    def wearers(seed, first):
        frame = patients(seed, count=4, visits=100, first=first)
        return frame.assign(label=np.where(frame.pulse > 0, "run", "sit"))

    problem = prepared(source := wearers(0, 0), wearers(1, 10)).problem
    assert shifts.measure(problem).is_drift and share_held_whole(problem, source.patient_id) == 1


def test_copies_of_one_win_do_not_show_that_adapting_helped():
    truth, unadapted = np.zeros(60, int), np.repeat([1, 0, 0, 0, 0, 0], 10)
    assert metrics.paired_test(truth, truth, unadapted, metric="accuracy") == "helped"
    groups = np.arange(60) // 10
    assert (
        metrics.paired_test(truth, truth, unadapted, metric="accuracy", groups=groups) == "unknown"
    )


@slow_to_compile
@pytest.mark.parametrize("by", ["default", "name", "values"])
def test_the_estimate_holds_for_new_patients_and_each_row_to_label_is_anothers(by):
    source, target = patients(0, 200), patients(1, 200, first=500)
    y, truth = source.pop("label"), target.pop("label")
    ids, options = target.patient_id, {}
    if by == "name":
        source, target = (one.rename(columns={"patient_id": "who"}) for one in (source, target))
        options = {"group": "who"}
    elif by == "values":
        options = {"group": source.pop("patient_id").tolist()}
        target = target.drop(columns="patient_id")
    model = shiftax.adapt(source, y, target, **options)
    assert model.estimate.low < np.mean(model.predict(target) == truth) < model.estimate.high < 0.8
    assert by == "values" or ids[model.rows_to_label(target)].nunique() == 20


@pytest.mark.parametrize(
    ("group", "message"), [("nobody", "no column 'nobody'"), ([1, 2], "shape")]
)
def test_a_wrong_group_is_explained(group, message):
    frame = patients(0)
    with pytest.raises(shiftax.ShiftaxError, match=message):
        shiftax.adapt(
            frame.drop(columns="label"), frame.label, frame.drop(columns="label"), group=group
        )


@pytest.mark.slow
def test_run_holds_out_whole_people(benchmark_data):
    from shiftax.benchmarks import suites

    (suite,) = suites.find("grouped/liver_visits", benchmark_data("grouped")).values()
    problem = suite.load("a->b", seed=0).problem
    assert share_held_whole(problem, problem.source_groups) == 1
    assert len(set(problem.source_groups)) == 156 and not shifts.measure(problem).is_found
