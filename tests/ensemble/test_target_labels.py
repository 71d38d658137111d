"""What a few target labels teach, and what the model says of its own accuracy."""

import numpy as np
import pytest
import scipy.stats

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.diagnostics import active_learning, calibration, metrics
from shiftax.ensemble import correction
from shiftax.pipeline import MemberOutputs
from shiftax.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore:Label shift is ambiguous")

SOURCE, LABELS, TARGET, TRUTH = blobs(rows=(150, 150), columns=12, classes=4, noise=0.6, shift=1)
# Two classes have traded embeddings, which nothing but a label can show.
SWAPPED = np.array([1, 0, 2, 3])[TRUTH]


def known(rows, truth):
    return [label if row in rows else None for row, label in enumerate(truth)]


@pytest.fixture(scope="module")
def unlabelled():
    return shiftax.adapt(SOURCE, LABELS, TARGET)


@slow_to_compile
def test_twenty_chosen_labels_correct_what_no_method_could_see(unlabelled, tmp_path):
    asked = unlabelled.rows_to_label(TARGET)
    fitted = shiftax.adapt(SOURCE, LABELS, TARGET, target_y=known(asked, SWAPPED))
    fitted.save(tmp_path)
    model, rest = shiftax.load(tmp_path), np.setdiff1d(np.arange(150), asked)
    before, after = (np.mean((one.predict(TARGET) == SWAPPED)[rest]) for one in (unlabelled, model))
    assert len(set(asked)) == 20 and before < 0.6 and after > 0.85
    assert model.estimate.low < after <= model.estimate.high
    assert "20 target labels" in model.estimate.basis
    assert set(149 - fitted.rows_to_label(TARGET[::-1], 200)) == set(rest)


@slow_to_compile
@pytest.mark.parametrize("method", ["auto", "source_only"])
def test_labels_that_were_learned_by_heart_do_not_flatter_the_estimate(method):
    noise = np.random.default_rng(0).integers(4, size=150)
    options = {"classifier": "trees"} if method != "auto" else {}
    given = known(range(100), noise)
    model = shiftax.adapt(SOURCE, LABELS, TARGET, method=method, target_y=given, **options)
    assert model.estimate.value < 0.5


@slow_to_compile
def test_without_labels_the_interval_is_wide_and_the_confidence_matches_it(unlabelled):
    estimate = unlabelled.estimate
    assert 0 <= estimate.low < estimate.value < estimate.high <= 1
    assert "No target label" in estimate.basis
    confidence = unlabelled.predict_proba(TARGET).max(axis=1).mean()
    assert confidence == pytest.approx(estimate.value, abs=0.01)


@slow_to_compile
def test_coin_flips_get_no_confidence():
    flips = np.random.default_rng(0).integers(2, size=150)
    model = shiftax.adapt(SOURCE, flips, TARGET)
    assert model.predict_proba(TARGET).max(axis=1).mean() < 0.6
    np.testing.assert_allclose(
        MemberOutputs(np.tile([0.505, 0.495], (8, 1, 1)), np.ones(8)).pooled(), [[0.505, 0.495]]
    )


@pytest.mark.parametrize("count", [0, 2.5, "20"])
def test_a_count_must_be_a_positive_whole_number(unlabelled, count):
    with pytest.raises(shiftax.ShiftaxError, match="count must be"):
        unlabelled.rows_to_label(TARGET, count)


def test_a_correction_is_the_posterior_mean_of_its_gaussian_process():
    random = np.random.default_rng(0)
    outputs, features = random.dirichlet([1, 1, 1], (2, 30)), random.normal(size=(30, 4))
    labels = np.where(np.arange(30) < 8, np.arange(30) % 3, -1)
    problem = Problem.of(features, labels % 3, features, num_classes=3, target_y=labels)
    fitted, _ = correction.fit(problem, MemberOutputs(outputs, np.array([0.2, 0.8])), features, 0)

    weights = np.sqrt([0.2, 0.8]) * np.exp(0.5 * (outputs[:, :8].argmax(2) == labels[:8]).sum(1))
    roots = np.sqrt(outputs) / np.sqrt(outputs).sum(axis=2, keepdims=True)
    pooled, embeddings = np.tensordot(weights / weights.sum(), roots, 1), fitted.embedding(features)
    near, alike = (np.square(one[:, None] - one[:8]).sum(axis=2) for one in (embeddings, pooled))
    kernel = 0.2 + 0.12 * np.exp(-near / 0.4) + 0.2 * np.exp(-2 * alike)
    residuals = (
        kernel @ np.linalg.inv(kernel[:8] + 0.15 * np.eye(8)) @ (np.eye(3)[labels[:8]] - pooled[:8])
    )
    expected = calibration.normalised(np.maximum(pooled + residuals, 1e-3 / 3))
    np.testing.assert_allclose(fitted(outputs, features), expected, atol=1e-3)


def test_labels_count_less_where_they_disagree_no_more_than_the_sources_do():
    quarter = np.arange(20) % 4 == 0
    noisy, shifted = (correction.label_free_part(quarter, accuracy) for accuracy in (0.7, 0.99))
    assert noisy == correction.MOST_LABEL_FREE and shifted < 0.1
    assert correction.label_free_part(np.tile(quarter, 4), 0.7) == pytest.approx(noisy / 2)
    learned, label_free, is_new = np.array([[0.1, 0.9]]), np.array([[0.9, 0.1]]), np.zeros(2, bool)
    assert correction.mixed(learned, learned, label_free, noisy, is_new).argmax() == 0
    assert correction.mixed(learned, learned, label_free, shifted, is_new).argmax() == 1


