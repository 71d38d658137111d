import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import shiftax
from shiftax import ShiftaxError, ShiftaxWarning, adapt, models
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from table_files import TOY_LABELS, TOY_X

TARGET = TOY_X + 0.05


def toy(method="source_only", labels=TOY_LABELS, **settings):
    return adapt(TOY_X, labels, TARGET, method=method, **settings)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 0, 1, 1],
        [3, 3, 7, 7],
        [-1, -1, 1, 1],
        ["b", "b", "a", "a"],
        [True, True, False, False],
        [1, 1, "2", "2"],
        np.array([0.5, 0.5, 2, 2], np.float32),
        np.array(["x", "x", "y", "y"], np.dtypes.StringDType()),
        pd.Series(["x", "x", "y", "y"], dtype="category"),
        pd.date_range("2020", periods=2).date.repeat(2),
    ],
    ids=repr,
)
def test_labels_come_back_as_given_and_survive_saving(labels, tmp_path):
    expected = labels.tolist() if hasattr(labels, "tolist") else labels
    model = toy(labels=labels)
    model.save(tmp_path)
    for predicted in (model.predict(TARGET), shiftax.load(tmp_path).predict(TARGET)):
        assert [(type(x), x) for x in predicted.tolist()] == [(type(x), x) for x in expected]
        assert predicted.dtype == model.classes.dtype


@pytest.mark.parametrize(
    "method",
    [
        pytest.param(name, marks=() if name in ("source_only", "jda") else pytest.mark.slow)
        for name in registry.SHALLOW
    ],
)
def test_units_types_and_order_do_not_matter(method):
    settings = {"budget": 1.0} if method == "score" else {}
    model = toy(method, **settings)
    assert model.predict(TARGET).tolist() == TOY_LABELS
    assert model.predict([[1, 0.05]]).tolist() == ["a"]
    plain = model.predict_proba(TARGET)
    np.testing.assert_allclose(model.predict_proba(TARGET[2:3]), plain[2:3], atol=1e-5)
    for change in (lambda x: x * 100, lambda x: x + 1.7e9, lambda x: np.rint(x * 100).astype("u1")):
        changed = adapt(change(TOY_X), TOY_LABELS, change(TARGET), method=method, **settings)
        np.testing.assert_allclose(changed.predict_proba(change(TARGET)), plain, atol=1e-3)
    order = [2, 0, 3, 1]
    labels = np.array(TOY_LABELS)[order]
    shuffled = adapt(TOY_X[order], labels, TARGET[::-1], method=method, **settings)
    assert shuffled.predict(TARGET).tolist() == TOY_LABELS


def test_frames_are_matched_by_name():
    source, target = (pd.DataFrame(x, columns=["x", "y"]) for x in (TOY_X, TARGET))
    model = adapt(source, TOY_LABELS, target[["y", "x"]], method="jda")
    assert model.predict(target[["y", "x"]]).tolist() == TOY_LABELS
    with pytest.raises(ShiftaxError, match="no column 'y'"):
        model.predict(target[["x"]])


