"""How a hosted model is reached: LiteLLM, what it lists of the model, the server, and the key."""

import functools
import logging
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Self

from unrut.core.config import ModelConfig
from unrut.core.config.params import filled_in, secret_variables_in, variables_in
from unrut.core.errors import ConfigError
from unrut.core.machine import collections_paused
from unrut.models.errors import ProviderError

_SETTINGS = {
    # Each of these is otherwise downloaded, some of them during the import.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    # In any other mode the import loads the nearest .env into this process.
    "LITELLM_MODE": "PRODUCTION",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


# OpenAI's client refuses to start without a key, even for a server that wants none.
_PLACEHOLDER = "no-key"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_URL_QUERY = re.compile(r"(https?://[^\s?]*)\?\S*")
_HIDDEN = "[hidden]"

_SERVE_CLAUDE = ("anthropic", "bedrock", "vertex_ai", "azure_ai", "openrouter")
_TAKE_SCHEMAS = ("openai", "azure", "gemini", "vertex_ai", "xai")


@functools.cache
def load_litellm() -> ModuleType:
    """LiteLLM, set up so that it contacts nothing unasked and prints nothing.

    Call this before any other import from `litellm`. The first call takes seconds.
    """
    os.environ.update(_SETTINGS)
    with collections_paused():
        import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    if "LITELLM_LOG" not in os.environ:
        # Failures reach the user as our own errors, with keys removed. LiteLLM's log would repeat them raw.
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    # LiteLLM's own types for Anthropic's replies set this off, and no user can act on it.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier", module="pydantic")
    return litellm


@dataclass(frozen=True)
class Listing:
    route: str
    """The name to give to LiteLLM."""
    provider: str
    api_base: str | None
    parameters: frozenset[str]
    entry: Mapping[str, Any]
    """Its prices, limits and abilities. It is empty if LiteLLM's table lacks the model."""
    is_claude: bool

    @property
    def caches_on_request(self) -> bool:
        """Whether a prompt is cached only as far as it is marked. Other providers find what repeats by themselves."""
        if self.is_claude:
            return self.provider in _SERVE_CLAUDE and bool(self.entry.get("supports_prompt_caching", not self.entry))
        return self.provider in ("openai", "azure") and bool(self.entry.get("supports_prompt_cache_breakpoint"))

    @property
    def keeps_to_a_schema(self) -> bool:
        """By the provider's own means. Elsewhere LiteLLM forces a tool call, which rules out reasoning."""
        if (native := self.entry.get("supports_native_structured_output")) is not None:
            return bool(native)
        is_native = self.provider == "openrouter" or (self.provider in _TAKE_SCHEMAS and not self.is_claude)
        return is_native and bool(self.entry.get("supports_response_schema", self.provider == "openrouter"))

    @property
    def has_json_mode(self) -> bool:
        """It keeps to JSON, though not to a schema."""
        return self.provider == "deepseek"

    @property
    def reports_its_cost(self) -> bool:
        return self.provider == "openrouter"


def listing_of(model: ModelConfig) -> Listing:
    base = model.params.get("base_model")
    return look_up(model.name, base if isinstance(base, str) else None)


@functools.cache
def look_up(name: str, base_model: str | None = None) -> Listing:
    """What LiteLLM knows of a hosted model without asking anyone. `base_model` is the one behind a deployment."""
    litellm = load_litellm()
    # On the route for Ollama's completions LiteLLM flattens the chat, and never reports that a reply was cut off.
    route = re.sub(r"^ollama/", "ollama_chat/", name)
    try:
        model, provider, _, api_base = litellm.get_llm_provider(route)
    except litellm.BadRequestError:
        raise ConfigError(
            f'The model name "{name}" does not say who serves it. Put the provider in front, as in "openai/gpt-6-luna" '
            f'or "ollama_chat/llama3.2". For an OpenAI-style server, write "openai/{name}" and set api_base. '
            f'To run a Hugging Face model here, write "local/{name}".'
        ) from None
    model = (base_model or model).removeprefix("responses/")
    parameters = frozenset(litellm.get_supported_openai_params(model, provider) or ())
    entry = _entry(litellm, provider, model) or litellm.model_cost.get(base_model, {})
    return Listing(route, provider, api_base, parameters, entry, is_claude="claude" in model.lower())


def _entry(litellm: ModuleType, provider: str, model: str) -> Mapping[str, Any]:
    # Not `get_model_info`: for some providers it goes to the network, and it reports a missing price as zero.
    names = litellm.utils.get_potential_model_names(model, provider)
    forms = ("combined_model_name", "split_model", "combined_stripped_model_name", "stripped_model_name")
    entries = (litellm.model_cost.get(names[form], {}) for form in forms)
    return next((it for it in entries if it.get("litellm_provider", "").startswith(provider.removesuffix("_chat"))), {})


@dataclass(frozen=True)
class Endpoint:
    """Where a model is reached and with which key, and how to speak of both without giving the key away."""

    model: ModelConfig
    label: str
    """The model and its server, for messages."""
    variable: str | None
    """The variable that the key comes from, or should. None where it is one of several that LiteLLM reads."""
    key: str | None = field(repr=False)
    """None leaves the credentials to LiteLLM."""

    @classmethod
    def of(cls, model: ModelConfig) -> Self:
        listing = listing_of(model)
        prefix = listing.provider.upper().removesuffix("_CHAT")
        own_server = model.api_base or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
        server = own_server or listing.api_base or f"{listing.provider}'s usual endpoint"
        label = f"{model.name} at {_bare_urls(server)}"
        for name in variables_in(model.params):
            if not _value_of(name):
                raise ProviderError(f"{label} has {name} in its params, and that variable is not set.")

        variable = model.api_key_env or _usual_variable(model.name, prefix)
        if variable is None:
            return cls(model, label, None, None)
        if key := _value_of(variable):
            if not (key.isascii() and key.isprintable()):
                raise ProviderError(f"{label}: {variable} holds characters that no key has. Set it again.")
            return cls(model, label, variable, key)
        if own_server and not model.api_key_env:
            return cls(model, label, variable, _PLACEHOLDER)
        raise ProviderError(f"{label} needs a key, and {variable} is not set. Set it, or name another in api_key_env.")

    @property
    def arguments(self) -> dict[str, Any]:
        """What LiteLLM needs to make exactly one try here, and the user's own parameters."""
        model = self.model
        own = {"api_base": model.api_base, "api_key": self.key, "timeout": model.timeout, "max_retries": 0}
        return own | dict(filled_in(model.params, _value_of))

    @property
    def retirement(self) -> str | None:
        """What to say if LiteLLM's table gives a date on which its provider ends the model."""
        entry = listing_of(self.model).entry
        if not (date := entry.get("deprecation_date")):
            return None
        successor = f" Its successor is {entry['successor_model']}." if entry.get("successor_model") else ""
        return f"LiteLLM lists {self.model.name} as retired from {date}.{successor}"

    @property
    def key_advice(self) -> str:
        if self.variable is None:
            return "Check the provider's credentials, or name the variable that holds its key in api_key_env."
        if self.key == _PLACEHOLDER:
            return f"No key was sent. Set {self.variable}, or name another variable in api_key_env."
        return f"Check the key in {self.variable}."

    def without_key(self, text: str) -> str:
        # A header's value may be "Bearer" and then the secret.
        named = (_value_of(name).rpartition(" ")[2] for name in secret_variables_in(self.model.params))
        for key in filter(_is_secret, (self.key or "", *named)):
            text = text.replace(key, _HIDDEN)
        return text

    def without_secrets(self, text: str) -> str:
        """For errors, which may quote a URL, or credentials that LiteLLM found by itself."""
        text = self.without_key(text)
        for name, value in environment().items():
            if _SECRET_NAME.search(name) and _is_secret(value):
                text = text.replace(value, _HIDDEN)
        return _bare_urls(text)


def environment() -> dict[str, str]:
    """`os.environ.items()` fails if another thread removes a variable meanwhile, as a run that leaves Ray does."""
    return {name: value for name in os.environ if (value := os.environ.get(name)) is not None}


def _value_of(variable: str) -> str:
    """A key that was pasted or read from a file often ends in a line break, which no header may hold."""
    return os.environ.get(variable, "").strip()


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
