"""What must hold for every shallow method. The cases share one shape, to compile once."""

import numpy as np
import pytest

from shallow_reference import TOY, TOY_LABELS, blobs
from shiftax import methods

ANSWER = [0, 0, 1, 1]


@pytest.fixture(params=methods.SHALLOW.values(), ids=methods.SHALLOW)
def method(request):
    return request.param


def fit(method, source, target, labels=TOY_LABELS):
    settings = dict(method.defaults) | ({"dim": 4} if "dim" in method.defaults else {})
    return method.fit(source, labels, target, num_classes=2, seed=0, **settings)


def with_columns(extra):
    source = np.c_[TOY, extra]
    return source, source + 0.05 * np.any(source != source[0], axis=0)


CASES = {
    "plain": with_columns(np.zeros((4, 2))),
    "repeated columns": with_columns(TOY),
    "constant columns": with_columns(np.ones((4, 2))),
}


def test_the_toy_and_its_degenerate_forms(method):
    for name, (source, target) in CASES.items():
        fitted = fit(method, source, target)
        probabilities = method.predict_proba(fitted, target)
        assert fitted.target_labels.tolist() == ANSWER, name
        assert probabilities.argmax(axis=1).tolist() == ANSWER, name
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
        for domain in "source", "target":
            assert np.isfinite(method.transform(fitted, target, domain=domain)).all(), name


def test_a_zero_row_leaves_the_others_their_answer(method):
    source, target = CASES["plain"]
    target = target * [[1], [0], [1], [1]]
    probabilities = method.predict_proba(fit(method, source, target), target)
    assert np.isfinite(probabilities).all()
    assert np.delete(probabilities.argmax(axis=1), 1).tolist() == [0, 1, 1]


def test_the_order_of_rows_does_not_matter(method):
    (source, target), order = CASES["plain"], np.array([2, 0, 3, 1])
    fitted = fit(method, source[order], target[order[::-1]], TOY_LABELS[order])
    np.testing.assert_array_equal(fitted.target_labels, TOY_LABELS[order[::-1]])


def test_rows_are_predicted_one_at_a_time_as_in_the_fit(method):
    source, target = CASES["plain"]
    fitted = fit(method, source, target)
    alone = [method.predict_proba(fitted, row[None])[0] for row in target]
    np.testing.assert_allclose(alone, method.predict_proba(fitted, target), atol=1e-5)
    assert method.predict_proba(fitted, np.array([[1, 0.05, 0, 0]])).argmax() == 0


@pytest.mark.slow
def test_bytes_give_what_floats_give(method):
    source, target = (np.round(100 * x) for x in CASES["plain"])
    as_floats = method.predict_proba(fit(method, source, target), target)
    source, target = source.astype(np.uint8), target.astype(np.uint8)
    as_bytes = method.predict_proba(fit(method, source, target), target)
    np.testing.assert_allclose(as_bytes, as_floats, atol=1e-5)
    assert as_bytes.argmax(axis=1).tolist() == ANSWER


@pytest.mark.slow
def test_more_columns_than_rows_in_float64(method, float64):
    source, y, target, truth = blobs(rows=(12, 12), columns=100, classes=2, shift=0.1)
    fitted = fit(method, source, target, y)
    probabilities = method.predict_proba(fitted, target)
    assert probabilities.dtype == np.float64
    assert np.isfinite(method.transform(fitted, target)).all()
    np.testing.assert_array_equal(probabilities.argmax(axis=1), truth)
