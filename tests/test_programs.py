import sys

import jax
import numpy as np
import pytest

import shiftax
from shallow_reference import blobs
from shiftax import programs, tuning

SOURCE, LABELS, TARGET, _ = blobs(rows=(40, 40), columns=4, classes=2)
NEAREST = {"classifier": "nearest_neighbour"}


def fit(rows):
    return shiftax.adapt(SOURCE, LABELS, TARGET[:rows], method="source_only", **NEAREST)


def sweep(rows):
    data = (SOURCE, LABELS, TARGET[:rows])
    return list(tuning.sweep("source_only", *data, num_classes=2, members=[NEAREST]))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits memory mappings.")
@pytest.mark.parametrize("work", ["fit", "predict", "sweep"])
def test_new_shapes_without_end_do_not_use_up_the_memory_mappings(work, monkeypatch):
    model = fit(40)
    call = {"fit": fit, "predict": lambda rows: model.predict(TARGET[:rows]), "sweep": sweep}[work]
    call(20)
    jax.clear_caches()
    start = programs.mappings()
    call(21)
    each = programs.mappings() - start
    assert each > 0

    monkeypatch.setattr(programs, "MAX_MAPPINGS", start + 2 * each)
    for rows in range(22, 36):
        call(rows)
    assert programs.mappings() < start + 6 * each
    np.testing.assert_array_equal(model.predict(TARGET), fit(40).predict(TARGET))
