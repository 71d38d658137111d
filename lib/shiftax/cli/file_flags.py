"""The flags, and the standard output, that `fit` and `predict` share."""

import io
import sys
from pathlib import Path
from typing import Any, TextIO

from absl import flags

from shiftax.errors import ShiftaxError


def define_reading(flag_values: flags.FlagValues) -> None:
    for name, text in (
        ("ignore", "Columns that are not features, with commas between. The predictions get them."),
        ("missing", "Further codes for a missing value, such as -999, or chol=0 for one column."),
    ):
        flags.DEFINE_multi_string(name, [], text, flag_values=flag_values)
    for name, default, text in (
        ("encoding", None, "Of text files that are not in UTF-8, UTF-16 or Windows-1252."),
        ("weights", None, "For images: a safetensors file, in place of the backbone's download."),
    ):
        flags.DEFINE_string(name, default, text, flag_values=flag_values)


def reading(flag_values: flags.FlagValues) -> dict[str, Any]:
    """The values of the flags above that are arguments of a `Reader`."""
    weights = Path(flag_values.weights).expanduser() if flag_values.weights else None
    ignore = listed(flag_values, "ignore")
    return {"ignore": ignore, "encoding": flag_values.encoding, "weights": weights}


def listed(flag_values: flags.FlagValues, name: str) -> list[str]:
    """The items of a flag that may be repeated, and may have commas between them."""
    # Parsed as a line of CSV, so that a name with a comma can be given in double quotes.
    lists = map(flags.ListParser().parse, flag_values[name].value or ())
    try:
        return [item for items in lists for item in items if item]
    except ValueError as error:
        raise ShiftaxError(f"--{name} has a stray double quote. {error}") from error


def paths(flag_values: flags.FlagValues, *names: str) -> list[Path]:
    """The values of flags that must be given, in their order. A repeated flag gives several."""
    values = {name: flag_values[name].value or "" for name in names}
    lists = {name: [one] if isinstance(one, str) else one for name, one in values.items()}
    if missing := [f"--{name}=PATH" for name in names if not all(lists[name])]:
        raise ShiftaxError(f"Give {' and '.join(missing)}. --help describes the flags.")
    return [Path(value).expanduser() for one in lists.values() for value in one]


def utf8_output() -> TextIO:
    """Standard output, which writes users' text as the files do, whatever the locale."""
    from shiftax.api.outputs import TEXT

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(**TEXT)
    return sys.stdout
