import jax
import numpy as np
import pytest

from shiftax.deep.sampling import WeightedSampler, draw


def rows(weights, num_rows=None):
    sampler = WeightedSampler.of(num_rows or len(weights), weights)
    return np.asarray(jax.jit(draw, static_argnums=2)(jax.random.key(0), (sampler,), 20_000))[0]


def test_unit_weights_give_the_batches_of_no_weights():
    np.testing.assert_array_equal(rows(np.ones(5)), rows(None, 5))


@pytest.mark.parametrize("other", [1, 0.37, 1e12])
def test_weight_0_is_no_row_and_weight_2_is_the_row_twice(other):
    weighted = rows(np.array([0, 2, 0, other, 0]))
    np.testing.assert_array_equal(weighted, np.array([1, 1, 3])[rows(np.array([1, 1, other]))])


def test_rows_are_drawn_in_proportion_to_weights_of_any_size():
    shares = np.array([0.5, 0.3, 0, 0.15, 0.05])
    np.testing.assert_allclose(np.bincount(rows(1e-6 * shares)) / 20_000, shares, atol=0.01)
