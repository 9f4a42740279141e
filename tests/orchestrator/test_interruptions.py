"""A stop that catches an attempt between its evaluation and the call that reviews it."""

import asyncio
import json
import signal
import threading

import pytest

import unrut
from tests.cohorts import is_reflection, program
from tests.scripted import Response, ScriptedServer
from unrut.archive.folder import RunFolder
from unrut.orchestrator.steering import send

ALONE = {"cohort.size": 1, "budget.attempts": 1, "controller.recheck": False}
LONG_WAIT = Response(status=429, headers={"Retry-After": "500"})
REVIEW = json.dumps({"for": "A", "against": "B", "check": "C", "decision": "pivot", "feedback": "D", "score": 2})

# What brings each review about, and where it shows in the attempt.
REVIEWS = {
    "reflection": ("1 / 0", {}, lambda attempt: attempt.reflection == REVIEW),
    "questions": (1, {"controller.questions": True}, lambda attempt: attempt.answers["decision"] == "pivot"),
    "critique": (1, {"evaluator.rubric": "Be brief."}, lambda attempt: attempt.metrics == {"critic": 2}),
}


@pytest.mark.parametrize(("score", "settings", "is_reviewed"), REVIEWS.values(), ids=REVIEWS)
def test_a_resume_completes_the_attempt_from_its_recorded_reply_and_verdict(
    config, tmp_path, score, settings, is_reviewed
):
    async def script(request):
        if request.index == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return LONG_WAIT
        return REVIEW if request.index else program("loop", score)

    with ScriptedServer(script) as server:
        config["model"] = server.model
        stopped = unrut.run(config, out=tmp_path / "run", overrides=ALONE | settings, progress=False)
        result = unrut.resume(stopped.path, progress=False)

    assert (stopped.state, stopped.attempts, stopped.evaluations) == ("interrupted", [], 1)
    (attempt,) = result.attempts
    assert is_reviewed(attempt)
    assert result.evaluations == 1
    assert [it.text for it in server.requests].count(server.requests[0].text) == 1


def test_one_lineages_failed_call_costs_no_other_its_reflection(config, tmp_path):
    one_is_reflecting = asyncio.Event()

    async def script(request):
        if request.index == 1:
            await one_is_reflecting.wait()
            return Response(status=401)
        if request.index == 2:
            one_is_reflecting.set()
            return LONG_WAIT
        return "LESSON" if is_reflection(request) else program("loop", "1 / 0")

    with ScriptedServer(script) as server:
        config["model"] = server.model
        settings = {"cohort.size": 2, "budget.attempts": 2}
        failed = unrut.run(config, out=tmp_path / "run", overrides=settings, progress=False)
        result = unrut.resume(failed.path, progress=False)

    assert (failed.state, failed.attempts) == ("failed", [])
    assert [attempt.reflection for attempt in result.attempts] == ["LESSON", "LESSON"]


@pytest.mark.parametrize(("score", "settings"), [it[:2] for it in REVIEWS.values()], ids=REVIEWS)
def test_a_run_that_the_user_stops_keeps_the_attempt_without_its_review(play, tmp_path, score, settings):
    async def script(request):
        if not request.index:
            return program("loop", score)
        await asyncio.to_thread(send, RunFolder(tmp_path / "run"), {}, "stop")
        return LONG_WAIT

    result, server = play(script, ALONE | settings, out=tmp_path / "run")

    (attempt,) = result.attempts
    assert (result.state, result.evaluations, len(server.requests)) == ("finished", 1, 2)
    assert (attempt.reflection, attempt.answers, attempt.metrics) == (None, None, {})


@pytest.mark.parametrize(("score", "settings"), [it[:2] for it in REVIEWS.values()], ids=REVIEWS)
def test_an_attempt_whose_review_the_budget_cannot_buy_stands_without_it(play, score, settings):
    result, _ = play(lambda _: program("loop", score), ALONE | settings | {"budget.calls": 1})

    (attempt,) = result.attempts
    assert (attempt.reflection, attempt.answers, attempt.metrics) == (None, None, {})
