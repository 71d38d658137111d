import numpy as np
import pytest

from shiftax.runner import suites


def test_a_skewed_target_has_rare_and_missing_classes(benchmark_data):
    origin = suites.Origin(benchmark_data("coil20"))
    task = suites.load_task("coil_skewed", "coil1->coil2", origin, seed=0)
    counts = np.sort(np.bincount(task.target.y, minlength=20))
    assert (len(task.source.y), counts[3], counts[-1]) == (720, 0, 36)
    assert counts[5] < 9


def test_the_polluted_source_shares_no_row_with_the_target(benchmark_data):
    task = suites.load_task(
        "polluted", "polluted->usps", suites.Origin(benchmark_data("digits16")), seed=0
    )
    assert (len(task.source.y), task.clean.sum(), len(task.target.y)) == (1800, 900, 900)
    assert not set(map(bytes, task.source.x)) & set(map(bytes, task.target.x))


@pytest.mark.slow
def test_the_digit_tasks_draw_the_papers_numbers_of_images(benchmark_data):
    origin = suites.Origin(benchmark_data("mnist", "usps"))
    source, target, _ = suites.load_task("digits", "mnist->usps", origin, seed=0)
    assert (source.x.shape, target.x.shape) == ((2000, 28, 28, 1), (1800, 28, 28, 1))
    source, target, _ = suites.load_task("digits_imbalanced", "mnist->usps", origin, seed=0)
    assert (np.bincount(source.y).tolist(), np.bincount(target.y).tolist()) == (
        [1000, 100],
        [100, 1000],
    )
