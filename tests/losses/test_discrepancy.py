from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform

from losses import equations
from losses.equations import (
    batches,
    finite_differences,
    kernel_function,
    padded,
    scale_by_rule,
    slow,
)
from shiftax.losses import mk_mmd, mmd

ESTIMATORS = ["biased", "unbiased", "linear"]
BETA = np.float32([0.1, 0.4, 0.0, 0.2, 0.3])
EQUAL = [0.2] * 5

compiled = jax.jit(
    jax.value_and_grad(mk_mmd, (0, 1)), static_argnames=("estimator", "kernel", "bandwidth")
)


def value_and_gradients(x, y, **options):
    """Spells out the defaults, so that equal calls share compiled code."""
    return jax.device_get(compiled(x, y, **{"estimator": "biased", "kernel": "gaussian"} | options))


@pytest.mark.parametrize(
    ("x", "y", "estimator", "expected"),
    [
        ([0], [1], "biased", 0.786939),
        ([0, 0], [1, 1, 1], "biased", 0.786939),
        ([0, 0], [1, 1, 1], "unbiased", 0.786939),
        ([0, 1], [0, 1], "biased", 0),
        ([0, 1], [0, 1], "unbiased", -0.393469),
        ([0, 1], [1, 0], "linear", -0.786939),
    ],
)
def test_values_worked_by_hand(x, y, estimator, expected):
    value = mmd(np.c_[x], np.c_[y], bandwidth=1.0, estimator=estimator)
    assert value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", slow("laplacian"), slow("linear")])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_value_and_gradient_follow_the_equation(estimator, kernel):
    """The equation's bandwidth is fixed, so this also shows that the rule has no gradient."""
    x, y = batches()
    k = kernel_function(scale_by_rule(x[:6] if estimator == "linear" else x, y), kernel, EQUAL)
    value, gradients = value_and_gradients(x, y, estimator=estimator, kernel=kernel)
    assert value == pytest.approx(equations.mmd(k, x, y, estimator), rel=1e-4)
    u, v = batches(seed=1)
    slope = finite_differences(lambda t: equations.mmd(k, x + t * u, y + t * v, estimator), 0)
    assert np.sum(gradients[0] * u) + np.sum(gradients[1] * v) == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("estimator", [slow("biased"), "unbiased"])
def test_row_weights_and_kernel_weights(estimator):
    x, y = batches()
    a, b = (np.abs(rows[:, 0]) for rows in batches(seed=1))
    options = {"estimator": estimator, "x_weights": a, "y_weights": 1000 * b}
    expected = equations.mmd(kernel_function(4.5, beta=BETA), x, y, estimator, a, b)
    value = mk_mmd(x, y, bandwidth=1.5, kernel_weights=BETA, **options)
    assert value == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": "linear"}, slow({"estimator": "unbiased"}), slow({"bandwidth": "median"})],
    ids=str,
)
def test_padding_counts_for_nothing(options):
    x, y = batches()
    (padded_x, a), (padded_y, b) = padded(x), padded(y)
    loss = partial(value_and_gradients, padded_x, padded_y, **options)
    value, gradients = loss(x_weights=a, y_weights=b)
    expected, expected_gradients = value_and_gradients(x, y, **options)
    assert value == pytest.approx(expected, rel=1e-5)
    for gradient, wanted, weights in zip(gradients, expected_gradients, (a, b), strict=True):
        assert_allclose(gradient[weights > 0], wanted, atol=1e-6)
        assert not np.any(gradient[weights == 0])

    too_few = [0 * a] + [np.eye(12, dtype=np.float32)[1]] * ("estimator" in options)
    for weights in too_few:
        assert not any(map(np.any, jax.tree.leaves(loss(x_weights=weights, y_weights=b))))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_invariances(estimator):
    def loss(x, y):
        return float(value_and_gradients(x, y, estimator=estimator)[0])

    for seed in range(20):
        x, y = batches(seed)
        same = pytest.approx(loss(x, y), rel=1e-3, abs=1e-5)
        assert loss(y, x) == same
        assert loss(x + 1000, y + 1000) == same
        assert loss(x * 100, y * 100) == same
        assert loss(x * 1e-9, y * 1e-9) == same
        if estimator == "linear":
            assert loss(np.concatenate([x[:6], 50 * x[6:]]), y) == same
        else:
            rng = np.random.default_rng(seed)
            assert loss(rng.permutation(x), rng.permutation(y)) == same


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
@pytest.mark.parametrize("constant", [0, 0.1, 1234.567])
def test_constant_batches_give_zero_and_no_gradient(constant, kernel):
    x, y = (np.full_like(rows, constant) for rows in batches())
    value, gradients = value_and_gradients(x, y, kernel=kernel)
    assert value == pytest.approx(0, abs=1e-6)
    assert not any(map(np.any, gradients))


