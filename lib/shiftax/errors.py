"""What shiftax raises and warns with when the cause is in the user's hands."""


class ShiftaxError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the remedy."""


class ShiftaxWarning(UserWarning):
    """The work went on, but its result deserves a second look."""
