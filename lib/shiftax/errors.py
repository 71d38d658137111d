"""What shiftax raises and warns with when the cause is in the user's hands."""

import difflib
import re
import warnings
from collections.abc import Collection, Iterable, Sequence

# Control characters other than the line feed, and the marks that reverse the order of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PROBLEMS_LISTED = 20


class ShiftaxError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class ShiftaxWarning(UserWarning):
    """The work went on, but its result deserves a second look."""


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey: ESC becomes `\\x1b`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def warn(messages: Iterable[str], stacklevel: int = 2) -> None:
    """Shows the warnings that some work returned. Only public functions and commands call this."""
    for message in dict.fromkeys(messages):
        warnings.warn(printable(message), ShiftaxWarning, stacklevel=stacklevel + 1)


def raise_together(problems: Sequence[ShiftaxError]) -> None:
    """Raises one error that lists all the problems, if there are any."""
    if len(problems) == 1:
        raise problems[0]
    if problems:
        lines = ["- " + str(one).replace("\n", " ") for one in problems[:_PROBLEMS_LISTED]]
        first = f" The first {len(lines)}:" if len(problems) > len(lines) else ""
        raise ShiftaxError("\n".join([f"The input has {len(problems):,} problems.{first}", *lines]))


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    """Refuses a name that is not among the choices, and points out a likely typing slip."""
    if value not in tuple(choices):
        close = difflib.get_close_matches(str(value), choices, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ShiftaxError(
            f"{setting} cannot be {value!r}.{hint} Choose from: {', '.join(choices)}."
        )
