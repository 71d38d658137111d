"""What shiftax raises and warns with when the cause is in the user's hands."""

import difflib
import re
from collections.abc import Collection

# Control characters other than the line feed, and the marks that reverse the order of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class ShiftaxError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class ShiftaxWarning(UserWarning):
    """The work went on, but its result deserves a second look."""


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey: ESC becomes `\\x1b`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    """Refuses a name that is not among the choices, and points out a likely typing slip."""
    if value not in tuple(choices):
        close = difflib.get_close_matches(str(value), choices, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ShiftaxError(
            f"{setting} cannot be {value!r}.{hint} Choose from: {', '.join(choices)}."
        )
