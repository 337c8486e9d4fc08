"""The one exception that means "the input is at fault"."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command exits with status 2."""
