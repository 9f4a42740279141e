import asyncio
import os
import pickle
import subprocess
import sys
import threading
from email.utils import formatdate

import pytest

from tests.scripted import Response, ScriptedServer
from unrut.core.config import ModelConfig, Price
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.records import Message, Reply, Usage
from unrut.models.client import Client
from unrut.models.errors import ContextOverflow, ProviderError, Refused, Rejected, Unavailable
from unrut.models.local.protocol import LocalReply, LocalRequest
from unrut.models.prices import input_bound, price_of
from unrut.models.providers import Endpoint, load_litellm
from unrut.models.request import GREETING, Request

MESSAGES = (Message(role="user", content="x" * 400),)
WHOLE = {"stream": False}
KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_providers_in_the_environment(monkeypatch):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with ScriptedServer(lambda _: "y" * 40) as server:
        yield server


def ask(server, response=None, *, limit=None, seed=None, **settings):
    if response is not None:
        server.script = lambda _: response
    model = ModelConfig(**server.model | settings)
    return asyncio.run(Client({}).complete(model, MESSAGES, max_tokens=limit, seed=seed))


def test_a_server_with_no_key_answers_and_its_unknown_price_is_not_zero(server):
    reply = ask(server)
    assert (reply.model, reply.text, reply.truncated) == ("openai/scripted", "y" * 40, False)
    assert reply.usage == Usage(calls=1, input_tokens=100, output_tokens=10, usd=None)


def test_only_what_the_user_set_is_sent(server):
    ask(server)
    ask(server, limit=50, seed=0, temperature=0, stop="END", reasoning_effort="low")
    always = ("model", "messages", "stream", "stream_options")
    bare, full = ({k: v for k, v in each.body.items() if k not in always} for each in server.requests)
    assert bare == {}
    assert full == {"max_tokens": 50, "seed": 0, "temperature": 0, "stop": ["END"], "reasoning_effort": "low"}


def test_a_reply_at_the_token_limit_is_marked(server):
    reply = ask(server, limit=2)
    assert (reply.text, reply.truncated, reply.usage.output_tokens) == ("y" * 8, True, 2)


