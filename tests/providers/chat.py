"""The chat completions format, which OpenAI began and most servers speak."""

from tests.providers.base import Answer, Provider, Stream, data, require, split
from tests.providers.billing import Block, Charge, block
from tests.providers.script import Json, Request, text_of


class Chat(Provider):
    name = "openai/scripted"
    path = ""
    reasoning_field: str | None = "reasoning_content"
    keep_alive = ": keep-alive\n\n"
    cache_mark = "cache_control"

    def check(self, request: Request) -> None:
        # The openai package, types/chat/completion_create_params.py
        body = request.body
        require(body.get("stream") or not body.get("stream_options"), "'stream_options' needs 'stream' to be true.")
        require(body.get("tools") != [], "Invalid 'tools': empty array.")

    def check_tool_messages(self, request: Request) -> None:
        # The openai package, types/chat/chat_completion_tool_message_param.py
        waiting: list[str] = []
        for message in [*request.messages, {"role": "user"}]:
            if message["role"] == "tool":
                require(
                    message.get("tool_call_id") in waiting,
                    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
                )
                waiting.remove(message["tool_call_id"])
                continue
            require(
                not waiting,
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(waiting)}",
            )
            waiting = [call["id"] for call in message.get("tool_calls") or ()]

    def blocks(self, request: Request) -> list[Block]:
        blocks = [block("tool", tool["function"]) for tool in request.body.get("tools", ())]
        for message in request.messages:
            role, content = message["role"], message.get("content") or []
            parts = [{"text": content}] if isinstance(content, str) else content
            blocks += [block(role, text_of(part), self.cache_mark in part) for part in parts]
            blocks += [block(role, call["function"]) for call in message.get("tool_calls") or ()]
        return blocks

    def output_limit(self, body: Json) -> int | None:
        return body.get("max_completion_tokens") or body.get("max_tokens")

    def message(self, request: Request, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text}
        if answer.reasoning and self.reasoning_field:
            message[self.reasoning_field] = answer.reasoning
        if answer.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in answer.calls
            ]
        return message

    def choice(self, request: Request, answer: Answer) -> Json:
        finish_reason = "content_filter" if answer.finish_reason == "refusal" else answer.finish_reason
        return {"index": 0, "message": self.message(request, answer), "finish_reason": finish_reason}

    def usage(self, charge: Charge) -> Json:
        total = charge.input + charge.output
        return {"prompt_tokens": charge.input, "completion_tokens": charge.output, "total_tokens": total}

    def whole(self, request: Request, answer: Answer, usage: bool) -> Json:
        return {
            "id": f"scripted-{request.index}",
            "object": "chat.completion",
            "created": 1,
            "model": request.body["model"],
            "choices": [self.choice(request, answer)],
            **({"usage": self.usage(answer.charge)} if usage else {}),
        }

    def deltas(self, message: Json, pieces: int) -> list[Json]:
        # In this order the reasoning comes before the content.
        keys = sorted(message.keys() - {"role", "tool_calls"}, reverse=True)
        deltas = [{key: piece} for key in keys for piece in split(message[key], pieces)]
        for index, call in enumerate(message.get("tool_calls") or ()):
            function = call.get("function")
            rest = split(function.get("arguments"), pieces) if pieces > 1 and isinstance(function, dict) else []
            first = {**call, "function": {**function, "arguments": ""}} if rest else call
            parts = [first, *({"function": {"arguments": piece}} for piece in rest)]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        return deltas

    def stream(self, request: Request, whole: Json, pieces: int) -> Stream | None:
        if "choices" not in whole:
            return None
        head = {key: value for key, value in whole.items() if key not in ("choices", "usage")}
        head["object"] = "chat.completion.chunk"

        def chunk(delta: Json, finish_reason: str | None = None, **more: object) -> str:
            return data({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason, **more}]})

        content, closing = [], []
        for choice in whole["choices"] or ():
            deltas = self.deltas(choice.get("message") or {}, pieces)
            if deltas:
                deltas[0]["role"] = "assistant"
            content += map(chunk, deltas)
            native = {key: choice[key] for key in choice.keys() & {"native_finish_reason"}}
            closing.append(chunk({}, choice.get("finish_reason", "stop"), **native))
        if "usage" in whole and self.streams_usage(request):
            closing.append(data({**head, "choices": [], "usage": whole["usage"]}))
        opening = [self.keep_alive] if self.strict else []
        return Stream(
            opening, content, [*closing, "data: [DONE]\n\n"], data(self.midway_error(head, whole)), self.keep_alive
        )

    def streams_usage(self, request: Request) -> bool:
        return bool((request.body.get("stream_options") or {}).get("include_usage"))

    def midway_error(self, head: Json, whole: Json) -> Json:
        return {"error": {"message": "The server had an error while processing your request.", "type": "server_error"}}

    def error(self, status: int, message: str) -> Json:
        return {"error": {"message": message}}
