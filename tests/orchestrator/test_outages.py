"""Trouble stays as small as its cause: a model that is down is waited for, and a bad prompt fails alone."""

import asyncio
import json
import threading

import pytest
from rich.console import Console

import unrut
from tests.agents import call, write_solution
from tests.cohorts import asked_for, events, intents, program
from tests.orchestrator.test_suites import SUITE, human_eval, solver
from tests.providers import Anthropic
from tests.scripted import Response, ScriptedServer
from unrut.views.summary import summary

QUICK = {"cohort.memory": 0, "controller.restart": "never", "model.retries": 1}
TURNED_DOWN = {
    "moderation": Response("Your input was flagged for: violence", status=403),
    "a 400": Response("Failed to call a function: tool_use_failed", status=400),
    "a 403": Response("Blocked by the gateway's rules", status=403),
    "a 500": Response(status=500),
    "a dropped connection": Response(drop=True),
}


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("unrut.cohort.calling._LONGEST_BACKOFF", 0.02)


def valid(request):
    return program("loop", 1, request.index)


def is_greeting(request):
    return "Reply with the word" in request.text


@pytest.mark.parametrize("failure", [Response(status=503), Response(status=429), Response(drop=True)], ids=str)
def test_an_outage_that_outlasts_the_retries_is_waited_out_in_plain_view(config, tmp_path, capsys, failure):
    meanwhile = []

    def script(request):
        if request.index == 40:
            meanwhile.append(unrut.load(tmp_path / "run"))
        return failure if 4 <= request.index <= 40 else valid(request)

    with ScriptedServer(script) as server:
        result = unrut.run(config | {"model": server.model}, overrides=QUICK, out=tmp_path / "run")

    assert (result.state, [it.status for it in result.attempts], result.waiting) == ("finished", ["ok"] * 8, [])
    assert sum(not is_greeting(it) for it in server.requests[4:41]) <= 4 * 2
    with (console := Console(width=999)).capture() as status:
        console.print(summary(meanwhile[0]))
    assert "Waiting for openai/scripted since" in status.get()
    assert "stopped answering. The run waits for it" in capsys.readouterr().err
    assert sum(event.kind == "call_failed" for event in events(result)) == 37


def test_the_time_budget_ends_the_wait(play):
    result, _ = play(lambda it: Response(status=503) if it.index else valid(it), QUICK | {"budget": {"minutes": 0.05}})

    assert (result.state, result.stop_reason) == ("finished", "The budget of 0.05 minutes is spent.")


def test_a_model_is_not_given_up_while_it_is_writing_its_first_reply(play):
    def script(request):
        return Response(status=500) if 1 <= request.index <= 2 else Response(valid(request), delay=not request.index)

    result, _ = play(script, QUICK | {"cohort.size": 2, "budget.attempts": 2})

    assert (result.state, [it.status for it in result.attempts]) == ("finished", ["ok"] * 2)


def down_for_a_while(request):
    return Response(status=500) if 4 <= request.index < 40 else valid(request)


def test_an_outage_is_waited_out_though_the_fallback_has_a_bad_key(play):
    def script(request):
        return Response(status=401) if request.body["model"] == "spare" else down_for_a_while(request)

    result, _ = play(script, QUICK | {"model.fallbacks": ["openai/spare"]})
    assert [it.status for it in result.attempts] == ["ok"] * 8


def test_a_greeting_that_is_rejected_for_its_low_limit_does_not_pass_for_an_answer(config, tmp_path):
    thinking = {"model.params": {"thinking": {"type": "enabled", "budget_tokens": 2_048}}, "model.max_tokens": 4_000}
    with ScriptedServer(down_for_a_while, Anthropic("claude-haiku-4-5")) as server:
        result = unrut.run(config | {"model": server.model}, overrides=QUICK | thinking, out=tmp_path / "run")

    assert [it.status for it in result.attempts] == ["ok"] * 8


def test_a_prompt_for_which_the_provider_is_always_too_busy_fails_in_the_end(play):
    def script(request):
        return "ready" if is_greeting(request) else Response(status=503) if request.index else valid(request)

    result, _ = play(script, QUICK | {"cohort.size": 1, "budget.attempts": 2})
    assert [it.status for it in result.attempts] == ["ok", "refused"]


