import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import shiftax
from marks import slow_to_compile
from shallow_reference import TOY, TOY_LABELS, blobs
from shiftax import preprocessing
from shiftax.diagnostics import validation
from shiftax.diagnostics.validation import Validation
from shiftax.ensemble import auto, weights
from shiftax.ensemble.members import FittedMember
from shiftax.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore:Label shift is ambiguous")

# Most problems here share a shape, to compile once.
SOURCE, LABELS, TARGET, TRUTH = blobs(rows=(150, 150), columns=12, classes=4, noise=1.1, shift=0)
DRIFTED = TARGET * np.linspace(0.3, 3, 12) + np.random.default_rng(0).normal(0, 3, 12)
MEMBERS = len(auto.members(Problem.of(SOURCE, LABELS, DRIFTED, num_classes=4), True))


def accuracy(model, x, truth):
    return np.mean(model.predict(x) == truth)


@pytest.fixture(scope="module")
def drifted():
    return shiftax.adapt(SOURCE, LABELS, DRIFTED)


def test_auto_undoes_a_drift_in_gain_and_offset(drifted):
    plain = shiftax.adapt(SOURCE, LABELS, DRIFTED, method="source_only")
    assert accuracy(drifted, DRIFTED, TRUTH) > accuracy(plain, DRIFTED, TRUTH) + 0.15
    assert sum(row["weight"] for row in drifted.ranking) == pytest.approx(1)
    assert len({row["candidate"] for row in drifted.ranking}) == MEMBERS + 1


@slow_to_compile
def test_without_labels_only_auto_says_that_a_clear_gain_probably_helped(tmp_path):
    for method, verdict in ("auto", "It probably helped"), ("coral", "Cannot be told"):
        shiftax.adapt(
            SOURCE,
            LABELS,
            DRIFTED,
            method=method,
            target_shares="source",
            report=tmp_path / "report.html",
        )
        assert verdict in (tmp_path / "report.html").read_text("utf-8")


def test_the_order_of_the_rows_changes_nothing(drifted):
    order = np.random.default_rng(1).permutation(150)
    shuffled = shiftax.adapt(SOURCE[order], LABELS[order], DRIFTED[order[::-1]])
    np.testing.assert_allclose(
        shuffled.predict_proba(DRIFTED), drifted.predict_proba(DRIFTED), atol=1e-4
    )


def test_a_saved_ensemble_predicts_the_same_and_keeps_its_estimate(drifted, tmp_path):
    drifted.save(tmp_path)
    loaded = shiftax.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(DRIFTED), drifted.predict_proba(DRIFTED))
    assert loaded.estimate == drifted.estimate


@pytest.mark.parametrize("shares", [[0.7, 0.2, 0.05, 0.05], [0.5, 0.5, 0, 0]])
def test_skewed_and_missing_classes_do_no_harm(shares):
    odds = np.array(shares)[TRUTH]
    random = np.random.default_rng(0)
    rows = random.choice(150, 150, p=odds / odds.sum())
    target = TARGET[rows] + random.normal(0, 0.1, TARGET.shape)
    models = (shiftax.adapt(SOURCE, LABELS, target, method=one) for one in ("auto", "source_only"))
    adapted, plain = (accuracy(model, target, TRUTH[rows]) for model in models)
    assert adapted >= plain - 0.02


def test_the_users_classifier_is_a_member_and_is_the_baseline():
    model = shiftax.adapt(SOURCE, LABELS, DRIFTED, classifier=KNeighborsClassifier())
    (own,) = (row for row in model.ranking if "KNeighbors" in row["candidate"])
    assert own["weight"] > 0 and len(model.ranking) == MEMBERS + 2


def two_classes(seed, share, separation, rows=300):
    random = np.random.default_rng(seed)
    labels = (np.arange(rows) < share * rows).astype(int)
    return random.normal(size=(rows, 10)) + separation * labels[:, None] * (
        np.arange(10) < 3
    ), labels


@slow_to_compile
def test_a_rare_class_survives_an_offset():
    (source, labels), (target, truth) = (two_classes(seed, 0.01, 1.5) for seed in (0, 1))
    plain = LogisticRegression().fit(source, labels).score(target + 1, truth)
    model = shiftax.adapt(source, labels, target + 1)
    assert accuracy(model, target + 1, truth) > max(plain, 0.97)


