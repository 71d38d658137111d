import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import shiftax
from marks import slow_to_compile
from shiftax import deep
from shiftax.deep import label_shift
from shiftax.errors import ShiftaxError
from tiny_training import SOURCE_X, SOURCE_Y, TARGET_X, fit, flat


@pytest.mark.parametrize("seed", range(5))
def test_each_class_gets_its_estimated_share_and_a_row_stays_whole(seed):
    random = np.random.default_rng(seed)
    labels, rows = random.permutation(np.arange(40) % 4), np.arange(40)
    teacher, prior = random.dirichlet(np.ones(4), 3), random.dirichlet(np.ones(4))
    batch = deep.Batch({"logits": rows}, {"logits": rows}, labels, teacher, 0.0)._replace(
        source_inputs=rows, source_rows=rows, source_domains=rows, key=jax.random.key(seed)
    )
    new = jax.jit(label_shift.resampled)(batch._replace(forward=None), prior)
    expected = 40 * (0.75 * teacher.mean(axis=0) + 0.25 * prior)
    assert np.abs(np.bincount(new.source_labels, minlength=4) - expected).max() < 1
    np.testing.assert_array_equal(labels[new.source_rows], new.source_labels)
    for same in (new.source["logits"], new.source_inputs, new.source_domains):
        np.testing.assert_array_equal(same, new.source_rows)
    np.testing.assert_array_equal(new.target["logits"], rows)
    assert (np.diff(new.source_labels) < 0).sum() > 3  # They are shuffled, and not sorted by class.


def test_classes_are_drawn_equally_and_rows_by_their_weights():
    weights, shares = label_shift.balanced(jnp.array([0, 0, 2, 2, -1]), [1, 3, 2, 0, 0], 3)
    np.testing.assert_allclose(weights, [0.25, 0.75, 1, 0, 0])
    np.testing.assert_allclose(shares, [2 / 3, 0, 1 / 3])


def clusters(counts, seed):
    y = np.repeat(np.arange(3), counts)
    return 3 * np.eye(8)[y] + 0.6 * np.random.default_rng(seed).normal(size=(len(y), 8)), y


@slow_to_compile
@pytest.mark.parametrize(("counts", "without"), [((10, 50, 120), 0.8), ((120, 50, 10), 1)])
def test_it_saves_dan_under_label_shift_and_does_no_harm_without_one(counts, without):
    (source_x, source_y), (target_x, target_y) = clusters((120, 50, 10), 0), clusters(counts, 1)

    def accuracy(**settings):
        given = {"method": "dan_dc", "preprocessing": (), "steps": 300, **settings}
        model = shiftax.adapt(source_x, source_y, target_x, **given)
        return np.mean(model.predict(target_x) == target_y)

    assert accuracy() <= without
    assert accuracy(reweight_classes=True) > 0.95


@slow_to_compile
def test_one_part_of_a_sum_turns_it_on_and_the_baseline_ignores_it():
    def fitted(objective):
        return flat(fit(SOURCE_X[15:], SOURCE_Y[15:], objective=objective))

    mcc, plain = deep.OBJECTIVES["mcc"], deep.OBJECTIVES["source_only"]
    np.testing.assert_array_equal(fitted(plain(reweight_classes=True)), fitted(plain()))
    reweighted = fitted(mcc(reweight_classes=True))
    np.testing.assert_allclose(fitted(plain(reweight_classes=True) + mcc()), reweighted, atol=1e-5)
    whole = dataclasses.replace(plain() + mcc(), reweight_classes=True)
    np.testing.assert_allclose(fitted(whole), reweighted, atol=1e-5)
    assert not np.allclose(reweighted, fitted(mcc()), atol=1e-3)


def test_regression_is_refused():
    dan = deep.OBJECTIVES["dan"](reweight_classes=True)
    with pytest.raises(ShiftaxError, match="is for classes"):
        deep.fit(SOURCE_X, SOURCE_X[:, 0], TARGET_X, num_classes=None, objective=dan, seed=0)
