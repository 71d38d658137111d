"""The check of new rows follows what the model relies on."""

import functools
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble

import shiftax
from marks import slow_to_compile
from shiftax import ShiftaxError
from shiftax.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

WORDS = ["alpha", "beta", "gamma", "delta", "omega", "sigma", "kappa", "theta"]
RUSSIAN = ["это", "совсем", "другой", "текст", "товар", "пришёл", "вчера", "коробка"]
GREEK = ["αυτό", "είναι", "άλλο", "κείμενο", "δέμα", "ήρθε", "χθες", "κουτί"]
METHODS = ["source_only", pytest.param("auto", marks=pytest.mark.slow)]


def rows(relied_on, count=300, seed=2, years=(2022,)):
    """Always the same columns, of which only one decides the label."""
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "celsius": random.uniform(5, 30, count),
            "grams": np.exp(random.normal(6.7, 0.9, count)),
            "marker": np.exp(random.normal(0, 2, count)),
            "hour": random.integers(24, size=count).astype(float),
            "year": random.choice(years, count).astype(float),
            "noise": random.normal(size=count),
        }
    )
    if relied_on == "note":
        y = np.arange(count) % 2
        notes = [" ".join([*random.choice(WORDS, 6), 2 * WORDS[one]]) for one in y]
        return x.assign(note=notes), y
    return x, x[relied_on] > {"celsius": 20, "grams": 800, "marker": 8, "hour": 11}[relied_on]


@functools.cache
def fitted(relied_on, method="source_only"):
    source = rows(relied_on, seed=0, years=(2019, 2020, 2021))
    return shiftax.adapt(*source, rows(relied_on, seed=1)[0], method=method)


def in_script(words, count=300):
    return [" ".join(one) for one in np.random.default_rng(0).choice(words, (count, 8))]


@pytest.mark.parametrize("relied_on", ["celsius", "marker", "note"])
def test_importance_finds_the_column_and_is_saved(relied_on, tmp_path):
    model = fitted(relied_on)
    assert tuple(model.importance) == model.columns and model.importance[relied_on] > 0.9
    assert sum(model.importance.values()) == pytest.approx(1)
    model.save(tmp_path)
    assert shiftax.load(tmp_path).importance == model.importance


@pytest.mark.slow
def test_importance_finds_two_columns_among_thousands_through_trees():
    x = np.random.default_rng(0).normal(size=(400, 2000))
    y = np.arange(200) % 2
    x[:, [700, 1900]] += 8 * np.r_[y, y][:, None]
    head = sklearn.ensemble.RandomForestClassifier(20, max_features=0.5, random_state=0)
    model = shiftax.adapt(x[:200], y, x[200:], method="source_only", classifier=head)
    shares = np.array([*model.importance.values()])
    assert shares[[700, 1900]].min() > 0.1 and shares[[700, 1900]].sum() > 0.95


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "change",
    [
        {"year": 2023},
        {"year": 2040},
        {"noise": 1e6},
        {"noise": 0.5},
        {"grams": lambda x: x.grams / 1000},
    ],
    ids=["next year", "much later", "extreme", "stuck", "kilograms"],
)
def test_a_column_that_does_not_matter_changes_nothing(change, method):
    model, new = fitted("celsius", method), rows("celsius")[0]
    assert np.mean(model.predict(new.assign(**change)) == model.predict(new)) > 0.96
    assert not model.drift(new.assign(**change)).outliers.any()


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("grams", lambda x: x.grams / 1000),
        ("grams", lambda x: x.grams * 1000),
        ("celsius", lambda x: x.celsius * 1.8 + 32),
        ("celsius", 21.5),
        ("hour", lambda x: x.hour + 24),
        ("note", in_script(RUSSIAN)),
        ("note", in_script(GREEK)),
    ],
    ids=["kilograms", "milligrams", "fahrenheit", "stuck", "moved on", "russian", "greek"],
)
def test_a_fault_in_a_column_that_matters_is_refused(column, values):
    model, new = fitted(column), rows(column)[0]
    assert len(model.predict(new)) == 300
    with pytest.raises(ShiftaxError, match=f"relies on '{column}'"):
        model.predict(new.assign(**{column: values}))


def test_another_script_passes_in_a_text_that_does_not_matter():
    (source, _), (new, _) = rows("note", seed=0), rows("note")
    model = shiftax.adapt(source, source.celsius > 20, new, method="source_only")
    predicted = model.predict(new.assign(note=in_script(RUSSIAN)))
    assert np.mean(predicted == (new.celsius > 20)) > 0.85


