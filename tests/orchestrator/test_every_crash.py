"""A crash leaves the journal as of its last commit. So a run cut back to each commit in turn meets every crash."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import unrut
from tests.agents import call
from tests.cohorts import (
    asked_for,
    events,
    is_reflection,
    kinds,
    program,
    reflecting,
    source,
    text_of,
    unlike_embeddings,
)
from tests.scripted import ScriptedServer
from unrut.archive.journal import Journal
from unrut.core.events import AttemptBegun, Decided, Prompted, Replied

SMALL = {"cohort.size": 1, "controller.lineage_patience": 1, "controller.patience": 1, "controller.reveal_after": 1}


def run_and_its_commits(config, settings, folder, monkeypatch):
    commits, append = [], Journal.append
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", lambda it, *a, **k: (append(it, *a, **k), commits.append(it.cursor)))
        return unrut.run(config, out=folder / "whole", overrides=settings, progress=False), commits


def cut_back(result, cursor):
    folder = shutil.copytree(result.path, f"{result.path}-{cursor}")
    with closing(sqlite3.connect(f"{folder}/journal.sqlite")) as database, database:
        database.execute("DELETE FROM events WHERE cursor > ?", (cursor,))
    return folder


def actor(request):
    """The seed tells the position, so the same call always gets the same reply, and the first lineage is known."""
    actor.first = getattr(actor, "first", request.body["seed"])
    is_rut = request.body["seed"] == actor.first or "MARKER" in request.text.partition("# Your best so far")[2]
    return program("loop", 10, request.body["seed"], "MARKER") if is_rut else program("heap", 1, request.body["seed"])


def test_a_run_resumes_from_every_commit_with_nothing_lost_bought_again_or_shown_early(config, tmp_path, monkeypatch):
    with ScriptedServer(reflecting(actor)) as server:
        settings = SMALL | {"model": server.model, "seed": 1, "budget.attempts": 4}
        whole, commits = run_and_its_commits(config, settings, tmp_path, monkeypatch)
        assert kinds(whole) == ["restart", "reveal", "stop"]
        history, seeds = events(whole), [request.body["seed"] for request in server.requests]

        for cursor in commits:
            server.requests.clear()
            result = unrut.resume(cut_back(whole, cursor), progress=False)

            resumed, paid = events(result), sum(isinstance(event, Replied) for event in history[:cursor])
            assert resumed[:cursor] == history[:cursor]
            assert [request.body["seed"] for request in server.requests] == seeds[paid:]
            assert [(it.id, it.artifact) for it in result.attempts] == [(it.id, it.artifact) for it in whole.attempts]
            cut_off = history[cursor - 1].kind == "call_begun"
            assert (result.usage.calls, kinds(result)[:2]) == (whole.usage.calls + cut_off, ["restart", "reveal"])
            reveal = next(n for n, it in enumerate(resumed) if isinstance(it, Decided) and it.decision.kind == "reveal")
            fresh = [(n, it) for n, it in enumerate(resumed) if isinstance(it, Prompted) and it.position.epoch == 1]
            assert {(n > reveal, "MARKER" in text_of(it)) for n, it in fresh if it.position.role == "actor"} == {
                (False, False),
                (True, True),
            }


ADAPTIVE = {
    "actor": {"kind": "react", "protocol": "native"},
    "cohort": {"size": 2, "attempts": 2, "intents": "auto"},
    "controller": {"policy": "adaptive", "restart": {"every": 8}, "patience": 2, "reveal_after": 1, "recheck": False},
    "seed": 1,
    "budget.attempts": 21,
}


def planning_agents(request):
    """Every reply follows from its request. The first plan's attempts all tie, and those of later plans climb."""
    if "input" in request.body:
        return unlike_embeddings(request)
    seed = request.body["seed"]
    if "families of approach" in request.text:
        hint = f"{seed}, and climb" if "Already tried" in request.text else seed
        return f"1. Loop: Use APPROACH-loop, {hint}.\n2. Heap: Use APPROACH-heap, {hint}."
    if "answer three questions" in request.text:
        return json.dumps({"for": f"For {seed}.", "against": "No.", "check": "No.", "decision": "continue"})
    if is_reflection(request) or request.messages[-1]["role"] == "tool":
        return f"So much for {seed}."
    best = max(map(int, re.findall(r"SCORE = (\d+)", request.text)), default=1)
    score = best + 1 if "and climb" in request.text else 1
    return call("write_file", path="solution.py", content=source(asked_for(request), score, seed))


def moment(event):
    """What kind of moment of a run it marks."""
    match event:
        case Decided(decision=decision):
            return decision.kind
        case Replied(position=position) if position.role != "actor":
            return position.lineage if position.role == "planner" else position.role
        case AttemptBegun(position=position):
            return "revealed" if event.shown else "begun"
    return event.kind


def test_an_adaptive_run_of_planned_agents_resumes_from_each_kind_of_commit(config, tmp_path, monkeypatch):
    with ScriptedServer(planning_agents) as server:
        embedder = {"name": "openai/embedder", "api_base": server.url}
        settings = ADAPTIVE | {"model": server.model, "instrument.embedder": embedder}
        whole, commits = run_and_its_commits(config, settings, tmp_path, monkeypatch)
        history = events(whole)
        sent = {event.position.key: text_of(event) for event in history if isinstance(event, Prompted)}
        wanted = ["replan", "planner-1", "restart", "dealt", "revealed", "questioner", "observed"]
        moments = [moment(event) for event in history]
        since = moments.index("replan")
        places = [moments.index(it, since if it in moments[since:] else 0) for it in wanted]

        for cursor in {next(commit for commit in commits if commit > place) for place in places}:
            begun = {it.position.attempt_id for it in history[:cursor] if isinstance(it, AttemptBegun)}
            server.requests.clear()
            budget = len(begun) + 1
            result = unrut.resume(cut_back(whole, cursor), overrides={"budget.attempts": budget}, progress=False)

            resumed = events(result)
            assert resumed[:cursor] == history[:cursor]
            assert (result.state, len(result.attempts)) == ("finished", budget)
            paid = [it.position.key for it in resumed if isinstance(it, Replied)]
            assert len(paid) == len(set(paid))
            bought = [request for request in server.requests if "messages" in request.body]
            assert len(bought) == sum(isinstance(it, Replied) for it in resumed[cursor:])
            revealed = set()
            for event in resumed:
                if moment(event) == "reveal":
                    revealed.update(event.decision.lineages)
                elif isinstance(event, Prompted):
                    assert event.position.attempt_id not in begun or text_of(event) == sent[event.position.key]
                    sees_others = "# Work by others" in text_of(event) or "# What others have" in text_of(event)
                    assert event.position.lineage in revealed or not sees_others
