"""What shiftax raises and warns with when the cause is in the user's hands."""

import difflib
from collections.abc import Collection


class ShiftaxError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the remedy."""


class ShiftaxWarning(UserWarning):
    """The work went on, but its result deserves a second look."""


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    """Refuses a name that is not among the choices, and points out a likely typing slip."""
    if value not in tuple(choices):
        close = difflib.get_close_matches(str(value), choices, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ShiftaxError(
            f"{setting} cannot be {value!r}.{hint} Choose from: {', '.join(choices)}."
        )
