"""CORAL, joint MMD and the losses on predictions, each held to the same checks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

from losses import equations
from losses.equations import batches, finite_differences, padded
from marks import slow_to_compile
from shiftax import losses

X, Y = batches()
WEIGHTS = np.float32([1, 2, 0.5, 1, 3, 1, 1, 2, 1])


def coral(x, w):
    return np.sum((np.cov(x.T, aweights=w) - np.cov(Y.T)) ** 2) / (4 * 3**2)


def joint_mmd(x, w):
    first, second = (equations.kernel_function(2 * bandwidth**2) for bandwidth in (1.5, 3))
    return equations.mmd(lambda u, v: first(u[:2], v[:2]) * second(u[2:], v[2:]), x, Y, a=w)


def mean_entropy(x, w):
    return np.average(entropy(softmax(x, axis=1), axis=1), weights=w)


def information(x, w):
    return mean_entropy(x, w) - entropy(np.average(softmax(x, axis=1), axis=0, weights=w))


def class_confusion(x, w):
    p, certainty = softmax(x / 2.5, axis=1), 1 + np.exp(-entropy(softmax(X / 2.5, 1), axis=1))
    confusion = p.T @ np.diag(w * certainty) @ p
    confusion /= confusion.sum(axis=1, keepdims=True)
    return (confusion.sum() - np.trace(confusion)) / 3


def layers(x):
    return [x[:, :2], x[:, 2:]]


LOSSES = {
    coral: lambda x, w: losses.coral(x, Y, x_weights=w),
    joint_mmd: lambda x, w: losses.joint_mmd(
        layers(x), layers(Y), bandwidths=[1.5, 3], x_weights=w
    ),
    mean_entropy: lambda x, w: losses.entropy(x, weights=w),
    information: lambda x, w: losses.information_maximization(x, weights=w),
    class_confusion: lambda x, w: losses.minimum_class_confusion(x, weights=w),
}
WITH_GRADIENT = {equation: jax.jit(jax.value_and_grad(loss)) for equation, loss in LOSSES.items()}


@slow_to_compile
@pytest.mark.parametrize("equation", LOSSES)
def test_it_follows_the_equation_and_ignores_padding(equation):
    rows, weights = padded(X)
    weights[weights > 0] = WEIGHTS
    value, gradient = jax.device_get(WITH_GRADIENT[equation](rows, weights))
    assert value == pytest.approx(equation(np.float64(X), WEIGHTS), rel=1e-4)
    expected = finite_differences(lambda x: equation(x, WEIGHTS), X)
    assert_allclose(gradient[weights > 0], expected, atol=1e-5)
    assert not gradient[weights == 0].any()
    assert not any(map(np.any, WITH_GRADIENT[equation](rows, 0 * weights)))


@pytest.mark.parametrize("equation", LOSSES)
def test_half_precision_is_computed_in_float32(equation):
    half = jnp.asarray(X, jnp.bfloat16)
    value = jax.jit(LOSSES[equation])(half, None)
    assert value.dtype == np.float32
    assert value == pytest.approx(equation(np.float64(half), np.ones(9)), rel=1e-3)


@pytest.mark.parametrize("equation", [mean_entropy, information, class_confusion])
@pytest.mark.parametrize("far", [-150, -1e4, -np.inf])
def test_a_class_that_is_ruled_out_leaves_all_finite(equation, far):
    rows, weights = padded(X)
    rows[:, 0] = far
    assert all(np.isfinite(part).all() for part in WITH_GRADIENT[equation](rows, weights))


def test_coral_is_accurate_far_from_the_origin():
    assert losses.coral(X + 1000, Y - 1000) == pytest.approx(coral(X, None), rel=1e-3)


@slow_to_compile
def test_joint_mmd_gives_each_layer_its_own_bandwidth():
    first, second = (
        equations.kernel_function(equations.scale_by_rule(x, y))
        for x, y in zip(layers(X), layers(Y), strict=True)
    )
    expected = equations.mmd(
        lambda u, v: first(u[:2], v[:2]) * second(u[2:], v[2:]), X, Y, "unbiased"
    )
    units = np.float32([1, 1, 1000])
    value = losses.joint_mmd(layers(X * units), layers(Y * units), estimator="unbiased")
    assert value == pytest.approx(expected, rel=1e-4)
