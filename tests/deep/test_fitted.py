import numpy as np
import pytest
from scipy.special import softmax

from shiftax import deep, models
from shiftax.errors import ShiftaxError
from tiny_training import LazyRows

_random = np.random.default_rng(0)
PARAMS = {
    name: {"kernel": np.float32(_random.normal(size=(4, 4))), "bias": np.ones(4, np.float32)}
    for name in ("fc6", "fc7", "fc8")
}
FITTED = deep.Fitted(models.from_linen(models.DenseHead(4, width=4)), PARAMS)


@pytest.mark.parametrize("count", [0, 1, 9000])
def test_a_dense_head_rebuilt_from_its_parameters_predicts_in_bounded_batches(count):
    x = np.float32(np.random.default_rng(count).normal(size=(count, 4)))
    hidden = (
        (np.float64(x) @ PARAMS["fc6"]["kernel"] + 1).clip(0) @ PARAMS["fc7"]["kernel"] + 1
    ).clip(0)
    rows = LazyRows(x)
    np.testing.assert_allclose(deep.transform(FITTED, rows), hidden, atol=1e-5)
    assert max(rows.reads) <= 4096
    expected = softmax(hidden @ PARAMS["fc8"]["kernel"] + 1, axis=1)
    np.testing.assert_allclose(deep.predict_proba(FITTED, x), expected, atol=1e-5)


def test_an_unknown_domain_is_named():
    with pytest.raises(ShiftaxError, match="source, target"):
        deep.transform(FITTED, np.zeros((1, 4)), domain="test")
