"""How runs end and go on, at the edges of their budgets."""

import asyncio
import json

import pytest

import unrut
from tests.cohorts import events, intents, kinds, program, reflecting, source
from tests.scripted import Response, ScriptedServer
from unrut.archive.folder import RunFolder
from unrut.core.events import Rechecked
from unrut.orchestrator.steering import send

plodding = reflecting(lambda request: program("loop", 1, request.index))


@pytest.fixture
def server():
    with ScriptedServer(plodding) as server:
        yield server


@pytest.fixture
def start(config, server, tmp_path):
    settings = {**config, "model": server.model}
    return lambda overrides: unrut.run(settings, out=tmp_path / "run", overrides=overrides, progress=False)


def resume(result, overrides=None):
    return unrut.resume(result.path, overrides=overrides, progress=False)


def test_at_the_time_limit_calls_in_flight_are_kept_and_a_resume_buys_no_more(start, server):
    server.script = lambda request: Response(plodding(request), delay=0.2)
    result = start({"budget": {"minutes": 0.02}})

    assert result.usage.calls == len(server.requests)
    assert any(isinstance(event, Rechecked) for event in events(result))
    assert resume(result).usage.calls == len(server.requests) == result.usage.calls


def test_a_budget_lowered_on_resuming_holds_for_the_open_attempts_too(start, server):
    server.script = lambda _: Response(status=401)
    failed = start({})
    server.script = plodding

    assert len(resume(failed, {"budget.attempts": 2}).attempts) == 2


def test_a_model_that_runs_out_of_ideas_ends_the_run_with_its_result(start, server):
    server.script = lambda request: plodding(request) if request.index < 4 else "I see no way to improve."
    result = start({"budget.attempts": 99})

    assert (result.state, result.best.score) == ("finished", 1)
    assert "nothing to evaluate" in result.stop_reason


@pytest.mark.parametrize("more", [{"budget.attempts": 14}, {"budget.attempts": 40, "controller.restart": "never"}])
def test_a_larger_budget_brings_no_restart_that_is_unfunded_or_forbidden(start, more):
    assert "restart" not in kinds(resume(start({"controller.polish": 0.5, "budget.attempts": 12}), more))


def test_the_polish_waits_for_something_to_polish(start, tmp_path):
    (tmp_path / "start.py").write_text(source("sort", 0))
    result = start({"task.initial": tmp_path / "start.py", "controller.polish": 0.4, "budget.attempts": 5})

    assert [(it.kind, it.after > 0) for it in result.decisions] == [("polish", True), ("stop", True)]


def test_a_smaller_cohort_and_no_intents_take_effect_on_resuming(start):
    first = start({"cohort.intents": intents("loop", "sort"), "controller.leaders": 0})
    result = resume(first, {"cohort.size": 2, "cohort.intents": "none", "budget.attempts": 14})

    assert {(it.lineage, it.intent) for it in result.attempts[8:]} == {("L5", None), ("L6", None)}


def test_another_file_in_the_evaluators_place_is_refused(start, tmp_path):
    (tmp_path / "task" / "other.py").write_text("def evaluate(path): return 100")
    with pytest.raises(unrut.ConfigError, match="has changed"):
        resume(start({}), {"evaluator.file": tmp_path / "task" / "other.py", "budget.attempts": 9})


def test_a_reply_that_comes_after_a_restart_is_still_judged(start, server, tmp_path):
    async def script(request):
        if request.index == 0:
            await asyncio.to_thread(send, RunFolder(tmp_path / "run"), {}, "restart")
        return json.dumps({"feedback": "Fine.", "score": 5}) if "# Rubric" in request.text else plodding(request)

    server.script = script
    result = start({"evaluator": {"kind": "judge", "rubric": "Good."}, "cohort.size": 1, "budget.attempts": 2})

    assert {(it.epoch, it.score) for it in result.attempts} == {(0, 5), (1, 5)}