def test_agents_that_are_held_back_for_the_budget_do_not_keep_the_first_from_its_greeting(play):
    back = threading.Event()

    async def script(request):
        if request.index < 2:
            return call("write_file", path=f"note{request.index}", content="x")
        if back.is_set():
            return "ready" if is_greeting(request) else write_solution(1)
        if request.index > 12:
            back.set()
        is_first = "note0" in json.dumps(request.body)
        return Response(status=504, delay=0.3) if is_first else Response(status=503)

    agents = {"actor": {"kind": "react", "protocol": "native", "tools": ["files"], "steps": 12}, "cohort.size": 2}
    budget = {"model.price": {"input": 3, "output": 15}, "budget": {"usd": 1, "minutes": 1, "attempts": 2}}
    result, _ = play(script, QUICK | agents | budget)
    assert result.best.score == 1
    assert "minutes" not in result.stop_reason


def test_a_lineage_that_keeps_overflowing_the_context_ends_no_other(play):
    def script(request):
        is_long = asked_for(request) == "sort"
        return Response("prompt is too long", status=400) if is_long else Response(valid(request), delay=0.3)

    cohort = {"cohort.size": 2, "cohort.intents": intents("loop", "sort"), "cohort.attempts": 99, "budget.attempts": 30}
    result, _ = play(script, QUICK | cohort)

    assert (result.state, len(result.attempts)) == ("finished", 30)
    assert {(it.intent, it.status) for it in result.attempts} == {("loop", "ok"), ("sort", "context_overflow")}


def test_a_resumed_run_waits_for_a_model_that_answered_before_the_stop(config, tmp_path):
    with ScriptedServer(lambda it: Response(status=503) if 1 <= it.index < 9 else valid(it)) as server:
        settings = QUICK | {"cohort.size": 1, "budget.attempts": 1}
        unrut.run(config | {"model": server.model}, overrides=settings, out=tmp_path / "run", progress=False)
        result = unrut.resume(tmp_path / "run", overrides={"budget.attempts": 2}, progress=False)

    assert (result.state, len(result.attempts)) == ("finished", 2)


@pytest.mark.parametrize("how", TURNED_DOWN)
def test_a_lineage_whose_prompts_never_pass_fails_alone_however_fast(play, how):
    turned_down, enough = 0, asyncio.Event()

    async def script(request):
        nonlocal turned_down
        if is_greeting(request):
            return "ready"
        if asked_for(request) == "sort" and request.index > 1:
            if (turned_down := turned_down + 1) >= (40 if how in ("a 500", "a dropped connection") else 10):
                enough.set()
            return TURNED_DOWN[how]
        if request.index > 1:
            await enough.wait()
        return valid(request)

    cohort = {"cohort.size": 2, "cohort.intents": intents("loop", "sort"), "cohort.attempts": 99, "budget.attempts": 20}
    result, _ = play(script, QUICK | cohort | {"controller.patience": 99})

    assert (result.state, len(result.attempts)) == ("finished", 20)
    assert {(it.intent, it.status) for it in result.attempts if it.status != "ok"} == {("sort", "refused")}


@pytest.mark.parametrize("status", [400, 403])
def test_what_is_rejected_whatever_the_prompt_stops_the_run_and_spends_no_attempt(play, status):
    result, server = play(lambda it: Response("Not so.", status=status) if it.index > 3 else valid(it), QUICK)

    assert (result.state, len(result.attempts)) == ("failed", 4)
    assert "Not so" in result.stop_reason
    assert len(server.requests) <= 4 + 2 * 4


def test_a_problem_that_is_always_rejected_fails_by_name_and_the_suite_goes_on(play, tmp_path):
    def script(request):
        if is_greeting(request):
            return "ready"
        return Response("No.", status=400) if "add_9" in request.text else solver(request)

    (tmp_path / "suite.jsonl").write_text("".join(json.dumps(human_eval(number)) + "\n" for number in (9, 0)))
    settings = {"task.suite": tmp_path / "suite.jsonl", "cohort.attempts": 10, "cohort.problems": 1}
    result, _ = play(script, QUICK | SUITE | settings)

    assert (result.state, result.suite.solved) == ("finished", {"Made/0": 1})
    assert {(it.problem, it.status) for it in result.attempts[:-1]} == {("Made/9", "refused")}
