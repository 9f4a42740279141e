"""One contract, kept whichever protocol the server speaks."""

import asyncio

import pytest

from tests.cohorts import is_reflection
from tests.scripted import Response, ScriptedServer
from unrut.core.config import ModelConfig
from unrut.core.records import Message, ToolSpec
from unrut.models.client import Client
from unrut.models.errors import ContextOverflow, ProviderError, Unavailable

pytestmark = pytest.mark.parametrize("name", ["openai/x", "anthropic/claude-haiku-4-5", "ollama_chat/x", "ollama/x"])


def ask(name, response, limit=None, specs=()):
    with ScriptedServer(lambda _: response) as server:
        model = ModelConfig(name=name, api_base=server.url if "openai" in name else server.url.removesuffix("/v1"))
        messages = [Message(role="user", content="x" * 400)]
        reply = asyncio.run(Client({}).complete(model, messages, max_tokens=limit, seed=1, specs=specs))
    assert len(server.requests) == 1
    return reply


def test_the_answer_is_told_from_the_reasoning_and_both_are_counted(name):
    reply = ask(name, Response("y" * 32, reasoning="z" * 8))
    assert (reply.text, reply.reasoning, reply.truncated) == ("y" * 32, "z" * 8, False)
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.estimated) == (100, 10, False)


def test_a_reply_at_the_token_limit_is_marked(name):
    reply = ask(name, Response("y" * 40), limit=2)
    assert (reply.text, reply.truncated) == ("y" * 8, True)


def test_an_empty_reply_still_costs(name):
    reply = ask(name, Response(None))
    assert (reply.text, reply.usage.input_tokens) == ("", 100)


def test_a_tool_call_arrives(name):
    spec = ToolSpec(name="look", description="Looks.", parameters={"type": "object", "properties": {}})
    (call,) = ask(name, Response(None, tool_calls=[("look", {"at": 1})]), specs=[spec]).tool_calls
    assert (call.name, call.arguments) == ("look", '{"at": 1}')


@pytest.mark.parametrize(
    ("status", "said", "kind", "message"),
    [
        (401, "invalid key", ProviderError, "denied access"),
        (404, "model 'x' not found", ProviderError, "was not found"),
        (400, "prompt is too long: 9 tokens > 8 maximum", ContextOverflow, "this long"),
        (500, "it broke", Unavailable, "is unavailable: .*it broke"),
        (503, "server busy", Unavailable, "is unavailable"),
    ],
)
def test_a_failure_is_told_by_its_kind(name, status, said, kind, message):
    with pytest.raises(kind, match=message):
        ask(name, Response(said, status=status))


def test_a_rate_limit_says_when_to_come_back(name):
    with pytest.raises(Unavailable) as caught:
        ask(name, Response(status=429, headers={"Retry-After": "7"}))
    assert (caught.value.retry_after, caught.value.overloaded) == (7, True)


def test_a_whole_run(name, play):
    def script(request):
        return "Aim higher." if is_reflection(request) else f"```python\nSCORE = {min(request.index, 5)}\n```"

    with ScriptedServer(script) as server:
        address = server.url if "openai" in name else server.url.removesuffix("/v1")
        result, _ = play(script, {"model": {"name": name, "api_base": address}})

    assert (result.state, result.best.score, result.usage.calls) == ("finished", 5, len(server.requests))
