"""The toy table, and short ways to save and read it."""

import numpy as np

from shiftax.data.reading.tables import read_table

TOY_CSV = "x,y,label\n1,0,a\n1,0.1,a\n0,1,b\n0.1,1,b\n"
TOY_X = np.array([[1, 0], [1, 0.1], [0, 1], [0.1, 1]])
TOY_LABELS = ["a", "a", "b", "b"]


def read(path, **options):
    return read_table(path, **{"label": "label", "ignore": (), "need_labels": True, **options})


def read_text(folder, text, **options):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return read(path, **options)


def assert_is_toy(table):
    np.testing.assert_array_equal(table.x, TOY_X)
    assert table.labels.tolist() == TOY_LABELS
