"""The credentials that go from this machine to the nodes that call a run's models."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from unrut.core.config import Config, ModelConfig
from unrut.core.config.params import variables_in
from unrut.models.providers import environment, look_up

_GOOGLE_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
_VERTEX_FILE = "VERTEXAI_CREDENTIALS"
# Most providers' variables start with the first word of their name.
_OTHER_PREFIXES = {
    "BEDROCK": ("AWS_",),
    "SAGEMAKER": ("AWS_",),
    "VERTEX": ("VERTEXAI_", _GOOGLE_FILE, "GOOGLE_CLOUD_PROJECT"),
    "GEMINI": ("GOOGLE_API_KEY",),
    "TOGETHER": ("TOGETHERAI_",),
    "PERPLEXITY": ("PERPLEXITYAI_",),
    "HUGGINGFACE": ("HF_TOKEN",),
}
# The kinds of Google's files that work on any machine. The others may point to a token or a program on this one.
_PORTABLE = ("service_account", "authorized_user")
_NAMES_A_FILE = re.compile(r".*_(FILE|PATH|BUNDLE|CREDENTIALS)")
_NAMES_A_PROFILE = re.compile(r"AWS_(DEFAULT_)?PROFILE(_NAME)?")
_OF_THIS_CONTAINER = "AWS_CONTAINER_"


def keys_for(config: Config) -> dict[str, str]:
    """The variables that a run's models need. Of this machine's environment, only they go to other nodes."""
    models = [model for model in (*config.models, config.instrument.embedder) if model]
    named = {name for model in models for name in model.variables}
    prefixes = tuple(prefix for model in models for prefix in _prefixes(model))
    keys = {
        name: value
        for name, value in environment().items()
        if name in named or (name.startswith(prefixes) and not name.startswith(_OF_THIS_CONTAINER))
    }
    # LiteLLM takes the text of Google's file in place of its path, so it need not be written to any node's disk.
    in_params = variables_in({"all": [model.params.get("vertex_credentials") for model in models]})
    for name in keys.keys() & {_VERTEX_FILE, *in_params}:
        keys[name] = _portable_text(keys[name]) or keys[name]
    if _VERTEX_FILE not in keys and (text := _portable_text(keys.get(_GOOGLE_FILE, ""))):
        keys[_VERTEX_FILE] = text
        del keys[_GOOGLE_FILE]
    return keys


def take_keys(keys: Mapping[str, str]) -> list[str]:
    """Set another machine's `keys` in this process. Returns a note for each that means nothing here, and is left out.

    Such a variable would hide the credentials that this node has of its own, such as its role.
    """
    keys = {name: value for name, value in keys.items() if os.environ.get(name) != value}
    left_out = {name for name, value in keys.items() if _NAMES_A_FILE.fullmatch(name) and _is_missing(value)}
    notes = [_note(name, "file") for name in sorted(left_out)]
    if "AWS_WEB_IDENTITY_TOKEN_FILE" in left_out:
        left_out |= {"AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME"}
    profiles = {name for name in keys if _NAMES_A_PROFILE.fullmatch(name)}
    os.environ.update({name: value for name, value in keys.items() if name not in left_out | profiles})
    for name in sorted(profiles):  # Last, since the others may say where the profiles are.
        if keys[name] in _aws_profiles():
            os.environ[name] = keys[name]
        else:
            notes.append(_note(name, "profile"))
    return notes


def _prefixes(model: ModelConfig) -> tuple[str, ...]:
    if model.local:
        return ("HF_TOKEN",)
    provider = model.name.partition("/")[0] if "/" in model.name else look_up(model.name).provider
    word = provider.upper().partition("_")[0]
    return (f"{word}_", *_OTHER_PREFIXES.get(word, ()))


def _portable_text(path: str) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if Path(path).is_file() and json.loads(text := Path(path).read_text(encoding="utf-8"))["type"] in _PORTABLE:
            return text
    return None


def _is_missing(value: str) -> bool:
    """A value that is no path may be the credentials themselves."""
    return value.startswith(("/", "~/")) and not os.access(Path(value).expanduser(), os.R_OK)


def _aws_profiles() -> list[str]:
    from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]
    from botocore.session import Session  # type: ignore[import-untyped]

    try:
        return list(Session().available_profiles)
    except BotoCoreError:
        return []


def _note(name: str, what: str) -> str:
    return (
        f"{name} names a {what} that a node of the cluster does not have, so that node does without it and uses any "
        f"credentials of its own. To use yours, put the {what} on every node, or set the keys themselves in variables."
    )
