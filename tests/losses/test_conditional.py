from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from losses import equations
from losses.equations import batches, finite_differences, kernel_function, padded, scale_by_rule
from shiftax.losses import conditional_mmd

# Class 2 has one target row, class 3 has none, and −1 is no class.
SOURCE_LABELS = np.array([0, 0, 0, 1, 1, 2, 2, 3, -1])
TARGET_LABELS = np.array([0, 1, 0, 1, 2, -1])
loss = partial(conditional_mmd, num_classes=4)


@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
@pytest.mark.parametrize(("estimator", "classes"), [("biased", [0, 1, 2]), ("unbiased", [0, 1])])
def test_hard_labels_average_the_classes_with_enough_rows(estimator, classes, kernel):
    x, y = batches()
    k = kernel_function(scale_by_rule(x, y), kernel)
    terms = [
        equations.mmd(k, x[c == SOURCE_LABELS], y[c == TARGET_LABELS], estimator) for c in classes
    ]
    value = loss(x, SOURCE_LABELS, y, TARGET_LABELS, estimator=estimator, kernel=kernel)
    assert value == pytest.approx(np.mean(terms), rel=1e-4)


def test_soft_labels_weigh_the_rows_and_padding_is_ignored():
    x, y = batches()
    probabilities = np.float32(np.random.default_rng(0).dirichlet(np.ones(4), 6))
    k = kernel_function(scale_by_rule(x, y))

    def equation(y):
        pairs = ((x[c == SOURCE_LABELS], probabilities[:, c]) for c in range(4))
        return np.mean([equations.mmd(k, rows, y, b=weights) for rows, weights in pairs])

    (padded_y, weights), (padded_labels, _) = padded(y), padded(probabilities)
    value, (gradient, label_gradient) = jax.jit(jax.value_and_grad(loss, (2, 3)))(
        x, SOURCE_LABELS, padded_y, padded_labels, target_weights=weights
    )
    gradient = np.asarray(gradient)
    assert value == pytest.approx(equation(y), rel=1e-5)
    assert_allclose(gradient[weights > 0], finite_differences(equation, y), atol=1e-6)
    assert not np.any(gradient[weights == 0]) and not np.any(label_gradient)


def test_traces_of_probability_do_not_make_a_second_row():
    x, y = batches()
    nearly_hard = np.where(TARGET_LABELS[:, None] == np.arange(4), 1, [1e-9, 1e-9, 1e-9, 0])
    hard, soft = (
        loss(x, SOURCE_LABELS, y, labels, estimator="unbiased")
        for labels in (TARGET_LABELS, nearly_hard)
    )
    assert soft == pytest.approx(float(hard), rel=1e-5)