def test_with_no_shift_a_linear_model_is_kept_unless_it_is_clearly_beaten():
    (source, labels), (target, _) = (two_classes(seed, 0.25, 0.8) for seed in (0, 1))
    model = shiftax.adapt(source, labels, target)
    plain = shiftax.adapt(source, labels, target, method="source_only")
    assert "No shift was found" in model.reasons[0]
    np.testing.assert_array_equal(model.predict(target), plain.predict(target))


def test_balanced_accuracy_finds_more_of_a_rare_class():
    (source, labels), (target, truth) = (two_classes(seed, 0.1, 0.8) for seed in (0, 1))
    found = [
        shiftax.adapt(source, labels, target, metric=metric).predict(target)[truth == 1].mean()
        for metric in ("accuracy", "balanced_accuracy")
    ]
    assert found[1] > found[0] + 0.25


@slow_to_compile
def test_a_skewed_target_gets_a_warning_and_known_shares_settle_it(tmp_path):
    (source, labels), (target, truth) = two_classes(0, 0.5, 1.5), two_classes(1, 0.1, 1.5)
    target[:, 3:] += np.resize([0.7, -0.7], 7)
    with pytest.warns(shiftax.ShiftaxWarning, match="Label shift is ambiguous"):
        shiftax.adapt(source, labels, target, report=tmp_path / "report.html")
    assert "helped" not in (tmp_path / "report.html").read_text("utf-8")
    told = shiftax.adapt(source, labels, target, target_shares={0: 9, 1: 1})
    assert accuracy(told, target, truth) > LogisticRegression().fit(source, labels).score(
        target, truth
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        make_circles(1200, noise=0.1, factor=0.5, random_state=0),
        make_moons(1200, noise=0.1, random_state=0),
    ],
)
def test_with_no_shift_curved_classes_are_learned_as_a_forest_does(shape):
    x, y = np.hstack([shape[0], np.random.default_rng(0).normal(size=(1200, 8))]), shape[1]
    forest = RandomForestClassifier(random_state=0).fit(x[:600], y[:600]).score(x[600:], y[600:])
    assert accuracy(shiftax.adapt(x[:600], y[:600], x[600:]), x[600:], y[600:]) > forest - 0.02


@pytest.mark.slow
def test_with_no_shift_a_chequerboard_is_learned_as_a_forest_does():
    x = np.random.default_rng(0).uniform(0, 3, (1800, 6))
    y = np.floor(x[:, :2]).sum(axis=1) % 2
    forest = RandomForestClassifier(random_state=0).fit(x[:900], y[:900]).score(x[900:], y[900:])
    assert accuracy(shiftax.adapt(x[:900], y[:900], x[900:]), x[900:], y[900:]) > forest - 0.02


@pytest.mark.slow
def test_a_long_table_is_learned_as_gradient_boosting_does():
    x = np.random.default_rng(0).normal(size=(60_000, 20))
    y = np.sin(3 * x[:, :3]).sum(axis=1) + np.sum(x[:, 3:6] * x[:, 6:9], axis=1) > 0
    source, target = (x[:50_000], y[:50_000]), (x[50_000:], y[50_000:])
    peer = HistGradientBoostingClassifier(random_state=0).fit(*source).score(*target)
    model = shiftax.adapt(*source, target[0])
    assert accuracy(model, *target) > peer - 0.01
    assert "50,000 distinct rows. Boosting trains on all" in " ".join(model.reasons)


def test_noise_in_the_class_means_of_a_wide_table_is_not_taken_for_label_shift():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    source, target = random.normal(size=(2, 60, 3000)) + random.normal(0, 0.1, (3, 3000))[labels]
    problem = Problem.of(source, labels, 1.3 * target + 1, num_classes=3)
    scaled = preprocessing.fit(["domain_mix_zscore"], problem)[1]
    means = np.array([scaled.source_x[labels == label].mean(axis=0) for label in range(3)])
    assert np.mean(np.argmax(scaled.target_x @ means.T, axis=1) == labels) > 0.8


def test_a_few_rows_are_left_unadapted():
    model = shiftax.adapt(TOY, TOY_LABELS, TOY + 0.05)
    assert model.predict(TOY + 0.05).tolist() == [0, 0, 1, 1]
    assert [row["candidate"] for row in model.ranking] == ["source_only after source_zscore"]
    assert "too few" in model.reasons[0]


