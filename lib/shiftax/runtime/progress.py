"""Progress, on standard error."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console
from rich.markup import escape

from shiftax.errors import printable

# Called with how much is done, and the total.
Progress = Callable[[int, int], None]
_CONSOLE = Console(stderr=True)
_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Yields `report(done, total)`. Bars nest. A log file gets an occasional line instead."""
    description = printable(description)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    is_terminal = _CONSOLE.is_terminal
    last_line = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if not is_terminal and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            _CONSOLE.out(f"{description}: {done} of {total}")
            last_line = time.monotonic()

    with progress.Progress(
        *columns, console=_CONSOLE, transient=True, redirect_stdout=False, disable=not is_terminal
    ) as bar:
        task = bar.add_task(escape(description), total=None)
        yield report
