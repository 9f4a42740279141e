"""A run whose terminal closes, whose output has no reader, or whose machine cannot carry it."""

import asyncio
import os
import pty
import signal
import subprocess
import sys
import threading

import psutil
import pytest
import yaml

import unrut
from tests.cohorts import program
from tests.scripted import ScriptedServer

UNRUT = [sys.executable, "-m", "unrut"]
IN_THIS_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Holding:
    """A script that answers nothing until `size` calls are in flight and the test lets them go."""

    def __init__(self, size):
        self.size, self.all_in_flight, self.released = size, threading.Event(), threading.Event()

    async def __call__(self, request):
        if request.index == self.size - 1:
            self.all_in_flight.set()
        while not self.released.is_set():  # noqa: ASYNC110 - the test's own thread sets it
            await asyncio.sleep(0.05)
        return program("loop", request.index, request.index)


@pytest.fixture
def held(config, tmp_path):
    script = Holding(config["cohort"]["size"])
    with ScriptedServer(script) as server:
        script.file, script.out = tmp_path / "task" / "run.yaml", tmp_path / "run"
        script.file.write_text(yaml.safe_dump({**config, "model": server.model}))
        script.run = [*UNRUT, "run", script.file, "--out", script.out]
        yield script


def test_a_closed_terminal_stops_a_run_on_ray_once_its_paid_replies_are_in(held):
    ours, theirs = pty.openpty()
    words = [sys.executable, "-c", IN_THIS_TERMINAL, *held.run, "--set", "runtime=ray"]
    with subprocess.Popen(words, stdin=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        while not held.all_in_flight.is_set():
            os.read(ours, 65536)  # The live view draws many times a second.
        descendants = psutil.Process(process.pid).children(recursive=True)
        os.close(ours)
        threading.Event().wait(0.5)
        os.killpg(process.pid, signal.SIGHUP)  # A shell passes the hang-up on, so it comes twice.
        threading.Event().wait(0.5)
        held.released.set()

    result = unrut.load(held.out)
    assert (process.returncode, result.state, result.usage.calls, result.evaluations) == (130, "interrupted", 4, 4)
    assert [it for it in psutil.wait_procs(descendants, timeout=90)[1] if it.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("caller", ["command", "python"])
def test_a_run_under_nohup_outlives_a_hangup_and_the_reader_of_its_output(held, caller):
    code = "import sys, unrut; unrut.run(sys.argv[1], out=sys.argv[2])"
    words = held.run if caller == "command" else [sys.executable, "-c", code, held.file, held.out]
    with subprocess.Popen(["nohup", *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert held.all_in_flight.wait(240)
        process.stdout.close()
        process.send_signal(signal.SIGHUP)
        held.released.set()
        process.wait(240)

    result = unrut.load(held.out)
    assert (process.returncode, result.state, len(result.attempts)) == (0, "finished", 8)


def test_a_command_works_with_its_standard_streams_closed(play):
    result, _ = play(lambda _: program("loop", 1), {"budget.attempts": 1})

    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *UNRUT, "status", result.path]).returncode == 0


@pytest.mark.parametrize("option", ["-Sn", "-n"], ids=["soft", "hard"])
def test_a_low_limit_on_open_files_is_raised_or_explained(held, option):
    held.size = 96
    settings = ["--set", "cohort.size=96", "--set", "budget.attempts=96"]
    words = ["sh", "-c", f'ulimit {option} 96 && exec "$@"', "sh", *held.run, *settings]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not held.all_in_flight.wait(0.1):
            pass
        held.released.set()
        errors = process.stderr.read()

    if option == "-Sn":
        assert [it.status for it in unrut.load(held.out).attempts] == ["ok"] * 96, errors
    else:
        assert (process.returncode, held.out.exists()) == (2, False)
        assert "may open only 96. Raise the hard limit (`ulimit -Hn`), or lower cohort.size" in errors


@pytest.mark.parametrize(
    "code", ["from unrut.cli.main import main; main()", "import unrut; unrut.run({})", "from unrut import Cohort"]
)
def test_windows_is_refused_in_words(code):
    without_unix = "import sys; sys.modules.update(fcntl=None, resource=None)"
    ran = subprocess.run([sys.executable, "-c", f"{without_unix}; {code}", "demo"], capture_output=True, text=True)

    assert ran.returncode == 1
    assert "WSL" in ran.stderr.splitlines()[-1]
    assert "ModuleNotFoundError" not in ran.stderr
