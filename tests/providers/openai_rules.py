"""What OpenAI's two APIs share."""

from collections.abc import Iterable

from tests.providers.base import require, subschemas
from tests.providers.billing import Cache, Charge, Prices
from tests.providers.script import Json, Request, Response

MODEL = "gpt-6-luna"
PRICES = Prices(0.1, 0.5)


def new_cache() -> Cache:
    """From GPT-5.6 on, a prefix is kept only at a breakpoint, and one is implied at the end of the last message.

    So a constant start with a changing end is never found, unless it has a `prompt_cache_breakpoint`.
    """
    # https://developers.openai.com/api/docs/guides/prompt-caching, and PromptCacheOptions in the openai package
    return Cache(least=1_024, lifetime=1_800)


def implies_breakpoint(body: Json) -> bool:
    return (body.get("prompt_cache_options") or {}).get("mode") != "explicit"


def cache_details(charge: Charge) -> Json:
    return {"cached_tokens": charge.cache_read, "cache_write_tokens": charge.cache_write}


def error(message: str, kind: str = "invalid_request_error", code: str | None = None) -> Json:
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


ERRORS = {
    "bad_key": Response(status=401, body=error("Incorrect API key provided: sk-***.", code="invalid_api_key")),
    "no_model": Response(
        status=404,
        body=error(f"The model `{MODEL}` does not exist or you do not have access to it.", code="model_not_found"),
    ),
    "no_credit": Response(
        status=429,
        body=error(
            "You exceeded your current quota, please check your plan and billing details.",
            "insufficient_quota",
            "insufficient_quota",
        ),
    ),
    "rate_limit": Response(
        status=429,
        headers={"Retry-After": "7"},
        body=error("Rate limit reached on tokens per min. Please try again in 7s.", "tokens", "rate_limit_exceeded"),
    ),
    "busy": Response(status=503, body=error("The engine is currently overloaded.", "server_error")),
    "too_long": Response(
        status=400, body=error("Your input exceeds the context window of this model.", code="context_length_exceeded")
    ),
    "flagged": Response(
        status=400,
        body=error(
            "Invalid prompt: your prompt was flagged as potentially violating our usage policy.", code="invalid_prompt"
        ),
    ),
}


def check_parameters(body: Json, known: Iterable[str], effort: str | None) -> None:
    for key in body.keys() - {*known, "stream"}:
        require(False, f"Unknown parameter: '{key}'.")
    require(body["model"] == MODEL, f"The model `{body['model']}` does not exist.", 404)
    # LiteLLM, llms/openai/chat/gpt_reasoning_transformation.py and llms/openai/responses/transformation.py
    for key in ("temperature", "top_p"):
        allowed = effort == "none" or body.get(key, 1) == 1
        require(allowed, f"Unsupported parameter: '{key}' is not supported with this model.")


def check_format(request: Request, kind: str | None, spec: Json) -> None:
    # The openai package, types/shared_params/response_format_json_object.py and response_format_json_schema.py
    require(kind != "json_object" or "json" in request.text.lower(), "The input must contain the word 'json'.")
    if kind == "json_schema":
        name = spec.get("name", "")
        require(name.replace("-", "_").isidentifier() and len(name) <= 64, "Invalid 'json_schema.name'.")
        check_schema(spec, "schema")


def check_schema(spec: Json, key: str) -> None:
    # https://developers.openai.com/api/docs/guides/structured-outputs, and the openai package, lib/_pydantic.py
    if not spec.get("strict"):
        return
    invalid = f"Invalid schema for '{spec['name']}':"
    require(spec[key].get("type") == "object", f"{invalid} schema must be a JSON Schema of 'type: \"object\"'.")
    for schema in subschemas(spec[key]):
        require(not schema.keys() & {"oneOf", "allOf", "not"}, f"{invalid} only 'anyOf' is permitted.")
        require("$ref" not in schema or len(schema) == 1, f"{invalid} $ref cannot have keywords.")
        if schema.get("type") == "object":
            closed = schema.get("additionalProperties") is False
            require(closed, f"{invalid} 'additionalProperties' is required to be supplied and to be false.")
            complete = set(schema.get("required", ())) == set(schema.get("properties", ()))
            require(complete, f"{invalid} 'required' is required to be an array including every key in properties.")
