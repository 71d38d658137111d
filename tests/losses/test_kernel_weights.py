import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from losses.equations import batches, kernel_function, padded, quadruples, scale_by_rule
from shiftax.losses import learn_kernel_weights, solve_kernel_weights


def scipy_weights(discrepancies, covariance):
    quadratic = covariance + 1e-3 * np.eye(5)
    result = minimize(
        lambda beta: (beta @ quadratic @ beta, 2 * quadratic @ beta),
        np.ones(5),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * 5,
        constraints={"type": "eq", "fun": lambda beta: discrepancies @ beta - 1},
        tol=1e-10,
    )
    assert result.success
    return result.x / result.x.sum()


def test_worked_by_hand():
    assert_allclose(solve_kernel_weights([1, 0], np.eye(2)), [1, 0])


@pytest.mark.parametrize("value", [0, -1, np.nan])
@pytest.mark.parametrize("variance", [0, 1])
def test_no_positive_discrepancy_gives_equal_weights(value, variance):
    assert_allclose(solve_kernel_weights(np.full(5, value, float), variance * np.eye(5)), 0.2)


def test_the_programme_agrees_with_scipy():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        discrepancies = np.r_[1, rng.normal(0.5, 1, 4)]
        covariance = np.cov(rng.normal(size=(5, 4 + seed)))
        expected = scipy_weights(discrepancies, covariance)
        assert_allclose(solve_kernel_weights(discrepancies, covariance), expected, atol=1e-3)


def test_learning_agrees_with_scipy_ignores_padding_and_has_no_gradient():
    @jax.jit
    def learn(x, y, weights):
        return jax.jvp(lambda x: learn_kernel_weights(x, y, x_weights=weights), (x,), (x,))

    for seed in range(5):
        x, y = batches(seed, n=60, m=60)
        scale = scale_by_rule(x, y)
        statistics = [quadruples(kernel_function(scale * 2.0**j), x, y) for j in range(-2, 3)]
        rows, weights = padded(x)
        beta, change = learn(rows, y, weights)
        assert_allclose(beta, scipy_weights(np.mean(statistics, 1), np.cov(statistics)), atol=1e-3)
        assert not np.any(change)
