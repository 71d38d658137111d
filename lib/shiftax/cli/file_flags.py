"""The flags, and the standard output, that `fit` and `predict` share."""

import io
import sys
from pathlib import Path
from typing import Any, TextIO

from absl import flags

from shiftax.errors import ShiftaxError


def define_reading(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "ignore",
        [],
        "Columns that are not features, with commas between. They are copied to the predictions.",
        flag_values=flag_values,
    )
    for name, default, text in (
        ("encoding", "utf-8", "The encoding of text files, such as cp1252 or utf-16."),
        ("weights", None, "For images: a safetensors file, in place of the backbone's download."),
    ):
        flags.DEFINE_string(name, default, text, flag_values=flag_values)


def reading(flag_values: flags.FlagValues) -> dict[str, Any]:
    """The values of the flags above, as arguments of a `Reader`."""
    # Parsed as a line of CSV, so that a name with a comma can be given in double quotes.
    lists = map(flags.ListParser().parse, flag_values.ignore)
    try:
        ignore = [name for names in lists for name in names if name]
    except ValueError as error:
        raise ShiftaxError(f"--ignore has a stray double quote. {error}") from error
    weights = Path(flag_values.weights).expanduser() if flag_values.weights else None
    return {"ignore": ignore, "encoding": flag_values.encoding, "weights": weights}


def paths(flag_values: flags.FlagValues, *names: str) -> list[Path]:
    """The values of flags that must be given."""
    if missing := [f"--{name}=PATH" for name in names if not flag_values[name].value]:
        raise ShiftaxError(f"Give {' and '.join(missing)}. --help describes the flags.")
    return [Path(getattr(flag_values, name)).expanduser() for name in names]


def utf8_output() -> TextIO:
    """Standard output, which writes users' text as the files do, whatever the locale."""
    from shiftax.api.outputs import TEXT

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(**TEXT)
    return sys.stdout
