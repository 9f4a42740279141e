"""`model.params`: what is passed on to LiteLLM. It is stored with the run, so a secret is only named in it."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, JsonValue
from pydantic.alias_generators import to_snake

_SHORTEST_SECRET = 8
_FROM_VARIABLE = "os.environ/"
_SECRET_NAME = re.compile(
    r"(^|[-_])((?<!cache_)(api)?key|secret|password|(?<!os_)token|auth|authorization|credentials|cookie)$", re.I
)
_SECRET_VALUE = re.compile(r"(Bearer|Basic) \S+$|sk-[\w-]{16}|https?://[^/\s]*@")

# Each of these would let a call cost more than was reserved for it, or has a setting of its own.
_TAKEN = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"), "set max_tokens"),
    **dict.fromkeys(("num_retries", "max_retries"), "set retries"),
    **dict.fromkeys(("api_base", "base_url"), "set api_base"),
    **dict.fromkeys(("n", "best_of"), "set cohort.size"),
    **dict.fromkeys(("messages", "tools"), "unrut writes those"),
    "model": "set name",
    "api_key": "name its variable in api_key_env",
    "timeout": "set timeout",
    "fallbacks": "set fallbacks",
}


def _checked(params: dict[str, JsonValue]) -> dict[str, JsonValue]:
    body = params.get("extra_body")
    for name in (*params, *(body if isinstance(body, dict) else ())):
        if name in _TAKEN:
            raise ValueError(f'"{name}" cannot be given in params; {_TAKEN[name]}')
    for name, text in _texts(params):
        if not text.startswith(_FROM_VARIABLE) and _is_a_secret(name, text):
            raise ValueError(
                f'params are stored with the run, so "{name}" may hold no secret; '
                f'put all of its value in a variable, and write "{_FROM_VARIABLE}NAME"'
            )
    return params


Params = Annotated[dict[str, JsonValue], AfterValidator(_checked)]


def variables_in(params: Params) -> list[str]:
    return [name for _, name in _named(params)]


def secret_variables_in(params: Params) -> list[str]:
    """Any other may hold a plain word, which a reply is free to use."""
    in_headers = variables_in({key: value for key, value in params.items() if key.endswith("headers")})
    return [name for key, name in _named(params) if name in in_headers or _names_a_secret(key) or _names_a_secret(name)]


def filled_in(value: Any, read: Callable[[str], str]) -> Any:
    """A copy in which each variable's name is replaced by what `read` gives for it."""
    if isinstance(value, dict):
        return {key: filled_in(it, read) for key, it in value.items()}
    if isinstance(value, list):
        return [filled_in(it, read) for it in value]
    is_named = isinstance(value, str) and value.startswith(_FROM_VARIABLE)
    return read(value.removeprefix(_FROM_VARIABLE)) if is_named else value


def _named(params: Params) -> list[tuple[str, str]]:
    """Each variable, after the key that it stands under."""
    return [(key, text.removeprefix(_FROM_VARIABLE)) for key, text in _texts(params) if text.startswith(_FROM_VARIABLE)]


def _is_a_secret(key: str, text: str) -> bool:
    return (_names_a_secret(key) and len(text) >= _SHORTEST_SECRET) or bool(_SECRET_VALUE.match(text))


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(to_snake(name)))


def _texts(value: JsonValue, name: str = "") -> Iterator[tuple[str, str]]:
    """At any depth, each with its key."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, it in value.items():
            yield from _texts(it, key)
    elif isinstance(value, list):
        for it in value:
            yield from _texts(it, name)
