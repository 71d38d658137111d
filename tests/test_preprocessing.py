import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import zscore
from sklearn.decomposition import PCA

from shallow_reference import blobs
from shiftax import ShiftaxError, preprocessing

SOURCE, _, TARGET, _ = blobs()


def test_each_domain_by_itself_or_both_by_the_source():
    _, source, target = preprocessing.fit(["domain_zscore"], SOURCE, TARGET)
    np.testing.assert_allclose(np.r_[source, target], np.r_[zscore(SOURCE), zscore(TARGET)])
    _, _, target = preprocessing.fit(["source_zscore"], SOURCE, TARGET)
    np.testing.assert_allclose(target, (TARGET - SOURCE.mean(axis=0)) / SOURCE.std(axis=0))


@pytest.mark.parametrize("step", preprocessing.STEPS)
def test_new_rows_are_scaled_as_in_the_fit_and_zeros_stay_finite(step):
    source, target = SOURCE * (np.arange(8) > 0), TARGET * (np.arange(45) > 0)[:, None]
    scaling, *scaled = preprocessing.fit([step, "unit_length"], source, target)
    assert all(np.isfinite(x).all() for x in scaled)
    np.testing.assert_allclose(scaling(source[:1], domain="source"), scaled[0][:1], atol=1e-12)
    np.testing.assert_allclose(scaling(target[:2]), scaled[1][:2], atol=1e-12)


@pytest.mark.parametrize("step", ["source_zscore", "domain_zscore", "source_centre"])
def test_units_and_offsets_drop_out_even_of_constant_columns(step):
    source, target = SOURCE.copy(), TARGET.copy()
    source[:, :2], target[:, 0] = 0.1, 0.1
    plain = preprocessing.fit([step], source, target)[2]
    moved = preprocessing.fit([step], 100 * source + 1.7e9, 100 * target + 1.7e9)[2]
    np.testing.assert_allclose(moved, plain, atol=1e-6)


@pytest.mark.parametrize("columns", [135, 200])
def test_components_are_those_of_pca(columns):
    source, _, target, _ = blobs(rows=(80, 70), columns=columns)
    ours = preprocessing.fit(["components"], source, target)[2]
    peer = PCA(128, svd_solver="full").fit(np.r_[source, target]).transform(target)
    np.testing.assert_allclose(pdist(ours), pdist(peer), rtol=1e-3)


def test_an_unknown_step_is_named():
    with pytest.raises(ShiftaxError, match="Did you mean 'unit_length'"):
        preprocessing.fit(["unit_lenght"], SOURCE, TARGET)
