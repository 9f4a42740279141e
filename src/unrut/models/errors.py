"""The ways in which a model call fails, sorted by what the caller can do. Unlike LiteLLM's own, they can be pickled."""

from unrut.core.errors import UnrutError


class ProviderError(UnrutError):
    """No retry mends this: a wrong or missing key, an unknown model, an exhausted quota, a malformed request."""


class Unavailable(Exception):
    """The same call may work later.

    `retry_after` is the wait in seconds that the server asked for, and `overloaded` that it said it has too much to do.
    """

    def __init__(self, message: str, retry_after: float | None = None, overloaded: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.overloaded = overloaded


class ContextOverflow(Exception):
    """The messages do not fit the model's context. Shorter ones may."""


class Refused(Exception):
    """The provider's content policy rejected these messages. Others may pass."""
