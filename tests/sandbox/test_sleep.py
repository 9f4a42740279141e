"""The machine sleeps in the middle of an evaluation."""

import asyncio
import json
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from tests.sandboxes import eventually, marked
from unrut.sandbox.clock import waking_timeout

HOST = """
import json, sys
from pathlib import Path
from tests.sandboxes import judge, task
print(judge(task(Path(sys.argv[1]), **json.loads(sys.argv[3])), sys.argv[2])[0].model_dump_json())
"""
ASLEEP = 4


def slept_through(folder, root, settings, *, whole_machine):
    """The verdict on a candidate whose score is the time that it took."""
    marker = str(uuid.uuid4())
    candidate = f"""
        import subprocess, sys, time
        began = time.monotonic()
        subprocess.run([sys.executable, "-Sc", "import time; time.sleep(0.7)", {marker!r}])
        result = time.monotonic() - began
    """
    words = [sys.executable, "-c", HOST, folder, candidate, json.dumps({"timeout": ASLEEP - 0.5, **settings})]
    with subprocess.Popen(words, cwd=root, stdout=subprocess.PIPE) as host:
        eventually(lambda: marked(marker))
        [child] = marked(marker)
        # The child's first three ancestors are the evaluation, the server and the supervisor.
        sleepers = [psutil.Process(host.pid), *([child, *child.parents()[:3]] if whole_machine else ())]
        try:
            for process in sleepers:
                process.suspend()
            time.sleep(ASLEEP)
        finally:
            for process in sleepers:
                process.resume()
        return json.loads(host.communicate()[0])


@pytest.mark.parametrize("whole_machine", [True, False])
def test_the_evaluation_is_repeated(tmp_path, pytestconfig, whole_machine):
    verdict = slept_through(tmp_path, pytestconfig.rootpath, {}, whole_machine=whole_machine)
    assert verdict["status"] == "ok"
    assert verdict["score"] < ASLEEP


def test_an_evaluation_that_costs_money_goes_on_and_is_not_repeated(tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "made-up-key")
    verdict = slept_through(tmp_path, pytestconfig.rootpath, {"env": ["TEST_KEY"]}, whole_machine=True)
    assert verdict["status"] == "ok"
    assert verdict["score"] >= ASLEEP


def test_a_suspend_that_only_the_time_of_day_shows_is_noticed_and_the_limit_still_comes(monkeypatch):
    async def run():
        with pytest.raises(TimeoutError):  # noqa: PT012
            async with waking_timeout(0.05) as countdown:
                monkeypatch.setattr(time, "time", lambda real=time.time: real() + 60)
                await asyncio.Event().wait()
        return countdown.slept

    assert asyncio.run(run())
