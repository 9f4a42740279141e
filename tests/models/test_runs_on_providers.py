"""Whole runs against each provider's strict stand-in."""

import itertools
import json

import pytest
import yaml
from typer.testing import CliRunner

import unrut
from tests.agents import ONE_ATTEMPT, Agent, call, write_solution, written
from tests.cohorts import TASK, is_question, program, reflecting
from tests.providers import ALL, HOSTED, VLLM, Anthropic, DeepSeek, Gemini, Ollama, OpenAI, OpenAIResponses, OpenRouter
from tests.providers.billing import Prices
from tests.scripted import Response, ScriptedServer
from unrut.cli.main import app
from unrut.models.providers import load_litellm

LONG_TASK = TASK + "".join(f"\nRule {number}: the list may hold any kind of number." for number in range(500))
REACT = {**ONE_ATTEMPT, "actor.tools": ["files"], "actor.steps": 40, "model.reasoning_effort": "low"}
# Those that want their reasoning back.
REASONERS = [OpenAIResponses, Anthropic, Gemini, DeepSeek, OpenRouter]
climbing = reflecting(lambda request: program("loop", min(request.index, 5), request.index))


def old_claude():
    return Anthropic("claude-haiku-4-5")


@pytest.fixture
def play_on(config, tmp_path):
    """As `play`, but fails if the provider had to reject a request."""
    numbers = itertools.count()

    def play_on(provider, script, overrides=None, *, rejections=0):
        with ScriptedServer(script, provider) as server:
            out = tmp_path / f"run{next(numbers)}"
            result = unrut.run({**config, "model": server.model}, overrides=overrides, out=out, progress=False)
        assert provider.account.rejections[rejections:] == []
        return result, server

    return play_on


def thinking(*moves):
    """An agent that reasons before each call."""
    return Agent(*(Response(reasoning=f"Thought {n}.", tool_calls=it.tool_calls) for n, it in enumerate(moves)))


def notes(count, size=10):
    return [call("write_file", path=f"note{number}", content=f"{number} " * size) for number in range(count)]


@pytest.mark.parametrize("make", ALL)
def test_a_run_counts_what_the_provider_counts_and_finds_its_task_in_the_cache(make, play_on):
    provider = make()
    result, _ = play_on(provider, climbing, {"task.prompt": LONG_TASK, "cohort.size": 2, "budget.attempts": 6})

    charges = provider.account.charges
    assert (result.state, result.best.score, result.usage.calls) == ("finished", 5, len(charges))
    assert result.usage.tokens == sum(it.input + it.output for it in charges)
    if make in HOSTED:
        assert sum(it.cache_read for it in charges) > sum(it.input for it in charges) / 2
    if make is Ollama:
        assert provider.cut == []


@pytest.mark.parametrize(
    ("make", "finish_reason"),
    [*((make, "refusal") for make in HOSTED), *((make, "content_filter") for make in (OpenAIResponses, Gemini))],
)
def test_a_refusal_is_bought_once(make, finish_reason, play_on):
    refusal = Response("I will not" if finish_reason == "content_filter" else None, finish_reason=finish_reason)
    result, server = play_on(make(), reflecting(lambda _: refusal), {"cohort.size": 1, "budget.attempts": 1})

    assert [it.status for it in result.attempts] == ["refused"]
    assert (len(server.requests), result.usage.calls) == (1, 1)
    assert result.usage.input_tokens > 0


def test_a_filter_that_breaks_off_a_stream_is_a_refusal(play_on):
    def script(request):
        return (
            climbing(request) if request.index else Response("I will", finish_reason="content_filter", midway="error")
        )

    result, _ = play_on(OpenRouter(), script, {"cohort.size": 1, "budget.attempts": 1})
    assert ([it.status for it in result.attempts], result.cut_off_usage.calls) == (["refused"], 1)


@pytest.mark.parametrize(
    ("make", "effort"),
    [*((make, "low") for make in (*ALL, old_claude)), *((make, None) for make in (Anthropic, DeepSeek, OpenAI))],
)
def test_an_agent_gets_its_reasoning_back_at_each_step_with_reminders_too(make, effort, play_on):
    provider, again = make(), call("list_files")
    both = Response(tool_calls=[*again.tool_calls, *notes(1)[0].tool_calls])
    agent = thinking(both, again, again, again, *notes(2), write_solution(3))
    # LiteLLM knows that tools need the Responses API only at OpenAI's own address, or if an effort is set.
    settings = REACT | {"actor.steps": 7, "model.reasoning_effort": effort}
    result, _ = play_on(provider, agent, settings, rejections=(make, effort) == (OpenAI, None))

    assert "done just this before" in agent.requests[4].text
    assert "is your last" in agent.requests[6].text
    assert (result.best.score, provider.account.lost_reasoning) == (3, [])


