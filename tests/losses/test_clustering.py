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


def test_clustering_worked_by_hand():
    value = discriminative_clustering([[0], [1], [3]], [0, 0, 1], margin=5)
    assert value == pytest.approx(4 / 9)


@pytest.mark.parametrize("offset", [0, 1000])
def test_clustering_follows_the_equation_and_ignores_padding(offset):
    x, labels = batches()[0] + offset, np.arange(9.0) % 3

    def equation(x):
        pairs = itertools.product(range(9), repeat=2)
        costs = ((np.sum((x[i] - x[j]) ** 2), labels[i] == labels[j]) for i, j in pairs)
        return np.mean([d if same else max(0, 4 - d) for d, same in costs])

    rows, weights = padded(x)
    value, gradient = jax.device_get(clustering(rows, padded(labels)[0], margin=4, weights=weights))
    assert value == pytest.approx(equation(np.float64(x)), rel=1e-5)
    assert_allclose(gradient[weights > 0], finite_differences(equation, x), atol=1e-5)
    assert not np.any(gradient[weights == 0])


@pytest.mark.parametrize("num_classes", [2, 3])
def test_alignment_worked_by_hand(num_classes):
    source, target = [[0, 0], [2, 0], [0, 4]], [[1, 1], [0, 2]]
    value = centroid_alignment(source, [0, 0, 1], target, [0, 1], num_classes=num_classes)
    assert value == pytest.approx(2.5)


def test_alignment_gradient():
    (x, y), source_labels, target_labels = batches(), np.arange(9) % 3, np.arange(6) % 2

    def equation(x):
        gaps = [x[source_labels == c].mean(0) - y[target_labels == c].mean(0) for c in (0, 1)]
        return np.sum(np.square(gaps)) / 2

    _, (gradient, _) = alignment(x, source_labels, y, target_labels)
    assert_allclose(gradient, finite_differences(equation, x), atol=1e-5)


def test_alignment_without_a_shared_class_is_zero():
    x, y = batches()
    results = alignment(x, np.zeros(9, int), y, np.ones(6, int))
    assert not any(map(np.any, jax.tree.leaves(results)))
