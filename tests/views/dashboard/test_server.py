import asyncio
import csv
import itertools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest

from tests.cohorts import asked_for, events, intents, program, reflecting
from unrut.views.dashboard.following import Runs
from unrut.views.dashboard.server import application

TOKEN = "a-token-for-tests"
HOME = "http://localhost:8765"
DEAL_FIELDS = {"size", "intents", "written", "yaml"}
ATTEMPT_FIELDS = {
    *("id", "epoch", "intent", "category", "previous", "next", "cost", "files", "calls", "trajectory"),
    *("status", "score", "feedback", "metrics", "judged", "improved"),
    *("reflection", "answers", "unanswered", "prediction"),
}
plodding = reflecting(lambda request: program("loop", 1, request.index))


def call(root, path, *, method="GET", client="127.0.0.1", **headers):
    """In process, so that the client's address can be any without a packet being sent."""

    async def send():
        transport = httpx.ASGITransport(application(Runs(root), TOKEN), client=(client, 1))
        async with httpx.AsyncClient(transport=transport, base_url=HOME) as session:
            return await session.request(method, path, headers=headers)

    return asyncio.run(send())


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"path": "/api/names"}, 200),
        ({"path": "/api/names", "host": "[::1]:8765"}, 200),
        ({"path": "/api/names", "host": "rebound.example:8765"}, 403),
        ({"path": "/api/names", "origin": "http://other.example"}, 403),
        ({"path": "/", "client": "192.0.2.1", "host": "box:8765"}, 403),
        ({"path": "/?token=wrong", "client": "192.0.2.1"}, 403),
        ({"path": f"/?token={TOKEN}", "client": "192.0.2.1", "host": "box:8765"}, 303),
        ({"path": "/api/apply", "method": "POST", "origin": HOME}, 403),
        ({"path": f"/api/apply?token={TOKEN}", "method": "POST"}, 403),
        ({"path": f"/api/apply?token={TOKEN}", "method": "POST", "origin": "http://localhost:1"}, 403),
        ({"path": f"/api/apply?token={TOKEN}", "method": "POST", "origin": HOME}, 200),
        ({"path": "/%2e%2e/server.py"}, 404),
    ],
)
def test_who_may_read_and_who_may_change(tmp_path, request_, status):
    assert call(tmp_path, **request_).status_code == status


def answer(root, route, method="GET", **parameters):
    """The JSON of a call that succeeds. An error comes with status 200 too."""
    response = call(root, f"/api/{route}?{urlencode(parameters)}", method=method, origin=HOME)
    assert response.status_code == 200
    assert "error" not in response.json()
    return response.json()


def test_the_released_routes_that_read_keep_their_parameters_and_fields(play):
    result, _ = play(plodding, {"cohort.intents": intents("loop", "sort")})
    root, run = result.path.parent, {"run": result.path.name, "problem": ""}

    page = call(root, "/")
    assert (page.status_code, "<title>unrut" in page.text) == (200, True)
    assert answer(root, "names")["names"] == [result.path.name]
    assert [it["name"] for it in answer(root, "runs")["runs"]] == [result.path.name]

    updates = answer(root, "updates", **run, cursor=0)
    assert updates.keys() >= {"cursor", "state", "about", "now", "attempts", "moments", "decisions", "categories"}

    for moment in (updates["now"], *updates["moments"]):
        assert moment.keys() >= {"at", "tone", "verdict", "best", "concentration", "threshold", "shares", "spend"}

    tables = answer(root, "tables", **run, at=5)
    assert tables.keys() >= {"at", "intents", "tuning", "approaches", "portfolio", "archive"}
    assert tables["at"] == 5

    attempt = answer(root, "attempt", **run, id=result.best.id)
    assert attempt.keys() >= ATTEMPT_FIELDS
    assert attempt["id"] == result.best.id

    deal = answer(root, "deal", **run, weights=json.dumps({"loop": 3}))
    assert deal.keys() >= DEAL_FIELDS
    assert {it["name"]: it["slots"] for it in deal["intents"]} == {"loop": 3, "sort": 1}


def test_the_released_routes_still_select_a_suites_problem(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "format-1" / "suite" / "run", tmp_path / "suite")
    second = {"run": "suite", "problem": "Made/2"}

    assert "add_2" in answer(tmp_path, "updates", **second, cursor=0)["about"]["task"]
    assert answer(tmp_path, "tables", **second)["at"] == 2
    assert answer(tmp_path, "attempt", **second, id="L2.2")["previous"] == "L2.1"


