"""OpenAI's Responses API, with a model that reasons. It stores nothing, as for an account with no data retention."""

import itertools
from dataclasses import replace

from tests.providers import openai_rules as rules
from tests.providers.base import Answer, Provider, Stream, event, require, split
from tests.providers.billing import Block, block, digest
from tests.providers.script import Json, Request, text_of

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class OpenAIResponses(Provider):
    name = f"openai/responses/{rules.MODEL}"
    path = "/responses"
    prices = rules.PRICES
    errors = rules.ERRORS

    def __init__(self, *, strict: bool = True) -> None:
        super().__init__(strict=strict)
        self.cache = rules.new_cache()

    def check(self, request: Request) -> None:
        from openai.types.responses.response_create_params import ResponseCreateParamsBase

        body = request.body
        effort = (body.get("reasoning") or {}).get("effort")
        rules.check_parameters(body, ResponseCreateParamsBase.__annotations__, effort)
        # The openai package, types/responses/response_create_params.py
        require("include_usage" not in (body.get("stream_options") or {}), "Unknown parameter: 'include_usage'.")
        # LiteLLM, llms/openai/responses/transformation.py
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': expected a value >= 16.")
        given = (body.get("text") or {}).get("format") or {}
        rules.check_format(request, given.get("type"), given)
        for tool in body.get("tools", ()):
            rules.check_schema(tool, "parameters")
        self._check_calls(request.messages)
        self._check_reasoning(request)

    def _check_calls(self, items: list[Json]) -> None:
        # https://github.com/smallmain/vscode-unify-chat-provider/pull/117
        calls, outputs = (
            {item["call_id"] for item in items if item.get("type") == kind}
            for kind in ("function_call", "function_call_output")
        )
        require(outputs <= calls, f"No tool call found for function call output with call_id {outputs - calls}.")
        require(calls <= outputs, f"No tool output found for function call {calls - outputs}.")

    def _check_reasoning(self, request: Request) -> None:
        seen = set()
        for item, following in itertools.pairwise([*request.messages, {"role": "user"}]):
            if item.get("type") == "reasoning":
                seen.add(key := item.get("id"))
                # The openai package, types/responses/response_reasoning_item_param.py
                require("summary" in item, "Missing required parameter: 'summary'.")
                # https://github.com/vercel/ai/issues/7543
                gone = f"Item with id '{key}' not found. Items are not persisted when `store` is set to false."
                require(item.get("encrypted_content"), gone, 404)
                require(item["encrypted_content"] == digest(key), "The encrypted content could not be verified.")
                # https://github.com/openai/openai-agents-python/issues/1611
                require(
                    following.get("type") == "function_call" or following.get("role") == "assistant",
                    f"Item '{key}' of type 'reasoning' was provided without its required following item.",
                )
            elif item.get("type") == "function_call":
                own = f"rs_{item['call_id'].removeprefix('call_').partition('_')[0]}"
                # https://github.com/agno-agi/agno/issues/9960
                require(
                    own in seen or "id" not in item or item["call_id"] not in self._reasoned,
                    f"Item '{item.get('id')}' was provided without its required 'reasoning' item.",
                )
                self.note_reasoning(request, item["call_id"], own in seen)

    def blocks(self, request: Request) -> list[Block]:
        blocks = [block("tool", tool) for tool in request.body.get("tools", ())]
        blocks.append(block("system", request.body.get("instructions") or ""))
        for item in request.messages:
            role, content = item.get("role", "tool"), item.get("content") or item.get("output") or [item]
            for part in [{"text": content}] if isinstance(content, str) else content:
                blocks.append(block(role, text_of(part) or part, "prompt_cache_breakpoint" in part))
        last = blocks.pop()
        return [*blocks, replace(last, breakpoint=last.breakpoint or rules.implies_breakpoint(request.body))]

    def output_limit(self, body: Json) -> int | None:
        return body.get("max_output_tokens")

    def whole(self, request: Request, answer: Answer, usage: bool) -> Json:
        charge, incomplete = answer.charge, _INCOMPLETE.get(answer.finish_reason)
        counts = {
            "input_tokens": charge.input,
            "input_tokens_details": rules.cache_details(charge),
            "output_tokens": charge.output,
            "output_tokens_details": {"reasoning_tokens": charge.reasoning},
            "total_tokens": charge.input + charge.output,
        }
        return {
            "id": f"resp_{request.index}",
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": "incomplete" if incomplete else "completed",
            "incomplete_details": incomplete and {"reason": incomplete},
            "error": None,
            "output": _output(request, answer),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": request.body.get("tools", []),
            "usage": counts if usage else None,
        }

    def stream(self, request: Request, whole: Json, pieces: int) -> Stream | None:
        if "output" not in whole:
            return None
        numbers = itertools.count()

        def numbered(kind: str, fields: Json) -> str:
            return event(f"response.{kind}", sequence_number=next(numbers), **fields)

        begun = {**whole, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        opening = [numbered(kind, {"response": begun}) for kind in ("created", "in_progress")]
        content = [numbered(*it) for index, item in enumerate(whole["output"]) for it in _events(index, item, pieces)]
        closing = [numbered(whole["status"], {"response": whole})]
        failed = {**begun, "status": "failed", "error": {"code": "server_error", "message": "An error occurred."}}
        return Stream(opening, content, closing, numbered("failed", {"response": failed}), ": keep-alive\n\n")

    def error(self, status: int, message: str) -> Json:
        return rules.error(message, "invalid_request_error" if status < 500 else "server_error")


def _output(request: Request, answer: Answer) -> list[Json]:
    items: list[Json] = []
    if answer.reasoning:
        shown = (request.body.get("reasoning") or {}).get("summary")
        summary = [{"type": "summary_text", "text": answer.reasoning}] if shown else []
        key = f"rs_{request.index}"
        items.append({"type": "reasoning", "id": key, "summary": summary, "encrypted_content": digest(key)})
    message = {"type": "message", "id": f"msg_{request.index}", "role": "assistant", "status": "completed"}
    if answer.finish_reason == "refusal":
        items.append({**message, "content": [{"type": "refusal", "refusal": answer.text or "I can't help with that."}]})
    elif answer.text:
        items.append({**message, "content": [{"type": "output_text", "text": answer.text, "annotations": []}]})
    for call in answer.calls:
        ids = {"id": call.id.replace("call_", "fc_"), "call_id": call.id}
        items.append({"type": "function_call", **ids, "name": call.name, "arguments": call.arguments})
    return items


def _events(index: int, item: Json, pieces: int) -> list[tuple[str, Json]]:
    at = {"output_index": index, "item_id": item["id"]}

    def text(kind: str, field: str, whole: str, where: Json) -> list[tuple[str, Json]]:
        deltas = [(f"{kind}.delta", {**where, "delta": piece}) for piece in split(whole, pieces)]
        return [*deltas, (f"{kind}.done", {**where, field: whole})]

    def parts(kind: str, listed: list[Json], place: str) -> list[tuple[str, Json]]:
        events = []
        for number, part in enumerate(listed):
            where, field = {**at, place: number}, "refusal" if part["type"] == "refusal" else "text"
            events.append((f"{kind}.added", {**where, "part": {**part, field: ""}}))
            events += text(part["type"].replace("summary", "reasoning_summary"), field, part[field], where)
            events.append((f"{kind}.done", {**where, "part": part}))
        return events

    if item["type"] == "function_call":
        empty, inner = {"arguments": ""}, text("function_call_arguments", "arguments", item["arguments"], at)
    elif item["type"] == "reasoning":
        # The openai package warns that only the finished item has all of its encrypted content.
        empty = {"summary": [], "encrypted_content": item["encrypted_content"][:4]}
        inner = parts("reasoning_summary_part", item["summary"], "summary_index")
    else:
        empty, inner = {"content": [], "status": "in_progress"}, parts("content_part", item["content"], "content_index")
    added = ("output_item.added", {"output_index": index, "item": {**item, **empty}})
    return [added, *inner, ("output_item.done", {"output_index": index, "item": item})]
