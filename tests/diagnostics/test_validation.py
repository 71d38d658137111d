import numpy as np
import pytest

from shiftax.diagnostics import validation
from shiftax.problem import Problem


@pytest.mark.parametrize(
    ("views", "rows"), [((), 600), (("", "a", "a"), 600), (("", "a", "b"), 300)]
)
def test_the_views_share_the_rows_of_the_subsample(views, rows, monkeypatch):
    monkeypatch.setattr(validation, "SOURCE_ROWS", 600)
    x = np.random.default_rng(0).normal(size=(1000, 3))
    problem = Problem.of(x, np.arange(1000) % 2, x, num_classes=2).replace(views=views)
    sample, whole = validation.with_all_rows(problem, 0)
    assert (len(sample.source_x), len(whole.source_x)) == (rows, 1000)
