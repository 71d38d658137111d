"""Where shiftax keeps its caches, and how it replaces a file safely."""

import contextlib
import errno
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{32}(\.[^.]*)?")
_FAILED_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    """Holds downloads, prepared data, embeddings and compiled programs. Safe to delete."""
    return Path(os.environ.get("SHIFTAX_CACHE_DIR") or platformdirs.user_cache_dir("shiftax"))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last, because NumPy and matplotlib choose a format by it.
    draft = path.with_name(f".{path.stem}.{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno in _FAILED_WRITES and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def clear_drafts(folder: Path, stems: str) -> None:
    """Removes what killed processes left of the files whose stems match a regular expression."""
    for path in folder.glob(".*"):
        if (draft := _DRAFT.fullmatch(path.name)) and re.fullmatch(stems, draft[1]):
            path.unlink(missing_ok=True)
