import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import zscore
from sklearn.decomposition import PCA

from shallow_reference import blobs
from shiftax import ShiftaxError, preprocessing
from shiftax.problem import Problem

SOURCE, _, TARGET, _ = blobs()


def fit(steps, source, target, **known):
    problem = Problem.of(source, np.zeros(len(source), int), target, num_classes=2, **known)
    scaling, scaled = preprocessing.fit(steps, problem)
    return scaling, scaled.source_x, scaled.target_x


def test_each_domain_by_itself_or_both_by_the_source():
    _, source, target = fit(["domain_zscore"], SOURCE, TARGET)
    np.testing.assert_allclose(np.r_[source, target], np.r_[zscore(SOURCE), zscore(TARGET)])
    _, _, target = fit(["source_zscore"], SOURCE, TARGET)
    np.testing.assert_allclose(target, (TARGET - SOURCE.mean(axis=0)) / SOURCE.std(axis=0))


@pytest.mark.parametrize("step", preprocessing.STEPS)
def test_new_rows_are_scaled_as_in_the_fit_and_zeros_stay_finite(step):
    source, target = SOURCE * (np.arange(8) > 0), TARGET * (np.arange(45) > 0)[:, None]
    scaling, *scaled = fit([step, "unit_length"], source, target)
    assert all(np.isfinite(x).all() for x in scaled)
    np.testing.assert_allclose(scaling(source[:1], domain="source"), scaled[0][:1], atol=1e-12)
    np.testing.assert_allclose(scaling(target[:2]), scaled[1][:2], atol=1e-12)


@pytest.mark.parametrize("step", ["source_zscore", "domain_zscore", "source_centre"])
def test_units_and_offsets_drop_out_even_of_constant_columns(step):
    source, target = SOURCE.copy(), TARGET.copy()
    source[:, :2], target[:, 0] = 0.1, 0.1
    plain = fit([step], source, target)[2]
    moved = fit([step], 100 * source + 1.7e9, 100 * target + 1.7e9)[2]
    np.testing.assert_allclose(moved, plain, atol=1e-6)


@pytest.mark.parametrize("columns", [135, 200])
def test_components_are_those_of_pca(columns):
    source, _, target, _ = blobs(rows=(80, 70), columns=columns)
    ours = fit(["components"], source, target)[2]
    peer = PCA(128, svd_solver="full").fit(np.r_[source, target]).transform(target)
    np.testing.assert_allclose(pdist(ours), pdist(peer), rtol=1e-3)


def test_an_unknown_step_is_named():
    with pytest.raises(ShiftaxError, match="Did you mean 'unit_length'"):
        fit(["unit_lenght"], SOURCE, TARGET)


@pytest.mark.parametrize("step", preprocessing.STEPS)
def test_a_weight_counts_rows(step):
    source_counts, target_counts = np.arange(60) % 3, np.arange(45) % 4
    weighted = fit(
        [step], SOURCE, TARGET, source_weights=source_counts, target_weights=target_counts
    )
    repeated = fit([step], SOURCE.repeat(source_counts, 0), TARGET.repeat(target_counts, 0))
    np.testing.assert_allclose(pdist(weighted[0](TARGET)), pdist(repeated[0](TARGET)), rtol=1e-5)


def test_several_sources_are_scaled_apart():
    domains = np.arange(60) % 2
    moved = SOURCE * (1 + domains[:, None]) + 9 * domains[:, None]
    _, source, _ = fit(["domain_zscore"], moved, TARGET, source_domains=domains)
    for domain in 0, 1:
        np.testing.assert_allclose(source[domains == domain], zscore(SOURCE[domains == domain]))
