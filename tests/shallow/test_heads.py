"""The regressors, the kernel machines, and the heads that run outside JAX."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from shallow_reference import blobs, gaussian
from shiftax import ShiftaxError
from shiftax.runtime import jit_cache
from shiftax.shallow import heads
from shiftax.shallow.heads import boosting, folds, regressors
from shiftax.shallow.heads.scikit_learn import Estimator
from shiftax.shallow.heads.trees import Trees

X, LABELS, QUERIES, _ = blobs(noise=1.5)
RANDOM = np.random.default_rng(0)
Y = X @ RANDOM.normal(size=8) + 5 + 3 * RANDOM.normal(size=60)
ONES, COUNTS = np.ones(60), 1.0 + np.arange(60) % 3
COPIES = np.repeat(range(60), COUNTS.astype(int))


def margins(x, y, weights, queries, *, name, classes, cost=1.0):
    trained = heads.build(name, cost, 0).fit(x, y, num_classes=classes, weights=weights)
    return trained.margins(queries) if heads.is_traceable(name) else trained.outputs(queries)


def outputs(name, x=X, y=Y, weights=ONES, queries=QUERIES, classes=None, **more):
    """Every head that JAX runs is given padded rows, as in a fit."""
    if not heads.is_traceable(name):
        return margins(x, y, weights, queries, name=name, classes=classes, **more)
    rows = (jit_cache.padded(values, 160) for values in (x, y, weights))
    return jit_cache.run(margins, *rows, queries, name=name, classes=classes, **more)


@pytest.mark.parametrize("columns", [8, 200])
@pytest.mark.parametrize("cost", [1.0, 0.1])
def test_ridge_is_scikit_learns_with_the_best_penalty_by_leave_one_out(columns, cost):
    x, _, queries, _ = blobs(columns=columns, noise=1.5)
    y = Y + x[:, :8].sum(axis=1) * 4
    best = linear_model.RidgeCV(regressors.PENALTIES * x.var(axis=0).mean()).fit(x, y).alpha_
    wanted = linear_model.Ridge(best / cost).fit(x, y).predict(queries)
    ours = outputs("ridge", x, y, queries=queries, cost=cost)
    np.testing.assert_allclose(ours[:, 0], wanted, atol=5e-3)


def test_pls_is_scikit_learns_with_the_best_number_of_components():
    def predictions(count, rows, queries):
        return PLSRegression(count, scale=False).fit(X[rows], Y[rows]).predict(queries)

    masks = np.array(folds.held_out(X, Y, ONES, 5))
    errors = [
        sum(np.sum((predictions(count, ~held, X[held]) - Y[held]) ** 2) for held in masks)
        for count in range(1, 9)
    ]
    wanted = predictions(np.argmin(errors) + 1, slice(None), QUERIES)
    np.testing.assert_allclose(outputs("pls")[:, 0], wanted, atol=2e-3)


@pytest.mark.parametrize("name", heads.REGRESSORS)
def test_a_regressor_survives_constant_labels_constant_columns_and_one_row(name):
    np.testing.assert_allclose(outputs(name, y=7 * ONES), 7, atol=1e-3)
    np.testing.assert_allclose(outputs(name, x=0 * X), Y.mean(), atol=1e-3)
    np.testing.assert_allclose(outputs(name, x=0 * X + 0.7), Y.mean(), atol=1e-2)
    np.testing.assert_allclose(outputs(name, weights=np.eye(60)[4]), Y[4], atol=1e-3)


@pytest.mark.parametrize("name", ["ridge", "pls"])
def test_a_line_is_recovered_from_repeated_columns(name):
    x, queries = (np.tile(rows[:, :4], 2) for rows in (X, QUERIES))
    ours = outputs(name, x, x.sum(axis=1), queries=queries)
    np.testing.assert_allclose(ours[:, 0], queries.sum(axis=1), atol=1e-2)


def kernel_features():
    bandwidth = np.sqrt(X.var(axis=0).sum() / 2)
    values, axes = np.linalg.eigh(gaussian(X, X, bandwidth))
    return (gaussian(rows, X, bandwidth) @ axes / np.sqrt(values) for rows in (X, QUERIES))


def test_the_kernel_svm_is_liblinears_on_the_kernels_features():
    features, queries = kernel_features()
    peer = LinearSVC(C=2, tol=1e-10, dual=False).fit(features, LABELS)
    ours = outputs("kernel_svm", y=LABELS, classes=3, cost=2.0)
    np.testing.assert_allclose(ours, peer.decision_function(queries), atol=1e-2)


@pytest.mark.parametrize(
    ("kind", "classes"), [(ExtraTreeClassifier, 3), (ExtraTreeRegressor, None)]
)
def test_a_forest_predicts_as_the_same_scikit_learn_trees(kind, classes):
    y, seeds = LABELS if classes else Y, np.random.default_rng(3).integers(2**31, size=7)
    tried = round(max(X.shape[1] ** 0.5, 0.4 * X.shape[1])) if classes else None
    trees = [kind(random_state=seed, max_features=tried).fit(X, y, COUNTS) for seed in seeds]
    wanted = [one.predict_proba(QUERIES) if classes else one.predict(QUERIES) for one in trees]
    ours = Trees(3, count=7).fit(X, y, num_classes=classes, weights=COUNTS).outputs(QUERIES)
    np.testing.assert_allclose(ours, np.mean(wanted, axis=0).reshape(45, -1), atol=1e-5)


EVERY_HEAD = [
    *((name, None) for name in (*heads.REGRESSORS, linear_model.Ridge())),
    *((name, 3) for name in ("kernel_svm", "kernel_ridge", "trees")),
    (linear_model.LogisticRegression(tol=1e-8), 3),
]


@pytest.mark.parametrize(("name", "classes"), EVERY_HEAD, ids=str)
def test_weights_count_rows(name, classes):
    y = LABELS if classes else Y
    weighted = outputs(name, y=y, weights=COUNTS, classes=classes)
    junk = np.r_[50 - X[:9], X], np.r_[y[9:18], y], np.r_[np.zeros(9), COUNTS]
    np.testing.assert_allclose(outputs(name, *junk, classes=classes), weighted, atol=2e-3)
    repeated = outputs(name, X[COPIES], y[COPIES], np.ones(len(COPIES)), classes=classes)
    if name == "trees":  # The same trees in law, but a copy may use up a random draw.
        assert np.abs(repeated - weighted).mean() < 0.15 * weighted.std()
    else:
        np.testing.assert_allclose(repeated, weighted, atol=2e-2)


@pytest.mark.parametrize("name", ["kernel_svm", "kernel_ridge", "trees", LinearSVC()], ids=str)
def test_a_class_without_weight_is_never_predicted(name):
    ours = outputs(name, y=LABELS, weights=1.0 * (LABELS != 1), classes=3)
    assert set(ours.argmax(axis=1)) == {0, 2}


def test_a_pipelines_last_step_gets_the_weights_and_the_users_own_stays_unfitted():
    own = make_pipeline(StandardScaler(), linear_model.Ridge())
    ours = outputs(own, weights=COUNTS)
    assert not hasattr(own[-1], "coef_")
    wanted = own.fit(X, Y, ridge__sample_weight=COUNTS).predict(QUERIES)
    np.testing.assert_allclose(ours[:, 0], wanted)


def test_an_estimator_that_takes_no_weights_gets_rows_repeated_by_them():
    trained = Estimator(KNeighborsClassifier()).fit(X, LABELS, num_classes=3, weights=COUNTS)
    assert trained.estimator.n_samples_fit_ == COUNTS.sum()


@pytest.mark.parametrize(
    ("estimator", "y", "classes"), [(linear_model.Ridge(), LABELS, 3), (LinearSVC(), Y, None)]
)
def test_an_estimator_of_the_other_kind_is_refused(estimator, y, classes):
    with pytest.raises(ShiftaxError, match="must be a"):
        Estimator(estimator).fit(X, y, num_classes=classes, weights=ONES)


def test_an_estimator_that_works_in_place_leaves_the_rows_as_they_were():
    estimator = make_pipeline(StandardScaler(copy=False), linear_model.LogisticRegression())
    rows = QUERIES.copy()
    Estimator(estimator).fit(X, LABELS, num_classes=3, weights=ONES).outputs(rows)
    np.testing.assert_array_equal(rows, QUERIES)


def test_bundling_keeps_which_category_a_row_has_and_every_other_column():
    random = np.random.default_rng(0)
    codes, counts = random.integers(5, size=(2, 400)), random.poisson(0.05, (400, 6))
    first, second = np.eye(5)[codes]
    first[:20] = first[20:].mean(axis=0)  # Blanks.
    counts[np.arange(6), np.arange(6)] = 2  # Three values, and no two high in one row.
    others = np.c_[counts, random.normal(size=400)]
    x = np.c_[first, second, others]
    bundled = boosting._Bundles.of(x)(x)
    np.testing.assert_array_equal(bundled[:, 0], np.r_[np.zeros(20), codes[0, 20:] + 1])
    np.testing.assert_array_equal(bundled[:, 1:], np.c_[codes[1] + 6, others])
