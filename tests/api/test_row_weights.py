"""`sample_weight`, and the heads that come from scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs

SOURCE, LABELS, TARGET, TRUTH = blobs(noise=1.5)


@slow_to_compile
@pytest.mark.parametrize(
    "settings",
    [{"method": "coral"}, {"method": "source_only", "classifier": LogisticRegression(tol=1e-8)}],
    ids=["coral", "scikit-learn"],
)
def test_a_row_counts_as_many_times_as_its_weight(settings):
    counts = np.random.default_rng(0).integers(3, size=60)
    copies = np.repeat(range(60), counts)
    weighted, repeated, plain = (
        shiftax.adapt(x, y, TARGET, sample_weight=weights, **settings).predict_proba(TARGET)
        for x, y, weights in (
            (SOURCE, LABELS, counts),
            (SOURCE[copies], LABELS[copies], None),
            (SOURCE, LABELS, None),
        )
    )
    np.testing.assert_allclose(weighted, repeated, atol=1e-3)
    assert np.abs(weighted - plain).max() > 0.05


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(59), "one value for each of the 60 rows"),
        (np.ones((60, 2)), "one value for each of the 60 rows"),
        (np.r_[1, 1, -1, np.ones(57)], "Row 2 of sample_weight is -1"),
        (np.r_[np.nan, np.ones(59)], "Row 0 of sample_weight is nan"),
        (np.r_[np.inf, np.ones(59)], "Row 0 of sample_weight is inf"),
        (np.zeros(60), "Every sample_weight is zero"),
        (["heavy"] * 60, "must hold numbers"),
    ],
)
def test_unsound_weights_are_refused(weights, message):
    with pytest.raises(shiftax.ShiftaxError, match=message):
        shiftax.adapt(SOURCE, LABELS, TARGET, method="source_only", sample_weight=weights)


@pytest.mark.parametrize("classes", [3, 4])
def test_an_svm_that_scores_pairs_of_classes(classes):
    source, y, target, truth = blobs(classes=classes, noise=0.2, shift=0)
    svm = SVC(decision_function_shape="ovo")
    model = shiftax.adapt(source, y, target, method="source_only", classifier=svm)
    np.testing.assert_array_equal(model.predict(target), truth)
    assert svm.decision_function_shape == "ovo"


def test_classes_are_balanced_for_a_scikit_learn_classifier():
    y, own = (np.arange(60) % 6 == 0).astype(int), LogisticRegression(tol=1e-8)
    settings = {"method": "source_only", "preprocessing": (), "balance_classes": True}
    model = shiftax.adapt(SOURCE, y, TARGET, classifier=own, **settings)
    wanted = own.set_params(class_weight="balanced").fit(SOURCE, y).predict_proba(TARGET)
    np.testing.assert_allclose(model._predictor.predictor.predict(TARGET), wanted, atol=1e-3)
