"""Where shiftax keeps its caches, and how it replaces a file safely."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs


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
    finally:
        draft.unlink(missing_ok=True)
