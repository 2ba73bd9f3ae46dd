class InputError(ValueError):
    """Input that the user can mend. The message names the cause."""


class Cancelled(Exception):
    """Raise this from a progress callback to stop the work."""
