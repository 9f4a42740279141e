"""One contract for a single call, kept with each provider's strict stand-in."""

import asyncio

import pytest

from tests.providers import ALL, HOSTED, VLLM, Anthropic, DeepSeek, Gemini, Ollama, OpenAI, OpenAIResponses, OpenRouter
from tests.scripted import Response, ScriptedServer
from unrut.core.config import ModelConfig
from unrut.core.records import Message, ToolSpec
from unrut.models.client import Client
from unrut.models.errors import ContextOverflow, ProviderError, Refused, Unavailable

LOOK = ToolSpec(name="look", description="Looks.", parameters={"type": "object", "properties": {}})


def ask(provider, response, *, limit=None, specs=(), prompt="x" * 400, **settings):
    with ScriptedServer(lambda _: response, provider) as server:
        model, messages = ModelConfig(**server.model | settings), [Message(role="user", content=prompt)]
        try:
            reply = asyncio.run(Client({}).complete(model, messages, max_tokens=limit, seed=2**40, specs=specs))
        finally:
            assert len(server.requests) - len(provider.account.rejections) <= 1
    return reply, server.requests[-1]


def having(error):
    return [make for make in ALL if error in make.errors]


@pytest.mark.parametrize("make", ALL)
def test_the_answer_is_told_from_the_reasoning_and_both_are_counted(make):
    provider = make()
    reply, request = ask(provider, Response("y" * 32, reasoning="z" * 8))

    assert provider.is_streamed(request)
    assert (reply.text, reply.truncated) == ("y" * 32, False)
    assert reply.reasoning == ("z" * 8 if make in (DeepSeek, OpenRouter, VLLM, Ollama) else "")
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.estimated) == (100, 10, False)


@pytest.mark.parametrize("make", HOSTED)
def test_the_cost_is_the_providers_own_bill_when_the_cache_is_written_and_read(make):
    provider = make()
    for _ in range(2):
        reply, _ = ask(provider, Response("y" * 320, reasoning="z" * 80), prompt="x" * 20_000)
        billed = provider.account.charges[-1]
        shares = (1, 0.5) if make is DeepSeek else (1,)  # It is cheaper at some hours.
        assert any(reply.usage.usd == pytest.approx(billed.usd * share) for share in shares)
        assert reply.usage.input_tokens == billed.input


@pytest.mark.parametrize("make", ALL)
def test_a_reply_at_the_token_limit_is_marked(make):
    reply, _ = ask(make(), Response("y" * 400), limit=20)
    assert (reply.text, reply.truncated) == ("y" * 80, True)


@pytest.mark.parametrize("make", ALL)
def test_a_reply_that_is_all_reasoning_is_marked_and_costs(make):
    reply, _ = ask(make(), Response("y", reasoning="z" * 400), limit=20)
    assert (reply.text, reply.truncated, reply.usage.output_tokens) == ("", True, 20)


@pytest.mark.parametrize("make", ALL)
def test_an_empty_reply_still_costs(make):
    reply, _ = ask(make(), Response(None))
    assert (reply.text, reply.usage.input_tokens) == ("", 100)


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("effort", [None, "low"])
def test_tool_calls_arrive_apart_and_whole(make, effort):
    looks = Response("Both.", reasoning="Hm.", tool_calls=[("look", {"at": 1}), ("look", {})])
    reply, _ = ask(make(), looks, specs=[LOOK], reasoning_effort=effort)

    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("look", '{"at": 1}'), ("look", "{}")]
    assert (reply.text, len({call.id for call in reply.tool_calls})) == ("Both.", 2)


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("midway", ["stall", "drop", "end", "error"])
def test_half_a_stream_is_no_reply(make, midway):
    with pytest.raises(Unavailable):
        ask(make(), Response("y" * 400, midway=midway), silence=0.3 if midway == "stall" else 60)


