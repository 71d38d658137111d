"""Embeddings drift along a few directions, and a table of categories is wide without being one."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import shiftax
from shiftax import preprocessing
from shiftax.preprocessing import geometry
from shiftax.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")


def embeddings(seed, shares, *, turn=0.0, move=0.0, rows=300, columns=200):
    """Two classes along one direction of a few strong ones. A drift turns it and moves along it."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    axes = np.linalg.qr(fixed.normal(size=(columns, 20)))[0].T
    labels = (np.arange(rows) < shares * rows).astype(int)
    direction = np.cos(turn) * axes[0] + np.sin(turn) * axes[1]
    x = random.normal(size=(rows, 18)) @ axes[2:] + random.normal(0, 0.5, (rows, columns))
    return x + 5 * labels[:, None] * direction + move * (axes[0] + axes[2:6].sum(axis=0)), labels


def test_a_drift_along_a_few_directions_is_not_read_as_label_shift():
    (source, labels), (target, truth) = embeddings(1, 0.3), embeddings(2, 0.3, turn=1.1, move=3)
    problem = Problem.of(source, labels, target, num_classes=2)
    scaled = preprocessing.fit(["domain_mix_zscore"], problem)[1]
    predicted = LogisticRegression().fit(scaled.source_x, labels).predict(scaled.target_x)
    assert predicted.mean() < 0.6 and np.mean(predicted == truth) > 0.75


@pytest.mark.slow
@pytest.mark.parametrize("rows", [100, 300])
def test_auto_follows_classes_that_have_turned(rows):
    source, labels = embeddings(1, 0.3, rows=rows)
    target, truth = embeddings(2, 0.3, turn=1.1, move=3, rows=rows)
    plain = LogisticRegression().fit(source, labels).score(target, truth)
    model = shiftax.adapt(source, labels, target)
    measured = np.mean(model.predict(target) == truth)
    assert measured > max(plain + 0.2, 0.85)
    assert model.estimate.low < measured + 0.02 and measured - 0.02 < model.estimate.high


@pytest.mark.slow
@pytest.mark.parametrize(("shares", "move"), [(0.9, 0), (0.05, 1), (0.9, 2), (1, 0.5)])
def test_label_shift_in_embeddings_is_not_undone_as_a_drift(shares, move):
    (source, labels), (target, truth) = embeddings(1, 0.3), embeddings(2, shares, move=move)
    assert np.mean(shiftax.adapt(source, labels, target).predict(target) == truth) > 0.95


def test_columns_of_categories_leave_the_numbers_their_units():
    random = np.random.default_rng(0)
    numbers, indicators = (
        random.normal(size=(300, 200)),
        np.eye(200)[random.integers(200, size=300)],
    )
    assert geometry.has_units(np.c_[numbers[:, :20], indicators])
    pixels = np.clip(numbers * (np.arange(200) < 120) - 0.5, 0, 1)
    counts = random.poisson(np.geomspace(0.002, 0.5, 200), (300, 200))
    for of_one_kind in numbers, indicators, pixels, counts:
        assert not geometry.has_units(of_one_kind)
