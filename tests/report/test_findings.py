import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from shiftax.problem import Problem
from shiftax.report import findings, gathering


def test_each_source_is_set_beside_the_target_and_the_others():
    x, y, domain = (
        np.random.default_rng(0).normal(size=(200, 2)),
        np.arange(200) % 2,
        np.arange(200) // 70,
    )
    x[:, 0] += 8 * y
    x[domain == 1, 1] += 1.5
    y[domain == 2] ^= np.arange(60) < 20  # A third of this source's labels are wrong.
    problem = Problem.of(x, y, x[:70], num_classes=2, source_domains=domain)
    near, far, noisy = gathering._compare_sources(problem, "abc", [(0, ""), (1, "")])
    assert (near.name, near.rows, near.distance, near.score) == ("a", 70, 0, 1)
    assert far.distance > 0.25 and (noisy.score, noisy.guess) == pytest.approx((2 / 3, 0.5))


def test_accuracy_skips_blanks_and_counts_new_classes_as_errors():
    truth, before, after = np.array([[0, 1, 1, 2, -1], [1, 0, 1, 0, 0], [0, 1, 0, 0, 1]])
    compared = [findings.Compared(one, np.eye(2)[one]) for one in (after, before)]
    measured = findings.measure(truth, *compared, 1, "accuracy")
    assert measured.scores["accuracy"] == (0.5, 0.25, 0.5)
    balanced = balanced_accuracy_score(truth[:4], after[:4])
    assert measured.scores["balanced_accuracy"].after == pytest.approx(balanced)
    assert measured.confusion(2).tolist() == [[1, 0], [1, 1], [1, 0]]
    assert findings.measure(0 * truth - 1, *compared, 1, "accuracy") is None
