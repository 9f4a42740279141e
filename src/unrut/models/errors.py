"""The ways in which a model call fails, sorted by what the caller can do. Unlike LiteLLM's own, they can be pickled."""

import ast
import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING

from unrut.core.errors import UnrutError
from unrut.core.text import clip, well_formed

if TYPE_CHECKING:
    from unrut.models.providers import Endpoint

_OVERLOADED = (429, 503, 529)
_TRANSIENT = (408, 409, 425, 429, 499)
_TIMED_OUT = (408, 499, 504, 524)
_LONGEST_READ = 20_000
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credits?|funds)|credit balance|billing[_ ]hard[_ ]limit", re.I)
# Gemini's and OpenRouter's. Gemini's also says when to retry, but that is only the end of the minute.
_DAILY_QUOTA = re.compile(r"(Requests|Tokens)PerDay|_per_day|models-per-day")
_RETRY_HINT = re.compile(r"(?:(?:retry|try again) in |retryDelay\W{1,8})((?:[\d.]{1,20} ?(?:ms|[hms])){1,3})", re.I)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_OVERFLOW = re.compile(r"context[_ ](length|window|size|limit)|prompt is too long|maximum model length", re.I)
_POLICY = re.compile(
    r"safety system|content[_ ](management )?(policy|filter)|violating our usage polic|was flagged|exists risk", re.I
)
_BODY = re.compile(r"b'\{(?:[^'\\]|\\.)*+'")
_WRAPPING = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception ?[-:] )+")


class ProviderError(UnrutError):
    """No retry mends this: a wrong or missing key, an unknown model, an exhausted quota, a malformed request."""


class Rejected(ProviderError):
    """The provider will not take this request. The fault may be in its prompt alone, or in all that the run sends."""


class Unavailable(Exception):
    """The same call may work later.

    `retry_after` is the wait in seconds that the server asked for, and `overloaded` that it said it has too much to do.
    """

    def __init__(
        self, message: str, retry_after: float | None = None, overloaded: bool = False, may_be_billed: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.overloaded = overloaded
        self.may_be_billed = may_be_billed


class ContextOverflow(Exception):
    """The messages do not fit the model's context, or the budget. Shorter ones may."""


class Refused(Exception):
    """The model or its provider will not answer these messages. Others may pass."""

    def __init__(self, message: str, may_be_billed: bool = False) -> None:
        super().__init__(message)
        self.may_be_billed = may_be_billed


def diagnose(error: Exception, endpoint: "Endpoint", *, has_begun: bool = False) -> Exception:
    """Which of these errors it is that LiteLLM has raised, perhaps after the reply `has_begun`."""
    from litellm import exceptions  # LiteLLM has been loaded, since it raised the error.

    error = getattr(error, "original_exception", None) or error  # It wraps those that come in a stream.
    status = getattr(error, "status_code", None)
    said = endpoint.without_secrets(well_formed(str(error))).partition("Traceback (most recent call last)")[0]
    said = said[:_LONGEST_READ]
    detail = clip(" ".join(_message_in(said).split()), 600).rstrip(".")
    retry_after = _retry_after(error, said)

    def explain(what: str, advice: str = "") -> str:
        return f"{endpoint.label} {what}: {detail}. {advice}".rstrip()

    # LiteLLM knows these two by the words of some providers only.
    if isinstance(error, exceptions.ContentPolicyViolationError) or (
        status in (400, 403, 422) and _POLICY.search(said)
    ):
        return Refused(explain("refused the prompt"), may_be_billed=has_begun)
    if has_begun:
        return Unavailable(explain("broke off its reply"), retry_after, status in _OVERLOADED, may_be_billed=True)
    # OpenAI answers 429 to a request that is larger than a whole minute's allowance.
    too_long = status == 413 or (status in (400, 422) and _OVERFLOW.search(said)) or "Request too large for" in said
    if isinstance(error, exceptions.ContextWindowExceededError) or too_long:
        return ContextOverflow(explain("cannot take a prompt this long"))
    if status == 429 and _DAILY_QUOTA.search(said):
        return ProviderError(explain("has no quota left today", "Resume when it has been renewed, or raise it."))
    # Gemini words its per-minute limit as OpenAI does an empty account, but says when to come back.
    if status == 402 or _NO_CREDIT.search(said) or ("exceeded your current quota" in said and retry_after is None):
        account = f"the key in {endpoint.variable}" if endpoint.variable else "these credentials"
        return ProviderError(explain("has no quota left", f"Add credit to the account of {account}."))
    if status in (401, 403) or "API key not valid" in said:  # Gemini says that with a 400.
        kind = Rejected if status == 403 else ProviderError
        return kind(explain(f"denied access ({status})", endpoint.key_advice))
    if status == 404:
        advice = endpoint.retirement or f"Check the name and api_base. {endpoint.key_advice}"
        return ProviderError(explain("was not found (404)", advice))
    # LiteLLM calls whatever it cannot place a connection error, even a provider's package that is not installed.
    if not isinstance(status, int) or any(isinstance(cause, ImportError) for cause in _causes(error)):
        return ProviderError(explain("cannot be called"))
    if 400 <= status < 500 and status not in _TRANSIENT:
        return Rejected(explain(f"rejected the request ({status})", endpoint.retirement or ""))
    what = "is limiting the rate of calls" if status == 429 else "is unavailable"
    return Unavailable(explain(what), retry_after, status in _OVERLOADED, _may_be_billed(error, status))


def _message_in(said: str) -> str:
    """When a stream is refused, LiteLLM quotes the whole body of the answer as a literal of bytes."""
    if body := _BODY.search(said):
        with suppress(ValueError, SyntaxError, LookupError, TypeError):
            return well_formed(str(json.loads(ast.literal_eval(body[0]))["error"]["message"]))
    return _WRAPPING.sub("", said)


def _may_be_billed(error: Exception, status: int) -> bool:
    """Unless the request never arrived, or the server said that it did not carry it out."""
    import aiohttp
    import httpx

    causes = list(_causes(error))
    never_sent = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, ConnectionRefusedError)
    if any(isinstance(cause, never_sent) for cause in causes):
        return False
    # LiteLLM gives a status of 500 to a lost connection too, and to a reply that it cannot read.
    was_answered = status != 500 or any(isinstance(cause, httpx.HTTPStatusError) for cause in causes)
    return status in _TIMED_OUT or not was_answered


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    # LiteLLM raises some errors again from themselves, so a chain can be a loop.
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: Exception, said: str) -> float | None:
    headers = {name.lower(): value for name, value in (getattr(error, "litellm_response_headers", None) or {}).items()}
    value, hint = headers.get("retry-after", ""), _RETRY_HINT.search(said)
    try:
        if hint and not value:
            parts = re.findall(r"([\d.]+) ?([a-z]+)", hint[1].lower())
            seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)
        else:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
