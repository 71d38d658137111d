import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV

import shiftax
from marks import slow_to_compile
from shiftax.methods.predictors import MemberOutputs


def spectra(seed, rows=150):
    """Ten readings that follow two hidden amounts, of which the first is the label."""
    random = np.random.default_rng(seed)
    amounts, waves = random.normal(size=(rows, 2)), np.sin(np.outer([1, 2], np.arange(10)))
    return amounts @ waves + random.normal(0, 0.2, (rows, 10)), amounts[:, 0], waves


SOURCE, LABELS, WAVES = spectra(0)
TARGET, TRUTH, _ = spectra(1)
OFFSET = TARGET + 2 * WAVES[0] + np.arange(10) % 3


def rmse(predicted, truth):
    return np.sqrt(np.mean(np.square(predicted - truth)))


def assumption(tmp_path, target):
    model = shiftax.adapt(SOURCE, LABELS, target, report=tmp_path / "report.html")
    return model, (tmp_path / "report.html").read_text("utf-8")


def test_a_move_off_the_sources_pattern_is_taken_for_the_instruments(tmp_path):
    model, page = assumption(tmp_path, OFFSET)
    assert rmse(model.predict(OFFSET), TRUTH) < 0.4 and "because the instrument did" in page


def test_a_move_along_the_sources_pattern_is_taken_for_the_labels(tmp_path):
    model, page = assumption(tmp_path, TARGET + WAVES[0])
    assert rmse(model.predict(TARGET + WAVES[0]), TRUTH + 1) < 0.5
    assert "because the labels did" in page


@pytest.fixture(scope="module")
def is_given():
    asked = shiftax.adapt(SOURCE, LABELS, OFFSET).rows_to_label(OFFSET, 50)
    return np.isin(np.arange(150), asked)


def truth_in_other_units(seed):
    return 5 + 1.5 * TRUTH + np.random.default_rng(seed).normal(0, 0.5, 150)


def test_labels_correct_an_offset_and_a_gain_and_calibrate_the_intervals(tmp_path, is_given):
    truth = truth_in_other_units(0)
    given = np.where(is_given, truth, np.nan)
    fitted = shiftax.adapt(SOURCE, LABELS, OFFSET, target_y=given, report=tmp_path / "report.html")
    fitted.save(tmp_path)
    model, x, truth = shiftax.load(tmp_path), OFFSET[~is_given], truth[~is_given]
    low, high = model.predict_interval(x)
    assert rmse(model.predict(x), truth) < 0.7 and model.estimate == fitted.estimate
    assert 0.8 < np.mean((low < truth) & (truth < high)) < 0.98
    assert (model.predict_interval(x, 0.5)[0] > low).all()
    assert "Predicted against true" in (tmp_path / "report.html").read_text("utf-8")


@slow_to_compile
def test_the_estimates_interval_is_narrow_and_holds_the_error_in_most_draws(is_given):
    holds = []
    for truth in map(truth_in_other_units, range(12)):
        model = shiftax.adapt(SOURCE, LABELS, OFFSET, target_y=np.where(is_given, truth, np.nan))
        low, high = model.estimate.low, model.estimate.high
        holds.append(low < rmse(model.predict(OFFSET[~is_given]), truth[~is_given]) < high)
        assert high < 2 * low
    assert sum(holds) >= 9  # A true 90% interval does so 97 times in 100.


def test_intervals_widen_where_the_members_disagree():
    model = shiftax.adapt(SOURCE, LABELS, OFFSET)
    low, high = model.predict_interval([OFFSET.mean(axis=0), OFFSET.mean(axis=0) + 9 * WAVES[0]])
    assert high[1] - low[1] > 2 * (high[0] - low[0])
    with pytest.raises(shiftax.ShiftaxError, match="between 0 and 1"):
        model.predict_interval(OFFSET, 90)


@slow_to_compile
@pytest.mark.parametrize("shape", [lambda x: x, lambda x: np.abs(x)], ids=["straight", "bent"])
def test_with_no_shift_it_matches_the_better_of_ridge_and_a_forest(shape):
    labels, truth = shape(LABELS), shape(TRUTH)
    peers = RidgeCV(np.logspace(-4, 3, 15)), RandomForestRegressor(random_state=0)
    best = min(rmse(peer.fit(SOURCE, labels).predict(TARGET), truth) for peer in peers)
    assert rmse(shiftax.adapt(SOURCE, labels, TARGET).predict(TARGET), truth) < 1.05 * best


def test_labels_far_from_zero_keep_their_precision():
    near, far = (shiftax.adapt(SOURCE, LABELS + base, OFFSET).predict(OFFSET) for base in (0, 1e9))
    np.testing.assert_allclose(far - 1e9, near, atol=0.05)


def test_one_member_that_is_far_out_does_not_move_the_pool():
    outputs = np.array([1.0, 2, 3, 1e9])[:, None, None]
    assert MemberOutputs(outputs, np.ones(4)).pooled() == pytest.approx(2.5)
