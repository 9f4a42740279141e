"""Runs on a real cluster of two nodes, through the command line."""

import random
import secrets
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress

import httpx
import psutil
import pytest
import yaml

import unrut
from tests import repositories
from tests.cluster.local import cluster_of, free_port, processes_of, until
from tests.cohorts import events, program
from tests.scripted import Response, ScriptedServer
from unrut.core.events import Steered

KEY = "sk-" + secrets.token_hex(12)
EVALUATOR = """
import runpy
import extra, sibling

def evaluate(path):
    return {"score": runpy.run_path(path)["SCORE"] * sibling.ONE * extra.ONE}
"""


@pytest.fixture(scope="module")
def cluster():
    metrics, dashboard = free_port(), free_port()
    with cluster_of("two_nodes.py", metrics, dashboard) as cluster:
        cluster.jobs, cluster.metrics = (f"http://127.0.0.1:{port}" for port in (dashboard, metrics))
        cluster.env["MY_KEY"] = KEY
        yield cluster


@pytest.fixture
def served():
    with ScriptedServer(lambda it: Response(program("loop", it.index, it.index), delay=0.5)) as server:
        yield server


@pytest.fixture
def task(config, served, tmp_path):
    folder = tmp_path / "task"
    (folder / "evaluate.py").write_text(EVALUATOR)
    (folder / "sibling.py").write_text("ONE = 1")
    (folder / ".env").write_text(f"MY_KEY={KEY}")
    with zipfile.ZipFile(folder / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "ONE = 1")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    settings = {
        "evaluator": {"file": "evaluate.py", "requirements": ["extra-1-py3-none-any.whl"]},
        "model": served.model | {"api_key_env": "MY_KEY"},
        "cohort": {"size": 4, "intents": "none", "memory": 0, "attempts": 9_999},
        "controller": {"restart": "never", "polish": 0, "questions": False},
        "budget": {"attempts": 9_999},
        "runtime": "ray",
    }
    (folder / "run.yaml").write_text(yaml.safe_dump(config | settings))
    return folder / "run.yaml"


def start(cluster, *words, **variables):
    command = [sys.executable, "-m", "unrut", *map(str, words)]
    cluster.started.append(
        subprocess.Popen(command, env=cluster.env | variables, stdout=-1, stderr=subprocess.STDOUT, text=True)
    )
    return cluster.started[-1]


def finish(process):
    output = process.communicate(timeout=300)[0]
    return process.returncode, output


def printed_so_far(process):
    try:
        return process.communicate(timeout=0.2)[0]
    except subprocess.TimeoutExpired as running:
        return (running.output or b"").decode(errors="replace")


def calling_workers(cluster, server):
    """The workers that hold a connection to the model's server, by the process id of their node."""
    port, found = int(server.url.split(":")[2].partition("/")[0]), {}
    for process in processes_of(cluster, "_WorkerActor"):
        with suppress(psutil.Error):
            if any(it.raddr and it.raddr.port == port for it in process.net_connections()):
                found[process.ppid()] = process
    return found


def goes_on(server):
    before = len(server.requests)
    until(lambda: len(server.requests) > before + 10)


