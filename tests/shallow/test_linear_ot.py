import numpy as np
import pytest

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.shallow import linear_ot


def power(matrix, exponent):
    values, axes = np.linalg.eigh(matrix)
    return axes * values**exponent @ axes.T


@slow_to_compile
@pytest.mark.parametrize("columns", [8, 50, 120])
def test_the_map_is_monges(columns):
    source, y, target, _ = blobs(columns=columns)
    target = target * np.geomspace(0.2, 5, columns)
    ridge = 0.01 * source.var(axis=0).mean() * np.eye(columns)
    ours, theirs = np.cov(source.T) + ridge, np.cov(target.T) + ridge
    root, inverse = power(ours, 0.5), power(ours, -0.5)
    matrix = inverse @ power(root @ theirs @ root, 0.5) @ inverse
    fitted = linear_ot.fit(source, y, target, num_classes=3)
    moved = linear_ot.transform(fitted, source, domain="source")
    wanted = (source - source.mean(axis=0)) @ matrix + target.mean(axis=0)
    np.testing.assert_allclose(moved, wanted, atol=2e-3)


def test_a_symmetric_stretch_and_an_offset_are_undone_row_for_row():
    source, y, _, _ = blobs(rows=(60, 60))
    mixing = np.random.default_rng(1).normal(size=(8, 8))
    target = source @ (mixing @ mixing.T + np.eye(8)) + 3
    fitted = linear_ot.fit(source, y, target, num_classes=3, regularization=1e-8)
    moved = linear_ot.transform(fitted, source, domain="source")
    np.testing.assert_allclose(moved, target, atol=2e-3)
