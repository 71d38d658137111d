"""The check on settings that name one of a few things."""

from collections.abc import Collection

from shiftax.errors import ShiftaxError


def check_choice(setting: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ShiftaxError(f"{setting} cannot be {value!r}. Choose from: {', '.join(choices)}.")
