"""Google's generateContent and streamGenerateContent. Fields may be spelled in snake case too, as in any protobuf."""

import base64
import itertools
import json
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_snake

from tests.providers.base import Answer, Provider, Stream, data, require, split, subschemas
from tests.providers.billing import Block, Cache, Prices, block, digest, in_steps
from tests.providers.script import Json, Request, Response, text_of

# https://github.com/googleapis/python-genai, google/genai/types.py: Schema and GenerationConfig
_SCHEMA_FIELDS = {
    *("type", "format", "title", "description", "nullable", "enum", "items", "properties", "required", "any_of"),
    *("min_items", "max_items", "min_length", "max_length", "min_properties", "max_properties", "minimum", "maximum"),
    *("pattern", "example", "default", "property_ordering"),
}
_SETTINGS = {
    *("temperature", "top_p", "top_k", "seed", "candidate_count", "max_output_tokens", "stop_sequences"),
    *("presence_penalty", "frequency_penalty", "thinking_config", "response_modalities"),
    *("response_mime_type", "response_schema", "response_json_schema"),
}
_SKIP = "skip_thought_signature_validator"
_FINISH_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
_STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def _error(status: int, message: str, *details: Json) -> Json:
    error = {"code": status, "message": message, "status": _STATUSES.get(status, "UNAVAILABLE")}
    return {"error": {**error, "details": details} if details else error}


def _quota(period: str, hint: str = "", delay: str | None = None) -> Response:
    # https://github.com/google-gemini/gemini-cli, packages/core/src/utils/googleQuotaErrors.ts, and its issue 8437
    violation = {
        "quotaMetric": "generativelanguage.googleapis.com/generate_content_free_tier_requests",
        "quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier",
        "quotaDimensions": {"location": "global", "model": "gemini-3.8-flash"},
    }
    details = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}]
    details += [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}] if delay else []
    message = (
        "You exceeded your current quota, please check your plan and billing details. For more information on this "
        f"error, head to: https://ai.google.dev/gemini-api/docs/rate-limits.\n{hint}"
    )
    return Response(status=429, body=json.dumps(_error(429, message, *details), indent=2))


