"""Where shiftax keeps its caches, and how processes and threads share files safely."""

import contextlib
import errno
import filecmp
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import platformdirs

_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{32}(\.[^.]*)?")
_FAILED_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_open_drafts: set[Path] = set()


def cache_folder() -> Path:
    """Holds downloads, prepared data, embeddings, and compiled programs. Safe to delete."""
    return Path(os.environ.get("SHIFTAX_CACHE_DIR") or platformdirs.user_cache_dir("shiftax"))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other process or thread holds the folder's lock, and holds it.

    The operating system releases the lock when its holder dies, so a kill leaves none behind.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".shiftax.lock"):
        yield


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields an unused name beside `path`, under a lock. Nothing of that name is left behind."""
    # The suffix stays last, because NumPy and matplotlib choose a format by it.
    draft = path.with_name(f".{path.stem}.{uuid.uuid4().hex}{path.suffix}")
    _open_drafts.add(draft)
    try:
        with filelock.FileLock(_lock_of(draft)):
            yield draft
    except OSError as error:
        if error.errno in _FAILED_WRITES and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        _discard(draft)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(path) as draft:
        yield draft
        move(draft, path)


def move(draft: Path, path: Path) -> None:
    """Replaces `path`, which Windows refuses while another program has it open."""
    try:
        draft.replace(path)
    except PermissionError as error:
        cause = f"{error.strerror}; close it if another program has it open"
        raise PermissionError(error.errno, cause, str(path)) from error


@contextlib.contextmanager
def restoring(folder: Path, patterns: Sequence[str]) -> Iterator[None]:
    """If the block fails, puts the files that match the glob patterns back as they were."""

    def matches() -> set[Path]:
        return {path.resolve() for one in patterns for path in folder.glob(one) if path.is_file()}

    with contextlib.ExitStack() as drafts:
        copies = {path: drafts.enter_context(draft_of(path)) for path in sorted(matches())}
        for path, copy in copies.items():
            shutil.copyfile(path, copy)
        try:
            yield
        except BaseException:
            for path, copy in copies.items():
                if not path.exists() or not filecmp.cmp(path, copy, shallow=False):
                    copy.replace(path)
            for path in matches() - copies.keys():
                path.unlink()
            raise


def clear_drafts(folder: Path, stems: str) -> None:
    """Removes what killed processes left of the files whose stems match a regular expression.

    A draft that is still being written holds its lock, and stays.
    """
    for path in folder.glob(".*"):
        if (draft := _DRAFT.fullmatch(path.name)) and re.fullmatch(stems, draft[1]):
            with contextlib.suppress(filelock.Timeout):
                filelock.FileLock(_lock_of(path), timeout=0).acquire().lock.release()
                _discard(path)


def discard_open_drafts() -> None:
    """Removes this process's unfinished drafts, before it exits without unwinding its stack."""
    for draft in list(_open_drafts):
        with contextlib.suppress(OSError):
            _discard(draft)


def _lock_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.draft.lock")


def _discard(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    _lock_of(draft).unlink(missing_ok=True)
    _open_drafts.discard(draft)
