import numpy as np
import pytest
import scipy.stats

from shiftax.diagnostics import shifts
from shiftax.problem import Problem


def domains(seed=0, columns=200, rows=100):
    return np.random.default_rng(seed).normal(size=(2, rows, columns))


def measure(source, target, labels=None, **blanks):
    classes = None if labels is None else labels.max() + 1
    labels = np.zeros(len(source)) if labels is None else labels
    return shifts.measure(Problem.of(source, labels, target, num_classes=classes).replace(**blanks))


def test_the_moved_features_are_found_whatever_their_units():
    source, target = domains()
    target[:, 7] += 2
    target[:, 3] *= 20
    shift = measure(source, target)
    assert shift.is_drift and np.flatnonzero(shift.is_moved).tolist() == [3, 7]
    units = np.logspace(-3, 9, 200)
    rescaled = measure(source * units + 1e3, target * units + 1e3)
    np.testing.assert_allclose(rescaled.distances, shift.distances, atol=0.011)


def test_false_alarms_are_rare_across_many_features():
    assert sum(measure(*domains(seed)).is_found for seed in range(25)) <= 2


def test_filled_blanks_are_no_shift_however_many_they_are():
    source, target = domains(columns=3, rows=250)
    blanks = np.random.default_rng(0).random((250, 2)) < [0.7, 1]
    target[:, :2][blanks] = 1e6
    shift = measure(source, target, target_blanks=blanks)
    expected = scipy.stats.ks_2samp(source[:, 0], target[~blanks[:, 0], 0]).statistic
    assert not shift.is_found and shift.distances[0] == pytest.approx(expected)


@pytest.mark.parametrize("rounded", [np.float32, np.round, lambda x: np.round(x, 1)])
def test_rounding_is_no_shift_and_hides_none(rounded):
    source, target = np.round(domains(columns=3, rows=1000), 2)
    source[:, 0], target[:, 0] = (0.1 * (x[:, 0] > 0) + 0.2 for x in (source, target))
    target[:, 1:], target[:, 0] = rounded(target[:, 1:]), np.float32(target[:, 0])
    assert not measure(source, target).is_found
    assert measure(source + np.array([0, 0, 0.5]), target).is_moved.tolist() == [False, False, True]


@pytest.mark.parametrize("shares", [[1, 0, 0], [0.1, 0.1, 0.8], [0.5, 0, 0.5]])
def test_changed_class_shares_are_told_from_a_drift(shares):
    random, labels = np.random.default_rng(0), np.arange(400) % 3
    source, target = domains(columns=5, rows=400)
    source += 3 * np.eye(5)[labels]
    target += 3 * np.eye(5)[random.choice(3, 400, p=shares)]
    shift = measure(source, target, labels)
    assert shift.is_found and shift.is_label_shift and not shift.is_drift
    assert measure(source, target + np.array([0, 0, 0, 0, 0.7]), labels).is_drift


def test_a_change_of_correlation_alone_is_found():
    source, target = domains(columns=2)
    source[:, 1], target[:, 1] = source[:, 0], -target[:, 0]
    shift = measure(source, target)
    assert shift.is_found and not shift.is_moved.any()


def test_a_copy_has_no_shift_even_if_it_is_sampled(monkeypatch):
    monkeypatch.setattr(shifts, "_CELLS_IN_A_SAMPLE", 200)
    x = np.concatenate(domains(columns=2))
    assert measure(x, x).p_value == 1


def test_weighted_distances_match_scipys_of_repeated_rows():
    source, target = np.round(domains(columns=5))
    counts = np.arange(70) % 3
    distances, *_ = shifts._kolmogorov_smirnov(source[:70], target, 1.0 * counts)
    expected = scipy.stats.ks_2samp(source[:70].repeat(counts, axis=0), target)
    np.testing.assert_allclose(distances, expected.statistic)