def test_a_submitted_job_uses_both_nodes_and_is_followed_and_steered_from_here(cluster, task, served, tmp_path):
    run = tmp_path / "run"
    submitting = start(cluster, "submit", task, "--address", cluster.jobs, "--out", run, OPENAI_CA_BUNDLE="/laptop/ca")
    until(lambda: submitting.poll() is not None or len(calling_workers(cluster, served)) == 2)
    assert submitting.poll() is None, finish(submitting)
    shutil.rmtree(task.parent)
    until(lambda: (run / "journal.sqlite").exists() and unrut.load(run).attempts)
    token = {"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}
    until(lambda: "ray_unrut_concentration{" in httpx.get(cluster.metrics, headers=token, trust_env=False).text)
    until(lambda: "at a time on openai/scripted" in printed_so_far(submitting))  # Ray relays a log seconds late.

    submitting.send_signal(signal.SIGINT)
    code, log = finish(submitting)
    assert (code, "The job goes on" in log) == (130, True)
    goes_on(served)

    watching = start(cluster, "watch", run, "--port", "0")
    dashboard = watching.stdout.readline().split()[-1].partition("/?")[0]
    assert httpx.get(f"{dashboard}/api/updates?run=run", trust_env=False).json()["state"] == "running"
    assert finish(start(cluster, "steer", run, "--set", "controller.patience=7", "--stop"))[0] == 0
    until(lambda: not (run / "job.json").exists())
    watching.terminate()
    assert finish(watching)[0] == 0

    result = unrut.load(run)
    assert (result.state, result.usage.calls) == ("finished", len(served.requests))
    assert [event.config.controller.patience for event in events(result) if isinstance(event, Steered)] == [7]
    assert sum(note.startswith("OPENAI_CA_BUNDLE names a file") for note in result.notes) == 1
    assert (run / "best" / "solution.py").read_text() == result.best.artifact
    assert {request.headers["Authorization"] for request in served.requests} == {f"Bearer {KEY}"}

    kept = [httpx.get(f"{cluster.jobs}/api/jobs/", headers=token, trust_env=False).content]
    kept += [path.read_bytes() for root in (cluster.folder, run) for path in root.rglob("*") if path.is_file()]
    assert b"unrut-run" in kept[0]
    assert not any(KEY.encode() in data for data in kept)


def test_a_repository_larger_than_one_upload_reaches_a_job_and_comes_back_as_a_patch(cluster, task, served, tmp_path):
    large = {"data.bin": random.Random(0).randbytes(110_000_000)}
    repositories.git(repo := repositories.write(tmp_path / "ledger", repositories.PROJECT | large), "init", "--quiet")
    (task.parent / "evaluate.py").write_text(repositories.EVALUATOR)
    served.script = lambda request: repositories.cheaper(10, 5)
    settings = [f"task={{prompt: Do., repo: {repo}, edit: src, direction: minimize}}", "budget.attempts=4"]
    words = [word for setting in settings for word in ("--set", setting)]

    code, log = finish(start(cluster, "submit", task, "--address", cluster.jobs, "--out", tmp_path / "run", *words))

    assert code == 0, log
    assert "+COST = 5" in finish(start(cluster, "export", tmp_path / "run", "--patch"))[1]
    assert (tmp_path / "run" / "base.bundle").stat().st_size > 110_000_000


def test_a_run_outlives_a_worker_a_node_and_its_driver_and_takes_in_a_new_node(cluster, task, served, tmp_path):
    run = tmp_path / "run"
    driver = start(cluster, "run", task, "--address", cluster.address, "--out", run)
    until(lambda: driver.poll() is not None or len(calling_workers(cluster, served)) == 2)
    assert driver.poll() is None, finish(driver)

    calling_workers(cluster, served).popitem()[1].kill()
    goes_on(served)
    cluster.tell("kill")
    goes_on(served)
    cluster.tell("add")
    workers = until(lambda: len(found := calling_workers(cluster, served)) == 2 and found)

    driver.kill()
    finish(driver)
    assert psutil.wait_procs(workers.values(), timeout=120)[1] == []
    crashed = unrut.load(run)
    total = len(crashed.attempts) + 8
    changes = ["--set", f"budget.attempts={total}", "--set", "evaluator.resources={special: 1}"]
    code, log = finish(start(cluster, "resume", run, "--address", cluster.address, *changes))

    result = unrut.load(run)
    assert (crashed.state, code) == ("crashed", 0), log
    assert len({attempt.id for attempt in result.attempts}) == result.usage.calls - result.cut_off_usage.calls == total
    assert {attempt.status for attempt in result.attempts} == {"ok"}


def test_what_can_never_work_is_an_error_and_no_hang(cluster, task, tmp_path):
    impossible = start(
        cluster,
        "run",
        task,
        "--address",
        cluster.address,
        "--set",
        "evaluator.resources={gpu: 1}",
        "--out",
        tmp_path / "a",
    )
    untrusted = start(
        cluster, "submit", task, "--address", cluster.jobs, "--out", tmp_path / "b", RAY_AUTH_TOKEN="wrong"
    )
    absent = start(cluster, "run", task, "--address", f"127.0.0.1:{free_port()}", "--out", tmp_path / "c")

    for process, code, words in (
        (impossible, 2, "1 GPU"),
        (untrusted, 1, "RAY_AUTH_TOKEN"),
        (absent, 2, "No Ray cluster"),
    ):
        ended, output = finish(process)
        assert (ended, words in output, "Traceback" in output) == (code, True, False), output


AWAITING = """
import asyncio, sys, unrut

async def main(config, address, out):
    def on_attempt(attempt):
        print(attempt.id)
        running.cancelling() or running.cancel()

    running = asyncio.create_task(unrut.arun(config, address=address, out=out, on_attempt=on_attempt))
    await asyncio.wait([running])
    assert running.cancelled()

config, address, out = sys.argv[1:]
asyncio.run(main(config, address, out))
more = {"budget.attempts": len(unrut.load(out).attempts) + 4}
print(unrut.load(out).state)
unrut.resume(out, address=address, overrides=more, on_attempt=lambda attempt: print(attempt.id))
"""


def test_a_cancelled_job_loses_no_reply_and_on_attempt_gets_each_attempt_once(cluster, task, served, tmp_path):
    # A reply takes longer than Ray lets a stopped job live.
    served.script = lambda it: Response(program("loop", it.index, it.index), delay=5)
    words = [sys.executable, "-c", AWAITING, task, cluster.jobs, tmp_path / "run"]
    ended = subprocess.run(words, env=cluster.env, capture_output=True, text=True, timeout=400)

    assert ended.returncode == 0, ended.stderr
    result = unrut.load(tmp_path / "run")
    ids = [attempt.id for attempt in result.attempts]
    assert (result.state, ended.stdout.split()) == ("finished", [*ids[:-4], "interrupted", *ids[-4:]])
    assert result.usage.calls == len(served.requests)
