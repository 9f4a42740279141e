"""No single reply ends a run or blocks its resume. The faults are planted, as any that is known has been mended."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from tests.cohorts import is_question, is_reflection, program, reflecting
from unrut.cohort import planner, referee, reflexion
from unrut.cohort.actors import reply
from unrut.metrics.code.embedder import CodeEmbedder
from unrut.orchestrator import dispatch
from unrut.orchestrator.runtime.worker import Worker, WorkerLost

one_poisoned = reflecting(lambda it: program("loop", 1, it.index, "POISON" if it.index == 0 else ""))


def plant(monkeypatch, owner, name):
    """Make a function fail on any arguments that hold the poison."""
    original = getattr(owner, name)

    def faulty(*arguments, **keywords):
        if "POISON" in repr(arguments):
            raise IndexError("planted")
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, faulty)


def test_an_error_in_reading_a_reply_fails_that_attempt_alone(play, monkeypatch):
    plant(monkeypatch, reply, "artifact_from")
    result, server = play(one_poisoned)

    (failed,) = (it for it in result.attempts if it.status != "ok")
    assert (result.state, len(result.attempts), failed.status) == ("finished", 8, "error")
    assert sum(not is_reflection(it) for it in server.requests) == 8
    (note,) = result.notes
    assert "IndexError at test_unforeseen_errors.py" in note
    assert "Traceback" not in note


def test_an_error_in_a_review_does_not_cost_the_attempt_its_score(play, monkeypatch):
    plant(monkeypatch, reflexion, "visible_text")
    script = lambda it: "POISON" if is_reflection(it) else program("loop", -it.index, it.index)  # noqa: E731
    result, server = play(script, {"cohort.size": 1, "budget.attempts": 2})

    assert [(it.score, it.reflection) for it in result.attempts] == [(0, None), (-1, None)]
    assert (len(server.requests), result.evaluations) == (3, 3)


def test_an_error_in_reading_a_plan_leaves_the_epoch_without_intents(play, monkeypatch):
    plant(monkeypatch, planner, "_entries")
    result, _ = play(lambda it: "POISON" if it.index == 0 else one_poisoned(it), {"cohort.intents": "auto"})

    assert (result.state, len(result.attempts)) == ("finished", 8)
    assert "gave no plan" in result.notes[0]


@pytest.mark.parametrize(
    "plan",
    [
        "1. Scan: Keep the largest so far.\n2. Heap: Build a priority queue.\n3. **",
        json.dumps({"intents": {"scan": "Keep the largest so far \ud83d", "heap": "Build a priority queue."}}),
    ],
)
def test_a_plan_that_was_cut_off_is_followed(play, plan):
    result, _ = play(lambda it: plan if it.index == 0 else one_poisoned(it), {"cohort.intents": "auto"})

    assert (result.state, {it.intent for it in result.attempts}) == ("finished", {"scan", "heap"})


def test_an_error_in_reading_a_ruling_leaves_the_embedding_to_go_on(play, monkeypatch):
    plant(monkeypatch, referee, "visible_text")
    actor = reflecting(lambda it: program("loop", 1, it.index))
    result, server = play(lambda it: "POISON" if is_question(it) else actor(it), {"instrument.settle": True})

    assert (result.state, len(result.attempts)) == ("finished", 8)
    assert all(it.category for it in result.attempts)
    assert any(map(is_question, server.requests))


def test_an_artifact_that_breaks_the_instrument_is_read_as_empty(play, monkeypatch):
    plant(monkeypatch, CodeEmbedder, "embed")
    result, _ = play(one_poisoned)

    (poisoned,) = (it for it in result.attempts if "POISON" in it.artifact)
    assert (result.state, len(result.attempts)) == ("finished", 8)
    assert all(it.category for it in result.attempts)
    assert result.notes[0].startswith(f"The instrument reads {poisoned.id} as empty.")


def test_a_reply_that_kills_every_worker_fails_that_attempt_alone(play, monkeypatch):
    begin, proceed, poisoned = Worker.begin, Worker.proceed, set()

    async def dying_begin(worker, job, config):
        if job.id in poisoned:
            raise WorkerLost("It ran out of memory.")
        return await begin(worker, job, config)

    async def dying_proceed(worker, job, answer):
        if job in poisoned:
            raise WorkerLost("It ran out of memory.")
        report = await proceed(worker, job, answer)
        if "POISON" in repr(report.events):
            poisoned.add(job)
        return report

    monkeypatch.setattr(Worker, "begin", dying_begin)
    monkeypatch.setattr(Worker, "proceed", dying_proceed)
    monkeypatch.setattr(dispatch, "asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0), Lock=asyncio.Lock))
    result, _ = play(one_poisoned)

    (failed,) = (it for it in result.attempts if it.status != "ok")
    assert (result.state, len(result.attempts)) == ("finished", 8)
    assert "failed on 3 workers in a row" in failed.feedback


def test_half_an_emoji_in_what_a_candidate_makes_its_evaluator_say_is_recorded(play):
    def evaluate(path):
        return {"score": 1, "category": "a\ud83d", "feedback": "b\ud83d", "c\ud83d": 2, "metrics": {"d\ud83d": 3}}

    result, _ = play(one_poisoned, {"evaluator": None}, evaluator=evaluate)

    assert (result.state, result.best.category) == ("finished", "a?")
