import numpy as np
import pytest
import scipy.stats

from shiftax.diagnostics import shifts


def domains(seed=0, columns=200):
    return np.random.default_rng(seed).normal(size=(2, 100, columns))


def test_the_moved_features_are_found_whatever_their_units():
    source, target = domains()
    target[:, 7] += 2
    target[:, 3] *= 20
    shift = shifts.measure(source, target)
    assert shift.is_found and [feature.column for feature in shift.furthest] == [7, 3]
    assert shift.furthest[0].means == pytest.approx((0, 2), abs=0.3)
    units = np.logspace(-3, 9, 200)
    rescaled = shifts.measure(source * units + 1e3, target * units + 1e3)
    assert (rescaled.p_value, rescaled.shifted) == (shift.p_value, 2)


def test_false_alarms_are_rare_across_many_features():
    assert sum(shifts.measure(*domains(seed)).is_found for seed in range(25)) <= 2


def test_blanks_are_no_shift_and_pieces_count_as_their_column():
    source, target = domains(columns=5)
    target[:60, 0] = target[:, 1] = np.nan
    target[:, 2:] += [1, 3, 2]
    pieces = [(0, ""), (1, ""), (7, "red"), (7, "blue"), (7, "green")]
    shift = shifts.measure(source, np.ma.masked_invalid(target), pieces)
    assert shift.shifted == 1 and [(one.column, one.piece) for one in shift.furthest] == [
        (7, "blue")
    ]
    expected = scipy.stats.ks_2samp(source[:, 0], target[60:, 0])
    assert shifts._kolmogorov_smirnov(source, target)[0][0] == pytest.approx(expected.statistic)


def test_what_lies_under_a_mask_is_not_read():
    source, target = domains(columns=2)
    target[:, 1] += 3
    target[:40] = 1e6
    shift = shifts.measure(source, np.ma.masked_equal(target, 1e6))
    (feature,) = shift.furthest
    assert feature.column == 1
    assert feature.means[1] == pytest.approx(target[40:, 1].mean())


def test_a_change_of_correlation_alone_is_found():
    source, target = domains(columns=2)
    source[:, 1], target[:, 1] = source[:, 0], -target[:, 0]
    shift = shifts.measure(source, target)
    assert shift.is_found and not shift.shifted


def test_a_copy_has_no_shift_even_if_it_is_sampled(monkeypatch):
    monkeypatch.setattr(shifts, "_CELLS_IN_A_SAMPLE", 200)
    x = np.concatenate(domains(columns=2))
    assert shifts.measure(x, x) == (0, [], 1)


def test_distances_match_scipy():
    source, target = np.round(domains(columns=5))
    distances, _ = shifts._kolmogorov_smirnov(source[:70], target)
    np.testing.assert_allclose(distances, scipy.stats.ks_2samp(source[:70], target).statistic)
