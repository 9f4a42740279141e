import asyncio
import json
import os
import signal
import subprocess
import sys
import uuid

import pytest

from tests.sandboxes import bubblewrap, eventually, judge, leaves_a_daemon, marked, task
from unrut.evaluation.bundle import gather
from unrut.evaluation.evaluator import open_evaluator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find detached processes")

FOR_EVER = "while True: pass"
HOST = """
import json, signal, sys
from pathlib import Path
from tests.sandboxes import judge, task
signal.signal(signal.SIGINT, lambda *_: None)
print(judge(task(Path(sys.argv[1]), **json.loads(sys.argv[3])), sys.argv[2])[0].status)
"""


@pytest.fixture
def marker():
    return str(uuid.uuid4())


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture(params=["directly", "in a container"])
def container(request):
    return bubblewrap() if request.param == "in a container" else None


@pytest.fixture
def host(tmp_path, pytestconfig):
    def start(candidate, **settings):
        command = [sys.executable, "-c", HOST, tmp_path, candidate, json.dumps(settings)]
        return subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE, start_new_session=True)

    return start


@pytest.mark.parametrize(("ending", "status", "timeout"), [("", "ok", 60), (FOR_EVER, "timeout", 1.5)])
def test_nothing_outlives_its_evaluation(tmp_path, marker, scratch, container, ending, status, timeout):
    config = task(tmp_path, timeout=timeout, container=container)

    async def run():
        async with open_evaluator(config, gather(config), hidden=[], parallel=1) as evaluator:
            assert (await evaluator.evaluate({"a.py": leaves_a_daemon(marker) + ending})).status == status
            assert not marked(marker)
            assert (await evaluator.evaluate({"a.py": ""})).status == "ok"

    asyncio.run(run())
    assert not list(scratch.iterdir())


def test_cancelling_kills_that_evaluation_and_no_other(tmp_path, marker):
    config = task(tmp_path)

    async def run():
        async with open_evaluator(config, gather(config), hidden=[], parallel=2) as evaluator:
            tasks = {
                name: asyncio.create_task(evaluator.evaluate({"a.py": leaves_a_daemon(name) + "signal.pause()"}))
                for name in (marker, f"other-{marker}")
            }
            await asyncio.to_thread(eventually, lambda: all(map(marked, tasks)))
            for name, work in tasks.items():
                assert marked(name)
                work.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await work
                assert not marked(name)

    asyncio.run(run())


def test_cancelling_at_any_moment_leaves_the_evaluator_whole(tmp_path):
    config = task(tmp_path)

    async def run():
        async with open_evaluator(config, gather(config), hidden=[], parallel=1) as evaluator:
            files = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
            for step in range(40):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(evaluator.evaluate({"a.py": FOR_EVER}), step / 10_000)
            assert (await evaluator.evaluate({"a.py": ""})).status == "ok"
            assert len(os.listdir("/proc/self/fd")) <= files  # noqa: PTH208

    asyncio.run(run())


def test_evaluations_take_turns_and_waiting_is_not_timed(tmp_path):
    candidate = "from time import *; start = time(); sleep(0.2); result = {'score': start, 'end': time()}"
    verdicts = judge(task(tmp_path, timeout=1.5), *[candidate] * 16, parallel=2)
    assert {verdict.status for verdict in verdicts} == {"ok"}
    assert all(sum(v.score <= at.score < v.metrics["end"] for v in verdicts) <= 2 for at in verdicts)


def test_nothing_is_left_when_the_host_is_killed(marker, scratch, host):
    with host(leaves_a_daemon(marker) + FOR_EVER) as process:
        try:
            eventually(lambda: marked(marker))
            [root] = scratch.iterdir()
        finally:
            process.kill()
    eventually(lambda: not (root.exists() or marked(marker) or marked(str(root))))


def test_a_container_ends_and_empties_its_folder_when_the_host_is_killed(marker, scratch, host):
    with host(leaves_a_daemon(marker) + FOR_EVER, container=bubblewrap()) as process:
        try:
            eventually(lambda: marked(marker))
            [root] = scratch.iterdir()
        finally:
            process.kill()
    eventually(lambda: not (list(root.iterdir()) or marked(marker) or marked(str(root))))


def test_ctrl_c_in_the_terminal_does_not_reach_evaluations(marker, host):
    waits = (
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', 'import signal; signal.pause()', {marker!r}])"
    )
    with host(waits) as process:
        eventually(lambda: marked(marker))
        os.killpg(process.pid, signal.SIGINT)
        marked(marker)[0].kill()
        assert process.communicate()[0] == b"ok\n"
