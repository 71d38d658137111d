"""What a few target labels teach, and what the model says of its own accuracy."""

import numpy as np
import pytest
import scipy.stats

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.diagnostics import (
    active_learning,
    calibration,
    class_shares,
    constants,
    metrics,
    temperature,
)
from shiftax.ensemble import correction
from shiftax.methods.predictors import MemberOutputs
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
    kernel = 0.12 * np.exp(-near / 0.4) + 0.2 * np.exp(-2 * alike)
    residuals = (
        kernel @ np.linalg.inv(kernel[:8] + 0.15 * np.eye(8)) @ (np.eye(3)[labels[:8]] - pooled[:8])
    )
    expected = calibration.normalised(np.maximum(pooled + residuals, 1e-3 / 3))
    np.testing.assert_allclose(fitted(outputs, features), expected, atol=1e-3)


def test_labels_count_less_where_they_disagree_no_more_than_the_sources_do():
    def part(labels, source_accuracy):
        x, label_free = np.zeros((len(labels), 1)), np.tile([0.9, 0.1, 0], (len(labels), 1))
        problem = Problem.of(x, np.arange(len(x)) % 2, x, num_classes=3, target_y=labels)
        return correction.label_free_part(problem, label_free, source_accuracy)

    quarter = 1 * (np.arange(20) % 4 == 0)
    assert part(quarter, 0.7) == constants.MOST_LABEL_FREE and part(quarter, 0.99) < 0.1
    assert part(np.tile(quarter, 4), 0.7) == pytest.approx(constants.MOST_LABEL_FREE / 2)
    assert part(2 * quarter, 0.7) == 0  # It could never predict the new class.


def test_active_learning_takes_the_centre_of_each_cluster_that_has_no_label():
    cluster = np.repeat(np.arange(4), [40, 30, 20, 5])
    noise = np.random.default_rng(0).normal(0, 0.1, (95, 4))
    members, is_labelled = MemberOutputs(np.full((1, 95, 2), 0.5), np.ones(1)), np.arange(95) == 0
    features = 10 * np.eye(4)[cluster] + noise
    chosen = active_learning.centres(members, features, np.ones(95), 3, is_labelled)
    centred = noise - np.array([noise[cluster == at].mean(axis=0) for at in cluster])
    distances = np.linalg.norm(centred, axis=1)
    assert chosen.tolist() == [np.where(cluster == at, distances, 9).argmin() for at in (1, 2, 3)]


def test_active_learning_asks_for_more_rows_where_the_model_is_unsure():
    features = np.linspace(0, 1, 400)[:, None]
    outputs = np.where(features < 0.5, [[0.5, 0.5]], [[1.0, 0.0]])
    members = MemberOutputs(outputs[None], np.ones(1))
    chosen = active_learning.centres(members, features, np.ones(400), 20, np.zeros(400, bool))
    assert 10 < np.sum(chosen < 200) < 15


def test_copies_of_a_row_are_asked_for_once(unlabelled):
    assert sorted(unlabelled.rows_to_label(TARGET[[3, 0, 3, 1, 0]])) in (
        sorted([first, second, 3]) for first in (0, 2) for second in (1, 4)
    )


def test_one_wrong_row_does_not_overturn_the_estimate():
    given = known([0], (TRUTH + 1) % 4)
    model = shiftax.adapt(SOURCE, LABELS, SOURCE + 0.01, method="source_only", target_y=given)
    assert model.estimate.value > 0.8


@slow_to_compile
def test_labels_narrow_the_interval_and_move_it_to_the_truth():
    random = np.random.default_rng(0)
    noisy = np.where(random.random(150) < 0.5, random.integers(4, size=150), TRUTH)
    widths = []
    for count in 20, 100:
        given = known(random.permutation(150)[:count], noisy)
        model = shiftax.adapt(SOURCE, LABELS, TARGET, method="source_only", target_y=given)
        estimate, is_left = model.estimate, np.equal(given, None)
        expected = 1 / 8 + np.mean((model.predict(TARGET) == TRUTH)[is_left]) / 2
        assert estimate.low < expected < estimate.high < 0.9
        widths.append(estimate.high - estimate.low)
    assert widths[1] < 0.75 * widths[0] < 0.35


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
    scaled = calibration.reweighted(rows, class_shares.sinkhorn_factors(wanted, rows, weights))
    np.testing.assert_allclose(calibration.weighted_mean(scaled, weights), wanted, atol=1e-6)
    sharp = calibration.tempered(
        rows, temperature.fit_to_accuracy(0.8, rows, weights, wanted + 1, np.zeros(1))
    )
    assert calibration.weighted_mean(sharp.max(axis=1), weights) == pytest.approx(0.8, abs=5e-3)
