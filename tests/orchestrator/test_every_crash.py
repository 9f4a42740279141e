"""A crash leaves the journal as of its last commit. So a run cut back to each commit in turn meets every crash."""

import shutil
import sqlite3
from contextlib import closing

import unrut
from tests.cohorts import events, kinds, program, reflecting, text_of
from tests.scripted import ScriptedServer
from unrut.archive.journal import Journal
from unrut.core.events import Decided, Prompted, Replied

SMALL = {"cohort.size": 1, "controller.lineage_patience": 1, "controller.patience": 1, "controller.reveal_after": 1}


def actor(request):
    """The seed tells the position, so the same call always gets the same reply, and the first lineage is known."""
    actor.first = getattr(actor, "first", request.body["seed"])
    is_rut = request.body["seed"] == actor.first or "MARKER" in request.text.partition("# Your best so far")[2]
    return program("loop", 10, request.body["seed"], "MARKER") if is_rut else program("heap", 1, request.body["seed"])


def test_a_run_resumes_from_every_commit_with_nothing_lost_bought_again_or_shown_early(config, tmp_path, monkeypatch):
    commits, append = [], Journal.append
    with ScriptedServer(reflecting(actor)) as server:
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "append", lambda it, *a, **k: (append(it, *a, **k), commits.append(it.cursor)))
            settings = SMALL | {"seed": 1, "budget.attempts": 4}
            whole = unrut.run(
                {**config, "model": server.model}, out=tmp_path / "whole", overrides=settings, progress=False
            )
        assert kinds(whole) == ["restart", "reveal", "stop"]
        history, seeds = events(whole), [request.body["seed"] for request in server.requests]

        for cursor in commits:
            folder = shutil.copytree(whole.path, tmp_path / f"cut-{cursor}")
            with closing(sqlite3.connect(folder / "journal.sqlite")) as database, database:
                database.execute("DELETE FROM events WHERE cursor > ?", (cursor,))
            server.requests.clear()
            result = unrut.resume(folder, progress=False)

            resumed, paid = events(result), sum(isinstance(event, Replied) for event in history[:cursor])
            assert resumed[:cursor] == history[:cursor]
            assert [request.body["seed"] for request in server.requests] == seeds[paid:]
            assert [(it.id, it.artifact) for it in result.attempts] == [(it.id, it.artifact) for it in whole.attempts]
            assert (result.usage.calls, kinds(result)[:2]) == (whole.usage.calls, ["restart", "reveal"])
            reveal = next(n for n, it in enumerate(resumed) if isinstance(it, Decided) and it.decision.kind == "reveal")
            fresh = [(n, it) for n, it in enumerate(resumed) if isinstance(it, Prompted) and it.position.epoch == 1]
            assert {(n > reveal, "MARKER" in text_of(it)) for n, it in fresh if it.position.role == "actor"} == {
                (False, False),
                (True, True),
            }
