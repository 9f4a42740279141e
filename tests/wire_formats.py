"""An OpenAI chat completion, or an error, as Anthropic's and Ollama's servers would send it."""

import json
from typing import Any

Json = dict[str, Any]


def in_format(path: str, completion: Json) -> Json:
    if path.endswith("/messages"):
        return _anthropic(completion)
    return _ollama(completion) if path.endswith("/api/chat") else completion


def _anthropic(completion: Json) -> Json:
    if "error" in completion:
        return {"type": "error", "error": {"type": "api_error", **completion["error"]}}
    (choice,), usage = completion["choices"], completion.get("usage", {})
    message = choice["message"]
    blocks = [
        {"type": "thinking", "thinking": message.get("reasoning_content"), "signature": "signed"},
        {"type": "text", "text": message["content"]},
    ]
    uses = [{"type": "tool_use", "id": key, "name": name, "input": given} for key, name, given in _calls(message)]
    reasons = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
    return {
        "id": completion["id"],
        "type": "message",
        "role": "assistant",
        "model": completion["model"],
        "content": [block for block in blocks if block[block["type"]]] + uses,
        "stop_reason": reasons[choice["finish_reason"]],
        "usage": {"input_tokens": usage.get("prompt_tokens", 0), "output_tokens": usage.get("completion_tokens", 0)},
    }


def _ollama(completion: Json) -> Json:
    if "error" in completion:
        return {"error": completion["error"]["message"]}
    (choice,), usage = completion["choices"], completion.get("usage")
    extras = {
        "thinking": choice["message"].get("reasoning_content"),
        "tool_calls": [{"function": {"name": it[1], "arguments": it[2]}} for it in _calls(choice["message"])],
    }
    extras = {key: value for key, value in extras.items() if value}
    return {
        "model": completion["model"],
        "message": {"role": "assistant", "content": choice["message"]["content"] or "", **extras},
        "done": True,
        "done_reason": "length" if choice["finish_reason"] == "length" else "stop",
        **({"prompt_eval_count": usage["prompt_tokens"], "eval_count": usage["completion_tokens"]} if usage else {}),
    }


def _calls(message: Json) -> list[tuple[str, str, Any]]:
    calls = message.get("tool_calls", ())
    return [(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]
