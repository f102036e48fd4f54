"""The error that a user, not a programmer, has to act on."""


class UsageError(ValueError):
    """Bad input. The message names the file or flag, and the remedy."""
