"""Weka's ARFF files.

Numeric, nominal, string and date attributes are read, in dense or sparse rows. Nominal attributes
are categories. A row with a weight is refused.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import arff
import numpy as np
import pandas as pd

from shiftax.data.reading.tabular import cells, limits, text
from shiftax.data.reading.tabular.sheet import Request, Sheet, tidy
from shiftax.errors import ShiftaxError

# A quoted value, a comment, a brace, a bare value such as 5%, or a blank before a comma.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|(?:[^\s,{}%]|%(?!\s+[^\s,}]))+"""
    r"|(?<![^,])(?=\s*,)"
)
_NOT_PLAIN = re.compile(r"""[\s'"%{]|,$""")
_BACKSLASH = re.compile(r"""(\\(?:[\\"'tnr%]|u[0-9a-f]{4}|0[0-7]{2}))|\\""")
# liac-arff knows no dates, and cuts the fraction off an `integer`, which Weka keeps.
_READ_AS = {"integer": "numeric", "date": "string"}


@contextlib.contextmanager
def open_arff(path: Path, request: Request) -> Iterator[Sheet]:
    """Nominal attributes are categories, even where their values are numbers."""
    limits.check_bytes(path, path.stat().st_size)
    with text.opened(path, request.encoding) as stream:
        lines = _Lines(path, stream)
        try:
            content = arff.load(iter(lines), return_type=arff.DENSE_GEN)
            attributes, rows = content["attributes"], []
            for row in content["data"]:
                rows.append(row)
                limits.check_size(str(path), rows=len(rows), columns=len(attributes))
        except arff.ArffException as error:
            # Its own `str` fails on a row that holds a percent sign.
            cause = error.message.replace("%d", str(lines.number), 1)[:200]
            verdict = "breaks a rule of ARFF" if lines.width else "is damaged, or is not ARFF"
            raise ShiftaxError(f"{path} {verdict}. {cause}") from error
    values = np.array(rows, object).reshape(len(rows), len(attributes))
    frame = pd.DataFrame(
        {at: _column(values[:, at], kind) for at, (_, kind) in enumerate(attributes)},
        range(1, len(rows) + 1),
    )
    header = [tidy(name) for name, _ in attributes]
    yield Sheet(str(path), header, [frame], notes=text.notes(stream, request.encoding))


class _Lines:
    """Lines in any form that Weka reads, rewritten in the narrower one that liac-arff does.

    Attributes:
        number: That of the latest line. liac-arff loses count where it streams.
        width: How many attributes have been declared.
    """

    def __init__(self, path: Path, stream: Iterable[str]):
        self._path, self._stream = path, stream
        self.number = self.width = 0

    def __iter__(self) -> Iterator[str]:
        for line in self._stream:
            self.number += 1
            yield self._rewritten(line.removeprefix("\ufeff").strip())

    def _rewritten(self, line: str) -> str:
        if line.count(",") == self.width - 1 and not _NOT_PLAIN.search(line):
            return line
        # A backslash that starts no escape, as in 'C:\data', stands for itself.
        tokens = [
            _BACKSLASH.sub(lambda found: found[1] or "\\\\", one) if one[:1] in "'\"" else one
            for one in _TOKEN.findall(line)
            if not one.startswith("%")
        ]
        match tokens:
            case [keyword, name, kind, *values] if keyword.lower() == "@attribute":
                self.width += 1
                if kind == "{" and values[-1:] == ["}"]:
                    return f"@attribute {name} {{{','.join(values[:-1])}}}"
                return f"@attribute {name} {_READ_AS.get(kind.lower(), kind)}"
            case [keyword, *_] if keyword.lower() == "@relation":
                return "@relation unused"
            case [keyword, *_] if keyword.lower() in ("@data", "@attribute"):
                return f"{keyword} ?"
            case [_, *_, "{", _, "}"]:
                problem = "the row has a weight in braces, which is not read. Remove the weights."
            case ["{", *pairs, "}"] if not len(pairs) % 2:
                return f"{{{','.join(map('{} {}'.format, pairs[::2], pairs[1::2]))}}}"
            case _ if len(tokens) in (0, self.width) or not self.width:
                return ",".join(tokens)
            case _ if len(tokens) == self.width - 1 and line.endswith(","):
                return ",".join([*tokens, "?"])
            case _:
                problem = (
                    f"the row has {len(tokens):,} values for {self.width:,} attributes. "
                    "Write ? for a missing value, and quote a value that has spaces or commas."
                )
        raise ShiftaxError(f"{self._path}, line {self.number}: {problem}")


def _column(values: np.ndarray, kind: str | Sequence[str]) -> np.ndarray | pd.Categorical:
    if kind == "STRING":
        return values
    if isinstance(kind, str):
        return cells.whole_if_possible(values.astype(float))
    typed = cells.typed_labels(values, is_text=True)
    return pd.Categorical(values if typed is None else typed)
