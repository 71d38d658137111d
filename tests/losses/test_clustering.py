import itertools
from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from losses.equations import batches, finite_differences, padded
from shiftax.losses import centroid_alignment, discriminative_clustering

clustering = jax.jit(jax.value_and_grad(discriminative_clustering))
alignment = jax.jit(jax.value_and_grad(partial(centroid_alignment, num_classes=3), (0, 2)))


def clustering_equation(x, labels, weights=None, margin=4):
    weights = np.ones(len(x)) if weights is None else np.float64(weights)
    costs, pair_weights = [], []
    for i, j in itertools.product(np.flatnonzero(labels >= 0), repeat=2):
        distance = np.sum((x[i] - x[j]) ** 2)
        costs.append(distance if labels[i] == labels[j] else max(0, margin - distance))
        pair_weights.append(weights[i] * weights[j])
    return np.average(costs, weights=pair_weights)


def test_clustering_worked_by_hand():
    value = discriminative_clustering([[0], [1], [3]], [0, 0, 1], margin=5)
    assert value == pytest.approx(4 / 9)


@pytest.mark.parametrize("offset", [0, 1000])
def test_clustering_follows_the_equation_and_ignores_padding(offset):
    x, labels = batches()[0] + offset, np.arange(9.0) % 3
    equation = partial(clustering_equation, labels=labels)
    rows, weights = padded(x)
    value, gradient = jax.device_get(clustering(rows, padded(labels)[0], margin=4, weights=weights))
    assert value == pytest.approx(equation(np.float64(x)), rel=1e-5)
    assert_allclose(gradient[weights > 0], finite_differences(equation, x), atol=1e-5)
    assert not np.any(gradient[weights == 0])


@pytest.mark.parametrize("weights", [None, np.arange(1, 10, dtype=np.float32)])
def test_clustering_leaves_out_rows_in_no_class(weights):
    x, labels = batches()[0], np.array([-1, 0, 1, -1, 0, 1, 2, -1, 0])
    equation = partial(clustering_equation, labels=labels, weights=weights)
    value, gradient = jax.device_get(clustering(x, labels, margin=4, weights=weights))
    assert value == pytest.approx(equation(np.float64(x)), rel=1e-5)
    assert_allclose(gradient, finite_differences(equation, x), atol=1e-5)
    assert not np.any(gradient[labels < 0])


def test_clustering_with_no_row_in_a_class_is_zero():
    value, gradient = clustering(np.float32([[0], [3]]), np.array([-1, -1]), margin=20)
    assert value == 0 and not np.any(gradient)


@pytest.mark.parametrize("num_classes", [2, 3])
def test_alignment_worked_by_hand(num_classes):
    source, target = [[0, 0], [2, 0], [0, 4]], [[1, 1], [0, 2]]
    value = centroid_alignment(source, [0, 0, 1], target, [0, 1], num_classes=num_classes)
    assert value == pytest.approx(2.5)


@pytest.mark.parametrize("unlabelled", [[], [0, 3]])
def test_alignment_follows_the_equation_and_leaves_out_rows_in_no_class(unlabelled):
    (x, y), source_labels, target_labels = batches(), np.arange(9) % 3, np.arange(6) % 2
    source_labels[unlabelled] = target_labels[unlabelled] = -1

    def equation(x):
        gaps = [x[source_labels == c].mean(0) - y[target_labels == c].mean(0) for c in (0, 1)]
        return np.sum(np.square(gaps)) / 2

    value, (gradient, _) = alignment(x, source_labels, y, target_labels)
    assert value == pytest.approx(equation(np.float64(x)), rel=1e-5)
    assert_allclose(gradient, finite_differences(equation, x), atol=1e-5)


def test_alignment_without_a_shared_class_is_zero():
    x, y = batches()
    results = alignment(x, np.zeros(9, int), y, np.ones(6, int))
    assert not any(map(np.any, jax.tree.leaves(results)))
