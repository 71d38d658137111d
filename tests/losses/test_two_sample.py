import itertools

import jax
import numpy as np
import pytest

from losses import equations
from losses.equations import batches, kernel_function, scale_by_rule, slow
from marks import slow_to_compile
from shiftax.losses import mmd, two_sample_test

KEY = jax.random.key(0)


@jax.jit
def p_values(x, y):
    def p_value(key, x, y):
        return two_sample_test(key, x, y, permutations=99).p_value

    return jax.vmap(p_value)(jax.random.split(KEY, len(x)), x, y)


def samples():
    rows = np.random.default_rng(0).normal(size=(1000, 35, 2)).astype(np.float32)
    return rows[:, :20], rows[:, 20:]


@slow_to_compile
@pytest.mark.parametrize("level", [0.01, 0.05, 0.5])
def test_false_alarms_come_at_the_stated_rate(level):
    rate = np.mean(np.asarray(p_values(*samples())) <= level + 1e-6)
    assert rate == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 1000))


def test_ties_raise_no_false_alarms():
    x, y = (np.float32(rows > 1.5) for rows in samples())
    assert np.mean(np.asarray(p_values(x, y)) <= 0.05) < 0.06
    assert np.min(p_values(0 * x + 0.1, 0 * y + 0.1)) == pytest.approx(1)


@pytest.mark.parametrize(("gain", "offset"), [(1, 1.5), (4, 0)])
def test_a_shift_in_mean_or_spread_is_found(gain, offset):
    x, y = samples()
    assert np.mean(np.asarray(p_values(x, gain * y + offset)) <= 0.05) > 0.9


def test_the_p_value_approaches_that_of_every_possible_deal():
    x, y = batches(n=3, m=3)
    rows, k = np.concatenate([x, y]), kernel_function(scale_by_rule(x, y))
    deals = [list(deal) for deal in itertools.combinations(range(6), 3)]
    null = np.array([equations.mmd(k, rows[deal], np.delete(rows, deal, 0)) for deal in deals])
    statistic, p_value = two_sample_test(KEY, x, y, permutations=20_000)
    assert statistic == pytest.approx(null[0], rel=1e-5)
    assert p_value == pytest.approx(np.mean(null >= null[0] - 1e-12), abs=0.012)


@pytest.mark.slow
def test_many_rows_equal_samples_and_nan():
    x, y = batches(n=300, m=300)
    assert two_sample_test(KEY, x, y) == pytest.approx((float(mmd(x, y)), 0.001), rel=1e-4)
    assert two_sample_test(KEY, x, x) == pytest.approx((0, 1), abs=1e-6)
    y[0, 0] = np.nan
    assert np.isnan(two_sample_test(KEY, x, y)).all()


@pytest.mark.parametrize("kernel", [slow("gaussian"), "laplacian"])
def test_a_narrow_kernel_does_not_magnify_rounding_on_wide_rows(kernel):
    x, y = batches(n=32, m=32, features=2048)
    result = two_sample_test(KEY, x, y, permutations=9, bandwidth=0.1, kernel=kernel)
    # Only each row's pair with itself is left.
    assert result == pytest.approx((2 / 32, 1), rel=1e-5)
