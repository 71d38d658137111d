import numpy as np
import pytest
import scipy.optimize
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs, gaussian
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from shiftax.shallow import reweighting
from shiftax.tuning import scorers

SOURCE, LABELS, TARGET, _ = blobs(columns=3, noise=1, shift=0.7)
POOLED = np.r_[SOURCE, TARGET]


def fit(problem, **settings):
    return MethodConfig.of(registry.get("reweighting"), (), **settings).fit(problem, seed=0)


@slow_to_compile
def test_the_weights_are_a_domain_classifiers_odds():
    scaled = POOLED / np.linalg.norm(POOLED.std(axis=0))
    peer = LogisticRegression(tol=1e-10).fit(scaled, np.arange(105) >= 60)
    odds = np.exp(peer.decision_function(scaled[:60]))
    weights, size = reweighting.fit(SOURCE, LABELS, TARGET, num_classes=3).details
    np.testing.assert_allclose(weights, odds / odds.mean(), rtol=2e-3)
    np.testing.assert_allclose(scorers.importance_weights(SOURCE, TARGET), weights, rtol=1e-3)
    assert size == pytest.approx(odds.sum() ** 2 / np.sum(odds**2), rel=1e-3)


@pytest.mark.parametrize("ridge", [0.1, 3.0])
def test_kernel_mean_matching_solves_its_quadratic_programme(ridge):
    bandwidth = np.sqrt(pdist(POOLED, "sqeuclidean").mean() / 2)
    square = gaussian(SOURCE, SOURCE, bandwidth) + ridge * np.eye(60)
    linear = 60 * gaussian(SOURCE, TARGET, bandwidth).mean(axis=1) + ridge
    wanted = scipy.optimize.minimize(
        lambda b: (b @ square @ b / 2 - linear @ b, square @ b - linear),
        np.ones(60),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * 60,
        constraints=scipy.optimize.LinearConstraint(np.ones(60), 60, 60),
        tol=1e-10,
    ).x
    problem = Problem.of(SOURCE, LABELS, TARGET, num_classes=3)
    weights = fit(problem, weighting="kernel", regularization=ridge).fitted.details.weights
    assert (wanted < 1e-6).any()
    np.testing.assert_allclose(weights, wanted, atol=0.02 / ridge**0.5)


def test_kernel_mean_matching_counts_weighted_rows_and_leaves_equal_domains_alone():
    counts = np.arange(60) % 3
    problem = Problem.of(SOURCE, LABELS, TARGET, num_classes=3)
    copies = np.repeat(range(60), counts)
    ours, wanted = (
        fit(one, weighting="kernel").fitted.details
        for one in (problem.replace(source_weights=1.0 * counts), problem.rows(copies, slice(None)))
    )
    np.testing.assert_allclose(ours.weights, np.bincount(copies, wanted.weights), atol=0.02)
    assert ours.effective_sample_size == pytest.approx(wanted.effective_sample_size, rel=0.01)
    same = fit(Problem.of(SOURCE, LABELS, SOURCE, num_classes=3), weighting="kernel")
    np.testing.assert_allclose(same.fitted.details.weights, 1, atol=1e-3)


@slow_to_compile
@pytest.mark.parametrize("weighting", ["classifier", "kernel"])
def test_a_line_through_a_curve_is_drawn_where_the_target_is(weighting):
    random = np.random.default_rng(0)
    source, target = random.normal(0, 1, (600, 1)), random.normal(1.2, 0.4, (600, 1))
    problem = Problem.of(source, source[:, 0] ** 2, target, num_classes=None)
    plain, weighted = (
        np.mean(
            (fit(problem, weighting=weighting, regularization=r).predict(target) - target**2) ** 2
        )
        for r in (1e6, 1.0)
    )
    assert weighted < plain / 2


def test_a_user_can_take_the_weights_to_a_model_of_their_own():
    own = 1.0 + np.arange(60) % 2
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method="reweighting", sample_weight=own)
    weights = model.details["weights"]
    assert weights.sum() == pytest.approx(own.sum())
    peer = LogisticRegression(tol=1e-8).fit(model.transform(SOURCE), LABELS, weights)
    wanted = peer.predict_proba(model.transform(TARGET))
    uncalibrated = model._predictor.predictor.predict(TARGET)
    np.testing.assert_allclose(uncalibrated, wanted, atol=2e-3)
