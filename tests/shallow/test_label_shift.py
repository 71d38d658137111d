import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem
from shiftax.shallow import label_shift
from shiftax.shallow.heads import folds

SOURCE, LABELS, POOL, POOL_LABELS = blobs(rows=(600, 1200), noise=1.6, shift=0)
SHARES = np.array([0.7, 0.15, 0.15])
ROWS = np.concatenate([np.flatnonzero(c == POOL_LABELS)[: int(500 * SHARES[c])] for c in range(3)])
TARGET, TRUTH = POOL[ROWS], POOL_LABELS[ROWS]
PROBLEM = Problem.of(SOURCE, LABELS, TARGET, num_classes=3)
PEER = LogisticRegression(tol=1e-8).fit(SOURCE, LABELS)


def fit(problem=PROBLEM, **settings):
    return MethodConfig.of(registry.get("label_shift"), (), **settings).fit(problem, seed=0)


def corrected(shares):
    joint = PEER.predict_proba(TARGET) * shares  # The source's shares are equal.
    return joint / joint.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("rows", [0.0, 30.0])
def test_em_is_saerens_iteration(rows):
    shares = np.full(3, 1 / 3)
    for _ in range(300):
        shares = (corrected(shares).sum(axis=0) + rows) / (len(TARGET) + 3 * rows)
    ours = fit(regularization=rows)
    np.testing.assert_allclose(ours.fitted.details.target_shares, shares, atol=1e-3)
    np.testing.assert_allclose(ours.predict(TARGET), corrected(shares), atol=3e-3)


def test_the_confusion_correction_inverts_the_held_out_confusion_matrix():
    confusion = np.zeros((3, 3))
    for held in np.array(folds.held_out(SOURCE, LABELS, np.ones(600), label_shift.FOLDS)):
        peer = LogisticRegression(tol=1e-8).fit(SOURCE[~held], LABELS[~held])
        np.add.at(confusion, (peer.predict(SOURCE[held]), LABELS[held]), 1 / 200)
    wanted = np.linalg.solve(confusion, np.bincount(PEER.predict(TARGET)) / len(TARGET))
    ours = fit(correction="confusion", regularization=0).fitted.details.target_shares
    assert wanted.min() > 0
    np.testing.assert_allclose(ours, wanted, atol=2e-3)


@pytest.mark.parametrize("correction", ["em", "confusion"])
def test_the_mix_is_found_and_helps(correction):
    fitted = fit(correction=correction).fitted
    np.testing.assert_allclose(fitted.details.target_shares, SHARES, atol=0.07)
    assert (
        np.mean(fitted.predict(TARGET).argmax(axis=1) == TRUTH) > PEER.score(TARGET, TRUTH) + 0.04
    )


@pytest.mark.parametrize("correction", ["em", "confusion"])
def test_a_class_without_weight_gets_no_share(correction):
    ours = fit(PROBLEM.replace(source_weights=1.0 * (LABELS != 1)), correction=correction)
    assert ours.fitted.details.target_shares[1] == 0
    np.testing.assert_allclose(ours.predict(TARGET)[:, [0, 2]].sum(axis=1), 1, rtol=1e-5)


def test_a_fully_labelled_target_has_its_counted_shares():
    shares = fit(PROBLEM.replace(target_y=TRUTH), regularization=0).fitted.details.target_shares
    np.testing.assert_allclose(shares, SHARES, atol=1e-5)


@slow_to_compile
@pytest.mark.parametrize("head", ["logistic", "trees"])
def test_known_shares_are_used_and_saved(head, tmp_path):
    given = {"method": "label_shift", "target_shares": {0: 80, 1: 20, 2: 0}, "preprocessing": ()}
    shiftax.adapt(SOURCE, LABELS, TARGET, classifier=head, **given).save(tmp_path)
    model = shiftax.load(tmp_path)
    np.testing.assert_allclose(model.details["target_shares"], [0.8, 0.2, 0])
    assert not model.predict_proba(TARGET)[:, 2].any()
    if head == "logistic":
        uncalibrated = model._predictor.predictor.predict(TARGET)
        np.testing.assert_allclose(uncalibrated, corrected([8, 2, 0]), atol=3e-3)


def test_folds_are_even_in_each_class_and_blind_to_order_copies_and_padding():
    plain = np.array(folds.held_out(SOURCE, LABELS, np.ones(600), 5))
    np.testing.assert_array_equal(plain @ np.eye(3)[LABELS], 40)
    rows = np.random.default_rng(0).permutation(np.r_[:600, :77])
    x, y = np.r_[POOL[:9], SOURCE[rows]], np.r_[POOL_LABELS[:9], LABELS[rows]]
    mixed = folds.held_out(x, y, 1.0 * (np.arange(686) >= 9), 5)
    np.testing.assert_array_equal(mixed[:, 9:], plain[:, rows])
