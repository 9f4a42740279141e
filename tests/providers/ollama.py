"""Ollama's own chat API. It rejects no prompt for its length: the model just sees less of it."""

import json

from tests.providers.base import Answer, Provider, Stream, require, split
from tests.providers.billing import Block, block
from tests.providers.script import Json, Request, Response, text_of

# https://github.com/ollama/ollama, docs/context-length.mdx
_DEFAULT_CONTEXT = 4_096
_MODELS_CONTEXT = 40_960


class Ollama(Provider):
    name = "ollama_chat/qwen3:8b"
    path = "/api/chat"
    root = ""
    errors = {
        "no_model": Response("model 'qwen3:8b' not found", status=404),
        "busy": Response("server busy, please try again.  maximum pending requests exceeded", status=503),
    }

    def __init__(self, *, strict: bool = True) -> None:
        super().__init__(strict=strict)
        self.cut: list[int] = []
        """The index of each request whose prompt was cut."""

    def describe(self, path: str) -> Json | None:
        facts = {"general.architecture": "qwen3", "qwen3.context_length": _MODELS_CONTEXT} if self.strict else {}
        return {"template": "", "model_info": facts} if path.endswith("/api/show") else None

    def is_streamed(self, request: Request) -> bool:
        return request.body.get("stream", True)

    def check(self, request: Request) -> None:
        # api/types.go: a message's content is a string.
        plain = all(isinstance(message.get("content") or "", str) for message in request.messages)
        require(plain, "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string")

    def blocks(self, request: Request) -> list[Block]:
        # server/prompt.go and llm/llama_server.go
        context = min(request.body.get("options", {}).get("num_ctx", _DEFAULT_CONTEXT), _MODELS_CONTEXT)
        blocks = [block("", it) for it in (*request.body.get("tools", ()), *map(text_of, request.messages))]
        if sum(each.tokens for each in blocks) <= context:
            return blocks
        self.cut.append(request.index)
        return [Block(None, context)]

    def output_limit(self, body: Json) -> int | None:
        return body.get("options", {}).get("num_predict")

    def whole(self, request: Request, answer: Answer, usage: bool) -> Json:
        calls = [
            {"id": call.id, "function": {"index": index, "name": call.name, "arguments": json.loads(call.arguments)}}
            for index, call in enumerate(answer.calls)
        ]
        extras = {key: value for key, value in (("thinking", answer.reasoning), ("tool_calls", calls)) if value}
        return {
            "model": request.body["model"],
            "message": {"role": "assistant", "content": answer.text or "", **extras},
            "done": True,
            "done_reason": "length" if answer.finish_reason == "length" else "stop",
            **({"prompt_eval_count": answer.charge.input, "eval_count": answer.charge.output} if usage else {}),
        }

    def stream(self, request: Request, whole: Json, pieces: int) -> Stream | None:
        if "message" not in whole:
            return None
        empty = {"role": "assistant", "content": ""}
        keys = ("thinking", "content", "tool_calls")
        parts = [{**empty, key: piece} for key in keys for piece in split(whole["message"].get(key), pieces)]
        content = [_line({"model": whole["model"], "message": part, "done": False}) for part in parts]
        error = _line({"error": "an error was encountered while running the model"})
        return Stream([], content, [_line({**whole, "message": empty})], error, "\n", "application/x-ndjson")

    def error(self, status: int, message: str) -> Json:
        return {"error": message}


def _line(payload: Json) -> str:
    return json.dumps(payload) + "\n"