@pytest.mark.parametrize("make", REASONERS)
def test_an_agent_goes_on_after_odd_steps(make, play_on):
    agent = Agent(
        call("list_files"),
        Response("\n\n", reasoning="Hm.", tool_calls=[("read_file", {"path": "é"})]),
        Response(reasoning="And so on", finish_reason="length"),
        Response("<think>Aside.</think> I will look. ", reasoning="Hm.", tool_calls=[("teleport", {})]),
        Response(reasoning="All at once.", tool_calls=[it.tool_calls[0] for it in notes(10)]),
        Response(written("list_files"), reasoning="In words."),
        Response(reasoning="A long one.", tool_calls=notes(1, 9_000)[0].tool_calls),
        Response(reasoning="At last.", tool_calls=write_solution(3).tool_calls),
    )
    result, _ = play_on(make(), agent, REACT)
    assert result.best.score == 3


@pytest.mark.parametrize("make", REASONERS)
@pytest.mark.parametrize("overflow", [False, True], ids=["by length", "by overflow"])
def test_an_agent_goes_on_after_its_trajectory_is_compacted(make, overflow, play_on):
    provider = make()
    agent = thinking(*(notes(6, 1_000) if overflow else notes(14, 3_500)), *notes(1), write_solution(3))

    def script(request):
        return provider.errors["too_long"] if overflow and request.index == 5 else agent(request)

    result, _ = play_on(provider, script, REACT)

    assert "left out" in json.dumps(agent.requests[-1].body)
    assert result.best.score == 3
    last = agent.requests[-1].index
    assert (last, f"call_{last - 1}_0") not in provider.account.lost_reasoning


@pytest.mark.parametrize("make", REASONERS)
def test_an_agent_gets_its_reasoning_back_after_a_resume(make, config, tmp_path):
    provider, agent = make(), thinking(*notes(4), write_solution(3))
    with ScriptedServer(lambda it: provider.errors["no_credit"] if it.index == 3 else agent(it), provider) as server:
        stopped = unrut.run({**config, "model": server.model}, overrides=REACT, out=tmp_path / "run", progress=False)
        result = unrut.resume(tmp_path / "run", progress=False)

    assert "quota" in stopped.stop_reason
    assert server.requests[4].body == server.requests[3].body
    assert (result.best.score, provider.account.rejections, provider.account.lost_reasoning) == (3, [], [])


@pytest.mark.parametrize("make", [Anthropic, OpenAIResponses, OpenRouter])
def test_twenty_steps_cost_under_a_third_of_their_uncached_price(make, play_on):
    provider = make()
    play_on(provider, thinking(*notes(19, 500), write_solution(3)), REACT | {"actor.steps": 20})

    charges = provider.account.charges
    assert len(charges) == 20
    assert provider.account.input_usd < sum(it.input for it in charges) * provider.prices.input / 1e6 / 3


def asks_for_json(request):
    return any(word in json.dumps(request.body) for word in ('"json_schema"', '"json_object"', "application/json"))


@pytest.mark.parametrize("make", [*HOSTED, old_claude])
def test_the_questioner_judge_and_referee_use_structured_output(make, play_on):
    answers = {"for": "It gained.", "against": "It is slow.", "check": "Time it.", "decision": "continue"}
    asked = {}

    def script(request):
        if is_question(request):
            rows = [{"answer": n, "mechanism": "It scans.", "category": "Scan"} for n in range(1, 9)]
            role, reply = "referee", {"answers": rows[: request.text.count("# Answer ")]}
        elif "RUBRIC" in request.text:
            role, reply = "judge", {"feedback": "Fair.", "score": 5, "reason": "It is.", "better": 1}
        elif "answer three questions" in request.text:
            role, reply = "questioner", answers
        else:
            return climbing(request)
        asked[role] = asks_for_json(request)
        return json.dumps(reply)

    settings = {
        "evaluator": {"kind": "judge", "rubric": "RUBRIC: be elegant."},
        "task.language": "python",
        "cohort.size": 2,
        "budget.attempts": 4,
        "controller.questions": True,
        "instrument.settle": True,
        "model.reasoning_effort": "low",
    }
    result, _ = play_on(make(), script, settings)

    assert asked == dict.fromkeys(("referee", "judge", "questioner"), True)
    assert {(it.score, it.category) for it in result.attempts} == {(5, "Scan")}
    assert any(it.answers and it.answers.items() >= answers.items() for it in result.attempts)


@pytest.mark.parametrize("wording", ["oldest", "older", "recent", "latest"])
def test_a_token_budget_works_on_a_small_vllm_server(wording, play_on):
    budget = {"budget": {"tokens": 1_000_000, "attempts": 3}, "cohort.size": 1}
    result, _ = play_on(VLLM(wording), climbing, budget, rejections=1)
    assert [it.status for it in result.attempts] == ["ok"] * 3


def test_an_agent_on_vllm_without_tool_parsing_is_told_what_to_set(play_on):
    result, _ = play_on(VLLM(auto_tool_choice=False), Agent(), REACT, rejections=2)
    assert "--enable-auto-tool-choice" in result.stop_reason


@pytest.mark.parametrize("make", [OpenRouter, Anthropic, OpenAIResponses])
def test_a_dollar_cap_holds_and_is_used(make, play_on):
    provider = make()
    cap = provider.prices.output * 30_000 / 1e6

    def script(request):
        return Response(climbing(request), reasoning="Hm. " * 1_500)

    result, _ = play_on(provider, script, {"budget": {"usd": cap}, "model.max_tokens": 2_000})

    assert 0.8 * cap < provider.account.usd <= cap
    assert result.usage.usd == pytest.approx(provider.account.usd)