@pytest.mark.parametrize(
    "response",
    [
        Response(None),
        Response(None, reasoning="Let me see."),
        Response("The first half", finish_reason="content_filter"),
        Response(body={"id": "1", "choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 0}}),
    ],
)
def test_a_reply_with_no_answer_is_empty_and_still_costs(server, response):
    reply = ask(server, response, price={"input": 1, "output": 0})
    assert (reply.text, reply.reasoning) == ("", response.reasoning or "")
    assert reply.usage.usd == pytest.approx(100e-6)


def test_missing_usage_is_estimated_flagged_and_charged(server):
    usage = ask(server, Response("y" * 40, usage=False), name="openai/gpt-4o").usage
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (100, 10, True)
    assert usage.usd > 0


def completion(*, text="y" * 40, call_id="1", model="gpt-4o", tokens=(100, 10), calls=True):
    call = {"id": call_id, "type": "function", "function": {"name": text, "arguments": text}}
    message = {"content": text, **({"reasoning_content": text, "tool_calls": [call]} if calls else {})}
    choice = {"message": message, "finish_reason": "stop"}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return Response(body={"id": "1", "model": model, "choices": [choice], "usage": usage})


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # LiteLLM's, about an id that is no string
@pytest.mark.parametrize(
    ("call_id", "kept", "params"),
    [("a\ud83d", "a?", {}), ("a\ud83d", "a?", WHOLE), (7, "7", WHOLE), (["\ud83d"], r"['\ud83d']", WHOLE)],
)
def test_odd_values_in_a_reply_can_be_journalled(server, call_id, kept, params):
    reply = ask(server, completion(text="a\ud83d", call_id=call_id, model="a\ud83d"), params=params)
    (call,) = reply.tool_calls
    assert (reply.text, reply.reasoning, call.name, call.arguments, call.id) == ("a?", "a?", "a?", "a?", kept)
    assert Reply.model_validate_json(reply.model_dump_json()) == reply


def test_a_call_of_something_other_than_a_function_has_no_name(server):
    call = {"id": "1", "type": "custom", "custom": {"name": "shell", "input": "ls"}}
    reply = ask(server, Response(body={"id": "1", "choices": [{"message": {"tool_calls": [call]}}]}))
    assert [(it.name, it.arguments) for it in reply.tool_calls] == [("", "{}")]


@pytest.mark.parametrize("tokens", [(-5, 10), (100, -5), (10**400, 10**400)], ids=["input", "output", "huge"])
def test_a_count_that_cannot_be_true_is_charged_like_a_missing_one(server, tokens):
    missing = ask(server, Response("y" * 40, usage=False), name="openai/gpt-4o").usage
    assert ask(server, completion(tokens=tokens, calls=False), name="openai/gpt-4o").usage == missing


def test_a_known_model_costs_no_more_than_was_reserved_and_the_users_price_wins(server):
    price = price_of(ModelConfig(name="openai/gpt-4o"))
    assert 0 < ask(server, name="openai/gpt-4o").usage.usd <= (100 * price.input + 10 * price.output) / 1e6 + 1e-12
    assert ask(server, name="openai/gpt-4o", price={"input": 0, "output": 0}).usage.usd == 0


def test_prices_and_limits_come_from_litellms_table():
    client = Client({})
    assert price_of(ModelConfig(name="gemini/gemini-2.5-pro")).output == pytest.approx(15)  # the upper tier
    assert price_of(ModelConfig(name="ollama_chat/unheard-of")) is None
    assert price_of(ModelConfig(name="local/a/b")) == Price(input=0, output=0)
    limits = [client.output_limit(ModelConfig(name=name)) for name in ("gpt-4", "gpt-5-mini", "openai/x", "local/a/b")]
    assert limits == [4096, 32_768, 16_384, 16_384]


@pytest.mark.parametrize("text", ["", "plain words", "𝔘𝔫𝔯𝔲𝔱 🧪 задача" * 200])  # noqa: RUF001
def test_the_input_bound_is_above_a_real_count(text):
    counted = load_litellm().token_counter("gpt-4", messages=[{"role": "user", "content": text}])
    assert input_bound(ModelConfig(name="gpt-4"), Request([Message(role="user", content=text)])) >= counted


def test_a_name_with_no_provider_is_refused_up_front():
    with pytest.raises(ConfigError, match='"openai/my-model" and set api_base'):
        Client({}).check(ModelConfig(name="my-model"))


def test_a_prefill_is_left_out_where_the_model_allows_none(server):
    assert ask(server, "whole", prefill="def f():").text == "whole"
    assert len(server.requests[0].messages) == 1


@pytest.mark.parametrize("answer", [" pass", "def f(): pass"])
def test_a_prefill_stands_once_in_front_of_the_reply(server, answer):
    assert ask(server, answer, name="deepseek/deepseek-chat", prefill="def f(): ").text == "def f(): pass"
    assert server.requests[0].messages[-1] == {"role": "assistant", "content": "def f():", "prefix": True}


def test_anthropic_gets_a_prefill_and_no_seed(server):
    body = {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [{"type": "text", "text": " pass"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 100, "output_tokens": 2},
    }
    reply = ask(server, Response(body=body), name="anthropic/claude-sonnet-4-5", prefill="def f():", seed=7)
    assert reply.text == "def f(): pass"
    assert reply.usage.usd > 0
    assert "seed" not in server.requests[0].body


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (Response(status=400), Rejected),
        (Response(status=401), ProviderError),
        (Response(status=402), ProviderError),
        (Response(status=403), Rejected),
        (Response(status=404), ProviderError),
        (Response("You exceeded your current quota, please check your plan.", status=429), ProviderError),
        (Response("You exceeded your current quota. Please retry in 12.5s.", status=429), Unavailable),
        (Response(status=429), Unavailable),
        (Response(status=500), Unavailable),
        (Response(status=502, body="<html>Bad gateway</html>"), Unavailable),
        (Response(body="<html>Welcome</html>"), Unavailable),
        (Response(drop=True), Unavailable),
        (Response("This model's maximum context length is 8 tokens.", status=400), ContextOverflow),
        (Response(status=413), ContextOverflow),
        (Response("Your request was rejected as a result of our safety system.", status=400), Refused),
    ],
)
def test_a_failure_is_tried_once_and_sorted_by_what_can_be_done(server, response, kind):
    with pytest.raises(kind, match=f"openai/scripted at {server.url}") as raised:
        ask(server, response)
    assert len(server.requests) == 1
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), vars(copy)) == (raised.type, str(raised.value), vars(raised.value))


@pytest.mark.parametrize(
    ("status", "header", "wait", "overloaded"),
    [(429, "7", 7, True), (503, "soon", None, True), (500, "nan", None, False), (429, formatdate(0), 0, True)],
)
def test_the_wait_that_a_server_asks_for_is_passed_on(server, status, header, wait, overloaded):
    with pytest.raises(Unavailable) as raised:
        ask(server, Response(status=status, headers={"Retry-After": header}))
    assert (raised.value.retry_after, raised.value.overloaded) == (wait, overloaded)


def test_a_refused_connection_may_be_tried_again():
    with ScriptedServer(lambda _: "") as gone:
        pass
    with pytest.raises(Unavailable, match=gone.url):
        ask(gone)


def test_the_timeout_covers_a_reply_that_trickles(server):
    with pytest.raises(Unavailable, match=r"timeout of 0\.5 s"):
        ask(server, Response(trickle=True), timeout=0.5)


def test_a_missing_key_is_named_before_anything_is_sent(server):
    with pytest.raises(ProviderError, match="MY_KEY is not set"):
        ask(server, api_key_env="MY_KEY")
    assert not server.requests


