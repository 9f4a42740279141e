"""A cap is a cap, whatever becomes of a call, and a budget is used."""

import re

import pytest

import unrut
from tests.agents import call, write_solution
from tests.cohorts import events, kinds, program, reflecting
from tests.providers import Anthropic
from tests.scripted import Response, ScriptedServer
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal

QUICK = {"cohort.memory": 0, "controller.restart": "never", "controller.recheck": False}
PRICED = QUICK | {"model.price": {"input": 10, "output": 100}, "model.max_tokens": 300}


def valid(request):
    return program("loop", 1, request.index)


@pytest.mark.parametrize(
    ("failure", "settings"),
    [
        ({"delay": 60}, {"model.timeout": 1}),
        ({"midway": "stall"}, {"model.silence": 1}),
        ({"midway": "drop"}, {}),
        ({"drop": True}, {}),
    ],
    ids=["timeout", "silence", "cut off", "dropped"],
)
def test_a_cap_covers_the_calls_that_were_billed_and_never_arrived(config, tmp_path, failure, settings):
    def script(request):
        return Response(valid(request) + " word" * 9_000, **failure) if request.index % 4 == 3 else valid(request)

    provider = Anthropic("claude-sonnet-5-5")
    with ScriptedServer(script, provider) as server:
        overrides = QUICK | settings | {"budget": {"usd": 0.1}, "model.max_tokens": 2_000}
        result = unrut.run(config | {"model": server.model}, overrides=overrides, out=tmp_path / "run", progress=False)

    assert result.state == "finished"
    assert 0.06 < provider.account.usd <= result.usage.usd <= 0.1
    assert result.usage.estimated
    assert result.usage.calls == len(server.requests)
    assert result.cut_off_usage.calls >= len(server.requests) // 4


@pytest.mark.parametrize(
    ("failure", "is_billed"),
    [
        *((Response(status=status), False) for status in (429, 500, 502, 503)),
        (Response(status=504), True),
        (Response(body="{not JSON"), True),
    ],
)
def test_only_a_failure_that_may_have_been_billed_is_charged(play, failure, is_billed):
    result, _ = play(lambda it: valid(it) if it.index else failure, PRICED | {"cohort.size": 1, "budget.attempts": 1})

    assert (result.best.score, result.usage.calls, result.cut_off_usage.calls) == (1, 1 + is_billed, is_billed)


def test_a_call_that_the_run_could_not_wait_for_is_charged(play, monkeypatch):
    monkeypatch.setattr("unrut.orchestrator.driver._GRACE", 0)
    result, server = play(lambda _: Response("late", delay=600), PRICED | {"budget": {"minutes": 0.03, "usd": 1}})

    assert result.cut_off_usage.calls == 4 >= len(server.requests)
    assert result.usage.output_tokens == 4 * 300


def test_the_calls_that_a_killed_driver_left_in_flight_are_charged_on_resuming(play, tmp_path):
    whole, _ = play(valid, PRICED | {"cohort.size": 1, "budget": {"attempts": 1, "usd": 1}})
    first, *rest = events(whole)
    (killed := RunFolder(tmp_path / "killed")).path.mkdir()
    with Journal.create(killed.journal, first) as journal:
        journal.append(rest[: [it.kind for it in rest].index("call_begun") + 1], elapsed=1)
    with ScriptedServer(valid) as server:
        result = unrut.resume(killed.path, overrides={"model.api_base": server.url}, progress=False)

    assert (result.usage.calls, result.cut_off_usage.output_tokens) == (2, 300)


def test_a_high_output_limit_is_lowered_at_the_end_so_that_the_budget_is_used_and_polished(play):
    dear = {"model.price": {"input": 15, "output": 75}, "model.max_tokens": 32_000}
    script = reflecting(lambda request: Response(valid(request), reasoning="Hmm." * 1_500))
    result, _ = play(script, dear | {"budget": {"usd": 5}, "controller.polish": 0.15, "cohort.memory": 0})

    assert 4.75 < result.usage.usd <= 5
    assert "polish" in kinds(result)
    assert "truncated" not in {attempt.status for attempt in result.attempts}


def test_a_run_that_ends_with_much_unspent_says_what_a_call_could_cost(play):
    result, _ = play(valid, PRICED | {"budget": {"usd": 0.02}})

    assert re.fullmatch(
        r"The budget of \$0.02 cannot cover another call. It has \$0.02 left, and the next call could take \$0.03\d+.",
        result.stop_reason,
    )


@pytest.mark.parametrize("budget", [{"calls": 100}, {"tokens": 130_000}], ids=str)
@pytest.mark.parametrize("policy", ["fixed", "adaptive"])
def test_many_agents_on_a_small_budget_finish_some_attempts_rather_than_begin_all(play, budget, policy):
    def agent(request):
        step = sum(message["role"] == "tool" for message in request.messages)
        return call("write_file", path=f"n{step}", content="x") if step < 9 else [write_solution(1), "Done."][step - 9]

    settings = {"actor": {"kind": "react", "protocol": "native", "tools": ["files"], "steps": 12}, "budget": budget}
    settings |= {"cohort.size": 16, "controller.policy": policy, "controller.polish": 0.15, "model.max_tokens": 300}
    result, _ = play(agent, QUICK | settings)

    assert sum(attempt.usage.calls for attempt in result.attempts) > 0.6 * result.usage.calls > 40


def test_one_huge_program_costs_only_its_own_lineage_a_look_at_it(play):
    huge = f"```python\nSCORE = 9\nTABLE = '{'x' * 190_000}'\n```"
    settings = {"budget": {"tokens": 200_000, "attempts": 16}, "model.max_tokens": 1_000}

    def script(request):
        reply = {"message": {"content": huge}, "finish_reason": "stop"}
        counted = {"id": "1", "choices": [reply], "usage": {"prompt_tokens": 200, "completion_tokens": 900}}
        return valid(request) if request.index else Response(body=counted)

    result, server = play(script, QUICK | settings | {"budget.tokens": 100_000})

    assert (result.best.score, len(result.attempts)) == (9, 16)
    assert any("too long to be shown" in request.text for request in server.requests)


def test_the_default_limit_grows_for_a_model_that_needs_it_to_reason(play):
    def script(request):
        return Response(valid(request), reasoning="Hmm." * 20_000)

    result, server = play(script, QUICK | {"cohort.size": 1, "budget": {"tokens": 10**6, "attempts": 2}})

    assert [attempt.status for attempt in result.attempts] == ["truncated", "ok"]
    assert [request.body["max_tokens"] for request in server.requests] == [16_384, 32_768]
