import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import cohen_kappa_score

from shiftax.problem import Problem
from shiftax.reporting import findings, sources


def domains(seed=0, columns=200):
    return np.random.default_rng(seed).normal(size=(2, 100, columns))


def test_the_moved_features_are_found_whatever_their_units():
    source, target = domains()
    target[:, 7] += 2
    target[:, 3] *= 20
    shift = findings.measure_shift(source, target)
    assert shift.is_found and [feature.column for feature in shift.furthest] == [7, 3]
    assert shift.furthest[0].means == pytest.approx((0, 2), abs=0.3)
    units = np.logspace(-3, 9, 200)
    rescaled = findings.measure_shift(source * units + 1e3, target * units + 1e3)
    assert (rescaled.p_value, rescaled.shifted) == (shift.p_value, 2)


def test_false_alarms_are_rare_across_many_features():
    assert sum(findings.measure_shift(*domains(seed)).is_found for seed in range(25)) <= 2


def test_blanks_are_no_shift_and_pieces_count_as_their_column():
    source, target = domains(columns=5)
    target[:60, 0] = target[:, 1] = np.nan
    target[:, 2:] += [1, 3, 2]
    pieces = [(0, ""), (1, ""), (7, "red"), (7, "blue"), (7, "green")]
    shift = findings.measure_shift(source, target, pieces)
    assert shift.shifted == 1 and [(one.column, one.piece) for one in shift.furthest] == [
        (7, "blue")
    ]
    expected = scipy.stats.ks_2samp(source[:, 0], target[60:, 0])
    assert findings._kolmogorov_smirnov(source, target)[0][0] == pytest.approx(expected.statistic)


def test_each_source_is_set_beside_the_target_and_the_others():
    x, y, domain = domains(columns=2).reshape(200, 2), np.arange(200) % 2, np.arange(200) // 70
    x[:, 0] += 8 * y
    x[domain == 1, 1] += 1.5
    y[domain == 2] ^= np.arange(60) < 20  # A third of this source's labels are wrong.
    problem = Problem.of(x, y, x[:70], num_classes=2, source_domains=domain)
    view = findings.Columns(x, x[:70], [(0, ""), (1, "")])
    near, far, noisy = sources.compare(problem, "abc", view)
    assert (near.name, near.rows, near.distance, near.score) == ("a", 70, 0, 1)
    assert far.distance > 0.25 and (noisy.score, noisy.guess) == pytest.approx((2 / 3, 0.5))


def test_a_change_of_correlation_alone_is_found():
    source, target = domains(columns=2)
    source[:, 1], target[:, 1] = source[:, 0], -target[:, 0]
    shift = findings.measure_shift(source, target)
    assert shift.is_found and not shift.shifted


def test_a_copy_has_no_shift_even_if_it_is_sampled(monkeypatch):
    monkeypatch.setattr(findings, "_CELLS_IN_A_SAMPLE", 200)
    x = np.concatenate(domains(columns=2))
    assert findings.measure_shift(x, x) == (1, (100, 100), 0, [])


def test_distances_and_agreement_match_scipy_and_scikit_learn():
    source, target = np.round(domains(columns=5))
    distances, _ = findings._kolmogorov_smirnov(source[:70], target)
    np.testing.assert_allclose(distances, scipy.stats.ks_2samp(source[:70], target).statistic)
    first, second = np.clip(source[:, :2].T, 0, 2).astype(int)
    assert findings._kappa(first, second, 3) == pytest.approx(cohen_kappa_score(first, second))


def test_the_outlook_follows_the_better_labels_and_is_not_fooled_by_collapse():
    truth = np.arange(100) % 2
    source, target = domains(columns=4) + 4 * truth[:, None]
    collapsed = np.zeros(100, int)

    def outlook(before, after):
        return findings.compare(
            Problem.of(source, truth, target, num_classes=2), before, after
        ).outlook

    assert (outlook(collapsed, truth), outlook(truth, collapsed)) == ("better", "worse")
    assert (outlook(truth, truth), outlook(truth, 1 - truth)) == ("same", "worse")


@pytest.mark.parametrize("after", [(0.4, 0.7), (0.7, 0.4), (0.9, 0.5)])
def test_hints_that_conflict_give_no_direction(after):
    assert findings.Change(0.5, None, (0.5, 0.5), after).outlook == "unclear"


def test_accuracy_skips_blanks_and_counts_new_classes_as_errors():
    truth, before, after = np.array([[0, 1, 1, 2, -1], [1, 0, 1, 0, 0], [0, 1, 0, 0, 1]])
    *figures, confusion = findings.score(truth, before, after, 2)
    assert figures == [0.25, 0.5, 2, 1] and confusion.tolist() == [[1, 0], [1, 1], [1, 0]]