def test_a_provider_with_no_key_names_its_usual_variable():
    with pytest.raises(ProviderError, match=r"anthropic/claude-sonnet-4-5 .* ANTHROPIC_API_KEY is not set"):
        Endpoint.of(ModelConfig(name="anthropic/claude-sonnet-4-5"))


@pytest.mark.parametrize(("variable", "settings"), [("OPENAI_API_KEY", {}), ("MINE", {"api_key_env": "MINE"})])
def test_a_key_reaches_the_server_and_no_reply_or_error(server, monkeypatch, variable, settings):
    monkeypatch.setenv(variable, KEY + "\n")
    assert KEY not in ask(server, Response(f"You sent {KEY}", reasoning=KEY), **settings).model_dump_json()
    assert KEY not in ask(server, completion(text=KEY, call_id=KEY), **settings).model_dump_json()
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    with pytest.raises(ProviderError, match=variable) as raised:
        ask(server, Response(f"Bad key {KEY}", status=401), **settings)
    assert KEY not in str(raised.value)


def test_a_password_in_an_address_from_the_environment_reaches_no_error(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:hunter2@"))
    message = Endpoint.of(ModelConfig(name="openai/scripted")).label
    assert message == f"openai/scripted at {server.url}"


def test_hundreds_of_calls_are_in_flight_at_once():
    everyone = asyncio.Barrier(200)

    async def script(request):
        await everyone.wait()
        return request.text

    async def ask_all(model):
        prompts = ([Message(role="user", content=str(number))] for number in range(200))
        return await asyncio.gather(*(Client({}).complete(model, p, max_tokens=None, seed=None) for p in prompts))

    with ScriptedServer(script) as server:
        replies = asyncio.run(ask_all(ModelConfig(**server.model, timeout=120)))
    assert [reply.text for reply in replies] == [str(number) for number in range(200)]


def test_each_client_calls_its_own_local_model_for_nothing():
    model = ModelConfig(name="local/a/b", prefill="I am ", temperature=0.5, stop=".")
    requests = []

    def client(name):
        async def generate(request):
            requests.append(request)
            await asyncio.sleep(0)
            return LocalReply(name, 5, 1, truncated=True)

        return Client({"a/b": generate})

    async def ask_both():
        return await asyncio.gather(*(client(name).complete(model, MESSAGES, max_tokens=9, seed=3) for name in "AB"))

    replies = asyncio.run(ask_both())
    assert [(reply.text, reply.truncated) for reply in replies] == [("I am A", True), ("I am B", True)]
    assert replies[0].usage == Usage(calls=1, input_tokens=5, output_tokens=1, usd=0.0)
    assert requests == [LocalRequest(MESSAGES, "I am ", 9, 0.5, (".",), 3)] * 2


@pytest.mark.parametrize("error", [ContextOverflow("too long"), UnrutError("no such model")])
def test_a_local_models_error_comes_through_as_it_is(error):
    async def generate(_):
        raise error

    call = Client({"/a/b": generate}).complete(ModelConfig(name="local//a/b"), MESSAGES, max_tokens=None, seed=None)
    with pytest.raises(type(error)) as raised:
        asyncio.run(call)
    assert raised.value is error


FRESH_PROCESS = """
import asyncio, os, sys

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments, flush=True)
        os._exit(1)

sys.addaudithook(forbid)
from unrut.core.config import ModelConfig
from unrut.core.records import Message
from unrut.models.client import Client
from unrut.models.local.protocol import LocalReply
from unrut.models.prices import price_of

async def generate(request):
    return LocalReply("hello", 1, 1, False)

assert "litellm" not in sys.modules
client = Client({"meta-llama/Llama-3-8B": generate})
for name in ("gpt-5-mini", "ollama_chat/x", "huggingface/a/b", "openrouter/a/b", "local/meta-llama/Llama-3-8B"):
    model = ModelConfig(name=name)
    client.check(model), price_of(model), client.output_limit(model)
asyncio.run(client.complete(model, [Message(role="user", content="hi")], max_tokens=None, seed=None))
assert "FROM_DOTENV" not in os.environ
"""


def test_litellm_loads_late_contacts_nothing_prints_nothing_and_reads_no_dotenv(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    env = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    done = subprocess.run([sys.executable, "-c", FRESH_PROCESS], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_host_programs_callbacks_still_hear_of_a_streamed_call(server, monkeypatch):
    heard = threading.Event()

    async def hear(*_):
        heard.set()

    monkeypatch.setattr(load_litellm(), "success_callback", [hear])
    monkeypatch.setattr(load_litellm(), "_async_success_callback", [])

    async def call_and_wait():
        await Client({}).complete(ModelConfig(**server.model), GREETING, max_tokens=None, seed=None)
        return await asyncio.to_thread(heard.wait, 30)

    assert asyncio.run(call_and_wait())