def test_labels_left_in_the_target_play_no_part():
    source, target = (pd.DataFrame(x, columns=["x", "y"]) for x in (TOY_X, TARGET))
    with pytest.warns(ShiftaxWarning, match="'label' left out"):
        model = adapt(source, TOY_LABELS, target.assign(label=[1, 0, 0, 1]), method="jda")
    np.testing.assert_array_equal(model.predict_proba(TARGET), toy("jda").predict_proba(TARGET))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": ["a", "b"]}, "one label for each of the 4 rows"),
        ({"labels": ["a", None, "b", "b"]}, "Row 1 of source_y has no label"),
        ({"labels": [[1], [1, 2], [2], [2]]}, "cannot be sorted into classes"),
        ({"labels": "aaaa"}, "one label for each"),
        ({"labels": [1, 1, 1, 1]}, "only one class, 1"),
        ({"seed": 0.5}, "seed must be"),
        ({"steps": 3}, "A setting of source_only cannot be 'steps'"),
        ({"classifier": LinearRegression()}, "must be a classifier"),
        ({"classifier": LinearSVC}, r"as in LinearSVC\(\)"),
        ({"method": "dan", "classifier": LinearSVC()}, "cannot be 'classifier'"),
        ({"method": "score", "budget": 5}, "asks for 5 of the source's 4 rows"),
        ({"method": "score", "budget": 0}, "budget must be above 0"),
        ({"method": "score", "budget": 0.01}, "asks for 0 of"),
        ({"method": "score", "threshold": 9}, "keeps no source row"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(ShiftaxError, match=message):
        toy(**arguments)


def test_a_class_lost_in_selection_is_warned_of():
    with pytest.warns(ShiftaxWarning) as caught:
        model = adapt(
            TOY_X,
            TOY_LABELS,
            TARGET[[0, 1, 0, 1]],
            method="score",
            budget=2,
            keep_class_shares=False,
        )
    assert "kept no row of the class 'b'" in str(caught[0].message)
    assert model.details["kept"].tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("copies", "message"), [(1, "4 rows are few"), (5, "keeps only each row's direction")]
)
def test_data_too_small_for_the_recipe_is_warned_of(copies, message):
    with pytest.warns(ShiftaxWarning, match=message):
        adapt(TOY_X, TOY_LABELS, TARGET.repeat(copies, axis=0), method="jda")


def test_the_rbf_form_refuses_too_many_rows():
    x = np.zeros((5002, 2))
    with pytest.raises(ShiftaxError, match="at most 10,000 rows"):
        adapt(x, np.arange(5002) % 2, x, method="jda", kernel="rbf")


class LabelsOnly(ClassifierMixin, BaseEstimator):
    """The nearest row's label. It keeps what it was trained on."""

    def fit(self, x, y):
        self.x_, self.y_, self.classes_ = x, y, np.unique(y)
        return self

    def predict(self, x):
        return self.y_[np.linalg.norm(x[:, None] - self.x_, axis=2).argmin(axis=1)]


@pytest.mark.parametrize(
    "classifier", [LogisticRegression(), LinearSVC(), DecisionTreeClassifier(), LabelsOnly()]
)
def test_a_scikit_learn_classifier_can_end_a_method(classifier, tmp_path):
    model = toy("jda", classifier=classifier)
    assert model.predict(TARGET).tolist() == TOY_LABELS
    np.testing.assert_allclose(model.predict_proba(TARGET).sum(axis=1), 1)
    assert type(classifier).__name__ in model.ranking[0]["candidate"]
    assert not hasattr(classifier, "classes_")
    with pytest.raises(ShiftaxError, match="cannot be saved"):
        model.save(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("method", "settings", "rows"),
    [
        ("score", {"budget": 2, "keep_class_shares": False}, 2),
        pytest.param("self_training", {}, 8, marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")
def test_that_classifier_gets_the_rows_that_the_method_chose(method, settings, rows):
    model = toy(method, classifier=LabelsOnly(), **settings)
    assert len(model._predictor.predictor.head.estimator.x_) == rows


@pytest.mark.slow
def test_a_saved_deep_method_predicts_as_its_flax_network(tmp_path):
    reported = []
    toy("dan", steps=20, seed=1, progress=lambda *done: reported.append(done)).save(tmp_path)
    assert reported[-1] == (20, 20)
    config = MethodConfig.of("dan", steps=20, network=models.from_linen(models.DenseHead(2)))
    problem = Problem.of(TOY_X, [0, 0, 1, 1], TARGET, num_classes=2)
    network = config.fit(problem, seed=1)
    loaded, x = shiftax.load(tmp_path), np.asarray(jax.random.uniform(jax.random.key(0), (9, 2)))
    np.testing.assert_allclose(loaded.predict_proba(x), network.predict(x), atol=1e-5)
    for domain in ("source", "target"):
        features = (one.transform(x, domain=domain) for one in (loaded, network))
        np.testing.assert_allclose(*features, atol=1e-5)
