import jax.numpy as jnp
import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import shallow_reference as reference
from marks import slow_to_compile
from shallow_reference import blobs, unit
from shiftax.shallow import coral, gfk, gfs, pca, scl, self_training, source_only, tca
from shiftax.shallow.linalg import geodesic


def basis(x, dim):
    return PCA(dim).fit(x).components_.T


def subspace_path(first, second):
    """The projector at time t, from the Grassmann logarithm: no code shared with the library."""
    tangent = (second - first @ first.T @ second) @ np.linalg.inv(first.T @ second)
    turn, tangents, right = np.linalg.svd(tangent, full_matrices=False)
    angles = np.arctan(tangents)

    def projector(t):
        phi = first @ right.T * np.cos(t * angles) + turn * np.sin(t * angles)
        return phi @ phi.T

    return projector


def test_pca_is_scikit_learns():
    source, y, target, _ = blobs()
    ours = pca.transform(pca.fit(source, y, target, num_classes=3, dim=3), target)
    peer = PCA(3).fit(np.r_[source, target]).transform(target)
    np.testing.assert_allclose(np.abs(ours), np.abs(peer), atol=1e-4)


def test_tca_is_the_marginal_eigenproblem():
    source, y, target, _ = blobs()
    rows = np.r_[source, target]
    ours = tca.transform(
        tca.fit(source, y, target, num_classes=3, dim=3, regularization=0.01), rows
    )
    [(wanted, _)] = reference.jda(unit(rows), y, 3, 3, 0.01, iterations=1)
    np.testing.assert_allclose(ours @ ours.T, wanted @ wanted.T, atol=1e-3)


def test_gfk_and_gfs_against_quadrature_and_points_of_the_geodesic():
    source, y, target, _ = blobs(noise=1.5)
    projector = subspace_path(basis(source, 3), basis(target, 3))
    kernels = {
        gfk: scipy.integrate.quad_vec(projector, 0, 1)[0],
        gfs: np.mean([projector(t) for t in np.linspace(0, 1, 8)], axis=0),
    }
    for method, kernel in kernels.items():
        factor = method.transform(method.fit(source, y, target, num_classes=3, dim=3), np.eye(8))
        np.testing.assert_allclose(factor @ factor.T, kernel, atol=1e-4)


@pytest.mark.parametrize(
    ("second", "expected"), [(1, [[0.5, 1 / np.pi], [1 / np.pi, 0.5]]), (0, [[1, 0], [0, 0]])]
)
def test_gfk_of_two_axes(second, expected):
    axes = jnp.eye(2)[:, :, None]
    factor = gfk.kernel_factor(geodesic.between(axes[0], axes[second]))
    np.testing.assert_allclose(np.abs(factor @ factor.T), expected, atol=1e-6)


def test_the_disagreement_rule_stops_where_both_subspaces_leave_the_pooled_one():
    noise = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 5)))[0]
    # Each domain's third direction is its own, and the pooled data's is a fourth one.
    source, target = noise * [9, 7, 5, 0.1, 4.5], noise * [9, 7, 0.1, 5, 4.5]
    assert gfk.disagreement_dim(source, target) == 3


def test_coral_is_whitening_then_colouring():
    source, y, target, _ = blobs()
    source, target = source / source.var(axis=0).mean() ** 0.5, target * np.arange(1, 9)
    fitted = coral.fit(source, y, target, num_classes=3)
    whiten, colour = (scipy.linalg.sqrtm(np.cov(x.T) + np.eye(8)) for x in (source, target))
    expected = (source - source.mean(0)) @ np.linalg.inv(whiten) @ colour + target.mean(0)
    np.testing.assert_allclose(
        coral.transform(fitted, source, domain="source"), expected, atol=1e-3
    )
    np.testing.assert_allclose(coral.transform(fitted, target), target, rtol=1e-6)


def test_scl_predicts_the_features_that_are_frequent_in_both_domains():
    random = np.random.default_rng(0)
    source = random.poisson([0.5, 0.5, 0.5, 0.1, 0.1, 0.1, 0.1], (300, 7))
    target = random.poisson([0.5, 0.5, 0.02, 0.5, 0.1, 0.1, 0.1], (300, 7))
    fitted = scl.fit(source, np.arange(300) % 2, target, num_classes=2, dim=1, pivots=2)
    assert sorted(fitted.details.columns.tolist()) == [0, 1]

    pooled = np.r_[source, target]
    others = pooled[:, 2:] - pooled[:, 2:].mean(axis=0)
    ridge = np.sum(others**2) / 7 * np.eye(5)
    weights = np.linalg.solve(others.T @ others + ridge, others.T @ (pooled[:, :2] > 0))
    expected = np.c_[target, target[:, 2:] @ np.linalg.svd(weights)[0][:, 0]]
    np.testing.assert_allclose(pdist(scl.transform(fitted, target)), pdist(expected), atol=1e-3)


@slow_to_compile
def test_self_training_follows_a_target_that_has_moved():
    source, y, target, truth = blobs(shift=0, noise=0.3)
    target += 0.5 * (source[y == 0].mean(axis=0) - source[y == 1].mean(axis=0))
    adapted = self_training.fit(source, y, target, num_classes=3).target_labels
    plain = source_only.fit(source, y, target, num_classes=3).target_labels
    assert np.mean(adapted == truth) > np.mean(plain == truth) + 0.05


def test_balance_sets_how_many_target_rows_a_class_may_take():
    source, y, target, truth = blobs(noise=0.2, shift=0)
    target = target[np.flatnonzero(truth == 0)[np.arange(45) % 15]]
    for balance, taken in (1.0, 15), (0.0, 45):
        fitted = self_training.fit(source, y, target, num_classes=3, balance=balance, iterations=2)
        labels, weights = fitted.details
        assert np.count_nonzero(weights[60:]) == taken
        np.testing.assert_allclose(np.bincount(labels, weights), (60 + taken) / 3, rtol=1e-5)


def test_a_public_fit_takes_weights_as_counts():
    source, labels, target, _ = blobs(rows=(40, 30), columns=6, classes=2)
    counts = np.arange(40) % 3, np.arange(30) % 3
    weights = {"source_weights": 1.0 * counts[0], "target_weights": 1.0 * counts[1]}
    weighted = coral.fit(source, labels, target, num_classes=2, **weights)
    rows = source.repeat(counts[0], 0), labels.repeat(counts[0]), target.repeat(counts[1], 0)
    repeated = coral.fit(*rows, num_classes=2)
    np.testing.assert_allclose(
        *(coral.transform(one, source, domain="source") for one in (weighted, repeated)), atol=1e-3
    )
