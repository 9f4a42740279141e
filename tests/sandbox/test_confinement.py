"""Every file, socket and process that a candidate reaches for here is one that the test made."""

import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.sandboxes import isolation, judge, older_kernel, task, write
from unrut.sandbox.inside import landlock

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(params=["Landlock", "namespaces"])
def confined(request):
    """Makes a task, under each of the two ways to keep files and processes apart."""
    if request.param == "namespaces":
        return request.getfixturevalue("without_landlock")
    if not landlock.version():
        pytest.skip("needs Landlock")
    return task


@pytest.fixture
def bystander():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={**os.environ, "TEST_KEY": "made-up-key"}) as process:
        yield process


def test_a_variable_is_there_only_if_granted_and_never_reaches_feedback(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "made-up-key")
    candidate = "import os; result = {'score': len(os.environ['TEST_KEY']), 'feedback': os.environ['TEST_KEY']}"
    [denied] = judge(task(tmp_path), candidate)
    [granted] = judge(task(tmp_path, env=["TEST_KEY"]), candidate)
    assert "evaluator.env" in denied.feedback
    assert (granted.score, granted.feedback) == (11, "$TEST_KEY")


def test_the_environment_and_memory_of_other_processes_are_closed(tmp_path, confined, bystander):
    candidates = [f"open('/proc/{bystander.pid}/{part}', 'rb').read()" for part in ("environ", "mem")]
    for verdict in judge(confined(tmp_path), *candidates):
        assert "PermissionError" in verdict.feedback


@pytest.mark.skipif(landlock.version() < landlock.SIGNALS, reason="needs Linux 6.12")
def test_processes_outside_cannot_be_signalled_or_limited(tmp_path, bystander):
    for verdict in judge(
        task(tmp_path),
        f"import os; os.kill({bystander.pid}, 9)",
        "import os; os.kill(os.getppid(), 9)",
        f"import resource; resource.prlimit({bystander.pid}, resource.RLIMIT_CPU, (0, 0))",
    ):
        assert "PermissionError" in verdict.feedback
    assert bystander.poll() is None


def test_files_outside_are_read_only_if_granted_and_never_written(tmp_path, confined):
    file = write(tmp_path, {"data/n.txt": "7"}) / "data/n.txt"
    read = f"result = int(open('{file}').read())"
    [denied] = judge(confined(tmp_path), read)
    granted, *writes = judge(
        confined(tmp_path, read=[file.parent]),
        read,
        f"open('{file}', 'a')",
        f"open('{file}.new', 'w')",
        f"import os; os.remove('{file}')",
        "import evaluate; open(evaluate.__file__, 'w')",
    )
    assert "evaluator.read" in denied.feedback
    assert granted.score == 7
    assert all("can write only" in verdict.feedback for verdict in writes)
    assert list(file.parent.iterdir()) == [file]


def test_the_run_folder_stays_hidden_under_a_granted_path(tmp_path, confined):
    write(tmp_path, {"runs/a/journal.sqlite": "1", "runs/n.txt": "7"})
    (tmp_path / "link").symlink_to("runs/a")
    names = ["runs/n.txt", "runs/a/journal.sqlite", "link/journal.sqlite"]
    candidates = [f"result = int(open('{tmp_path / name}').read())" for name in names]
    verdicts = judge(confined(tmp_path, read=[tmp_path]), *candidates, hidden=[tmp_path / "runs/a"])
    assert [verdict.score for verdict in verdicts] == [7, None, None]


def test_a_project_on_the_python_path_keeps_its_dotenv(tmp_path, confined, monkeypatch):
    project = write(tmp_path / "project", {"library.py": "", ".env": "KEY=made-up"})
    monkeypatch.setenv("PYTHONPATH", str(project))
    verdicts = judge(confined(tmp_path, env=["PYTHONPATH"]), "import library", f"open('{project}/.env')")
    assert [verdict.status for verdict in verdicts] == ["ok", "error"]


@pytest.mark.parametrize("network", [False, True])
def test_sockets_reach_outside_only_with_the_grant(tmp_path, tmp_path_factory, on_any_kernel, network):
    services = [
        (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        (socket.AF_UNIX, socket.SOCK_STREAM, str(tmp_path_factory.mktemp("s") / "stream")),
        (socket.AF_UNIX, socket.SOCK_DGRAM, str(tmp_path_factory.mktemp("s") / "datagram")),
        (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid.uuid4()}"),
    ]
    listeners, candidates = [], []
    for family, kind, address in services:
        listeners.append(listener := socket.socket(family, kind))
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        candidates.append(f"import socket; socket.socket({family:d}, {kind:d}).connect({listener.getsockname()!r})")
    paths = [address for _, _, address in services[2:4]]  # Without Landlock, only what is granted has a path.
    verdicts = judge(on_any_kernel(tmp_path, network=network, read=paths), *candidates)
    for listener, verdict in zip(listeners, verdicts, strict=True):
        listener.close()
        assert verdict.status == "ok" if network else "evaluator.network" in verdict.feedback


def test_unix_sockets_join_one_evaluations_processes_and_no_others(tmp_path, tmp_path_factory, on_any_kernel):
    outside = tmp_path_factory.mktemp("s") / "outside"
    listens = """
        import socket, time
        (listener := socket.socket(socket.AF_UNIX)).bind("door")
        listener.listen()
        (own := socket.socket(socket.AF_UNIX)).setblocking(False)
        own.connect("door")
        own.send(b"5")
        result = int(listener.accept()[0].recv(1))
        assert not own.get_inheritable() and not __import__("os").get_blocking(own.fileno())
        time.sleep(1)
    """
    knocks = """
        import os, socket, time
        time.sleep(0.5)
        other = "1" if "call-2" in os.getcwd() else "2"
        socket.socket(socket.AF_UNIX).connect(f"../../call-{other}/work/door")
    """
    linked = f"import os, socket; os.symlink('{outside}', 'door'); socket.socket(socket.AF_UNIX).connect('door')"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(outside))
        listener.listen()
        listener.setblocking(False)
        verdicts = judge(on_any_kernel(tmp_path, read=[outside.parent]), listens, knocks, linked, parallel=2)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [verdict.score for verdict in verdicts] == [5, None, None]


