"""The exceptions that the extension module raises."""


class InputError(ValueError):
    """Bad input or usage, with the message that the command prints for it."""


class Stopped(Exception):
    """The `time_limit` has passed. The same call goes on from what was saved."""
