import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from losses import equations
from losses.equations import batches, kernel_function, scale_by_rule
from shiftax.losses import mmd


@pytest.mark.parametrize(("rule", "average"), [("mean", np.mean), ("median", np.median)])
def test_rules(rule, average):
    x, y = batches()
    expected = equations.mmd(kernel_function(scale_by_rule(x, y, average)), x, y)
    assert mmd(x, y, bandwidth=rule) == pytest.approx(expected, rel=1e-5)


def test_a_median_of_zero_gives_way_to_the_mean():
    x, y = batches()
    x[:], y[1:] = 0.3, 0.3
    assert 0 < mmd(x, y, bandwidth="median") == pytest.approx(float(mmd(x, y)), rel=1e-5)


@pytest.mark.slow
def test_the_median_of_a_large_batch_draws_on_both_domains():
    x, y = batches(n=500, m=400, features=16)
    bandwidth = np.sqrt(np.median(pdist(np.concatenate([x, y]), "sqeuclidean")) / 2)
    assert_allclose(mmd(x, y, bandwidth="median"), mmd(x, y, bandwidth=bandwidth), rtol=0.05)