def test_one_evaluation_never_changes_what_the_next_sees(tmp_path):
    outside = write(tmp_path / "outside", {"kept.txt": "kept"})
    write(tmp_path / "task", {"a.txt": "1", "b.txt": "2", "data/c.txt": "3", "more/d.txt": "4"})
    look = """
        import pathlib
        paths = sorted(pathlib.Path("..").rglob("*"))
        seen = {str(p): p.is_file() and p.read_text() for p in paths if p.suffix != ".py"}
        result = {"score": 1, "feedback": repr(seen)}
    """
    meddle = f"""
        import os, shutil
        open("a.txt", "w").write("9")
        os.remove("b.txt")
        shutil.rmtree("data")
        os.symlink("{outside}", "data")
        open(os.environ["TMPDIR"] + "/note", "w")
        os.chmod("more", 0)
        for _ in range(1500):
            os.mkdir("d")
            os.chdir("d")
    """
    before, meddled, after = judge(task(tmp_path), look, meddle, look)
    assert meddled.status == "ok"
    assert "data/c.txt" in before.feedback
    assert after == before
    assert list(outside.iterdir()) == [outside / "kept.txt"]


def test_evaluations_cannot_see_each_other_even_under_a_granted_path(tmp_path, confined, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    candidate = "import glob; result = len([open(path) for path in glob.glob('../../call-*/work/evaluate.py')])"
    verdicts = judge(
        confined(tmp_path, read=[tmp_path]), *[f"import time; time.sleep(0.2); {candidate}"] * 2, parallel=2
    )
    assert all(verdict.score == 1 or "PermissionError" in verdict.feedback for verdict in verdicts)


def test_private_mounts_guard_modes_and_shared_memory(tmp_path, confined):
    config = confined(tmp_path)
    if "read-only mounts" not in isolation(config).mechanisms:
        pytest.skip("needs mount namespaces")
    note = Path("/dev/shm") / str(uuid.uuid4())
    verdicts = judge(config, f"import os; os.chmod('{config.file}', 0)", f"open('{note}', 'w')", f"open('{note}')")
    assert [verdict.status for verdict in verdicts] == ["error", "ok", "error"]
    assert not note.exists()


def test_without_landlock_namespaces_stand_in_and_ordinary_work_goes_on(tmp_path, without_landlock):
    config = without_landlock(tmp_path)
    found = isolation(config)
    assert "namespaces in place of Landlock" in found.mechanisms
    assert found.gaps == ("Generated code can signal or kill your other processes.",)

    works = """
        import multiprocessing, numpy, subprocess, tempfile
        with tempfile.TemporaryFile(), open("note", "w"), multiprocessing.Pool(1) as pool:
            result = pool.apply(int, [subprocess.check_output("echo 5 | cat /dev/stdin", shell=True)])
    """
    writable = "import os; result = sum(os.access(p, os.W_OK) for p in ('/', '/usr/lib', '/proc/sys/kernel/hostname'))"
    capabilities = "result = int(open('/proc/self/status').read().split('CapPrm:')[1].split()[0], 16)"
    assert [verdict.score for verdict in judge(config, works, writable, capabilities)] == [5, 0, 0]


def test_a_grant_holds_through_links_and_odd_names(tmp_path, confined):
    write(tmp_path, {"real data/n.txt": "7"})
    (tmp_path / "near").symlink_to("real data")
    (tmp_path / "far").symlink_to(tmp_path / "near")
    file = tmp_path / "far/n.txt"
    candidates = f"result = int(open('{file}').read())", f"open('{file}', 'a')"
    read, written = judge(confined(tmp_path, read=[file.parent]), *candidates)
    assert (read.score, written.status) == (7, "error")


def test_a_machine_with_no_confinement_still_evaluates_and_says_what_is_open(tmp_path):
    config = task(tmp_path, python=older_kernel(tmp_path, namespaces=False))

    found = isolation(config)
    assert found.mechanisms == ("process", "resource limits", "seccomp")
    assert any("read your files" in gap for gap in found.gaps)

    manager = "import multiprocessing; multiprocessing.Manager().list()"
    internet, killed, after = judge(
        config, "import socket; socket.socket()", "import os; os.kill(os.getppid(), 9)", manager
    )
    assert "evaluator.network" in internet.feedback
    assert (killed.status, after.status) == ("crashed", "ok")
