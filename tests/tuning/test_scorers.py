import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.shallow.classifiers import NearestNeighbour
from shiftax.tuning import scorers

SOURCE, LABELS, TARGET, TRUTH = blobs(noise=0.2, shift=0.1)


def test_source_validation_holds_its_rows_out_and_weighs_them():
    noisy = np.where(np.arange(60) < 6, (LABELS + 1) % 3, LABELS)

    def validate(labels, weights=None):
        return scorers.source_validation(
            NearestNeighbour(), SOURCE, labels, seed=0, weights=weights
        )

    assert validate(LABELS) == 1
    assert validate(noisy) <= 0.9
    assert validate(noisy, np.arange(60) < 6) < 0.5


def test_reverse_validation_prefers_the_true_labels():
    right, wrong = (
        scorers.reverse_validation(NearestNeighbour(), SOURCE, LABELS, TARGET, pseudo_labels)
        for pseudo_labels in (TRUTH, (TRUTH + 1) % 3)
    )
    assert (right, wrong) == (1, 0)


@slow_to_compile
def test_importance_weights_follow_the_density_ratio():
    source, target = np.random.default_rng(0).normal([[[0]], [[1]]], 1, (2, 4000, 1))
    weights = scorers.importance_weights(source, target)
    np.testing.assert_allclose(np.log(weights), source[:, 0] - 0.5, atol=0.25)


def test_information_of_a_collapse_is_zero():
    assert scorers.information(np.array([[1.0, 0], [1, 0]])) == 0
    assert scorers.information(np.array([[0.9, 0.1], [0.1, 0.9]])) == pytest.approx(0.531, abs=1e-3)


def test_agreement_is_the_mean_kappa_with_the_others():
    rows = np.random.default_rng(0).choice(3, (3, 50), p=[0.7, 0.2, 0.1])
    kappas = [[cohen_kappa_score(a, b) for b in rows if not (a == b).all()] for a in rows]
    np.testing.assert_allclose(scorers.agreement(rows), np.mean(kappas, axis=1))
