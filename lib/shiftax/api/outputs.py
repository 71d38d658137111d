"""Output files: checked before the work, replaced only after it, and safe in a spreadsheet.

Text that a spreadsheet would run as a formula, such as `=1+1`, gets an apostrophe in front. A
number such as `-1` does not.
"""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from shiftax.data.reading.tabular.numerals import NUMBER_LIKE
from shiftax.errors import ShiftaxError, printable
from shiftax.runtime import files

# A file's name need not be valid Unicode, and it is copied to the predictions.
TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_predictions(
    stream: TextIO,
    results: Mapping[str, Iterable[object]],
    carried: pd.DataFrame,
    last: Mapping[str, Iterable[object]],
    *,
    header: bool,
) -> None:
    """Writes the named results, the carried columns, and then the `last` results."""
    names = [f"input_{name}" if name in {*results, *last} else name for name in carried.columns]
    is_text = (carried.dtypes == object).all()  # noqa: E721
    copied = carried.to_numpy().T if is_text else (column for _, column in carried.items())
    rows = zip(*results.values(), *copied, *last.values(), strict=True)
    lines = map(_line, itertools.chain([[*results, *names, *last]] if header else [], rows))
    stream.writelines(map(printable, lines) if stream.isatty() else lines)


def _line(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\n"


def as_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not NUMBER_LIKE.fullmatch(text) else text


def _cell(value: object) -> str:
    text = as_text("" if pd.isna(value) is True else str(value))
    # The csv module would not quote semicolons and tabs, at which spreadsheets may split too.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def check_writable(path: Path, *, flag: str, inputs: Iterable[Path]) -> None:
    """Refuses a file that could not be written, or must not be. It leaves nothing behind."""

    def refusal(cause: object) -> ShiftaxError:
        return ShiftaxError(f"Cannot write {path} ({cause}). Choose another {flag}.")

    try:
        if path.exists() and not path.is_file():
            raise refusal("it is not a plain file")
        if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
            raise refusal("it is also an input")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        with files.draft_of(folder / path.name):  # This needs a new file, and a lock on it.
            if path.exists():
                files.move(path, path)
    except OSError as error:
        raise refusal(error.strerror) from error


@contextlib.contextmanager
def replacing_text(path: Path) -> Iterator[TextIO]:
    with files.replacing(path.resolve()) as draft, draft.open("w", **TEXT) as stream:
        yield stream
