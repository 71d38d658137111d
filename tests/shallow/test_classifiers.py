import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import linear_model, svm

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.shallow import classifiers

KINDS = {
    "nearest_neighbour": lambda cost: classifiers.NearestNeighbour(),
    "svm": classifiers.LinearSVM,
    "logistic": classifiers.LogisticRegression,
    "elm": lambda cost: classifiers.ExtremeLearningMachine(0, cost, width=30),
}
WEIGHTS = np.random.default_rng(0).uniform(0, 2, 60)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scale", [1, np.geomspace(0.05, 20, 8)])
def test_logistic_regression_is_scikit_learns(classes, scale):
    x, y, queries, _ = blobs(classes=classes, noise=2)
    x, queries = (x + 3) * scale, (queries + 3) * scale
    peer = linear_model.LogisticRegression(C=2, tol=1e-10, solver="newton-cg")
    ours = classifiers.LogisticRegression(2.0).fit(x, y, num_classes=classes, weights=WEIGHTS)
    expected = peer.fit(x, y, WEIGHTS).predict_proba(queries)
    np.testing.assert_allclose(jax.nn.softmax(ours.margins(queries)), expected, atol=2e-3)


@pytest.mark.parametrize("scale", [1, np.geomspace(0.05, 20, 8)])
def test_the_svm_is_liblinears(scale):
    x, y, queries, _ = blobs(noise=2)
    x, queries = (x + 3) * scale, (queries + 3) * scale
    peer = svm.LinearSVC(C=2, tol=1e-10, dual=False, max_iter=10_000).fit(x, y, WEIGHTS)
    ours = classifiers.LinearSVM(2.0).fit(x, y, num_classes=3, weights=WEIGHTS)
    np.testing.assert_allclose(ours.margins(queries), peer.decision_function(queries), atol=1e-2)


def test_the_elm_is_weighted_ridge_regression_on_its_random_layer():
    x, y, _, _ = blobs()
    ours = KINDS["elm"](0.5).fit(x, y, num_classes=3, weights=WEIGHTS)
    units = np.tanh(np.asarray(ours.hidden.margins(x), np.float64))
    peer = linear_model.Ridge(2.0, fit_intercept=False).fit(units, 2 * np.eye(3)[y] - 1, WEIGHTS)
    np.testing.assert_allclose(ours.margins(x), peer.predict(units), atol=1e-3)


def test_nearest_neighbours_across_blocks_and_far_from_the_origin():
    x, y, queries, _ = blobs(rows=(60, 601), noise=2)
    ours = classifiers.NearestNeighbour().fit(x + 1000, y, num_classes=3)
    expected = y[cdist(queries, x).argmin(axis=1)]
    np.testing.assert_array_equal(jax.jit(type(ours).predict)(ours, queries + 1000), expected)
    np.testing.assert_array_equal(ours.margins(queries + 1000).argmax(axis=1), expected)


@slow_to_compile
@pytest.mark.parametrize("kind", KINDS)
def test_under_vmap_a_row_of_weight_zero_counts_for_nothing(kind):
    x, y, queries, _ = blobs()
    weights = WEIGHTS * (y != 2)

    @jax.jit
    def probabilities(cost, x):
        trained = KINDS[kind](cost).fit(x, y, num_classes=3, weights=weights)
        return jax.nn.softmax(trained.margins(queries))

    moved = np.where(weights[:, None] > 0, x, -5 * x)
    swept = jax.vmap(probabilities, (0, None))(jnp.array([0.1, 3.0]), moved)
    np.testing.assert_allclose(swept, [probabilities(0.1, x), probabilities(3.0, x)], atol=2e-3)
    assert not swept[..., 2].any()


@slow_to_compile
@pytest.mark.parametrize("num_classes", [2, 3])
@pytest.mark.parametrize("is_balanced", [False, True])
def test_constant_features_give_the_class_shares(num_classes, is_balanced):
    """The gradient soon is rounding alone, and points where the softmax is flat."""
    random, x = np.random.default_rng(0), np.ones((120, 2), np.float32)
    for _ in range(200):
        shares = random.dirichlet(np.full(num_classes, 9))
        drawn = random.choice(num_classes, 120, p=shares)
        y = np.arange(120) * num_classes // 120 if is_balanced else drawn
        head = classifiers.LogisticRegression(10 ** random.uniform(-1, 2))
        found = jax.nn.softmax(head.fit(x, y, num_classes=num_classes).margins(x[:1]))[0]
        np.testing.assert_allclose(found, np.bincount(y) / 120, atol=1e-3)


@slow_to_compile
@pytest.mark.parametrize("rows", [30, 60])
def test_logistic_regression_on_many_classes_with_few_wide_rows_is_scikit_learns(rows):
    """The first Newton step of the line search goes far past the minimum."""
    random, y = np.random.default_rng(0), np.arange(rows) % 30
    x = (0.6 * random.normal(size=(30, 700))[y] + 0.8 * random.normal(size=(rows, 700))).astype("f")
    for cost in (0.1, 1.0, 10.0):
        ours = classifiers.LogisticRegression(cost).fit(x, y, num_classes=30)
        twice = np.float64(np.r_[x, x]), np.r_[y, y]  # It warns of a row for each class.
        theirs = linear_model.LogisticRegression(C=cost / 2, tol=1e-8).fit(*twice)
        np.testing.assert_allclose(
            jax.nn.softmax(ours.margins(x)), theirs.predict_proba(x), atol=2e-3
        )
