"""Frames of any library, the user's own estimator and settings, and each fit's own warnings."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shiftax
from marks import slow_to_compile
from shiftax import AdaptedClassifier, ShiftaxError, ShiftaxWarning

pytestmark = pytest.mark.filterwarnings("error::shiftax.ShiftaxWarning")

RANDOM, Y = np.random.default_rng(0), np.arange(120) % 2
X, NEW = RANDOM.normal(size=(2, 120, 3)) + Y[:, None] * [1.5, 0, -0.5]
SOURCE, TARGET = (
    pd.DataFrame(x, columns=[*"abc"]).assign(
        ward=pd.Categorical(np.array([*"137"])[np.arange(120) % 3]), tame=x[:, 1] > 0
    )
    for x in (X, NEW)
)


def plain(*data, **options):
    return shiftax.adapt(*data or (X, Y, NEW), **{"method": "source_only", **options})


@slow_to_compile
@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pl.LazyFrame,
        pa.table,
        pa.RecordBatch.from_pandas,
        pd.DataFrame.convert_dtypes,
    ],
)
def test_any_frame_is_matched_by_name_with_its_types(convert):
    expected = plain(SOURCE, Y, TARGET)
    source, target = convert(SOURCE), convert(TARGET[TARGET.columns[::-1]])
    estimator = AdaptedClassifier("source_only").fit(source, pl.Series(Y), target)
    for model in (plain(source, pa.array(Y), target), estimator.model_):
        assert model.notes == expected.notes and "Categories: 'ward'." in model.notes
        np.testing.assert_allclose(model.predict_proba(target), expected.predict_proba(TARGET))
    assert estimator.predict(target).tolist() == expected.predict(TARGET).tolist()


def test_a_mask_marks_missing_values():
    mask = RANDOM.random(X.shape) < [0.2, 0, 0]
    masked, blank = np.ma.masked_array(np.where(mask, 77, NEW), mask), np.where(mask, np.nan, NEW)
    expected = plain(X, Y, blank).predict_proba(blank)
    for model in (plain(X, Y, masked), AdaptedClassifier("source_only").fit(X, Y, masked)):
        np.testing.assert_allclose(model.predict_proba(masked), expected)
    few = np.ma.masked_array(Y, np.arange(120) >= 7)
    assert "labels of 7 of the target's rows" in plain(target_y=few).notes[-1]
    with pytest.raises(ShiftaxError, match="Row 7 of source_y has no label"):
        plain(X, few, NEW)


def test_an_id_in_an_array_is_left_out_and_new_rows_may_have_it_or_not(tmp_path):
    source, target = np.c_[np.arange(120), X], np.c_[np.arange(120, 240), NEW]
    plain(source, Y, target).save(tmp_path)
    model = shiftax.load(tmp_path)
    assert "'feature 1' (ids or row numbers)" in model.notes[0]
    for rows in (target, NEW, pd.DataFrame(target, columns=["id", *"abc"])):
        np.testing.assert_allclose(model.predict_proba(rows), plain().predict_proba(NEW))
    assert len(plain(source, Y, target, as_is=0).columns) == 4


def test_the_user_can_overrule_each_decision_in_python():
    source = SOURCE.assign(id=range(120), b=SOURCE.b.mask(Y == 0, -999), c=SOURCE.c.round())
    labels = np.array(["cat", "dog", "Dog"])[np.arange(120) // 40]
    options = {"ignore": "a", "numbers": ["id"], "categories": "c", "missing": {"c": [0, 1]}}
    model = plain(source, labels, source, as_is=["b", "label"], **options)
    assert model.columns == ("b", "c", "ward", "tame", "id") and len(model.classes) == 3
    assert "Categories: 'c', 'ward'." in model.notes and "'b'" not in model.notes[-1]
    assert f"{source.c.isin([0, 1]).sum()} in 'c'" in model.notes[-1]
    assert len(model.predict(source)) == 120
    with pytest.raises(ShiftaxError, match="as_is= names 'z'"):
        plain(as_is="z")


@slow_to_compile
@pytest.mark.parametrize("method", ["source_only", "coral", "auto"])
@pytest.mark.parametrize("names", [[1, 2], ["no", "yes"], [False, True]])
def test_class_weights_go_by_the_users_labels(method, names):
    labels = np.array(names)[Y]
    weighted = LogisticRegression(class_weight={names[0]: 20, names[1]: 1})
    model = plain(X, labels, NEW, method=method, classifier=weighted)
    fitted = model._teacher or model._predictor.predictor
    predicted = fitted.member_outputs(NEW).outputs[-1].argmax(axis=1)
    assert np.mean(predicted == 0) > 0.7


@pytest.mark.parametrize(("regressor", "least"), [(PoissonRegressor, 0), (GammaRegressor, 1e-9)])
def test_a_regressor_sees_the_users_numbers(regressor, least):
    counts = RANDOM.poisson(np.exp(X[:, 0])) + least
    model = plain(X, counts, X, task="regression", regressor=regressor(alpha=0.01))
    scaled = StandardScaler().fit_transform(X)
    expected = regressor(alpha=0.01).fit(scaled, counts).predict(scaled)
    np.testing.assert_allclose(model.predict(X), expected, rtol=1e-3)


@pytest.mark.parametrize("requests", [None, "last", "all"])
def test_weights_reach_a_pipeline_under_metadata_routing(requests):
    with sklearn.config_context(enable_metadata_routing=True):
        steps = StandardScaler(), LogisticRegression()
        for step in {None: (), "last": steps[1:], "all": steps}[requests]:
            step.set_fit_request(sample_weight=True)
        model = plain(classifier=make_pipeline(*steps), sample_weight=np.where(Y, 1, 12))
    assert np.mean(model.predict(NEW) == 0) > 0.7


def test_an_estimator_that_takes_no_weights_gets_rows_repeated_by_them():
    model = plain(classifier=KNeighborsClassifier(), sample_weight=np.where(Y, 1, 3))
    assert np.bincount(model._predictor.predictor.head.estimator._y).tolist() == [180, 60]


def test_an_estimator_that_selects_columns_by_name_gets_a_message():
    select = make_column_transformer((StandardScaler(), ["a"]))
    with pytest.raises(ShiftaxError, match=r"(?s)Your Pipeline failed.*without column names"):
        plain(SOURCE, Y, TARGET, classifier=make_pipeline(select, LogisticRegression()))


def test_settings_around_adapt_hold_in_its_threads():
    seen = set()

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            settings = jax.default_matmul_precision.value, sklearn.get_config()["working_memory"]
            seen.add((*settings, threading.current_thread() is threading.main_thread()))
            self.classes_ = np.unique(y)
            return self

        def predict(self, x):
            return self.classes_[1 * (x[:, 0] > 0)]

    with jax.default_matmul_precision("highest"), sklearn.config_context(working_memory=7):
        plain(method="auto", classifier=Spy())
    assert seen == {("highest", 7, False)}


@slow_to_compile
def test_each_thread_gets_its_own_warnings_and_no_global_state_changes(tmp_path):
    both_fitting = threading.Barrier(2)

    def fit(name, progress=None):
        target, page = TARGET.assign(**{name: 1}), tmp_path / f"{name}.html"
        model = plain(SOURCE, Y, target, method="auto", report=page, progress=progress)
        return str(model.warnings), page.read_text("utf-8")

    def meet(done, total):
        assert warnings.showwarning is show
        both_fitting.wait(120)

    warnings.simplefilter("ignore", ShiftaxWarning)
    fit("imports")
    show = warnings.showwarning
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, ["zebra", "yak"], [meet] * 2)
    assert all("zebra" in text and "yak" not in text for text in first)
    assert all("yak" in text and "zebra" not in text for text in second)
    assert [one[0] for one in warnings.filters if one[2] is ShiftaxWarning] == ["ignore", "error"]