@pytest.mark.parametrize("features", [slow(16), slow(256), 2048])
@pytest.mark.parametrize("kernel", ["gaussian", "laplacian"])
def test_a_batch_against_itself_is_zero_and_never_negative(kernel, features):
    for seed in range(20):
        x, _ = batches(seed, n=32, features=features)
        assert 0 <= mk_mmd(x, x[::-1], kernel=kernel) < 2e-6


def test_distant_domains_keep_their_inner_distances():
    x, y = batches()
    y += 10_000
    expected = equations.mmd(kernel_function(2), x, y)
    assert mmd(x, y, bandwidth=1.0) == pytest.approx(expected, rel=1e-5)


def test_nan_in_a_live_row_is_not_hidden():
    x, y = batches()
    x[3, 0] = np.nan
    assert np.isnan(mmd(x, y, bandwidth=1.0))
    assert np.isnan(value_and_gradients(x, y)[0])


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, slow(jnp.uint8)])
def test_narrow_types_give_the_float32_value(dtype):
    x, y = (np.abs(20 * rows).astype(dtype) for rows in batches(n=32, m=32, features=256))
    value = mk_mmd(x, y)
    assert value.dtype == jnp.float32
    assert 0 < value == pytest.approx(float(mk_mmd(np.float32(x), np.float32(y))), rel=1e-5)


def test_precision_follows_the_features(float64):
    x, y = batches()
    expected = equations.mmd(kernel_function(scale_by_rule(x, y)), x, y)
    assert mmd(x, np.float64(y)) == pytest.approx(expected, rel=1e-12)
    options = {"bandwidth": np.float64(1), "x_weights": np.ones(9), "kernel_weights": np.ones(5)}
    assert jax.eval_shape(partial(mk_mmd, x, y, **options)).dtype == jnp.float32


@pytest.mark.parametrize("estimator", ["unbiased", "linear"])
def test_unbiased_estimates_average_zero(estimator):
    samples = np.random.default_rng(0).normal(size=(4000, 15, 3))
    loss = partial(mmd, bandwidth=1.0, estimator=estimator)
    estimates = np.asarray(jax.vmap(loss)(samples[:, :9], samples[:, 9:]))
    assert abs(estimates.mean()) < 3 * estimates.std() / np.sqrt(4000) < 0.02


def test_vmap_sweeps_the_bandwidth():
    x, y = batches()
    values = jax.vmap(lambda bandwidth: mmd(x, y, bandwidth=bandwidth))(np.array([0.5, 3]))
    assert_allclose(values, [equations.mmd(kernel_function(s), x, y) for s in (0.5, 18)], 1e-5)


@pytest.mark.slow
def test_surf_features(benchmark_data):
    folder = benchmark_data("office_caltech_surf") / "office_caltech_surf"
    x, y = (scipy.io.loadmat(next(folder.glob(f"{d}*")))["fts"] for d in ("webcam", "dslr"))
    distances = pdist(np.concatenate([x, y]), "sqeuclidean")
    gram = sum(np.exp(-squareform(distances) / distances.mean() / 2.0**j) for j in range(-2, 3))
    signs = np.r_[np.full(len(x), 1 / len(x)), np.full(len(y), -1 / len(y))]
    assert mk_mmd(x, y) == pytest.approx(signs @ gram @ signs / 5, rel=1e-4)
