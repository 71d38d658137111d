import numpy as np
import pytest

import shiftax

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")


def rows(seed, intercepts, slope):
    """Class 0 is the common one, and each further class goes with a column of its own."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(600, 4))
    logits = np.c_[np.zeros(600), intercepts + slope * x[:, : len(intercepts)]]
    return x, np.argmax(logits + random.gumbel(size=logits.shape), axis=1)


def has_failed(model):
    return any("has failed" in one for one in model.warnings)


@pytest.mark.parametrize("method", ["source_only", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("intercepts", "slope"), [([-2.0], 0.8), ([-2.2, -2.2], 0.4)])
def test_a_sound_model_that_seldom_predicts_a_rare_class_raises_no_alarm(intercepts, slope, method):
    (source, labels), (target, _) = (rows(seed, intercepts, slope) for seed in (0, 1))
    model = shiftax.adapt(source, labels, target, method=method)
    assert np.mean(labels == 0) < 0.9 and np.mean(model.predict(target) == 0) > 0.95
    assert not has_failed(model)


@pytest.mark.parametrize(("slope", "drift"), [(5, -4), (5, 6), (0.8, 12)])
def test_a_collapse_is_caught_beside_a_rare_class(slope, drift):
    (source, labels), (target, _) = (rows(seed, [-slope - 0.2], slope) for seed in (0, 1))
    assert has_failed(shiftax.adapt(source, labels, target + drift, method="source_only"))


@pytest.mark.parametrize("method", ["source_only", "class_weighting"])
def test_a_collapse_lowers_the_estimate_however_sure_the_model_is(method):
    (source, labels), (target, truth) = (rows(seed, [0.0], 8) for seed in (0, 1))
    steps = {"preprocessing": ["source_zscore"]}
    model = shiftax.adapt(source, labels, target + 6, method=method, **steps)
    assert has_failed(model) and model.estimate.value < 0.55
    assert model.estimate.low < np.mean(model.predict(target + 6) == truth) < model.estimate.high


@pytest.mark.slow
def test_a_target_that_really_has_one_class_keeps_its_estimate():
    (source, labels), (target, truth) = (rows(seed, [0.0], 8) for seed in (0, 1))
    model = shiftax.adapt(source, labels, target[truth == 1])
    assert not has_failed(model) and model.estimate.value > 0.85


def test_a_drifted_target_of_one_class_stays_in_the_interval_and_two_rows_raise_no_alarm():
    (source, labels), (target, truth) = (rows(seed, [0.0], 8) for seed in (0, 1))
    model = shiftax.adapt(source, labels, target[truth == 1] + 0.4, method="source_only")
    assert has_failed(model) and model.estimate.high == 1
    two = target[target[:, 0] > 1][:2]
    assert not has_failed(shiftax.adapt(source, labels, two, method="source_only"))