def member(score=0.9, outputs=np.full((4, 2), 0.5), is_aligned=True, **flags):
    return FittedMember("", None, Validation(score, outputs), is_aligned, **flags)


BASELINE = member(is_aligned=False, is_supervised=True)


def test_an_assumption_that_seems_false_loses_its_weight_and_a_new_member_moves_no_ratio():
    problem = Problem.of(TOY, TOY_LABELS, TOY, num_classes=2)
    found = [member(fixed_prior=True), member(), BASELINE]
    even, skewed = (np.tile(mix, (4, 4, 1)) for mix in ([0.5, 0.5], [0.9, 0.1]))
    np.testing.assert_allclose(5 * weights.for_classes(found, even[:3], problem, 0), [2, 1, 2])
    assert weights.for_classes(found, skewed[:3], problem, 0)[0] < 1e-6
    assert weights.for_classes(found, even[:3], problem, 4)[2] < 1e-6
    shares = weights.for_classes([member(0.8), *found], even, problem, 0)[1:]
    np.testing.assert_allclose(5 * shares / shares.sum(), [2, 1, 2])


@pytest.mark.parametrize(
    ("supervised", "mapped", "other", "factor"),
    [
        (0.51, 0.9, 0.45, 64),
        (0.9, 0.9, 0.45, 1),  # No margin has shrunk.
        (0.51, 0.51, 0.45, 1),  # The map's has too.
        (0.51, 0.9, 0.51, 1),  # The others agree.
    ],
)
def test_a_member_that_learns_a_map_gains_only_where_the_classes_have_turned(
    supervised, mapped, other, factor
):
    problem = Problem.of(TOY, TOY_LABELS, TOY, num_classes=2)
    truth = np.eye(2)[np.asarray(TOY_LABELS)]
    held_out, *outputs = (np.where(truth, p, 1 - p) for p in (0.9, mapped, other, supervised))
    kinds = {"learns_map": True}, {}, {"is_supervised": True}
    found = [member(0.9, held_out, **kind) for kind in kinds]
    shares = weights.for_classes(found, np.array(outputs), problem, 0)
    assert shares[0] / shares[1] == pytest.approx(factor)


def test_a_collapse_that_aligning_undoes_takes_all_weight_from_the_unaligned():
    problem = Problem.of(TOY, TOY_LABELS, TOY, num_classes=2)
    found = [member(), BASELINE]
    for aligned, has_no_weight in (0.5, True), (0.9, False):
        outputs = np.array([[[aligned, 1 - aligned]] * 4, [[0.99, 0.01]] * 4])
        assert (weights.for_classes(found, outputs, problem, 0.5)[1] == 0) == has_no_weight


def test_stacking_weighs_independent_errors_by_their_precision():
    errors = np.random.default_rng(0).normal(size=(2, 5000, 1)) * [[[1]], [[2]]]
    problem = Problem.of(errors[0], errors[0, :, 0], errors[0], num_classes=None)
    found = [member(outputs=errors[0] + one) for one in (*errors, 3 * errors[1])]
    np.testing.assert_allclose(weights.by_stacking(found, problem), [0.8, 0.2, 0], atol=0.02)


def test_a_sample_keeps_a_rare_class_its_weight_and_the_labelled_rows(monkeypatch):
    for name, rows in ("SOURCE_ROWS", 40), ("TARGET_ROWS", 30), ("_ROWS_OF_A_CLASS", 5):
        monkeypatch.setattr(validation, name, rows)
    labels, known = (np.arange(150) < 2).astype(np.int32), np.where(np.arange(150) < 9, 0, -1)
    problem = Problem.of(SOURCE, labels, TARGET, num_classes=2, target_y=known)
    sample = validation.subsample(problem, seed=0)
    assert np.bincount(sample.source_y).tolist() == [39, 2]
    np.testing.assert_allclose(sample.source_shares, problem.source_shares)
    assert (len(sample.target_x), sample.is_labelled.sum()) == (30, 9)


def test_copies_of_a_row_become_its_weight():
    twice = np.tile(np.arange(150), 2)
    sample = validation.subsample(
        Problem.of(SOURCE[twice], LABELS[twice], TARGET, num_classes=4), seed=0
    )
    assert sample.source_weights.tolist() == [2] * 150