class Gemini(Provider):
    name = "gemini/gemini-3.8-flash"
    path = "enerateContent"
    root = "/v1beta"
    prices = Prices(0.75, 3.75, cache_write=1)
    errors = {
        "bad_key": Response("API key not valid. Please pass a valid API key.", status=400),
        "no_model": Response("models/gemini-3.8-flash is not found for API version v1beta.", status=404),
        "no_credit": _quota("Day", "Please retry in 58.2s.", "58s"),
        "rate_limit": _quota("Minute", delay="7s"),
        "brief_rate_limit": _quota("Minute", "Please retry in 612.5ms."),
        "busy": Response("The model is overloaded. Please try again later.", status=503),
        "too_long": Response(
            "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).", status=400
        ),
    }

    def __init__(self) -> None:
        super().__init__()
        self.cache = Cache(least=4_096)

    def is_streamed(self, request: Request) -> bool:
        return request.path.endswith(":streamGenerateContent")

    def check(self, request: Request) -> None:
        body, settings = _fields(request.body), _settings(request.body)
        known = {"contents", "tools", "tool_config", "system_instruction", "generation_config", "safety_settings"}
        for key in (body.keys() - known) | (settings.keys() - _SETTINGS):
            require(False, f'Invalid JSON payload received. Unknown name "{key}": Cannot find field.')
        # The server's own words, as many projects quote them.
        require(-(2**31) <= settings.get("seed", 0) < 2**31, "Invalid value at 'generation_config.seed' (TYPE_INT32)")
        schemas = [settings.get("response_schema"), *(it.get("parameters") for it in _functions(body))]
        for schema in itertools.chain(*map(subschemas, schemas)):
            for key in _fields(schema).keys() - _SCHEMA_FIELDS:
                require(False, f'Invalid JSON payload received. Unknown name "{key}" in a schema: Cannot find field.')
            require(isinstance(schema.get("type", ""), str), "Proto field is not repeating, cannot start list.")
        self._check_calls(request)

    def _check_calls(self, request: Request) -> None:
        turns = [[_fields(part) for part in content["parts"]] for content in request.messages]
        require(turns and all(turns), "contents.parts must not be empty.")
        for said, answer in itertools.pairwise([[], *turns, []]):
            require(
                sum("function_call" in it for it in said) == sum("function_response" in it for it in answer),
                "The number of function response parts must be equal to the number of function call parts.",
            )
        # https://ai.google.dev/gemini-api/docs/thought-signatures: the first call of each step in the current turn
        prompts = [
            place
            for place, parts in enumerate(turns)
            if request.messages[place].get("role") != "model" and any("text" in part for part in parts)
        ]
        for place, parts in enumerate(turns):
            if first := next((part for part in parts if "function_call" in part), None):
                call, given = first["function_call"], first.get("thought_signature")
                is_current = place > max(prompts, default=-1)
                require(given or not is_current, "Function call is missing a thought_signature in functionCall parts.")
                skipped = given in (None, _SKIP, base64.b64encode(_SKIP.encode()).decode())
                require(skipped or given == _signature(call["name"]), "Corrupted thought signature.")
                if skipped:
                    self.account.lost_reasoning.append((request.index, call.get("id", call["name"])))

    def blocks(self, request: Request) -> list[Block]:
        body = _fields(request.body)
        contents = [body.get("system_instruction") or {"parts": []}, *request.messages]
        parts = [part for content in contents for part in content["parts"]]
        return in_steps([block("", text_of(it) or it) for it in (*_functions(body), *parts)], 128)

    def output_limit(self, body: Json) -> int | None:
        return _settings(body).get("max_output_tokens")

    def whole(self, request: Request, answer: Answer, usage: bool) -> Json:
        charge = answer.charge
        counts = {
            "promptTokenCount": charge.input,
            "candidatesTokenCount": charge.output - charge.reasoning,
            "thoughtsTokenCount": charge.reasoning,
            "cachedContentTokenCount": charge.cache_read,
            "totalTokenCount": charge.input + charge.output,
        }
        reply = {"modelVersion": self.name.partition("/")[2], "responseId": f"scripted-{request.index}"}
        reply |= {"usageMetadata": {key: count for key, count in counts.items() if count}} if usage else {}
        # https://github.com/googleapis/googleapis, google/ai/generativelanguage/v1beta/generative_service.proto
        if answer.finish_reason == "refusal":
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, **reply}

        shown = _fields(_settings(request.body).get("thinking_config")).get("include_thoughts")
        parts: list[Json] = [{"text": answer.reasoning, "thought": True}] if shown and answer.reasoning else []
        parts += [{"text": answer.text}] if answer.text else []
        for number, call in enumerate(answer.calls):
            signed = {} if number else {"thoughtSignature": _signature(call.name)}
            parts.append(
                {"functionCall": {"id": call.id, "name": call.name, "args": json.loads(call.arguments)}, **signed}
            )
        finish_reason = _FINISH_REASONS.get(answer.finish_reason, "STOP")
        return {"candidates": [_candidate(parts, finishReason=finish_reason)], **reply}

    def stream(self, request: Request, whole: Json, pieces: int) -> Stream | None:
        error = data(_error(503, "The model is overloaded. Please try again later."))
        stream = Stream([], [], [data(whole)], error, "\n")
        if "candidates" not in whole:
            return stream
        (candidate,) = whole["candidates"]
        head = {key: whole[key] for key in ("modelVersion", "responseId")}
        parts = [
            piece
            for part in candidate["content"].get("parts", ())
            for piece in ([{**part, "text": it} for it in split(part["text"], pieces)] if "text" in part else [part])
        ]
        last = {**whole, "candidates": [_candidate([{"text": ""}], finishReason=candidate["finishReason"])]}
        content = [data({"candidates": [_candidate([part])], **head}) for part in parts]
        return replace(stream, content=content, closing=[data(last)])

    def error(self, status: int, message: str) -> Json:
        return _error(status, message)


def _fields(message: Json | None) -> Json:
    return {to_snake(key): value for key, value in (message or {}).items()}


def _settings(body: Json) -> Json:
    return _fields(_fields(body).get("generation_config"))


def _functions(body: Json) -> list[Json]:
    return [function for tool in body.get("tools", ()) for function in _fields(tool)["function_declarations"]]


def _signature(name: str) -> str:
    return base64.b64encode(digest(name).encode()).decode()


def _candidate(parts: list[Json], **more: Any) -> Json:
    return {"content": {"role": "model", **({"parts": parts} if parts else {})}, "index": 0, **more}
