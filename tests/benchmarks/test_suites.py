import numpy as np
import pytest

from shiftax.benchmarks.suites import SUITES
from shiftax.benchmarks.tasks import Origin


def test_a_skewed_target_has_rare_and_missing_classes(benchmark_data):
    task = SUITES["coil_skewed"].load("coil1->coil2", Origin(benchmark_data("coil20")), seed=0)
    counts = np.sort(np.bincount(task.truth, minlength=20))
    assert (len(task.problem.source_y), counts[3], counts[-1]) == (720, 0, 36)
    assert counts[5] < 9


def test_the_polluted_source_shares_no_row_with_the_target(benchmark_data):
    origin = Origin(benchmark_data("digits16"))
    problem, truth, clean, *_ = SUITES["polluted"].load("polluted->usps", origin, seed=0)
    assert (len(problem.source_y), clean.sum(), len(truth)) == (1800, 900, 900)
    assert not set(map(bytes, problem.source_x)) & set(map(bytes, problem.target_x))


@pytest.mark.slow
def test_the_digit_tasks_draw_the_papers_numbers_of_images(benchmark_data):
    origin = Origin(benchmark_data("mnist", "usps"))
    problem = SUITES["digits"].load("mnist->usps", origin, seed=0).problem
    assert problem.source_x.shape == (2000, 28, 28, 1)
    assert problem.target_x.shape == (1800, 28, 28, 1)
    problem, truth, *_ = SUITES["digits_imbalanced"].load("mnist->usps", origin, seed=0)
    assert np.bincount(problem.source_y).tolist() == [1000, 100]
    assert np.bincount(truth).tolist() == [100, 1000]
