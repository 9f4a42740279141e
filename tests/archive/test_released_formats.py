"""Runs that earlier releases stored open whole and go on. Their folders' README says what each one holds."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import unrut
from tests.cohorts import events, program, prompts
from tests.repositories import cheaper
from tests.scripted import Response, ScriptedServer

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = sorted(path.parent.relative_to(FIXTURES).as_posix() for path in FIXTURES.glob("format-*/*/run"))

# Written out, since later releases add kinds that these runs cannot hold.
RELEASED_EVENTS = {
    "run_started",
    "resumed",
    "problem_opened",
    "problem_closed",
    "planned",
    "dealt",
    "retired",
    "attempt_begun",
    "prompted",
    "replied",
    "call_failed",
    "observed",
    "evaluated",
    "attempt_finished",
    "attempt_dropped",
    "measured",
    "embedded",
    "settled",
    "decided",
    "steered",
    "rechecked",
    "noted",
    "run_ended",
}
RELEASED_DECISIONS = {"reassign", "restart", "reveal", "polish", "stop"}
REVIEW = ("reflection", "answers", "unanswered")


@pytest.fixture
def copy_of(tmp_path):
    """Copy a stored run with its task, and return the run's folder. Opening one in place could change it."""
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / name) / "run"


def exported(folder):
    """The result as the run's own release gave it, less the place where the run then was."""
    result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    result.pop("path", None)
    return result


