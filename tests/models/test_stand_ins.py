"""The stand-ins do reject and do bill, so the tests that rest on them can fail."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.providers import VLLM, Anthropic, DeepSeek, Gemini, Ollama, OpenAI, OpenAIResponses, OpenRouter
from tests.scripted import Response, ScriptedServer

USER = {"role": "user", "content": "Hello."}
CALL = {"id": "call_0_0", "type": "function", "function": {"name": "look", "arguments": "{}"}}
CALLED = {"role": "assistant", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "call_0_0", "content": "Seen."}
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
OPEN = {"type": "object", "properties": {"score": {"type": "number", "maximum": 10}}}
CLOSED = OPEN | {"additionalProperties": False}
MARK = {"cache_control": {"type": "ephemeral"}}
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1_024}}
PREFILLED = {"messages": [USER, {"role": "assistant", "content": "def"}]}
GEMINI_USER = {"role": "user", "parts": [{"text": "Hello."}]}
GEMINI_LOOP = [
    GEMINI_USER,
    {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {}}}]},
]
LOOKING = Response(reasoning="I should look.", tool_calls=[("look", {})])


def post(provider, response="Hi.", **changes):
    """The reply to a valid request with these changes, or the error."""
    body = {"model": provider.name.rpartition("/")[2]}
    match provider:
        case Gemini():
            body = {"contents": [GEMINI_USER]}
        case OpenAIResponses():
            body["input"] = [USER]
        case _:
            body |= {"messages": [USER], "stream": False} | (
                {"max_tokens": 2_000} if type(provider) is Anthropic else {}
            )
    sent = json.dumps({key: value for key, value in (body | changes).items() if value is not None}).encode()
    path = "/models/any:generateContent" if isinstance(provider, Gemini) else provider.path
    with ScriptedServer(lambda _: response, provider) as server:
        try:
            reply = urlopen(Request(server.url + path, sent))
        except HTTPError as error:
            reply = error
        with reply:
            return json.load(reply)


def text(content, **more):
    return {"type": "text", "text": content, **more}


def saying(*parts):
    return [{"role": "user", "content": list(parts)}]


def strict(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "strict": True, "schema": schema}}}


def old_claude():
    return Anthropic("claude-haiku-4-5")


RULES = [
    (OpenAI, {"max_tokens": 9}, "max_completion_tokens"),
    (OpenAI, {"temperature": 0.5}, "temperature"),
    (OpenAI, {"top_k": 5}, "Unknown parameter"),
    (OpenAI, {"tools": TOOLS}, "use /v1/responses"),
    (OpenAI, {"messages": [USER, RESULT]}, "must be a response"),
    (OpenAI, {"messages": [USER, CALLED, USER]}, "must be followed"),
    (OpenAI, strict(OPEN), "additionalProperties"),
    (OpenAI, strict(CLOSED), "every key"),
    (OpenAIResponses, {"seed": 1}, "Unknown parameter"),
    (OpenAIResponses, {"input": [{"type": "function_call_output", "call_id": "a"}]}, "No tool call found"),
    (OpenAIResponses, {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}, "not persisted"),
    (Anthropic, {"max_tokens": None}, "Field required"),
    (Anthropic, {"temperature": 0.5}, "temperature"),
    (Anthropic, THINKING, "not supported"),
    (Anthropic, PREFILLED, "prefill"),
    (Anthropic, {"messages": saying(*[text("a", **MARK)] * 5)}, "maximum of 4"),
    (Anthropic, {"messages": saying(text(" "))}, "non-empty"),
    (Anthropic, {"messages": saying({"type": "tool_result", "tool_use_id": "a"})}, "unexpected"),
    (Anthropic, {"output_config": {"format": {"type": "json_schema", "schema": CLOSED}}}, "maximum"),
    (old_claude, THINKING | {"max_tokens": 1_024}, "must be greater"),
    (old_claude, THINKING | {"temperature": 0.5}, "only be set to 1"),
    (old_claude, THINKING | PREFILLED, "prefill"),
    (Gemini, {"generationConfig": {"seed": 2**31}}, "TYPE_INT32"),
    (Gemini, {"generationConfig": {"responseSchema": CLOSED}}, "additional_properties"),
    (Gemini, {"contents": GEMINI_LOOP}, "missing a thought_signature"),
    (DeepSeek, {"messages": [USER, CALLED, RESULT]}, "must be passed back"),
    (DeepSeek, strict(CLOSED), "unavailable"),
    (DeepSeek, {"response_format": {"type": "json_object"}}, "the word 'json'"),
    (OpenRouter, {"messages": [USER, CALLED | {"reasoning_details": [{"text": "Hm."}]}, RESULT]}, "signature"),
    (VLLM, {"max_tokens": 16_384}, "at least 1 input tokens"),
    (lambda: VLLM(auto_tool_choice=False), {"tools": TOOLS}, "--enable-auto-tool-choice"),
    (Ollama, {"messages": saying(text("a"))}, "cannot unmarshal"),
]


@pytest.mark.parametrize(("make", "changes", "said"), RULES, ids=[said for *_, said in RULES])
def test_a_request_that_breaks_a_rule_is_rejected_and_not_billed(make, changes, said):
    provider = make()
    assert not post(provider).get("error")
    assert said in str(post(provider, **changes)["error"])
    assert (len(provider.account.rejections), len(provider.account.charges)) == (1, 1)


def test_claude_takes_its_thinking_back_only_after_the_history_that_it_saw():
    provider, history = Anthropic(), [USER]
    for _ in range(3):
        content = post(provider, LOOKING, messages=history)["content"]
        history += [
            {"role": "assistant", "content": content},
            *saying({"type": "tool_result", "tool_use_id": "call_0_0"}),
        ]

    def without_thinking(*places):
        return [it | {"content": it["content"][1:]} if place in places else it for place, it in enumerate(history)]

    marked = [*saying(text("Hello.", **MARK)), *history[1:]]
    assert "error" not in post(provider, messages=marked)
    assert provider.account.lost_reasoning == []
    assert "error" not in post(provider, messages=without_thinking(1))
    assert len(provider.account.lost_reasoning) == 1
    for changes in ({"messages": without_thinking(3)}, {"messages": history, "system": "Be brief."}):
        assert "different conversation" in post(provider, **changes)["error"]["message"]


def test_claude_bills_by_the_prefix_that_ends_at_a_breakpoint():
    provider, task = Anthropic(), "t" * 4_000
    for parts in (
        [text(task), text("aaaa")],
        [text("shortest", **MARK)],
        [text(task, **MARK), text("aaaa")],
        [text(task), *[text("bbbb")] * 18, text("cccc", **MARK)],
        [text(task), *[text("dddd")] * 19, text("eeee", **MARK)],
    ):
        post(provider, messages=saying(*parts))

    charges = provider.account.charges
    assert [(it.cache_read, it.cache_write) for it in charges] == [(0, 0), (0, 0), (0, 1_000), (1_000, 19), (0, 1_020)]
    assert charges[3].input_usd == pytest.approx((1_000 * 0.1 + 19 * 1.25) * 0.1 / 1e6)


@pytest.mark.parametrize(("mark", "read"), [({}, 0), ({"prompt_cache_breakpoint": {"mode": "explicit"}}, 2_000)])
def test_openai_finds_a_constant_start_only_if_it_is_marked(mark, read):
    provider = OpenAI()
    for end in "ab":
        usage = post(provider, messages=saying(text("t" * 8_000, **mark), text(end)))["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == read


def test_ollama_cuts_a_long_prompt_in_silence():
    provider, messages = Ollama(), [{"role": "user", "content": "t" * 20_000}]
    assert post(provider, messages=messages)["prompt_eval_count"] == 4_096
    assert post(provider, messages=messages, options={"num_ctx": 8_192})["prompt_eval_count"] == 5_000
    assert provider.cut == [0]
