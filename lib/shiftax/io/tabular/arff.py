"""Weka's ARFF files."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from shiftax.errors import ShiftaxError
from shiftax.io.tabular import cells, limits, text
from shiftax.io.tabular.sheet import Request, Sheet, tidy

# liac-arff knows no dates, and cuts the fraction off an `integer`, which Weka keeps.
_RETYPED = re.compile(r"""(?i)^\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+(integer|date)\b.*""")
_READ_AS = {"integer": "numeric", "date": "string"}


@contextlib.contextmanager
def open_arff(path: Path, request: Request) -> Iterator[Sheet]:
    """Nominal attributes are categories, even where their values are numbers."""
    import arff

    limits.check_bytes(path, path.stat().st_size)
    with text.opened(path, request.encoding) as stream:
        numbers = itertools.count(1)  # liac-arff loses count of the lines where it streams.
        lines = (_prepared(line) for line, _ in zip(stream, numbers, strict=False))
        try:
            content = arff.load(lines, return_type=arff.DENSE_GEN)
            attributes, rows = content["attributes"], []
            for row in content["data"]:
                rows.append(row)
                limits.check_size(str(path), rows=len(rows), columns=len(attributes))
        except arff.ArffException as error:
            # Its own `str` fails on a row that holds a percent sign.
            cause = error.message.replace("%d", str(next(numbers) - 1), 1)[:200]
            raise ShiftaxError(f"{path} is damaged, or is not ARFF. {cause}") from error
    values = np.array(rows, object).reshape(len(rows), len(attributes))
    frame = pd.DataFrame(
        {at: _column(values[:, at], kind) for at, (_, kind) in enumerate(attributes)},
        range(1, len(rows) + 1),
    )
    header = [tidy(name) for name, _ in attributes]
    yield Sheet(str(path), header, [frame], notes=text.notes(stream, request.encoding))


def _prepared(line: str) -> str:
    line = line.removeprefix("\ufeff").strip()
    if found := _RETYPED.match(line):
        line = f"@attribute {found[1]} {_READ_AS[found[2].lower()]}"
    # liac-arff wants a space after a keyword, where Weka also takes a tab.
    return re.sub(r"^(@\w+)\s+", r"\1 ", line)


def _column(values: np.ndarray, kind: str | Sequence[str]) -> np.ndarray | pd.Categorical:
    if kind == "STRING":
        return values
    if isinstance(kind, str):
        return cells.whole_if_possible(values.astype(float))
    typed = cells.typed_labels(values, is_text=True)
    return pd.Categorical(values if typed is None else typed)
