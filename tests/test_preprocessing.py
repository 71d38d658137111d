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


def test_each_column_gets_the_form_that_leaves_it_least_skewed():
    normal = np.random.default_rng(0).normal(size=(2, 500, 1))
    source, target = np.concatenate([normal, (normal + 3) ** 2, np.exp(2 * normal + 1)], axis=2)
    unit = np.sort(np.r_[source, target][:, 2])[497:502].mean() / 4
    expected = np.c_[target[:, 0], np.sqrt(target[:, 1]), np.arcsinh(target[:, 2] / unit)]
    np.testing.assert_allclose(fit(["tails"], source, target)[2], expected)


@pytest.mark.parametrize(("shares", "tolerance"), [(np.array([0.9, 0.1]), 0.05), (None, 0.15)])
def test_a_drift_is_undone_and_a_changed_mix_is_not(shares, tolerance):
    random = np.random.default_rng(0)
    labels, truth = (np.arange(4000) < np.array([[2000], [400]])).astype(np.int32)
    source, clean = (
        random.normal(size=(4000, 6)) + 2 * y[:, None] * (np.arange(6) < 3) for y in (labels, truth)
    )
    drifted = clean * np.linspace(0.8, 1.2, 6) + np.resize([0.5, -0.5], 6)
    problem = Problem.of(source, labels, drifted, num_classes=2, target_shares=shares)
    wanted = (clean - source.mean(axis=0)) / source.std(axis=0)
    ours, plain = (
        np.abs(preprocessing.fit([step], problem)[1].target_x - wanted).mean()
        for step in ("domain_mix_zscore", "domain_zscore")
    )
    assert ours < tolerance < 0.25 < plain


def test_sources_that_differ_only_in_their_class_mix_stay_in_line():
    domains = np.arange(2000) // 1000
    labels = (np.arange(2000) % 1000 < np.where(domains, 900, 100)).astype(np.int32)
    x = np.random.default_rng(0).normal(size=(2000, 2)) + 3 * labels[:, None]
    problem = Problem.of(x, labels, x, num_classes=2, source_domains=domains)
    scaled = preprocessing.fit(["domain_mix_zscore"], problem)[1].source_x
    assert np.abs(scaled - zscore(x)).mean() < 0.05


@pytest.mark.parametrize(
    "names",
    [
        ["tails", "source_zscore", "unit_length"],
        ["square_root", "domain_zscore", "unit_length", "components", "source_centre"],
    ],
)
def test_a_table_of_many_blocks_is_scaled_as_in_the_fit_and_left_as_it_was(names):
    source, target = np.random.default_rng(0).lognormal(size=(2, 401, 700))
    before = target.copy()
    scaling, _, scaled = fit(names, source, target)
    np.testing.assert_allclose(scaling(target), scaled, atol=1e-12)
    np.testing.assert_array_equal(target, before)
