"""Errors that reach users as a message, with no traceback."""


class UnrutError(Exception):
    """A run cannot go on. The message says what is wrong, where, and what to do."""


class ConfigError(UnrutError):
    """The config, the arguments or a file that they name is wrong. Nothing has been spent."""
