"""Sparse rows in the format of svmlight and LIBSVM."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax import memory
from shiftax.data.tabular import cells, limits
from shiftax.data.tabular.sheet import Request, Sheet
from shiftax.errors import ShiftaxError

_NAME = re.compile(r"index (\d+)")


@contextlib.contextmanager
def open_svmlight(path: Path, request: Request) -> Iterator[Sheet]:
    """Columns are named by their index, as two files need not use the same first or last one."""
    from sklearn.datasets import load_svmlight_file

    limits.check_bytes(path, path.stat().st_size)
    try:
        x, labels = load_svmlight_file(str(path), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ShiftaxError(
            f"{path} is damaged, or is not in the svmlight format ({str(error)[:80]})."
        ) from error
    limits.check_size(str(path), rows=x.shape[0], columns=x.shape[1] - 1)
    used = np.unique(x.indices).tolist()
    wanted = [int(found[1]) for found in map(_NAME.fullmatch, request.columns or ()) if found]
    indices = sorted({*wanted, *used}) if wanted else [*range(min([1, *used]), x.shape[1])]
    x.resize(x.shape[0], max([0, *indices]) + 1)
    memory.check_room(x)
    frame = pd.DataFrame(x[:, indices].toarray(), range(1, len(labels) + 1))
    frame["label"] = cells.whole_if_possible(labels)
    header = [*(f"index {index}" for index in indices), request.label or "label"]
    yield Sheet(str(path), header, [frame])
