"""Picks the command, parses its flags, and turns a user's mistake into a short message."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType

from absl import flags

from shiftax.errors import ShiftaxError, ShiftaxWarning, check_choice, printable
from shiftax.runtime import files, threads

COMMANDS = ("demo", "list", "run", "fit", "predict", "embed")
# After each call OpenBLAS's idle threads spin, on the cores that XLA's threads need.
BLAS_THREADS = max((os.cpu_count() or 1) // 2, 1)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs `shiftax [COMMAND] [--flag=value ...]`. With no command it runs the demo."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    guarded(lambda: _dispatch(arguments))


def guarded(work: Callable[[], object]) -> None:
    """Prepares the process, does the work, and exits with a message on a user's mistake."""
    prepare_process()
    with _exiting_on_interrupt(), warnings.catch_warnings():
        warnings.simplefilter("default", ShiftaxWarning)
        # openpyxl warns of styles, and Pillow of large images, which get an error of our own.
        warnings.filterwarnings("ignore", module="openpyxl|PIL")
        warnings.filterwarnings("ignore", "Error .* persistent compilation cache entry")
        warnings.showwarning = _show_warning
        try:
            work()
        except BrokenPipeError:  # The reader, such as `head`, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except (ShiftaxError, OSError) as error:
            sys.exit(printable(f"Error: {error}"))
        except MemoryError as error:
            sys.exit(f"Error: The memory ran out ({error}). Use fewer rows or features.")


@contextlib.contextmanager
def _exiting_on_interrupt() -> Iterator[None]:
    """Ctrl-C ends the process. A KeyboardInterrupt is lost if it lands in an import's `except`
    or in JAX's garbage collection callback.
    """

    def exit_now(*_: object) -> None:
        files.discard_open_drafts()
        if os.isatty(2):
            os.write(2, b"\x1b[?25h\n")  # A progress bar hides the cursor.
        os._exit(130)

    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_default or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, exit_now)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(printable(f"Warning: {message}"), file=sys.stderr)


def prepare_process() -> None:
    """Settings that JAX and SciPy read when they load. The user's own environment wins."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(files.cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if limit := threads.limit():  # OpenBLAS reads OMP_NUM_THREADS itself, and XLA does not.
        os.environ.setdefault("PJRT_NPROC", str(limit))
    else:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", str(BLAS_THREADS))
    # Importing and tracing make millions of lasting objects, which each collection would walk.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # The collections at exit would take most of a second.


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"shiftax.cli.{name}")


def _dispatch(arguments: list[str]) -> None:
    wants_help = bool({"-h", "--help"} & set(arguments))
    is_named = bool(arguments) and not arguments[0].startswith("-")
    if wants_help and not is_named:
        print("Usage: shiftax [COMMAND] [--flag=value ...]. With no command it runs the demo.\n")
        for name in COMMANDS:
            print(f"  {name:8} {(_command(name).__doc__ or '').splitlines()[0]}")
        print("\n`shiftax COMMAND --help` gives a command's flags.")
        return
    name = arguments.pop(0) if is_named else "demo"
    check_choice("The command", name, COMMANDS)
    command, values = _command(name), flags.FlagValues()
    command.define_flags(values)
    if wants_help:
        print(command.__doc__, values.get_help(include_special_flags=False), sep="\n")
        return
    try:
        if hasattr(command, "gather_arguments"):
            arguments = command.gather_arguments(arguments)
        if stray := values(["shiftax", *arguments])[1:]:
            raise flags.Error(f"Unexpected argument {stray[0]!r}")
    except flags.Error as error:
        reason = str(error).rstrip(".")
        raise ShiftaxError(f"{reason}. See `shiftax {name} --help`.") from error
    command.main(values)
