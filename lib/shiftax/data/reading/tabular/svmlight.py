"""Sparse rows in the format of svmlight and LIBSVM.

The rows are made dense, and the columns are named ``index 1``, ``index 2`` and so on. A file that
counts from 0 beside one that counts from 1 is an error, since every column would be one off.
"""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax.data.reading.tabular import cells, limits, text
from shiftax.data.reading.tabular.sheet import Request, Sheet, listed
from shiftax.errors import ShiftaxError
from shiftax.runtime import memory

_NAME = re.compile(r"index (\d+)")


@contextlib.contextmanager
def open_svmlight(path: Path, request: Request) -> Iterator[Sheet]:
    """Columns are named by their index, as two files need not use the same first or last one."""
    from sklearn.datasets import load_svmlight_file  # It is slow to load.

    limits.check_bytes(path, path.stat().st_size)
    with text.opened(path, request.encoding) as stream:
        lines = io.BytesIO()
        lines.writelines(line.strip("\ufeff\r\n").encode() + b"\n" for line in stream)
    lines.seek(0)
    try:
        x, labels = load_svmlight_file(lines, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ShiftaxError(
            f"{path} is damaged, or is not in the svmlight format ({str(error)[:80]})."
        ) from error
    limits.check_size(str(path), rows=x.shape[0], columns=x.shape[1] - 1)
    used = np.unique(x.indices).tolist()
    wanted = [int(found[1]) for found in map(_NAME.fullmatch, request.columns or ()) if found]
    _check_same_base(path, wanted, used)
    indices, warnings = wanted or [*range(min([1, *used]), x.shape[1])], []
    if extra := [f"index {index}" for index in sorted({*used} - {*indices})]:
        warnings.append(f"{path}: {listed(extra)} left out, as the source has no such feature.")
    x.resize(x.shape[0], max([0, *indices]) + 1)
    memory.check_room(x)
    frame = pd.DataFrame(x[:, indices].toarray(), range(1, len(labels) + 1))
    frame["label"] = cells.whole_if_possible(labels)
    header = [*(f"index {index}" for index in indices), request.label or "label"]
    yield Sheet(str(path), header, [frame], warnings=warnings)


def _check_same_base(path: Path, wanted: list[int], used: list[int]) -> None:
    """Refuses a file whose indices start one before or after the source's, and end so too."""
    if not wanted or not used:
        return
    source_base, base = min(wanted), min(used[0], 1)
    if (source_base, base) == (1, 0):
        is_other_base = used[-1] < max(wanted)
    else:
        is_other_base = (source_base, base) == (0, 1) and used[-1] == max(wanted) + 1
    if is_other_base:
        raise ShiftaxError(
            f"{path} seems to count its features from {base}, and the source from {source_base}, "
            "so every column would be one off.\nWrite both with the same index base: "
            "zero_based in scikit-learn's dump_svmlight_file."
        )
