"""Progress, on standard error."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from shiftax.errors import printable

_CONSOLE = Console(stderr=True)
_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `report(done, total)`. Bars nest. A log file gets an occasional line instead."""
    description = printable(description)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    is_terminal = _CONSOLE.is_terminal
    last_line = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if not is_terminal and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            _CONSOLE.out(f"{description}: {done} of {total}")
            last_line = time.monotonic()

    with Progress(
        *columns, console=_CONSOLE, transient=True, redirect_stdout=False, disable=not is_terminal
    ) as bar:
        task = bar.add_task(escape(description), total=None)
        yield report
