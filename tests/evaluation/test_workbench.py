import asyncio
import sys
import venv

import pytest

from tests.sandboxes import bubblewrap
from unrut.cohort.actors.workspace import with_changes
from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.records import Usage
from unrut.evaluation.snapshot import MOST_ENTRIES
from unrut.evaluation.workbench import open_workbench, pack_workbench


def on_a_workbench(work, evaluator=None, **actor):
    config = Config(
        task={"prompt": "Work."},
        evaluator=evaluator or {},
        actor={"kind": "command" if "command" in actor else "react", **actor},
        model={"name": "openai/unused"},
        budget={"attempts": 1},
    )

    async def run():
        async with open_workbench(config, pack_workbench(config), hidden=(), parallel=1) as workbench:
            return await work(workbench)

    return asyncio.run(run())


def shell(*scripts, workspace=None, archive=None, **actor):
    """Run scripts in turn, each on what the last one left. Returns their observations, and the files at the end."""

    async def work(workbench):
        files, observations = workspace or {}, []
        for script in scripts:
            observations.append(await workbench.run(["sh", "-c", script], files, archive or {}))
            files = with_changes(files, observations[-1].changes)
        return *observations, files

    return on_a_workbench(work, **actor)


def turn(*command, **settings):
    return on_a_workbench(lambda workbench: workbench.run_agent("BRIEF", {}, {}), command=command, **settings)


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_a_command_gives_its_output_its_exit_code_and_only_what_it_changed():
    before = {"same": "1", "edited": "2", "gone": "3"}
    seen, _ = shell("echo out; echo err >&2; pwd; rm gone; echo x >edited; echo é >'a b'; exit 3", workspace=before)
    assert seen.text == "out\nerr\n.\n\nExit code 3."
    assert seen.changes == {"gone": None, "edited": "x\n", "a b": "é\n"}
    assert seen.failure is None


def test_python_is_the_granted_interpreter_and_a_missing_program_is_an_observation():
    async def work(workbench):
        commands = (["python3", "-c", "import sys; print(sys.prefix)"], ["no-such-program"])
        return [await workbench.run(words, {}, {}) for words in commands]

    found, missing = on_a_workbench(work)
    assert found.text.startswith(sys.prefix)
    assert "no-such-program" in missing.text
    assert missing.failure is None


def test_a_tool_that_hangs_is_an_observation():
    seen, _ = shell("sleep 60", timeout=0.2)
    assert "actor.timeout" in seen.text
    assert seen.failure is None


def test_binaries_modes_links_and_empty_folders_are_restored_on_another_workbench():
    make = r"""printf '\377\0\r\n' >data; echo 'echo ran' >tool; chmod +x tool; mkdir -p empty locked
        ln -s "$PWD/data" locked/link; echo inside >locked/file; chmod 0 locked/file locked"""
    _, files = shell(make)
    seen, _ = shell("od -An -tx1 locked/link; ./tool; cd empty && cat ../locked/file", workspace=files)
    assert seen.text.split() == ["ff", "00", "0d", "0a", "ran", "inside", "Exit", "code", "0."]
    assert seen.changes == {}
    assert files["tool"] == "echo ran\n"


def test_what_cannot_be_kept_is_named_and_caches_go_unmentioned():
    seen, files = shell(
        r"""mkdir __pycache__ .git env; touch kept __pycache__/a .git/HEAD env/pyvenv.cfg "$(printf 'a\nb\377')"
        ln -s /bin/sh env/python; mkfifo pipe"""
    )
    assert files == {"kept": ""}
    assert all(name in seen.text for name in (".git", "env (a virtual environment)", "pipe", r"a\nb"))
    assert "__pycache__" not in seen.text


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("ln -s ../tmp out", "out is a link out of the workspace"),
        ('ln -s "$HOME" out', "out is a link out of the workspace"),
        ("cd ..; mv work moved; ln -s moved work", "working folder itself"),
        ("head -c 200000 /dev/zero >big", "0.1 MB (actor.workspace_mb), of which big"),
        (f"seq {MOST_ENTRIES} | xargs touch", f"more than {MOST_ENTRIES:,} files"),
    ],
)
def test_a_workspace_that_cannot_be_kept_fails_and_is_left_as_before(script, reason):
    seen, later, files = shell(f"echo new >notes; {script}", "ls", workspace={"notes": "old"}, workspace_mb=0.1)
    assert seen.failure == "invalid"
    assert reason in seen.text
    assert later.text == "notes\n\nExit code 0."
    assert files == {"notes": "old"}


def test_laying_out_writes_nothing_outside_the_workspace(tmp_path):
    entries = {"link": f"\0link\n{tmp_path}", "link/file": "text", str(tmp_path / "absolute"): "text", "../up": "text"}
    _, files = shell("true", workspace=entries)
    assert files == {"link/file": "text"}
    assert not list(tmp_path.iterdir())


def test_the_archive_is_read_only_and_never_part_of_the_workspace():
    script = "cat .archive/1/a >copy; find .archive -perm -u+w; chmod -R u+w .archive; echo x >.archive/1/a"
    seen, again, files = shell(script, "cat .archive/1/a", archive={".archive/1/a": "old"})
    assert seen.text == "Exit code 0."
    assert again.text.startswith("old")
    assert files == {"copy": "old"}


