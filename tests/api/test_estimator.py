import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import shiftax
from shiftax import AdaptedClassifier, AdaptedRegressor, adapt
from shiftax.api import estimators as estimators
from table_files import TOY_LABELS, TOY_X

SOURCE = pd.DataFrame(TOY_X, columns=["x", "y"])
TARGET = (SOURCE * [3, 1] + [5, 0])[["y", "x"]]


def test_it_is_adapt_and_survives_clone_and_pickle():
    settings = {"regularization": 0.5}
    estimator = clone(AdaptedClassifier("jda", settings=settings))
    estimator = pickle.loads(pickle.dumps(estimator.fit(SOURCE, TOY_LABELS, X_target=TARGET)))
    model = adapt(SOURCE, TOY_LABELS, TARGET, method="jda", **settings)
    np.testing.assert_array_equal(estimator.predict_proba(TARGET), model.predict_proba(TARGET))
    assert estimator.score(TARGET, TOY_LABELS) == 1
    assert (estimator.classes_.tolist(), estimator.model_.columns) == (["a", "b"], ("x", "y"))


Y = np.arange(60) % 2
X = 100 + 10 * np.random.default_rng(0).normal(4 * Y[:, None], size=(60, 2))


def test_frames_are_taken_as_adapt_takes_them():
    source = SOURCE.assign(kind=[*"uuvv"], x=[1, None, 0, 0.1])
    target = source.assign(**{"Unnamed: 0": range(4)})
    estimator = AdaptedClassifier("source_only").fit(source, TOY_LABELS, X_target=target)
    assert estimator.predict(target).tolist() == TOY_LABELS
    assert "'Unnamed: 0' (row names)" in estimator.model_.notes[0]


@pytest.mark.parametrize("form", [pd.Series, pd.array])
@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("UInt8", "u"), ("boolean", "b")])
def test_nullable_labels_come_back_in_their_own_type(form, dtype, kind):
    labels = form([True, True, False, False], dtype=dtype)
    for x in (TOY_X, SOURCE):
        predicted = AdaptedClassifier("source_only").fit(x, labels).predict(x)
        assert (predicted.dtype.kind, predicted.tolist()) == (kind, [1, 1, 0, 0])


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_a_pipeline_that_scales_only_the_source_predicts_nothing(scaler, recwarn):
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [
            ("scale", scaler),
            ("adapt", AdaptedClassifier("coral").set_fit_request(X_target=True)),
        ]
        right = Pipeline(steps, transform_input=["X_target"]).fit(X, Y, X_target=X + 25)
        assert right.score(X + 25, Y) > 0.95 and not recwarn
        wrong = Pipeline(steps).fit(X, Y, X_target=X + 25)
        with pytest.raises(shiftax.ShiftaxError, match="mostly unlike those that it was fitted to"):
            wrong.predict(X + 25)


def test_each_fold_can_have_the_whole_target(monkeypatch):
    sizes = []

    def spy(x, y, target, **options):
        sizes.append(len(target))
        return adapt(x, y, target, **options)

    monkeypatch.setattr(estimators, "adapt", spy)
    cross_val_score(AdaptedClassifier("source_only", target=X + 1), X, Y, cv=2)
    assert sizes == [60, 60]


def test_target_labels_are_learned_from():
    flipped = AdaptedClassifier("source_only").fit(X, Y, X + 200, target_y=[None, *(1 - Y[1:])])
    assert "labels of 59 of the target's rows" in flipped.model_.notes[-1]
    unlabelled = AdaptedClassifier("source_only").fit(X, Y, X + 200, target_y=[np.nan] * 60)
    assert (
        flipped.predict_proba(X + 200)[:, 0].mean()
        > unlabelled.predict_proba(X + 200)[:, 0].mean() + 0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", [AdaptedClassifier, AdaptedRegressor])
@pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")
def test_scikit_learns_estimator_checks(kind):
    results = check_estimator(kind("source_only"), on_skip=None, on_fail=None)
    others = {one["check_name"]: one["exception"] for one in results if one["status"] != "passed"}
    # It does not apply: the estimator takes NumPy arrays, and claims no Array API support.
    others.pop("check_array_api_input", None)
    assert not others and len(results) > 40