def test_one_value_is_not_stuck_if_it_is_a_setting_a_blank_or_a_repeated_row():
    new = rows("hour")[0]
    assert fitted("hour").predict(new.assign(hour=20)).all()
    for batch in new.assign(celsius=np.nan), new.iloc[[0] * 50]:
        assert not fitted("celsius").drift(batch).out_of_range


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("factor", "offset"), [(1.8, 32), (1, 273.15)])
def test_one_row_in_other_units_is_marked_and_not_confident(factor, offset, method):
    model, new = fitted("celsius", method), rows("celsius", 10)[0]
    assert np.median(model.predict_proba(new).max(axis=1)) > 0.9
    new["celsius"] = factor * new.celsius + offset
    for row in (new[at : at + 1] for at in range(10)):
        assert model.drift(row).outliers.all() and model.predict_proba(row).max() < 0.6


@pytest.mark.parametrize("method", METHODS)
def test_the_ends_of_a_long_tail_get_the_classes_that_they_point_to(method):
    model, new = fitted("marker", method), rows("marker", 6)[0]
    new["marker"] = [200, 1e4, 1e12, 1e-3, 0, -1e6]
    assert [*model.predict(new[:3]), *model.predict(new[3:])] == [True] * 3 + [False] * 3
    assert model.predict_proba(new[:1])[0, 1] > 0.9 and model.drift(new).outliers[[2, 5]].all()


def test_an_outlier_keeps_its_class_under_the_threshold_of_the_balanced_accuracy():
    source, target = rows("marker", seed=0), rows("marker", seed=1)[0]
    model = shiftax.adapt(*source, target, method="source_only", metric="balanced_accuracy")
    new = target[:2].assign(marker=[1e12, -1e6])
    assert model.drift(new).outliers.all() and model.predict(new).tolist() == [True, False]


def test_a_rare_class_that_lies_far_out_is_no_outlier():
    x, is_fault = np.random.default_rng(0).normal(size=(600, 6)), np.arange(600) % 30 == 0
    x[is_fault, 0] += 200
    model = shiftax.adapt(x[:300], is_fault[:300], x[300:], method="source_only")
    assert model.predict_proba(x[is_fault])[:, 1].min() > 0.7


def test_in_regression_an_outlier_follows_its_features_with_a_wide_interval():
    source, target = rows("celsius", seed=0)[0], rows("celsius", seed=1)[0]
    model = shiftax.adapt(source, 2 * source.celsius, target, method="source_only")
    new = target[:3].assign(celsius=[20, 20, 60], noise=[0, 1e9, 0])
    np.testing.assert_allclose(model.predict(new), [40, 40, 120], rtol=0.03)
    low, high = model.predict_interval(new.assign(celsius=[20, 20, 0.02]))
    assert (high - low)[1] < 5 and (high - low)[2] > 20


def test_all_ways_to_predict_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source, labels), target = rows("note", seed=0), rows("note", seed=1)[0]
    target.loc[0, "note"], target.loc[1, "noise"] = "нет", 1e6
    source.assign(label=labels).to_csv("source.csv", index=False)
    target.to_csv("target.csv", index=False)
    files = ["--source=source.csv", "--target=target.csv", "--workdir=out"]
    main(["fit", *files, "--method=source_only"])
    model, written = shiftax.load("out/model"), pd.read_csv("out/predictions.csv")
    assert written.outlier[:2].tolist() == [1, 0]
    assert written.prediction.tolist() == [*map(int, model.predict(target))]
    for found in model.predict_proba(target), jax.jit(model.apply)(model.encode(target)):
        np.testing.assert_allclose(found, written.filter(like="probability"), atol=1e-4)
    page = Path("out/report.html").read_text("utf-8")
    assert page.split('id="importance"')[1].split('title="')[1].startswith("note")


def test_free_text_works_with_sparse_arrays():
    source, new = rows("note", seed=0, years=(2019, 2020, 2021)), rows("note", seed=1)[0]
    with sklearn.config_context(sparse_interface="sparray"):
        found = shiftax.adapt(*source, new, method="source_only").predict_proba(new)
    np.testing.assert_allclose(found, fitted("note").predict_proba(new), atol=1e-6)


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_model_of_format_3_keeps_its_rules(saved_again, tmp_path):
    """The expected values are those that version 0.2.0 gave."""
    folder = Path(__file__).with_name("saved_models") / "format_3_classes"
    if saved_again:
        shiftax.load(folder).save(folder := tmp_path)
    model = shiftax.load(folder)
    new = pd.DataFrame({"a": [3500.0] * 5, "b": -10.58, "colour": "blue", "note": "it was late"})
    assert model.importance is None and model.drift(new).out_of_range == ["a", "b"]
    found = model.predict_proba(new, allow_drift=True)
    np.testing.assert_allclose(found, [[0.4947, 0.5053]] * 5, atol=1e-4)


@slow_to_compile
@pytest.mark.parametrize("rows", [40, 120, 600])
def test_no_ordinary_row_of_the_fit_is_an_outlier(rows):
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = (random.normal if seed % 2 else random.uniform)(size=(2 * rows, 2))
        model = shiftax.adapt(x[:rows], x[:rows, 0] > 0.5, x[rows:], method="source_only")
        assert not model.drift(x).outliers.any()