def test_active_learning_takes_a_row_from_each_cluster_that_has_no_label():
    cluster = np.repeat(np.arange(4), [40, 30, 20, 5])
    features = 10 * np.eye(4)[cluster] + np.random.default_rng(0).normal(0, 0.1, (95, 4))
    outputs, is_labelled = np.full((1, 95, 2), 0.5), np.arange(95) == 0
    chosen = active_learning.draw(outputs, features, np.ones(95), 3, is_labelled)
    assert cluster[chosen].tolist() == [1, 2, 3]


@slow_to_compile
def test_drawn_rows_weighted_by_their_clusters_are_an_unbiased_sample():
    random = np.random.default_rng(0)
    cluster = np.repeat(np.arange(3), [40, 15, 5])
    features, outputs = 10 * np.eye(3)[cluster] + random.normal(size=(60, 3)), np.ones((1, 60, 2))
    seen, counted = (outputs, features, random.integers(1, 4, 60)), np.zeros(60)
    for seed in range(300):
        chosen = np.sort(active_learning.draw(*seen, 3, np.zeros(60, bool), seed))
        counted[chosen] += active_learning.label_weights(*seen, np.isin(np.arange(60), chosen))
    values = np.linalg.norm(features - 10 * np.eye(3)[cluster], axis=1) + cluster
    np.testing.assert_allclose(np.bincount(cluster, counted), 300 * np.bincount(cluster, seen[2]))
    assert counted @ values == pytest.approx(300 * seen[2] @ values, rel=0.04)


def test_a_fit_finds_the_clusters_of_the_draw_again(unlabelled, monkeypatch):
    found, clusters = [], active_learning._clusters

    def recorded(outputs, features, *others):
        result = clusters(outputs, features, *others)
        found.append(result[np.argsort(features[:, 0])])
        return result

    monkeypatch.setattr(active_learning, "_clusters", recorded)
    shiftax.adapt(SOURCE, LABELS, TARGET, target_y=known(unlabelled.rows_to_label(TARGET), TRUTH))
    np.testing.assert_array_equal(*found)


@slow_to_compile
@pytest.mark.parametrize("names", [["a", "b", "d", "cow"], [10, 20, 40, 30]])
def test_a_new_class_is_learned_and_labelled_rows_keep_their_labels(names, tmp_path):
    names, is_old = np.array(names), LABELS < 3
    source, truth = (SOURCE[is_old], names[LABELS[is_old]]), names[TRUTH]
    asked = shiftax.adapt(*source, TARGET).rows_to_label(TARGET)
    with pytest.warns(shiftax.ShiftaxWarning, match=f"no class '{names[3]}'. The model learns"):
        shiftax.adapt(*source, TARGET, target_y=known(asked, truth)).save(tmp_path)
    model = shiftax.load(tmp_path)
    hits = model.predict(TARGET) == truth
    assert model.classes.tolist() == sorted(names) and hits[asked].all()
    assert hits[TRUTH == 3].mean() > 0.7 and hits.mean() > 0.85


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"), [(9, 1, "helped"), (1, 9, "hurt"), (6, 4, "unknown")]
)
def test_a_verdict_needs_more_than_chance(wins, losses, verdict):
    adapted = np.repeat([0, 1], [wins, losses])
    assert metrics.paired_test(0 * adapted, adapted, 1 - adapted, metric="accuracy") == verdict
    assert metrics.paired_test(0 * adapted, adapted, 1 - adapted, metric="rmse") == verdict
    assert (scipy.stats.binomtest(wins, wins + losses).pvalue < 0.05) == (verdict != "unknown")


def test_sinkhorn_scaling_meets_the_shares_and_a_temperature_meets_the_confidence():
    random = np.random.default_rng(0)
    rows, weights, wanted = (
        random.dirichlet([1, 2, 3], 50),
        random.random(50),
        np.array([0.6, 0.4, 0]),
    )
    scaled = calibration.reweighted(rows, calibration.sinkhorn_factors(wanted, rows, weights))
    np.testing.assert_allclose(calibration.weighted_mean(scaled, weights), wanted, atol=1e-6)
    sharp = calibration.tempered(
        rows, calibration.fit_to_accuracy(0.8, rows, weights, wanted + 1, np.zeros(1))
    )
    assert calibration.weighted_mean(sharp.max(axis=1), weights) == pytest.approx(0.8, abs=5e-3)


@pytest.mark.parametrize("telling", [slice(0, 2), slice(98, 100)])
@pytest.mark.parametrize("rows", [[3, 0, 2, 1], [3, 0, 3, 1, 0]])
def test_wide_rows_are_told_apart_by_any_of_their_columns(telling, rows):
    x = np.zeros((len(rows), 100))
    x[:, telling] = np.array([[0, 1], [0, -1], [2, 0], [-2, 5]])[rows]
    wanted = np.unique(x, axis=0, return_index=True, return_counts=True)[1:]
    np.testing.assert_array_equal(active_learning._unique_rows(x), wanted)
