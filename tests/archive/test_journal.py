import errno
import fcntl
import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

import unrut
from tests.cohorts import events, program, reflecting
from tests.in_memory import started
from tests.scripted import ScriptedServer
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.core.events import Command, Evaluated, Noted, Steered
from unrut.core.records import Position, Verdict

plodding = reflecting(lambda request: program("loop", 1, request.index, "Long enough to be stored apart. " * 7))


@pytest.fixture
def journal(tmp_path):
    with Journal.create(tmp_path / "journal.sqlite", started({})) as journal:
        yield journal


def test_a_reader_gets_what_is_new_since_its_cursor(journal):
    with Journal.read(journal.path) as reader:
        (first,) = reader.since()
        journal.append([Noted(message="one"), Noted(message="two")], elapsed=3)

        assert [(it.elapsed, it.event.message) for it in reader.since(first.cursor)] == [(3, "one"), (3, "two")]


def test_a_long_text_is_stored_once_and_comes_back_whole(journal):
    text = "Ж\0\r\n'; DROP TABLE events; --" * 100
    journal.append([Noted(message=text), Noted(message=text)], elapsed=0)

    assert journal.fold().notes == [text, text]
    with closing(sqlite3.connect(journal.path)) as database:
        assert database.execute("SELECT count(*) FROM blobs").fetchone() == (1,)


def test_a_position_is_recorded_once_and_a_commit_is_whole_or_absent(journal):
    verdict = Evaluated(position=Position(epoch=0, lineage="L1", attempt=1), verdict=Verdict(status="error"))
    journal.append([verdict], elapsed=0)
    with pytest.raises(sqlite3.IntegrityError):
        journal.append([Noted(message="lost with it"), verdict], elapsed=0)

    assert journal.fold().notes == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 99", "Upgrade unrut"),
        ("PRAGMA application_id = 1", "not a journal"),
        ("DELETE FROM blobs", "damaged"),
        ("DELETE FROM events WHERE kind = 'dealt'", "damaged"),
        ("UPDATE events SET body = '{' WHERE cursor = 5", "damaged"),
        (None, "damaged"),
    ],
)
def test_a_newer_or_damaged_journal_is_named_and_left_alone(play, damage, message):
    path = play(plodding, {"budget.attempts": 4})[0].path / "journal.sqlite"
    if damage:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(damage)
    else:
        path.write_bytes(path.read_bytes()[:9000])
    before = path.read_bytes()

    with pytest.raises(unrut.UnrutError, match=message):
        unrut.load(path)
    assert path.read_bytes() == before


def test_a_run_is_read_while_it_is_live_and_holds_no_key(play, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-planted-secret")
    states = []

    def script(request):
        states.append(unrut.load(tmp_path / "run").state)
        return plodding(request)

    result, server = play(script, {"model.api_key_env": "MY_KEY"}, out=tmp_path / "run")

    assert set(states) == {"running"}
    assert "sk-planted-secret" in server.requests[0].headers["Authorization"]
    assert "planted" not in repr(events(result)) + (result.path / "log.jsonl").read_text()


def copy_alone(journal, folder):
    folder.mkdir()
    return shutil.copy(journal, folder)


def test_a_live_journal_that_is_copied_without_its_log_says_so_and_one_with_it_does_not(play, tmp_path):
    def script(request):
        if request.index == 7:
            copy_alone(tmp_path / "run" / "journal.sqlite", tmp_path / "alone")
            shutil.copytree(tmp_path / "run", tmp_path / "whole")
        return plodding(request)

    play(script, {"cohort.size": 1}, out=tmp_path / "run")
    alone, again, whole = (unrut.load(tmp_path / name) for name in ("alone", "alone", "whole"))
    with ScriptedServer(plodding) as server:
        resumed = unrut.resume(alone.path, overrides={"model.api_base": server.url}, progress=False)

    told = [sum("without journal.sqlite-wal" in note for note in it.notes) for it in (alone, again, resumed, whole)]
    assert told == [1, 1, 1, 0]


def test_the_main_file_alone_is_only_seconds_behind_and_whole_once_closed_under_a_reader(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr("unrut.archive.journal.time", SimpleNamespace(monotonic=lambda: now))
    path = tmp_path / "journal.sqlite"
    journal = Journal.create(path, started({}))
    with Journal.read(path):
        with journal:
            for now in (0, 1, 60, 61):
                journal.append([Noted(message=str(now))], elapsed=now)
            live = copy_alone(path, tmp_path / "live")
        closed = copy_alone(path, tmp_path / "closed")

    assert unrut.load(live).notes[:3] == ["0", "1", "60"]
    assert unrut.load(closed).notes[:4] == ["0", "1", "60", "61"]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK], ids=["Lustre", "NFS"])