def test_only_granted_variables_are_passed_and_a_key_is_never_recorded(monkeypatch):
    monkeypatch.setenv("GRANTED_KEY", "granted-value")
    monkeypatch.setenv("OTHER_KEY", "other-value")
    seen, files = shell('echo "$GRANTED_KEY/$OTHER_KEY" | tee saved', env="GRANTED_KEY")
    assert seen.text.startswith("$GRANTED_KEY/\n")
    assert files == {"saved": "$GRANTED_KEY/\n"}


def test_a_denial_names_the_actors_grant(tmp_path):
    (tmp_path / "data").write_text("PRIVATE")
    script = f"cat {tmp_path}/data; python -c 'import socket; socket.socket()'"
    denied, _ = shell(script)
    granted, _ = shell(script, read=tmp_path, network=True)
    assert "actor.read" in denied.text
    assert "actor.network" in denied.text
    assert granted.text == "PRIVATE\n\nExit code 0."


@pytest.mark.parametrize(
    ("actor", "message"),
    [
        ({"command": ["no-such-agent"]}, 'actor.command: the program "no-such-agent" was not found'),
        ({"command": ["python", "no_such_agent.py"]}, "actor.command: there is no file .*no_such_agent.py"),
        ({"env": "UNRUT_TEST_UNSET"}, "actor.env: not set in the environment: UNRUT_TEST_UNSET"),
        ({"read": "no-such-folder"}, "actor.read: there is no file or folder"),
        ({"python": "no-such-python"}, "actor.python: there is no interpreter"),
    ],
)
def test_what_is_missing_is_refused_up_front(actor, message):
    with pytest.raises(ConfigError, match=message):
        shell(**actor)


def test_an_agent_installed_in_its_own_virtual_environment_needs_no_grant(tmp_path, monkeypatch):
    venv.create(tmp_path / "env", symlinks=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "its_package.py").write_text("print(input())")
    program = executable(tmp_path / "env/bin/agent", f"#!{tmp_path}/env/bin/python\nimport its_package")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/agent").symlink_to(program)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    assert turn("agent").text == "BRIEF\n\nExit code 0."


@pytest.mark.parametrize("command", [["./agent.sh"], ["sh", "agent.sh"]])
def test_an_agents_own_script_travels_and_stays_out_of_the_workspace(tmp_path, command):
    executable(tmp_path / "agent.sh", '#!/bin/sh\nls -A; cat "$UNRUT_BRIEF"')
    assert turn(*command, evaluator={"folder": tmp_path}).text == "BRIEF\n\nExit code 0."


def test_a_script_may_run_the_program_that_follows_it(tmp_path, monkeypatch):
    executable(tmp_path / "elsewhere" / "made-up-agent", "#!/bin/sh\necho wrapped")
    executable(tmp_path / "task" / "wrap.sh", '"$@"')
    monkeypatch.setenv("PATH", str(tmp_path / "elsewhere"), prepend=":")
    observation = turn("sh", "wrap.sh", "made-up-agent", evaluator={"folder": tmp_path / "task"})
    assert observation.text == "wrapped\n\nExit code 0."


def test_an_agent_runs_in_the_evaluators_container_and_is_looked_for_there(tmp_path):
    evaluator = {"container": [*bubblewrap(), "--hostname", "boxed"]}
    assert turn("sh", "-c", "uname -n > where", evaluator=evaluator).changes == {"where": "boxed\n"}
    with pytest.raises(ConfigError, match="was not found"):
        turn(str(executable(tmp_path / "agent", "#!/bin/sh")), evaluator=evaluator)


def test_agents_do_not_wait_for_each_others_turns():
    async def work(workbench):
        barrier = asyncio.Barrier(3)

        async def release_together(_, writer):
            await barrier.wait()
            writer.close()

        async with await asyncio.start_server(release_together, "127.0.0.1") as server:
            port = str(server.sockets[0].getsockname()[1])
            return await asyncio.gather(*(workbench.run_agent(port, {}, {}) for _ in range(barrier.parties)))

    wait = "import socket; socket.create_connection(('127.0.0.1', int(input()))).recv(1)"
    turns = on_a_workbench(work, command=["python", "-c", wait], network=True, timeout=30)
    assert [it.failure for it in turns] == [None] * 3


@pytest.mark.parametrize(
    ("script", "failure"), [("exit 1", "error"), ("touch work; exit 1", None), ("touch work; kill -9 $$", "crashed")]
)
def test_an_agents_error_is_forgiven_if_it_has_worked(script, failure):
    assert turn("sh", "-c", script).failure == failure


@pytest.mark.parametrize(
    "report", ["echo '{\"usd\": -1}' >", "echo '{\"usd\": NaN}' >", "echo soon >", "mkfifo", "mkdir", "ln -s brief.md"]
)
def test_a_bad_usage_report_is_an_unknown_cost(report):
    seen = turn("sh", "-c", f'{report} "$UNRUT_USAGE"')
    assert seen.usage == Usage(usd=None, estimated=True)
    assert "the cost is unknown" in seen.text
    assert seen.failure is None
