import numpy as np
import pytest

from shiftax.data.reading.tabular.numerals import NumeralReader

NAN = float("nan")


def read(cells, *, assume_point=True):
    return NumeralReader(assume_point=assume_point).read(np.array(cells, object))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "-2e3", "+.5", "5."], [1.234, -2000, 0.5, 5]),
        ([" 1.234 ", "−2", "1,5E-1", "TRUE", "False"], [NAN, -2, 0.15, 1, 0]),
        (["1,234.5", "1,234,567", "1 234", "1'234.5"], [1234.5, 1234567, 1234, 1234.5]),
        (["1.234,5", "1.234.567", "1\u202f234,5"], [1234.5, 1234567, 1234.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "7"], [NAN, 7]),
        (["1,234", "0.5"], [NAN, 0.5]),
        (["1.234", "0,5"], [NAN, 0.5]),
        (["", "2020_01", "0x10", "1.2.2024", "12%", "$5", "1,2,3", "-", "."], [NAN] * 9),
    ],
)
def test_reads_only_what_is_certain(cells, values):
    np.testing.assert_array_equal(read(cells), values)


def test_between_semicolons_a_point_needs_evidence():
    np.testing.assert_array_equal(read(["1.234", "7"], assume_point=False), [NAN, 7])
    np.testing.assert_array_equal(read(["1.234", "7.5"], assume_point=False), [1.234, 7.5])


def test_evidence_carries_over_to_later_blocks():
    reader = NumeralReader(assume_point=False)
    reader.read(np.array(["0,5"], object))
    assert reader.read(np.array(["1,234"], object)) == 1.234


@pytest.mark.parametrize("mark", ".,")
def test_every_double_survives_exactly(mark):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    cells = [str(value).replace(".", mark) for value in values]
    np.testing.assert_array_equal(read(cells), values)


def test_accounting_negatives_and_wide_digits():
    read = NumeralReader(assume_point=True).read(["(1,234.5)", "12-", "１２.５", "(a)", "10²"])
    np.testing.assert_array_equal(read, [-1234.5, -12, 12.5, np.nan, np.nan])
