"""The exceptions that the command turns into one message."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command exits with status 2."""


class WriteError(OSError):
    """Results could not be stored. It stops a batch, since no input is at fault."""