def test_the_limit_is_never_lowered_below_an_old_claudes_allowance_for_thinking(play_on):
    result, server = play_on(old_claude(), climbing, {"budget": {"usd": 0.02}, "model.reasoning_effort": "low"})

    assert result.state == "finished"
    assert 1_024 < min(request.body["max_tokens"] for request in server.requests) < 2_500


def test_the_summary_says_what_the_cache_saved(play_on):
    provider = Anthropic("claude-sonnet-5-5")
    result, _ = play_on(provider, climbing, {"task.prompt": LONG_TASK, "cohort.size": 1, "budget.attempts": 3})
    uncached = sum(it.input for it in provider.account.charges) * provider.prices.input / 1e6

    assert result.usage.saved_usd == pytest.approx(uncached - provider.account.input_usd)
    said = CliRunner().invoke(app, ["status", str(result.path)]).output
    assert "of the input came from the provider's cache, which saved $" in " ".join(said.split())


def test_a_server_that_rejects_a_stream_is_asked_for_one_only_once(play):
    def script(request):
        return Response("'stream' is not supported", status=400) if request.body.get("stream") else climbing(request)

    result, server = play(script, {"cohort.size": 1, "budget.attempts": 3})

    assert [it.status for it in result.attempts] == ["ok"] * 3
    assert sum(bool(request.body.get("stream")) for request in server.requests) == 1


@pytest.mark.parametrize(("make", "lost"), [(OpenAI, 0), (VLLM, 0), (Anthropic, 1)])
def test_a_server_that_ignores_the_request_to_stream_is_understood(make, lost, play_on):
    provider = make()
    provider.is_streamed = lambda _: False
    result, _ = play_on(provider, climbing, {"cohort.size": 1, "budget.attempts": 3})

    assert ([it.status for it in result.attempts], result.cut_off_usage.calls) == (["ok"] * 3, lost)


def test_a_long_prompt_on_vllm_is_left_room_to_reply(play_on):
    settings = {"task.prompt": TASK + " Some more words here." * 2_250, "budget": {"tokens": 10**6, "attempts": 1}}
    result, _ = play_on(VLLM(), lambda it: Response(climbing(it), reasoning="Hmm." * 500), settings, rejections=3)
    assert [it.status for it in result.attempts] == ["ok"]


def test_one_prompt_that_is_too_large_lowers_no_other_prompts_limit(play):
    too_large = Response("Request too large for it. The input or output tokens must be reduced.", status=429)
    settings = {"model.max_tokens": 16_000, "cohort.size": 1, "budget.attempts": 2}
    _, server = play(lambda it: climbing(it) if it.index else too_large, settings)

    assert [request.body["max_tokens"] for request in server.requests] == [16_000, 8_000, 16_000]


def test_a_free_model_on_openrouter_costs_nothing_though_its_price_is_not_listed(play_on):
    provider = OpenRouter()
    provider.name, provider.prices = "openrouter/acme/new:free", Prices()
    result, _ = play_on(provider, climbing, {"budget.usd": 2})

    assert (len(result.attempts), result.usage.usd) == (8, 0)


def checked(config, tmp_path, **changes):
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(config | changes))
    outcome = CliRunner().invoke(app, ["check", str(tmp_path / "run.yaml")], catch_exceptions=False)
    return outcome.exit_code, " ".join(outcome.output.split())


@pytest.mark.parametrize("make", [*ALL, old_claude])
def test_a_check_passes_with_a_reasoning_effort(make, config, tmp_path):
    provider = make()
    with ScriptedServer(lambda _: Response("ready", reasoning="Let me think. " * 20), provider) as server:
        code, said = checked(config, tmp_path, model=server.model | {"reasoning_effort": "high"})

    assert (code, provider.account.rejections, len(server.requests)) == (0, [], 1), said


def test_a_check_finds_an_intents_temperature_that_the_model_does_not_take(config, tmp_path):
    cohort = {"intents": {"wild": {"brief": "Surprise.", "model": {"temperature": 0.3}}}}
    with ScriptedServer(lambda _: "ready", Anthropic()) as server:
        code, said = checked(config, tmp_path, model=server.model, cohort=cohort)

    assert (code, "temperature" in said) == (1, True)


@pytest.mark.parametrize(("reply", "exit_code"), [("ready", 0), (Response(status=404), 1)])
def test_a_check_and_a_404_name_the_successor_of_a_retired_model(config, tmp_path, reply, exit_code):
    table = load_litellm().model_cost
    name = next(name for name, it in table.items() if it.get("successor_model") and name.startswith("gpt-4"))
    with ScriptedServer(lambda _: reply) as server:
        code, said = checked(config, tmp_path, model=server.model | {"name": f"openai/{name}"})

    assert (code, f"Its successor is {table[name]['successor_model']}." in said) == (exit_code, True)