@pytest.mark.parametrize(
    ("make", "error", "kind", "message"),
    [
        (make, error, kind, message)
        for error, kind, message in [
            ("bad_key", ProviderError, "denied access"),
            ("no_model", ProviderError, "was not found"),
            ("no_credit", ProviderError, "quota"),
            ("too_long", ContextOverflow, "this long"),
            ("flagged", Refused, "refused"),
            ("busy", Unavailable, "is unavailable"),
        ]
        for make in having(error)
    ],
)
def test_a_failure_is_told_by_its_kind(make, error, kind, message):
    with pytest.raises(kind, match=message) as caught:
        ask(make(), make.errors[error])
    assert "b'{" not in str(caught.value)


@pytest.mark.parametrize(
    ("make", "error", "wait"),
    [
        *((make, "rate_limit", None if make is DeepSeek else 7) for make in having("rate_limit")),
        (Gemini, "brief_rate_limit", pytest.approx(0.6125)),
    ],
)
def test_a_rate_limit_says_when_to_come_back(make, error, wait):
    with pytest.raises(Unavailable) as caught:
        ask(make(), make.errors[error])
    assert (caught.value.retry_after, caught.value.overloaded) == (wait, True)


@pytest.mark.parametrize("make", ALL)
def test_params_reach_the_server(make, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    _, request = ask(make(), "Hi.", params={"extra_headers": {"X-Team": "os.environ/TEAM"}})
    assert request.headers["X-Team"] == "blue"


@pytest.mark.parametrize(
    ("make", "params", "sent"),
    [
        (VLLM, {"top_p": 0.9, "extra_body": {"min_p": 0.1}}, {"top_p": 0.9, "min_p": 0.1}),
        (DeepSeek, {"top_p": 0.9}, {"top_p": 0.9}),
        (OpenRouter, {"extra_body": {"provider": {"sort": "price"}}}, {"provider": {"sort": "price"}}),
        (OpenAI, {"service_tier": "flex"}, {"service_tier": "flex"}),
        (OpenAIResponses, {"extra_body": {"truncation": "auto"}}, {"truncation": "auto"}),
        (lambda: Anthropic("claude-haiku-4-5"), {"top_p": 0.9, "top_k": 5}, {"top_p": 0.9, "top_k": 5}),
    ],
)
def test_params_arrive_in_the_body(make, params, sent):
    _, request = ask(make(), "Hi.", params=params)
    assert request.body.items() >= sent.items()


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-haiku-5-5"])
@pytest.mark.parametrize("effort", [None, "high"])
@pytest.mark.parametrize("limit", [None, 5_000])
def test_claude_takes_a_prefill_an_effort_and_a_limit_together(model, effort, limit):
    reply, request = ask(Anthropic(model), "Hi.", limit=limit, prefill="def f(): ", reasoning_effort=effort)
    assert reply.text.endswith("Hi.")
    assert limit is None or request.body["max_tokens"] <= limit


def test_a_limit_below_an_old_claudes_allowance_for_thinking_is_explained_and_not_raised():
    with pytest.raises(ProviderError, match="`max_tokens` must be greater than"):
        ask(Anthropic("claude-haiku-4-5"), "Hi.", limit=200, reasoning_effort="high")


@pytest.mark.parametrize("wording", ["oldest", "older", "recent", "latest"])
@pytest.mark.parametrize("prefix", ["hosted_vllm", "openai"])
def test_on_vllm_only_a_prompt_that_is_too_long_by_itself_is_an_overflow(wording, prefix):
    reply, _ = ask(VLLM(wording, prefix=prefix), "Hi.", limit=16_384, prompt="x" * 40_000)
    assert reply.text == "Hi."
    with pytest.raises(ContextOverflow):
        ask(VLLM(wording, prefix=prefix), "Hi.", limit=16_384, prompt="x" * 80_000)


@pytest.mark.parametrize("name", ["ollama_chat/qwen3:8b", "ollama/qwen3:8b"])
def test_ollama_is_given_room_for_the_whole_prompt(name):
    provider = Ollama()
    reply, _ = ask(provider, "Hi.", prompt="x" * 40_000, name=name)
    assert (provider.cut, reply.usage.input_tokens) == ([], 10_000)
