"""Where a hosted model is reached and with which key, and how to speak of both without giving the key away."""

import os
import re
from dataclasses import dataclass, field
from typing import Self

from unrut.core.config import ModelConfig
from unrut.models.catalog import look_up
from unrut.models.errors import ProviderError
from unrut.models.library import load_litellm

# OpenAI's client refuses to start without a key, even for a server that wants none.
_PLACEHOLDER = "no-key"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_URL_QUERY = re.compile(r"(https?://[^\s?]*)\?\S*")
_HIDDEN = "[hidden]"


@dataclass(frozen=True)
class Endpoint:
    label: str
    """The model and its server, for messages."""
    variable: str | None
    """The variable that the key comes from, or should. None where it is one of several that LiteLLM reads."""
    key: str | None = field(repr=False)
    """None leaves the credentials to LiteLLM."""

    @classmethod
    def of(cls, model: ModelConfig) -> Self:
        listing = look_up(model.name)
        prefix = listing.provider.upper().removesuffix("_CHAT")
        own_server = model.api_base or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
        server = own_server or listing.api_base or f"{listing.provider}'s usual endpoint"
        label = f"{model.name} at {_bare_urls(server)}"

        variable = model.api_key_env or _usual_variable(model.name, prefix)
        if variable is None:
            return cls(label, None, None)
        # A key that was pasted or read from a file often ends in a line break, which no header may hold.
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise ProviderError(f"{label}: {variable} holds characters that no key has. Set it again.")
            return cls(label, variable, key)
        if own_server and not model.api_key_env:
            return cls(label, variable, _PLACEHOLDER)
        raise ProviderError(f"{label} needs a key, and {variable} is not set. Set it, or name another in api_key_env.")

    @property
    def key_advice(self) -> str:
        if self.variable is None:
            return "Check the provider's credentials, or name the variable that holds its key in api_key_env."
        if self.key == _PLACEHOLDER:
            return f"No key was sent. Set {self.variable}, or name another variable in api_key_env."
        return f"Check the key in {self.variable}."

    def without_key(self, text: str) -> str:
        return text.replace(self.key, _HIDDEN) if self.key and _is_secret(self.key) else text

    def without_secrets(self, text: str) -> str:
        """For errors, which may quote a URL, or credentials that LiteLLM found by itself."""
        text = self.without_key(text)
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name) and _is_secret(value):
                text = text.replace(value, _HIDDEN)
        return _bare_urls(text)


def _usual_variable(name: str, prefix: str) -> str | None:
    if (variable := f"{prefix}_API_KEY") in os.environ:
        return variable
    report = load_litellm().validate_environment(name)
    missing: list[str] = [] if report["keys_in_environment"] else report["missing_keys"]
    # Cloud providers list other variables too, and have ways to sign in that need none of them.
    return missing[-1] if missing and all(each.endswith("_API_KEY") for each in missing) else None


def _is_secret(key: str) -> bool:
    """Keyless servers are given words such as `ollama` or `anything`, which a reply may well contain."""
    return len(key) >= (16 if key.isalpha() else 8)


def _bare_urls(text: str) -> str:
    return _URL_QUERY.sub(r"\1", _URL_CREDENTIALS.sub("", text))
