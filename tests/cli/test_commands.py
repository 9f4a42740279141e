"""The command line, in real processes."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

from tests.cohorts import program, reflecting
from tests.scripted import Response, ScriptedServer
from unrut import load, resume

UNRUT = [sys.executable, "-m", "unrut"]
improving = reflecting(lambda request: program("loop", request.index, request.index))


def unrut(*words, **options):
    return subprocess.run([*UNRUT, *map(str, words)], capture_output=True, text=True, timeout=300, **options)


@pytest.fixture
def config_file(config, tmp_path):
    def write(server):
        path = tmp_path / "task" / "run.yaml"
        path.write_text(yaml.safe_dump({**config, "evaluator": {"file": "evaluate.py"}, "model": server.model}))
        return path

    return write


def test_run_status_and_export_agree(config_file, tmp_path):
    with ScriptedServer(improving) as server:
        ran = unrut("run", config_file(server), "--set", "budget.attempts=6", cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()

    assert ran.returncode == 0, ran.stderr
    assert "\x1b" not in ran.stderr + ran.stdout
    assert "4 lineages on openai/scripted" in ran.stderr
    assert f"Best artifact: {folder / 'best' / 'solution.py'}" in ran.stdout
    assert unrut("status", folder).stdout == ran.stdout
    assert json.loads(unrut("status", folder, "--json").stdout)["state"] == "finished"

    exported = json.loads(unrut("export", folder, "--json").stdout)
    fields = {"id", "epoch", "lineage", "intent", "category", "status", "score", "artifact", "feedback", "reflection"}
    assert len(exported["attempts"]) == 6
    assert fields <= exported["best"].keys()
    assert exported["portfolio"][0] == exported["best"]
    assert {"epoch", "n", "concentration", "effective_approaches"} <= exported["readings"][-1].keys()
    assert exported["decisions"][-1]["reason"] == exported["stop_reason"]
    assert exported["usage"]["calls"] == len(server.requests)
    assert exported["usage"]["usd"] is None
    assert json.loads((folder / "log.jsonl").read_text().splitlines()[-1])["event"] == "run_ended"


def test_a_terminal_gets_the_live_view(config_file, tmp_path):
    ours, theirs = pty.openpty()
    with ScriptedServer(improving) as server:
        words = [*UNRUT, "run", config_file(server), "--out", tmp_path / "run"]
        with subprocess.Popen(words, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}):
            os.close(theirs)
            screen = b""
            with suppress(OSError):  # How a terminal says that its other end has closed.
                while chunk := os.read(ours, 65536):
                    screen += chunk
    os.close(ours)

    assert all(word in screen.decode() for word in ("\x1b[", "Budget", "concentration 1.00", "Best artifact"))


def test_exit_codes(config_file, tmp_path):
    with ScriptedServer(lambda _: program("loop", "None")) as server:
        path = config_file(server)
        misspelt = unrut("run", path, "--set", "cohort.intens=none", cwd=tmp_path)
        (path.parent / "broken.py").write_text("import no_such_package\n")
        broken = unrut("run", path, "--set", f"evaluator.file={path.parent / 'broken.py'}", cwd=tmp_path)
        assert server.requests == []
        fruitless = unrut("run", path, cwd=tmp_path)
    missing = unrut("status", tmp_path / "nowhere")

    assert [it.returncode for it in (misspelt, broken, missing, fruitless)] == [2, 2, 2, 1]
    assert 'Did you mean "intents"?' in misspelt.stderr
    assert "no_such_package" in broken.stderr
    assert "No attempt has got a score" in fruitless.stdout
    assert "Traceback" not in misspelt.stderr + missing.stderr + fruitless.stderr


@pytest.mark.parametrize(
    ("number", "code", "state"), [(signal.SIGINT, 130, "interrupted"), (signal.SIGKILL, -signal.SIGKILL, "crashed")]
)
def test_a_run_on_ray_that_is_stopped_keeps_its_work_and_leaves_no_process(config_file, tmp_path, number, code, state):
    under_way = threading.Event()

    def script(request):
        if request.index >= 12:
            under_way.set()
            return Response(status=429, headers={"Retry-After": "300"})
        return improving(request)

    with ScriptedServer(script) as server:
        settings = ["--set", "runtime=ray", "--set", "budget.attempts=99"]
        words = [*UNRUT, "run", config_file(server), "--out", tmp_path / "run", *settings]
        with subprocess.Popen(words, start_new_session=True) as process:
            assert under_way.wait(240)
            descendants = psutil.Process(process.pid).children(recursive=True)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
            assert process.wait(120) == code

    _, alive = psutil.wait_procs(descendants, timeout=90)
    assert [it for it in alive if it.status() != psutil.STATUS_ZOMBIE] == []
    exported = json.loads(unrut("export", tmp_path / "run", "--json").stdout)
    assert exported["state"] == state
    assert len(exported["attempts"]) >= 6


def test_a_disk_that_fills_up_ends_the_run_with_a_message_and_it_resumes(config_file, tmp_path):
    def script(request):
        if request.index == 8:  # From here on the journal cannot grow.
            size = (tmp_path / "run" / "journal.sqlite-wal").stat().st_size
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        return improving(request)

    with ScriptedServer(script) as server:
        words = [*UNRUT, "run", config_file(server), "--out", tmp_path / "run", "--set", "budget.attempts=16"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
            _, errors = process.communicate(timeout=300)
        kept, asked = load(tmp_path / "run"), len(server.requests)
        result = resume(tmp_path / "run", progress=False)

    assert process.returncode == 1
    assert "journal.sqlite cannot be written" in errors
    assert "make room" in errors
    assert "Traceback" not in errors
    assert len(kept.attempts) >= 4
    assert [it.id for it in result.attempts[: len(kept.attempts)]] == [it.id for it in kept.attempts]
    assert (result.state, len(result.attempts)) == ("finished", 16)
    assert result.usage.calls - result.cut_off_usage.calls == kept.usage.calls + len(server.requests) - asked


@pytest.mark.parametrize("command", ["export", "status"])
def test_output_to_a_full_disk_fails_with_a_message(play, command):
    result, _ = play(improving, {"budget.attempts": 1})
    with Path("/dev/full").open("w") as full:
        ran = subprocess.run([*UNRUT, command, result.path], stdout=full, stderr=subprocess.PIPE, text=True)

    assert (ran.returncode, ran.stderr) == (1, "unrut: The output cannot be written: No space left on device.\n")


def test_cyrillic_stays_whole_in_a_locale_that_has_none(config, config_file, tmp_path):
    ascii_only = {"env": os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}}
    config["task"]["prompt"] = "Найди наибольшее."
    (tmp_path / "task" / ".env").write_text("GREETING=привет\n", encoding="utf-8")
    greeter = program("loop", 1, mark="Цикл").replace("SERIAL", "import os; FEEDBACK = os.getenv('GREETING')\nSERIAL")
    settings = ["cohort.intents={жадный: Иди подряд.}", "evaluator.env=GREETING", "budget.attempts=1"]
    with ScriptedServer(lambda _: greeter) as server:
        path, folder = config_file(server), tmp_path / "прогон"
        ran = unrut("run", path, "--out", folder, *(f"--set={it}" for it in settings), **ascii_only)
        refused = unrut("run", path, "--set", "task.initial=начало.py", cwd=tmp_path, **ascii_only)
    exported = json.loads(unrut("export", folder, **ascii_only).stdout)

    assert ran.returncode == 0, ran.stderr
    assert all(words in server.requests[0].text for words in ("Найди наибольшее.", "Иди подряд."))
    assert (exported["best"]["intent"], exported["best"]["feedback"]) == ("жадный", "привет")
    assert exported["path"] == str(folder)
    assert "Цикл" in (folder / "best" / "solution.py").read_text(encoding="utf-8")
    assert refused.returncode == 2
    assert "--set task.initial: this locale cannot spell" in refused.stderr


def test_help_and_status_load_no_heavy_library(play):
    result, _ = play(improving, {"cohort.intents": {"loop": "Use a loop."}})
    for words in (["--help"], ["status", result.path], ["intents", result.path]):
        imported = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "unrut", *words], capture_output=True, text=True, check=True
        ).stderr
        names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
        assert "typer" in names
        assert not names & {"ray", "torch", "litellm", "sklearn", "numpy"}


def test_the_demo_runs_on_a_real_model_and_draws_its_curves(tmp_path):
    settings = ["model.name=local/HuggingFaceTB/SmolLM2-135M-Instruct", "budget.attempts=8", "seed=0"]
    ran = unrut("demo", "--out", tmp_path / "run", *(word for it in settings for word in ("--set", it)))

    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "run" / "curves.png").read_bytes().startswith(b"\x89PNG")
    usage = json.loads(unrut("export", tmp_path / "run", "--json").stdout)["usage"]
    assert usage["output_tokens"] > 0
    assert usage["usd"] == 0