def test_the_released_route_that_applies_weights_steers_a_live_run(play, tmp_path):
    applied = {}

    async def script(request):
        if request.index == 0:
            parameters = {"run": "live", "problem": "", "weights": json.dumps({"loop": 3}), "token": TOKEN}
            applied.update(await asyncio.to_thread(answer, tmp_path, "apply", "POST", **parameters))
        return plodding(request)

    settings = {"cohort.size": 1, "cohort.intents": intents("loop", "sort"), "budget.attempts": 2}
    result, _ = play(script, settings, out=tmp_path / "live")

    assert applied.keys() >= DEAL_FIELDS
    (steered,) = (event for event in events(result) if event.kind == "steered")
    assert steered.config.cohort.intents["loop"].weight == 3


def test_an_adaptive_run_shows_ideas_and_calls_no_outranked_lineage_archived(play):
    script = reflecting(lambda it: f"Idea: Copy.\n{program('loop', 1)}")
    settings = {"controller.policy": "adaptive", "controller.restart": "never", "cohort.intents": intents("loop")}
    result, _ = play(script, settings)
    assert any(event.kind == "retired" and event.outranked for event in events(result))

    tables = call(result.path, f"/api/tables?run={result.path.name}").json()
    assert (tables["archive"], tables["tuning"]["intents"][0]["held"]) == ([], 0)
    assert call(result.path, f"/api/attempt?run={result.path.name}&id=L1.1").json()["idea"] == "Copy."


def test_a_poll_brings_only_what_is_new(play):
    result, _ = play(plodding)

    def poll(cursor):
        return call(result.path, f"/api/updates?run={result.path.name}&cursor={cursor}").json()

    everything = poll(0)
    assert len(everything["attempts"]) == 8
    assert 0 < len(poll(everything["cursor"] - 10)["attempts"]) < 8
    assert poll(everything["cursor"]) == {"cursor": everything["cursor"], "state": "finished"}


@pytest.mark.parametrize(
    ("habits", "is_advised"),
    [(["loop", "loop", "loop", "sort"], True), (["loop", "sort", "heap", "recursion"], False)],
)
def test_intents_are_called_alike_only_when_most_of_their_attempts_are(play, habits, is_advised):
    turns = {name: itertools.cycle(habits) for name in ("sort", "heap")}
    script = reflecting(lambda it: program(next(turns[asked_for(it)]), it.index, it.index))
    settings = {"cohort.size": 2, "cohort.intents": intents(*turns), "budget.attempts": 16, "controller.polish": 0}
    result, _ = play(script, settings)

    rows = call(result.path, f"/api/tables?run={result.path.name}").json()["intents"]
    assert [bool(row["advice"]) for row in rows] == [is_advised, is_advised]


def test_the_commands_watch_report_and_export(play, tmp_path):
    formula = reflecting(lambda it: program("loop", -1, it.index).replace("SERIAL", "FEEDBACK = ' =1+1;=2'\nSERIAL"))
    result, _ = play(formula, {"cohort.intents": {"@SUM(A1)": "Go."}})
    unrut = [sys.executable, "-X", "importtime", "-m", "unrut"]

    with subprocess.Popen(
        [*unrut, "watch", result.path, "--port", "0"], stdout=-1, stderr=(tmp_path / "log").open("w")
    ) as watch:
        address = watch.stdout.readline().split()[-1].decode()
        assert "<title>unrut" in httpx.get(address, follow_redirects=True, trust_env=False).text
        watch.send_signal(signal.SIGTERM)
    assert watch.returncode == 0
    assert not {"ray", "torch", "litellm"} & {it.rpartition("|")[2].strip() for it in (tmp_path / "log").open()}

    subprocess.run([*unrut, "report", result.path, "-o", tmp_path / "r.html"], check=True, capture_output=True)
    assert result.best.id in (tmp_path / "r.html").read_text()

    export = [*unrut, "export", result.path, "--to", tmp_path / "out"]
    assert [subprocess.run(export, capture_output=True).returncode for _ in range(2)] == [0, 2]
    row = next(csv.DictReader((tmp_path / "out" / "attempts.csv").read_text("utf-8-sig").splitlines()))
    assert (row["intent"], row["feedback"], row["score"]) == ("'@SUM(A1)", "' =1+1;=2", "-1.0")
    assert (
        tmp_path / "out" / "epoch-0" / result.best.id / "artifact" / "solution.py"
    ).read_text() == result.best.artifact
    assert len(json.loads((tmp_path / "out" / "result.json").read_text())["attempts"]) == 8
