"""Opens a text file, plain or gzipped.

A file may be in UTF-8, UTF-16 or Windows-1252, which are the encodings that spreadsheets save.
chardet chooses among them from the first megabyte that is not plain ASCII. A table has too few
accented letters to tell other code pages from Windows-1252, so the summary says when that was
assumed. ``--encoding`` names the encoding of all text files, as in ``--encoding=cp1251``.
"""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import chardet

from shiftax.data.reading.tabular import limits
from shiftax.errors import ShiftaxError

# What spreadsheets save. Among all code pages, a table's few accents are too little to choose by.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_BLOCK = 1 << 20


@contextlib.contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Yields the text with its own line endings. chardet finds an `encoding` that is None."""
    try:
        _, sample = scan(path)
        if not encoding:
            found = chardet.detect(sample, max_bytes=_BLOCK, include_encodings=_ENCODINGS)
            encoding = found["encoding"]
        if not encoding:
            raise ShiftaxError(f"{path} is not text. Save it as UTF-8, or give --encoding.")
        with _open(path) as content:
            try:
                stream = io.TextIOWrapper(content, encoding, newline="")
            except LookupError as error:
                raise ShiftaxError(
                    f"--encoding={encoding} is not known. Try utf-8, cp1252 or utf-16."
                ) from error
            with stream:
                yield stream
    except UnicodeError as error:
        raise ShiftaxError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, "
            "as in --encoding=cp1251."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ShiftaxError(f"{path} is damaged, or is not a gzip file.") from error


def scan(path: Path) -> tuple[int, bytes]:
    """The number of line ends, and the first block that is not ASCII.

    It refuses a very long line, which a parser would first read into memory whole.
    """
    lines, length, sample = 0, 0, b""
    with _open(path) as stream:
        while block := stream.read(_BLOCK):
            ends = block.count(b"\n") or block.count(b"\r")
            lines += ends
            length = 0 if ends else length + len(block)
            if length > limits.MAX_LINE_BYTES:
                raise ShiftaxError(
                    f"{path}, row {lines + 1} is past the limit of {limits.MAX_LINE_BYTES:,} bytes "
                    "in a line. Shorten its longest cell, or remove it."
                )
            if not sample and not block.isascii():
                sample = block
    return lines, sample


def notes(stream: io.TextIOWrapper, encoding: str | None) -> list[str]:
    """A sentence for the summary if the stream's code page was assumed, and not named."""
    if encoding or "1252" not in stream.encoding:
        return []
    return ["A file was read as Windows-1252. If its letters look wrong, give --encoding."]


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")