def test_a_disk_without_locks_is_refused_for_a_run_but_can_be_read(play, tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    done, _ = play(plodding, {"budget.attempts": 1})
    monkeypatch.setattr(fcntl, "flock", flock)

    with pytest.raises(unrut.ConfigError, match=r"cannot lock files .* on a local disk"):
        play(plodding, out=tmp_path / "new")
    with pytest.raises(unrut.ConfigError, match="cannot lock files"):
        unrut.resume(done.path)
    assert not (tmp_path / "new").exists()
    assert unrut.load(done.path) == done


def test_a_run_on_a_network_disk_says_where_it_may_be_read(play, tmp_path, monkeypatch):
    mounts = {"/": "ext4", str(tmp_path): "nfs4", str(tmp_path / "local"): "xfs"}
    disks = [SimpleNamespace(mountpoint=path, fstype=kind) for path, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: disks)

    runs = [play(plodding, {"budget.attempts": 4}, out=tmp_path / name / "run")[0] for name in ("shared", "local")]

    assert [any("network disk (nfs4)" in note for note in it.notes) for it in runs] == [True, False]


def test_a_folder_that_holds_a_run_or_has_a_driver_is_refused(play, tmp_path):
    result, _ = play(plodding, out=tmp_path / "run")
    with pytest.raises(unrut.ConfigError, match="already holds a run"):
        play(plodding, out=tmp_path / "run")
    assert unrut.load(tmp_path / "run") == result

    with RunFolder(tmp_path / "busy").driving(new=True), pytest.raises(unrut.ConfigError, match=r"driven .* resume`"):
        play(plodding, out=tmp_path / "busy")


def test_a_users_own_folder_named_best_is_not_overwritten(play, tmp_path):
    (tmp_path / "mine" / "best").mkdir(parents=True)
    with pytest.raises(unrut.ConfigError, match="would overwrite"):
        play(plodding, out=tmp_path / "mine")


def test_commands_in_the_inbox_are_obeyed_once_and_journalled(play, tmp_path):
    folder = RunFolder(tmp_path / "run")

    def script(request):
        if request.index in (4, 5):
            folder.post(Command(id="first", action="restart"))
        if request.index == 20:
            folder.post(Command(id="second", action="stop"))
        return plodding(request)

    result, _ = play(script, {"budget.attempts": 999, "controller.restart": "never"}, out=folder.path)

    assert [event.command.id for event in events(result) if isinstance(event, Steered)] == ["first", "second"]
    assert [decision.kind for decision in result.decisions if decision.kind != "reveal"] == ["restart", "stop"]
    assert "asked the run to stop" in result.stop_reason


def with_first_event(result, **changes):
    with closing(sqlite3.connect(result.path / "journal.sqlite")) as database, database:
        for key, value in changes.items():
            path = "$." + key.replace("__", ".")
            database.execute("UPDATE events SET body = json_set(body, ?, ?) WHERE cursor = 1", (path, value))


def test_a_stored_config_with_unknown_keys_opens_and_resumes_with_a_note(play):
    result, _ = play(plodding, {"cohort.intents": {"x": "x"}})
    with_first_event(
        result, config__budget__joules=5, config__cohort__intents__x__mood="calm", config__roles__poet="x", novelty=1
    )
    assert unrut.load(result.path) == result

    with ScriptedServer(plodding) as server:
        overrides = {"model.api_base": server.url, "budget.attempts": 9}
        resumed = unrut.resume(result.path, overrides=overrides, progress=False)
    assert len(resumed.attempts) == 9
    assert [note.split()[8] for note in resumed.notes if "does not know" in note] == [
        "roles.poet,",
        "cohort.intents.x.mood,",
        "budget.joules,",
    ]


@pytest.mark.parametrize(
    "changes",
    [{"version": "99.0", "config__cohort__size": "elastic"}, {"config__cohort__memory": 5}, {"kind": "run_dreamt"}],
)
def test_a_run_that_only_a_newer_release_can_read_is_called_newer(play, changes):
    result, _ = play(plodding)
    with_first_event(result, **changes)

    with pytest.raises(unrut.UnrutError, match=r"newer.*Upgrade unrut"):
        unrut.load(result.path)


def test_a_newer_run_that_can_be_read_opens_but_is_not_resumed(play):
    result, _ = play(plodding)
    with_first_event(result, version="99.0")

    assert unrut.load(result.path) == result
    with pytest.raises(unrut.UnrutError, match=r"unrut 99\.0, which is newer"):
        unrut.resume(result.path, overrides={"budget.attempts": 9}, progress=False)