def holds(now, then):
    """Whether all that was there then is there now. Fields may have been added since."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    return now == then


def column(folder, query):
    with closing(sqlite3.connect(f"{(folder / 'journal.sqlite').as_uri()}?mode=ro", uri=True)) as database:
        return [value for (value,) in database.execute(query)]


def script(request):
    """A new program, whatever is asked, so that nothing here depends on the wording of a prompt."""
    if "input" not in request.body:
        return program("loop", 1, 1000 + request.index)
    rows = [{"object": "embedding", "index": n, "embedding": [1, n, 0]} for n in range(len(request.body["input"]))]
    usage = {"prompt_tokens": 10, "total_tokens": 10}
    return Response(body={"object": "list", "model": "embedder", "data": rows, "usage": usage})


def resume(folder, attempts):
    """Go on until the run has made `attempts` in all. Returns the result, and the requests that it took."""
    with ScriptedServer(script) as server:
        overrides = {"model.api_base": server.url, "budget.attempts": attempts}
        if "embedded" in column(folder, "SELECT kind FROM events"):
            overrides["instrument.embedder.api_base"] = server.url
        return unrut.resume(folder, overrides=overrides, progress=False), server.requests


def test_every_format_up_to_that_of_a_new_run_has_stored_runs(play):
    result, _ = play(script, {"cohort.size": 1, "budget.attempts": 1})

    (latest,) = column(result.path, "PRAGMA user_version")
    assert {name.partition("/")[0] for name in RUNS} == {f"format-{number}" for number in range(1, latest + 1)}


def test_the_stored_runs_hold_every_released_kind_of_event_and_decision(copy_of):
    folders = [copy_of(name) for name in RUNS if name.startswith("format-1/")]

    assert {kind for it in folders for kind in column(it, "SELECT kind FROM events")} >= RELEASED_EVENTS
    assert {decision["kind"] for it in folders for decision in exported(it)["decisions"]} >= RELEASED_DECISIONS


def test_the_stored_adaptive_run_holds_what_that_policy_added_and_finishes_its_open_attempt(copy_of):
    folder = copy_of("format-2/adaptive")
    stored = events(unrut.load(folder))
    begun = [event for event in stored if event.kind == "attempt_begun"]
    finished = [event.attempt for event in stored if event.kind == "attempt_finished"]

    assert "replan" in {decision["kind"] for decision in exported(folder)["decisions"]}
    assert any(event.kind == "retired" and event.outranked for event in stored)
    assert {it.move for it in begun} == {"fresh", "refine", "reflect", "combine"}
    assert all(any(getattr(it, key) for it in begun) for key in ("described", "is_reviewed_later", "reviews", "member"))
    assert all(any(getattr(it, key) for it in finished) for key in ("idea", "reviewed", "reflection", "answers"))

    (was_open,) = {it.position.attempt_id for it in begun} - {it.id for it in finished}
    result, (request,) = resume(folder, len(begun))
    assert result.attempts[-1].id == was_open
    assert "PAID-BEFORE-THE-END" in request.text


def test_the_stored_rescored_run_holds_every_way_in_which_a_score_is_revised(copy_of):
    stored = events(unrut.load(copy_of("format-2/rescored")))

    assert {event.kind for event in stored} >= {"raced", "held_out", "rescored"}
    assert stored[0].earlier
    assert any(event.kind == "evaluated" and event.position.scoring and event.verdict.usage for event in stored)


def test_the_stored_night_holds_reasoning_and_the_cost_of_caching_and_of_calls_that_were_cut_off(copy_of):
    result = unrut.load(copy_of("format-3/night"))
    stored = events(result)

    assert result.usage.saved_usd > 0 < result.cut_off_usage.usd
    assert {it.position.role for it in stored if it.kind == "call_begun"} >= {"actor", "greeting"}
    assert any(it.kind == "replied" and it.reply.thinking for it in stored)
    assert any(it.kind == "replied" and it.reply.refusal for it in stored)
    assert stored[0].config.model.params == {"extra_headers": {"X-Team": "7"}}


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_opens_whole_and_is_not_touched(name, copy_of, tmp_path):
    folder = copy_of(name)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = unrut.load(folder)
    subprocess.run([sys.executable, "-m", "unrut", "report", folder, "-o", tmp_path / "report.html"], check=True)

    assert holds(result.model_dump(mode="json"), exported(folder))
    assert [event.kind for event in events(result)] == column(folder, "SELECT kind FROM events ORDER BY cursor")
    assert result.best.id in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_resumes_elsewhere_with_a_raised_budget_and_keeps_its_past(name, copy_of):
    folder = copy_of(name)
    then = exported(folder)
    *_, launch = column(folder, "SELECT body FROM events WHERE kind IN ('run_started', 'resumed') ORDER BY cursor")
    budget = json.loads(launch)["config"]["budget"]["attempts"]
    result, requests = resume(folder, budget + 2)

    now, made = result.model_dump(mode="json"), len(then["attempts"])
    assert result.state == "finished"
    *_, resumed = (event for event in events(result) if event.kind == "resumed")
    assert resumed.config.controller.policy == ("adaptive" if name == "format-2/adaptive" else "fixed")
    assert resumed.config.evaluator.separate == (False if name == "format-1/suite" else "auto")
    assert len(result.attempts) == budget + 2 or result.suite.finished == result.suite.problems
    assert any(attempt.status == "ok" for attempt in result.attempts[made:])
    # A later reading may put an attempt into another category, and a later attempt may review it.
    earlier = [
        {key: value for key, value in it.items() if key != "category" and (value or key not in REVIEW)}
        for it in then["attempts"]
    ]
    assert holds(now["attempts"][:made], earlier)
    assert holds(now["decisions"][: len(then["decisions"])], then["decisions"])
    assert result.usage.calls == then["usage"]["calls"] + sum("messages" in request.body for request in requests)
    assert unrut.load(folder) == result


def test_the_stored_run_on_a_repository_opens_whole_and_goes_on_from_its_own_base(copy_of):
    folder = copy_of("format-2/repository").with_name("stored")
    before = unrut.load(folder)
    assert holds(before.model_dump(mode="json"), exported(folder))
    assert [len(text) > 20_000 for _, text in prompts(before)] == [True]

    with ScriptedServer(lambda _: cheaper(5, 4)) as server:
        result = unrut.resume(folder, overrides={"model.api_base": server.url, "budget.attempts": 2}, progress=False)
    assert "-COST = 10\n+COST = 4" in result.best.artifact


def test_a_killed_run_finishes_its_open_attempt_without_buying_the_recorded_reply_again(copy_of):
    folder = copy_of("format-1/killed")
    assert (folder / "journal.sqlite-wal").stat().st_size
    result, requests = resume(folder, 2)

    _, was_open = result.attempts
    assert (was_open.id, was_open.score) == ("L1.2", 1)
    assert "PAID-BEFORE-THE-KILL" in was_open.artifact
    (reflection,) = requests
    assert "PAID-BEFORE-THE-KILL" in reflection.text


def test_an_interrupted_agent_goes_on_after_its_recorded_steps(copy_of):
    result, requests = resume(copy_of("format-1/react"), 2)

    assert [message["role"] for message in requests[0].messages][-4:] == ["assistant", "tool"] * 2
    assert [attempt.id for attempt in result.attempts] == ["L1.1", "L1.2"]


def test_a_run_that_was_stopped_in_its_polish_spends_the_rest_of_its_budget(copy_of):
    folder = copy_of("format-1/intents")
    assert [decision["kind"] for decision in exported(folder)["decisions"]][-2:] == ["polish", "stop"]
    result, _ = resume(folder, 20)

    assert (result.state, len(result.attempts)) == ("finished", 20)


def test_a_run_that_recorded_no_moves_still_tells_its_attempts_parents_models_and_seconds(copy_of):
    result = unrut.load(copy_of("format-1/intents"))

    earlier = {"initial.0"}
    for attempt in result.attempts:
        assert attempt.move is None
        assert attempt.seconds > 0
        assert (attempt.model is None) == (attempt.prediction is not None)
        assert attempt.parents
        assert all(parent in earlier or parent.startswith("initial-") for parent in attempt.parents)
        earlier.add(attempt.id)
    assert result.moves == []
    assert [(it.name, it.attempts) for it in result.intents] == [("heap", 8), ("loop", 5)]
